"""Sends a case to a server, and reduces the reply to what is compared."""

from typing import NamedTuple

from .cases import CASES
from .flows import Server, callback
from .web import Browser, Reply, Request, Unexpected

BROKEN = "not reached"


class Answer(NamedTuple):
    gist: str
    description: str = ""

    @property
    def is_success(self) -> bool:
        return self.gist.startswith(("20", "redirect code")) and "inactive" not in self.gist

    def __str__(self) -> str:
        return f"{self.gist} ({self.description})" if self.description else self.gist


def ask(server: Server, case: str) -> Answer:
    try:
        request = CASES[case](server)
        if request.url == server.endpoint("authorization"):
            return in_browser(server, request)
        return of_api(request, request.send())
    except (Unexpected, OSError, KeyError) as error:
        return Answer(BROKEN, repr(error))


def in_browser(server: Server, request: Request) -> Answer:
    reply = Browser().visit(request)
    if "Location" not in reply.headers:
        # A page's wording is for people, and no RFC gives it a code.
        return Answer(f"shown {reply.status}")
    params = callback(reply)
    gist = f"redirect {'code' if 'code' in params else params.get('error')}"
    for name, wanted in (("state", request.params.get("state")), ("iss", server.issuer)):
        if params.get(name) != wanted:
            gist += f", wrong {name}"
    return Answer(gist, params.get("error_description", ""))


def of_api(request: Request, reply: Reply) -> Answer:
    fields = reply.fields
    words = [str(reply.status), fields.get("error")]
    if "active" in fields:
        words.append("active" if fields["active"] else "inactive")
    words += [name for name in ("client_secret", "access_token", "refresh_token") if name in fields]
    # RFC 6749 asks for these headers, in §5.1 and §5.2.
    if "access_token" in fields and "no-store" not in reply.headers.get("Cache-Control", ""):
        words.append("without no-store")
    if reply.status == 401 and "Authorization" in request.headers:
        words.append(None if "WWW-Authenticate" in reply.headers else "without a challenge")
    return Answer(" ".join(filter(None, words)), fields.get("error_description", ""))
