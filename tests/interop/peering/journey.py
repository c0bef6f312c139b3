"""The reference client's login, calls, refreshes and logout, as the peer sees them."""

import json
from collections.abc import Iterator
from typing import Any

from .flows import Client, Tokens
from .host import Host
from .resource import Resource
from .web import Request, Unexpected

GRANTS = ("authorization_code", "device_code", "client_credentials")

Checks = Iterator[tuple[str, bool]]


class Journey:
    def __init__(self, host: Host, resource: Resource) -> None:
        self.host = host
        self.resource = resource
        self.peer = resource.client.server
        self.has_user = host.grant != "client_credentials"

    def control(self, name: str) -> dict[str, Any]:
        return Request(f"{self.peer.issuer}/control/{name}").succeed()

    def one_grant(self) -> tuple[dict[str, str], Tokens]:
        """The request and the reply of the one grant since the last look."""
        issued = self.control("issued")["issued"]
        if len(issued) != 1:
            raise Unexpected(f"the peer issued tokens {len(issued)} times, not once")
        if self.has_user and "refresh_token" not in issued[0]["reply"]:
            raise Unexpected("the peer issued no refresh token")
        return issued[0]["request"], issued[0]["reply"]

    def is_active(self, token: str) -> bool:
        return bool(self.resource.client.introspect(token).succeed()["active"])

    def call(self) -> str:
        """Returns the access token that reached the tool."""
        self.resource.callers.clear()
        if (echo := self.host.run("call", "echo", json.dumps({"text": "hello"}))) != "hello":
            raise Unexpected(f"the tool's text came out as {echo!r}")
        return self.resource.callers[-1]

    def checks(self) -> Checks:
        self.control("issued")
        self.host.run("add", self.resource.url)
        self.host.run("login")
        login, tokens = self.one_grant()
        yield "the login uses that grant", login["grant_type"].endswith(self.host.grant)
        yield "a call carries the login's token", self.call() == tokens["access_token"]
        if self.has_user:
            # Without it, a provider with its default settings issues no refresh token.
            facts = self.resource.client.introspect(tokens["refresh_token"]).succeed()
            yield "the peer grants offline_access", "offline_access" in facts["scope"].split()

        # Only the second round shows that the rotated token was stored.
        for nth in ("first", "second"):
            self.control("expire")
            caller, old = self.call(), tokens
            request, tokens = self.one_grant()
            yield f"the {nth} ended token gets a 401", old["access_token"] in self.resource.refused
            yield f"the {nth} retry carries the new token", caller == tokens["access_token"]
            if self.has_user:
                spent, new = old["refresh_token"], tokens["refresh_token"]
                yield f"the {nth} 401 leads to a refresh", request.get("refresh_token") == spent
                yield (
                    f"the {nth} refresh rotates",
                    self.is_active(new) and not self.is_active(spent),
                )

        self.host.run("logout")
        yield "logout ends the access token", not self.is_active(tokens["access_token"])
        if self.has_user:
            reply = Client(self.peer, login["client_id"], "", "none").refresh(tokens).send()
            yield "logout ends the refresh token", reply.fields.get("error") == "invalid_grant"
