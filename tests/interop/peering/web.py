"""Requests as values that a case can alter, and a browser that keeps cookies."""

import base64
import json
from dataclasses import dataclass, field, replace
from email.message import Message
from http.client import HTTPConnection
from typing import Any, Self
from urllib.parse import urlencode, urljoin, urlsplit

FORM = "application/x-www-form-urlencoded"
JSON = "application/json"
TIMEOUT = 20
MAX_REDIRECTS = 10


class Unexpected(Exception):
    """A step that should have worked did not."""


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Message
    text: str

    @property
    def fields(self) -> dict[str, Any]:
        is_json = self.headers.get_content_type() == JSON and self.text
        return dict(json.loads(self.text)) if is_json else {}


@dataclass(frozen=True)
class Request:
    url: str
    params: dict[str, Any] = field(default_factory=dict)
    method: str = "POST"
    encoding: str = FORM
    headers: dict[str, str] = field(default_factory=dict)
    body: str | None = None

    def but(self, **changes: object) -> Self:
        """None leaves a parameter out. In a form or a query, a list repeats it."""
        params = self.params | changes
        return replace(self, params={name: it for name, it in params.items() if it is not None})

    def twice(self, name: str) -> Self:
        return self.but(**{name: [self.params[name]] * 2})

    def header(self, name: str, value: str) -> Self:
        return replace(self, headers=self.headers | {name: value})

    def basic(self, user: str, password: str) -> Self:
        pair = base64.b64encode(f"{user}:{password}".encode()).decode()
        return self.header("Authorization", f"Basic {pair}")

    def in_query(self, *names: str) -> Self:
        query = urlencode({name: self.params[name] for name in names})
        return replace(self.but(**dict.fromkeys(names)), url=f"{self.url}?{query}")

    def send(self) -> Reply:
        url = urlsplit(self.url)
        if url.hostname not in ("127.0.0.1", "localhost"):
            raise Unexpected(f"{self.url} is not on loopback")
        form = urlencode(self.params, doseq=True)
        query, body, headers = url.query, self.body, {"Accept": JSON}
        if self.method == "GET":
            query = query or form
        else:
            headers["Content-Type"] = self.encoding
            if body is None:
                body = json.dumps(self.params) if self.encoding == JSON else form
        connection = HTTPConnection(url.netloc, timeout=TIMEOUT)
        try:
            target = f"{url.path}?{query}" if query else url.path
            connection.request(self.method, target, body, headers | self.headers)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read().decode())
        finally:
            connection.close()

    def succeed(self) -> dict[str, Any]:
        reply = self.send()
        if reply.status not in (200, 201):
            raise Unexpected(f"{self.url} answered {reply.status} {reply.text[:200]}")
        return reply.fields


class Browser:
    def __init__(self) -> None:
        self.cookies: dict[str, str] = {}

    def visit(self, request: Request) -> Reply:
        """Follows redirects until one leaves the origin."""
        for _ in range(MAX_REDIRECTS):
            jar = "; ".join(f"{name}={value}" for name, value in self.cookies.items() if value)
            reply = request.header("Accept", "text/html").header("Cookie", jar).send()
            for cookie in reply.headers.get_all("Set-Cookie", []):
                name, _, value = cookie.split(";")[0].partition("=")
                self.cookies[name] = value
            target = urljoin(request.url, reply.headers.get("Location", ""))
            if "Location" not in reply.headers or urlsplit(target)[:2] != urlsplit(request.url)[:2]:
                return reply
            request = Request(target, method="GET")
        raise Unexpected(f"{request.url} redirects without end")
