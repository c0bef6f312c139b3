"""A running stage: `scenario serve --json`, and its control API."""

from __future__ import annotations

import json
import os
import ssl
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, final

from .binary import binary

REPLY_SECONDS = 60
# The control API is on loopback, whatever proxy the client is told of.
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class StageError(Exception):
    """The stage did not start, turned an order down, or cannot give a whole answer."""


@dataclass(frozen=True)
class Problem:
    """One thing that the client got wrong."""

    rule: str
    level: Literal["error", "warning"]
    message: str
    hint: str | None


@dataclass(frozen=True)
class Request:
    """A request that reached the stage, redacted."""

    endpoint: str
    """Such as `token`, `authorize` or `mcp`."""
    operation: str | None
    """The grant type or the JSON-RPC method."""
    method: str
    url: str
    status: int | None
    """None if it got no reply."""


@dataclass(frozen=True, repr=False)
class Tokens:
    """Tokens that were made with no login."""

    access_token: str
    refresh_token: str | None
    expires_in: int


@dataclass(frozen=True)
class Fault:
    """A fault that is armed."""

    stage: Stage
    id: int

    def fired(self) -> int:
        """How often the client has met it."""
        for armed in self.stage.control("GET", "/faults")["faults"]:
            if armed["id"] == self.id:
                return int(armed["fired"])
        raise StageError(f"fault {self.id} has been cleared")

    def clear(self) -> None:
        self.stage.control("DELETE", f"/faults/{self.id}")


@final
class Stage:
    """An authorization server and an MCP resource, on free loopback ports, until it is closed.

    `scenario` is a built-in one or a file, whose settings and faults the stage takes.
    `args` are further options for `scenario serve`.
    """

    mcp_url: str
    issuer: str
    ca_file: Path
    env: dict[str, str]
    """Variables with which a client trusts the CA, and finds a browser that consents."""
    _slept: int = 0
    _real_time: tuple[Callable[[], float], Callable[[], int]] | None = None

    def __init__(
        self,
        scenario: str | os.PathLike[str] | None = None,
        *,
        provider: str | None = None,
        args: Sequence[str] = (),
    ) -> None:
        command = [os.fspath(binary()), "serve", "--json", "--until-eof", *args]
        command += [f"--provider={provider}"] if provider else []
        command += ["--", os.fspath(scenario)] if scenario else []
        with tempfile.TemporaryFile("w+", encoding="utf-8") as complaints:
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=complaints)
            assert self._process.stdout
            line = self._process.stdout.readline()
            if not line.startswith(b"{"):
                self.close()
                complaints.seek(0)
                raise StageError(f"the stage did not start: {complaints.read().strip()}")
        ready = json.loads(line)
        self.mcp_url, self.issuer, self.env = ready["mcp_url"], ready["issuer"], ready["env"]
        self.ca_file = Path(ready["ca_file"])
        self._control_url, self._key = ready["control_url"], ready["control_key"]

    def ssl_context(self) -> ssl.SSLContext:
        """A context that trusts this stage alone."""
        return ssl.create_default_context(cafile=self.ca_file)

    def authorize(self, url: str) -> str:
        """Consents as the user, and returns the callback URL without visiting it."""
        return str(self.control("POST", "/authorize", {"url": url})["callback_url"])

    def mint(self, client_id: str | None = None, scopes: Sequence[str] | None = None) -> Tokens:
        """Makes tokens with no login."""
        made = self.control("POST", "/mint", {"client_id": client_id, "scopes": scopes})
        return Tokens(made["access_token"], made["refresh_token"], made["expires_in"])

    def arm(self, fault: Mapping[str, Any] | str) -> Fault:
        """Arms a fault that has the keys of a scenario's `[[fault]]`, or is its TOML."""
        return Fault(self, self.control("POST", "/faults", fault)["id"])

    def expire(self) -> None:
        """Expires every access token so far."""
        self.control("POST", "/expire")

    def revoke(self) -> None:
        """Revokes every grant."""
        self.control("POST", "/revoke")

    def advance_clock(self, seconds: int | str) -> None:
        """Moves the servers' clock, and not the client's."""
        self.control("POST", "/clock", {"seconds": seconds})

    def sleep(self, length: int | str) -> None:
        """Suspends the machine for some seconds, or a time such as "8h".

        The servers' clock moves, with that of child processes and this process's `time.time`.
        """
        self._slept = self.control("POST", "/sleep", {"seconds": length})["slept_seconds"]
        if self._real_time is None:
            seconds, nanoseconds = self._real_time = (time.time, time.time_ns)
            time.time = lambda: seconds() + self._slept
            time.time_ns = lambda: nanoseconds() + self._slept * 10**9

    def summary(self) -> str:
        """The redacted traffic and the findings so far, to show beside a failure."""
        return str(self.control("GET", "/summary")["text"])

    def problems(self) -> list[Problem]:
        """What the traffic shows that the client got wrong, worst first."""
        found = self.control("GET", "/problems")
        if not found["problems"] and found["unjudged"]:
            raise StageError(f"{found['unjudged']} events came too fast to be judged")
        if not self.control("GET", "/status")["requests"]:
            raise StageError("there is nothing to judge: no request has reached the stage")
        return [
            Problem(it["rule"], it["level"], it["message"], it["hint"]) for it in found["problems"]
        ]

    def requests(self, kind: str | None = None) -> list[Request]:
        """The requests so far: all, or those of one endpoint, grant type or JSON-RPC method."""
        entries, page = [], {"next": 0, "more": True}
        while page["more"]:
            page = reply = self.control("GET", f"/journal?from={page['next']}")
            entries += reply["entries"]
        if page["dropped"]:
            raise StageError(f"the journal is full, and has dropped {page['dropped']} events")
        found = [
            Request(
                it["endpoint"],
                it["operation"],
                it["method"],
                it["url"],
                it["reply"] and it["reply"]["status"],
            )
            for it in entries
            if "endpoint" in it and (kind is None or kind in (it["endpoint"], it["operation"]))
        ]
        # A misspelt kind would pass every test that expects no such request.
        if not found and kind is not None:
            kinds = self.control("GET", "/journal/kinds")["kinds"]
            if kind not in kinds:
                raise StageError(f"`{kind}` is no kind of request; use one of {', '.join(kinds)}")
        return found

    def control(self, method: str, path: str, body: Mapping[str, Any] | str | None = None) -> Any:  # noqa: ANN401 - it is JSON
        """Sends any request to the control API, and returns its reply."""
        text = json.dumps(dict(body)) if isinstance(body, Mapping) else body
        request = urllib.request.Request(
            self._control_url + path,
            data=None if text is None else text.encode(),
            headers={"Authorization": f"Bearer {self._key}"},
            method=method,
        )
        try:
            with DIRECT.open(request, timeout=REPLY_SECONDS) as reply:
                return json.load(reply)
        except urllib.error.HTTPError as refusal:
            with refusal:
                raise StageError(f"{method} {path}: {json.load(refusal)['error']}") from None
        except OSError as error:
            raise StageError(f"the stage does not answer: {error}") from None

    def close(self) -> None:
        """Stops the servers, and waits until their files are gone."""
        if self._real_time:
            time.time, time.time_ns = self._real_time
            self._real_time = None
        # A forked child may hold its stdin open.
        self._process.terminate()
        with self._process:
            pass

    def __enter__(self) -> Stage:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
