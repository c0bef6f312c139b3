"""The correct request for each endpoint, with the steps that lead up to it already taken."""

import base64
import hashlib
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from .web import JSON, Browser, Reply, Request, Unexpected

REDIRECT = "https://app.test/callback"
STATE = "state with & and ="
VERIFIER = "0123456789-abcdefghijklmnopqrstuvwxyz._~ABCDEFGHIJ"
DEVICE = "urn:ietf:params:oauth:grant-type:device_code"
GRANTS = ["authorization_code", "refresh_token", DEVICE]

Tokens = dict[str, Any]


def s256(verifier: str) -> str:
    digest = hashlib.sha256(verifier.encode()).digest()
    return base64.urlsafe_b64encode(digest).decode().rstrip("=")


def callback(reply: Reply) -> dict[str, str]:
    """The parameters of an authorization response."""
    target = urlsplit(reply.headers.get("Location", ""))
    return dict(parse_qsl(target.query) + parse_qsl(target.fragment))


def approve_device(page: str) -> None:
    """Opens `verification_uri_complete`, and confirms the code if a form asks."""
    browser = Browser()
    reply = browser.visit(Request(page, method="GET"))
    if hidden := dict(re.findall(r'name="(xsrf|user_code)" value="([^"]*)"', reply.text)):
        reply = browser.visit(Request(page.partition("?")[0], hidden).but(confirm="yes"))
    if reply.status != 200:
        raise Unexpected(f"the device's page answered {reply.status}")


class Server:
    def __init__(self, issuer: str, resource: str) -> None:
        self.issuer = issuer
        self.resource = resource
        lookup = Request(f"{issuer}/.well-known/oauth-authorization-server", method="GET")
        self.metadata = lookup.succeed()

    def endpoint(self, name: str) -> str:
        return str(self.metadata[f"{name}_endpoint"])

    def register(self, **changes: object) -> Request:
        return (
            Request(self.endpoint("registration"), encoding=JSON)
            .but(
                redirect_uris=[REDIRECT],
                grant_types=GRANTS,
                response_types=["code"],
                token_endpoint_auth_method="none",
            )
            .but(**changes)
        )

    def client(self, **changes: object) -> "Client":
        """A new client, public unless the changes say otherwise."""
        made = self.register(**changes).succeed()
        method = made["token_endpoint_auth_method"]
        return Client(self, made["client_id"], made.get("client_secret", ""), method)

    def confidential(self, method: str = "basic") -> "Client":
        grants = [*GRANTS, "client_credentials"]
        return self.client(token_endpoint_auth_method=f"client_secret_{method}", grant_types=grants)


@dataclass(frozen=True)
class Client:
    server: Server
    id: str
    secret: str
    method: str

    def post(self, endpoint: str, **params: object) -> Request:
        request = Request(self.server.endpoint(endpoint))
        if self.method == "client_secret_basic":
            return request.basic(self.id, self.secret).but(**params)
        return request.but(client_id=self.id, client_secret=self.secret or None).but(**params)

    def token(self, grant: str, **params: object) -> Request:
        return self.post("token", grant_type=grant, resource=self.server.resource).but(**params)

    def authorize(self, **changes: object) -> Request:
        return (
            Request(self.server.endpoint("authorization"), method="GET")
            .but(
                response_type="code",
                client_id=self.id,
                redirect_uri=REDIRECT,
                state=STATE,
                scope="read",
                resource=self.server.resource,
                code_challenge=s256(VERIFIER),
                code_challenge_method="S256",
            )
            .but(**changes)
        )

    def code(self, **changes: object) -> str:
        reply = Browser().visit(self.authorize(**changes))
        if not (code := callback(reply).get("code")):
            raise Unexpected(f"no code came: {reply.status} {callback(reply)}")
        return code

    def redeem(self, code: str | None = None, /, **changes: object) -> Request:
        params = {"code": code or self.code(), "redirect_uri": REDIRECT, "code_verifier": VERIFIER}
        return self.token("authorization_code", **params | changes)

    def login(self, **changes: object) -> Tokens:
        return self.redeem(self.code(**changes)).succeed()

    def refresh(self, tokens: Tokens | None = None, **changes: object) -> Request:
        token = (tokens or self.login())["refresh_token"]
        return self.token("refresh_token", refresh_token=token).but(**changes)

    def revoke(self, token: str | None = None, /, **changes: object) -> Request:
        return self.post("revocation", token=token or self.login()["refresh_token"]).but(**changes)

    def introspect(self, token: str | None) -> Request:
        return self.post("introspection", token=token)

    def credentials(self, **changes: object) -> Request:
        return self.token("client_credentials", scope="read").but(**changes)

    def device(self, **changes: object) -> Request:
        request = self.post("device_authorization", scope="read", resource=self.server.resource)
        return request.but(**changes)

    def poll(self, **changes: object) -> Request:
        return self.token(DEVICE, device_code=self.device().succeed()["device_code"]).but(**changes)

    def approved_poll(self) -> Request:
        device = self.device().succeed()
        poll = self.token(DEVICE, device_code=device["device_code"])
        # The fake server's user answers after one poll.
        poll.send()
        approve_device(device["verification_uri_complete"])
        return poll
