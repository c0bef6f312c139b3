"""The requests that both servers get. A case is handed a new client, and returns its request."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from .flows import DEVICE, REDIRECT, VERIFIER, Client, Server, s256
from .sequels import (
    after_failing,
    again,
    narrowed,
    replayed_code,
    replayed_refresh,
    revoked,
    rotated,
)
from .servers import SECOND_RESOURCE
from .web import FORM, JSON, Request

Table = dict[str, Callable[[Client], Request]]

FOREIGN = "https://foreign.test/mcp"
LOOPBACK = "http://127.0.0.1:8400/callback"
ACCESS, REFRESH = "access_token", "refresh_token"


def register(**changes: object) -> Callable[[Client], Request]:
    return lambda c: c.server.register(**changes)


def redirect(uri: str, kind: str | None = None) -> Callable[[Client], Request]:
    return register(redirect_uris=[uri], application_type=kind)


def other(c: Client, **changes: object) -> Client:
    return c.server.client(**changes)


def native(c: Client) -> Client:
    return other(c, application_type="native", redirect_uris=[LOOPBACK])


def with_verifier(c: Client, verifier: str) -> Request:
    return c.redeem(c.code(code_challenge=s256(verifier)), code_verifier=verifier)


def sent_by(c: Client, method: str) -> Client:
    return replace(c, method=method)


REGISTER: Table = {
    "good": register(),
    "good-confidential": register(token_endpoint_auth_method="client_secret_basic"),
    "good-defaults": register(
        grant_types=None, response_types=None, token_endpoint_auth_method=None
    ),
    "good-device-only": register(grant_types=[DEVICE], response_types=[], redirect_uris=None),
    "good-unknown-member": register(colour="green"),
    "good-native-loopback": redirect(LOOPBACK, "native"),
    "good-native-localhost": redirect("http://localhost:8400/callback", "native"),
    "good-native-scheme": redirect("test.app:/callback", "native"),
    "empty-object": lambda c: replace(c.server.register(), body="{}"),
    "no-redirect-uris": register(redirect_uris=None),
    "empty-redirect-uris": register(redirect_uris=[]),
    "empty-redirect-uris-for-device": register(
        grant_types=[DEVICE], response_types=[], redirect_uris=[]
    ),
    "empty-redirect-uris-and-grants": register(redirect_uris=[], grant_types=[]),
    "redirect-uris-as-string": register(redirect_uris=REDIRECT),
    "redirect-uri-as-number": register(redirect_uris=[1]),
    "relative-redirect": redirect("/callback"),
    "fragment": redirect(f"{REDIRECT}#part"),
    "empty-fragment": redirect(f"{REDIRECT}#"),
    "script-scheme": redirect("javascript:void(0)", "native"),
    "native-https": redirect(REDIRECT, "native"),
    "native-plain-http": redirect("http://app.test/callback", "native"),
    "native-dotless-scheme": redirect("app://callback", "native"),
    "web-loopback": redirect(LOOPBACK, "web"),
    "web-plain-http": redirect("http://app.test/callback", "web"),
    "web-scheme": redirect("test.app:/callback", "web"),
    "untyped-scheme": redirect("test.app:/callback"),
    "unknown-application-type": redirect(REDIRECT, "toaster"),
    "unknown-grant-type": register(grant_types=["authorization_code", "magic"]),
    "grant-types-as-string": register(grant_types="authorization_code"),
    "unknown-response-type": register(response_types=["magic"]),
    "code-without-its-grant": register(grant_types=[DEVICE]),
    "unknown-auth-method": register(token_endpoint_auth_method="magic"),
    "auth-method-as-number": register(token_endpoint_auth_method=1),
    "name-as-number": register(client_name=1),
    "scope-as-list": register(scope=["read"]),
    "unknown-scope": register(scope="magic"),
    "form-body": lambda c: replace(c.server.register(), encoding=FORM),
    "text-content-type": lambda c: c.server.register().header("Content-Type", "text/plain"),
    "broken-json": lambda c: replace(c.server.register(), body="{"),
    "list-body": lambda c: replace(c.server.register(), body="[]"),
}

AUTHORIZE: Table = {
    "good": lambda c: c.authorize(),
    "good-unknown-parameter": lambda c: c.authorize(colour="green"),
    "good-other-loopback-port": lambda c: native(c).authorize(
        redirect_uri=LOOPBACK.replace("8400", "8401")
    ),
    "unknown-client": lambda c: c.authorize(client_id="nobody"),
    "no-client": lambda c: c.authorize(client_id=None),
    "other-redirect-host": lambda c: c.authorize(redirect_uri="https://other.test/callback"),
    "other-redirect-port": lambda c: c.authorize(redirect_uri="https://app.test:8443/callback"),
    "longer-redirect-path": lambda c: c.authorize(redirect_uri=f"{REDIRECT}/"),
    "redirect-with-query": lambda c: c.authorize(redirect_uri=f"{REDIRECT}?a=b"),
    "redirect-with-fragment": lambda c: c.authorize(redirect_uri=f"{REDIRECT}#part"),
    "other-loopback-name": lambda c: native(c).authorize(
        redirect_uri="http://localhost:8400/callback"
    ),
    "no-redirect-of-one": lambda c: c.authorize(redirect_uri=None),
    "no-redirect-of-two": lambda c: other(c, redirect_uris=[REDIRECT, f"{REDIRECT}2"]).authorize(
        redirect_uri=None
    ),
    "bad-redirect-and-type": lambda c: c.authorize(redirect_uri=FOREIGN, response_type="magic"),
    "no-response-type": lambda c: c.authorize(response_type=None),
    "token-response-type": lambda c: c.authorize(response_type="token"),
    "unknown-response-type": lambda c: c.authorize(response_type="magic"),
    "unregistered-grant": lambda c: other(c, grant_types=[DEVICE], response_types=[]).authorize(),
    "no-pkce": lambda c: c.authorize(code_challenge=None, code_challenge_method=None),
    "no-challenge": lambda c: c.authorize(code_challenge=None),
    "no-challenge-method": lambda c: c.authorize(code_challenge_method=None),
    "plain-pkce": lambda c: c.authorize(code_challenge=VERIFIER, code_challenge_method="plain"),
    "unknown-challenge-method": lambda c: c.authorize(code_challenge_method="S512"),
    "short-challenge": lambda c: c.authorize(code_challenge="short"),
    "padded-challenge": lambda c: c.authorize(code_challenge=f"{s256(VERIFIER)}="),
    "no-state": lambda c: c.authorize(state=None),
    "repeated-client": lambda c: c.authorize().twice("client_id"),
    "repeated-redirect": lambda c: c.authorize().twice("redirect_uri"),
    "repeated-scope": lambda c: c.authorize().twice("scope"),
    "repeated-challenge": lambda c: c.authorize().twice("code_challenge"),
    "repeated-resource": lambda c: c.authorize().twice("resource"),
    "no-scope": lambda c: c.authorize(scope=None),
    "unknown-scope": lambda c: c.authorize(scope="read magic"),
    "malformed-scope": lambda c: c.authorize(scope='read "write"'),
    "no-resource": lambda c: c.authorize(resource=None),
    "relative-resource": lambda c: c.authorize(resource="/mcp"),
    "resource-with-fragment": lambda c: c.authorize(resource=f"{c.server.resource}#part"),
    "respelled-resource": lambda c: c.authorize(resource=f"{c.server.resource}/"),
    "foreign-resource": lambda c: c.authorize(resource=FOREIGN),
}

CODE: Table = {
    "good": lambda c: c.redeem(),
    "good-unknown-parameter": lambda c: c.redeem(colour="green"),
    "good-longest-verifier": lambda c: with_verifier(c, "v" * 128),
    "unknown": lambda c: c.redeem("made-up"),
    "missing": lambda c: c.redeem(code=None),
    "repeated": lambda c: c.redeem().twice("code"),
    "refresh-token-as-code": lambda c: c.redeem(c.login()[REFRESH]),
    "wrong-verifier": lambda c: c.redeem(code_verifier="w" * 43),
    "no-verifier": lambda c: c.redeem(code_verifier=None),
    "challenge-as-verifier": lambda c: c.redeem(code_verifier=s256(VERIFIER)),
    "short-verifier": lambda c: with_verifier(c, "v" * 42),
    "long-verifier": lambda c: with_verifier(c, "v" * 129),
    "verifier-with-symbols": lambda c: with_verifier(c, "+/" * 22),
    "after-wrong-verifier": lambda c: after_failing(c.redeem(), code_verifier="w" * 43),
    "wrong-redirect": lambda c: c.redeem(redirect_uri=f"{REDIRECT}2"),
    "no-redirect-of-one": lambda c: c.redeem(redirect_uri=None),
    "no-redirect-of-two": lambda c: other(c, redirect_uris=[REDIRECT, f"{REDIRECT}2"]).redeem(
        redirect_uri=None
    ),
    "other-client": lambda c: other(c).redeem(c.code()),
    "unknown-client": lambda c: c.redeem(client_id="nobody"),
    "no-client": lambda c: c.redeem(client_id=None),
    "secret-of-public-client": lambda c: c.redeem(client_secret="made-up"),
    "replayed": lambda c: again(c.redeem()),
    "access-token-after-replay": lambda c: c.introspect(replayed_code(c)[ACCESS]),
    "refresh-after-replay": lambda c: c.refresh(replayed_code(c)),
    "refresh-after-bare-replay": lambda c: c.refresh(replayed_code(c, code_verifier=None)),
    "json-body": lambda c: replace(c.redeem(), encoding=JSON),
    "get": lambda c: replace(c.redeem(), method="GET"),
    "in-query": lambda c: c.redeem().in_query("code"),
    "no-grant-type": lambda c: c.redeem(grant_type=None),
    "unknown-grant-type": lambda c: c.redeem(grant_type="magic"),
    "password-grant-type": lambda c: c.token("password", username="user", password="made-up"),
    "no-resource": lambda c: c.redeem(resource=None),
    "relative-resource": lambda c: c.redeem(resource="/mcp"),
    "other-resource": lambda c: c.redeem(resource=SECOND_RESOURCE),
}

# These clients have a secret, and registered `client_secret_basic`.
AUTHENTICATE: Table = {
    "good-basic": lambda c: c.redeem(),
    "good-post": lambda c: c.server.confidential("post").redeem(),
    "good-id-beside-basic": lambda c: c.redeem(client_id=c.id),
    "wrong-basic": lambda c: c.redeem().basic(c.id, "wrong"),
    "empty-basic": lambda c: c.redeem().basic(c.id, ""),
    "unknown-basic": lambda c: c.redeem().basic("nobody", "wrong"),
    "malformed-basic": lambda c: c.redeem().header("Authorization", "Basic !"),
    "bearer-scheme": lambda c: c.redeem(client_id=c.id).header("Authorization", "Bearer made-up"),
    "wrong-post": lambda c: c.server.confidential("post").redeem(client_secret="wrong"),
    "no-secret": lambda c: sent_by(c, "none").redeem(client_secret=None),
    "secret-without-id": lambda c: c.server.confidential("post").redeem(client_id=None),
    "secret-in-query": lambda c: c.server.confidential("post").redeem().in_query("client_secret"),
    "post-for-basic": lambda c: sent_by(c, "client_secret_post").redeem(),
    "basic-for-post": lambda c: sent_by(c.server.confidential("post"), c.method).redeem(),
    "basic-for-public": lambda c: sent_by(other(c), c.method).redeem(),
    "basic-and-post": lambda c: c.redeem(client_id=c.id, client_secret=c.secret),
    "basic-and-assertion": lambda c: c.redeem(client_assertion="made-up"),
    "other-id-beside-basic": lambda c: c.redeem(client_id=other(c).id),
    "refresh-without-secret": lambda c: sent_by(c, "none").refresh(c.login(), client_secret=None),
    "revoke-with-wrong-secret": lambda c: c.revoke().basic(c.id, "wrong"),
}

REFRESHES: Table = {
    "good": lambda c: c.refresh(),
    "good-successor": lambda c: c.refresh(c.refresh().succeed()),
    "good-narrower-scope": lambda c: c.refresh(c.login(scope="read write"), scope="read"),
    "good-whole-scope-again": lambda c: c.refresh(narrowed(c), scope="read write"),
    "unknown": lambda c: c.refresh(refresh_token="made-up"),
    "missing": lambda c: c.refresh(refresh_token=None),
    "access-token": lambda c: c.refresh(refresh_token=c.login()[ACCESS]),
    "replayed": lambda c: again(c.refresh()),
    "successor-after-replay": lambda c: c.refresh(replayed_refresh(c)),
    "access-token-after-replay": lambda c: c.introspect(replayed_refresh(c)[ACCESS]),
    "access-token-after-rotation": lambda c: c.introspect(rotated(c)[ACCESS]),
    "other-client": lambda c: other(c).refresh(c.login()),
    "public-for-confidential": lambda c: c.refresh(c.server.confidential().login()),
    "confidential-for-confidential": lambda c: c.server.confidential().refresh(
        c.server.confidential().login()
    ),
    "unknown-client": lambda c: c.refresh(client_id="nobody"),
    "no-client": lambda c: c.refresh(client_id=None),
    "wider-scope": lambda c: c.refresh(scope="read write"),
    "after-wider-scope": lambda c: after_failing(c.refresh(), scope="read write"),
    "no-resource": lambda c: c.refresh(resource=None),
    "other-resource": lambda c: c.refresh(resource=SECOND_RESOURCE),
    "unregistered-grant": lambda c: other(c, grant_types=["authorization_code"]).redeem(),
}

REVOKE: Table = {
    "good-refresh-token": lambda c: c.revoke(),
    "good-access-token": lambda c: c.revoke(c.login()[ACCESS]),
    "good-unknown-token": lambda c: c.revoke("made-up"),
    "good-twice": lambda c: again(c.revoke()),
    "good-unknown-hint": lambda c: c.revoke(token_type_hint="magic"),
    "no-token": lambda c: c.revoke(token=None),
    "no-client": lambda c: c.revoke(client_id=None),
    "unknown-client": lambda c: c.revoke(client_id="nobody"),
    "other-public-client": lambda c: other(c).revoke(c.login()[REFRESH]),
    "other-confidential-client": lambda c: c.server.confidential().revoke(c.login()[REFRESH]),
    "json-body": lambda c: replace(c.revoke(), encoding=JSON),
    "refresh-afterwards": lambda c: c.refresh(revoked(c, REFRESH)),
    "refresh-after-wrong-hint": lambda c: c.refresh(revoked(c, REFRESH, token_type_hint=ACCESS)),
    "refresh-after-other-client": lambda c: c.refresh(revoked(c, REFRESH, client_id=other(c).id)),
    "refresh-after-access-token": lambda c: c.refresh(revoked(c, ACCESS)),
    "access-token-afterwards": lambda c: c.introspect(revoked(c, ACCESS)[ACCESS]),
    "access-token-after-refresh-token": lambda c: c.introspect(revoked(c, REFRESH)[ACCESS]),
}

INTROSPECT: Table = {
    "good-access-token": lambda c: c.introspect(c.login()[ACCESS]),
    "good-refresh-token": lambda c: c.introspect(c.login()[REFRESH]),
    "unknown-token": lambda c: c.introspect("made-up"),
    "rotated-token": lambda c: c.introspect(rotated(c)[REFRESH]),
    "no-token": lambda c: c.introspect(None),
    "wrong-basic": lambda c: c.introspect("made-up").basic(c.id, "wrong"),
    "wrong-post": lambda c: (
        c.server.confidential("post").introspect("made-up").but(client_secret="wrong")
    ),
    "other-public-client": lambda c: other(c).introspect(c.login()[ACCESS]),
}

CREDENTIALS: Table = {
    "good": lambda c: c.credentials(),
    "good-no-scope": lambda c: c.credentials(scope=None),
    "wrong-secret": lambda c: c.credentials().basic(c.id, "wrong"),
    "no-client": lambda c: replace(c.credentials(), headers={}),
    "public-client": lambda c: other(c).credentials(),
    "unregistered-grant": lambda c: other(c, token_endpoint_auth_method=c.method).credentials(),
    "unknown-scope": lambda c: c.credentials(scope="magic"),
    "no-resource": lambda c: c.credentials(resource=None),
    "foreign-resource": lambda c: c.credentials(resource=FOREIGN),
}

DEVICES: Table = {
    "good-start": lambda c: c.device(),
    "good-approved": lambda c: c.approved_poll(),
    "unknown-client": lambda c: c.device(client_id="nobody"),
    "no-client": lambda c: c.device(client_id=None),
    "unregistered-grant": lambda c: other(c, grant_types=["authorization_code"]).device(),
    "foreign-resource": lambda c: c.device(resource=FOREIGN),
    "json-body": lambda c: replace(c.device(), encoding=JSON),
    "pending": lambda c: c.poll(),
    "unknown-code": lambda c: c.poll(device_code="made-up"),
    "no-code": lambda c: c.poll(device_code=None),
    "other-client": lambda c: c.poll(client_id=other(c).id),
    "replayed": lambda c: again(c.approved_poll()),
    "other-resource": lambda c: c.approved_poll().but(resource=SECOND_RESOURCE),
}

GROUPS: list[tuple[str, Callable[[Server], Client], Table]] = [
    ("register", Server.client, REGISTER),
    ("authorize", Server.client, AUTHORIZE),
    ("code", Server.client, CODE),
    ("authenticate", Server.confidential, AUTHENTICATE),
    ("refresh", Server.client, REFRESHES),
    ("revoke", Server.client, REVOKE),
    ("introspect", Server.confidential, INTROSPECT),
    ("credentials", Server.confidential, CREDENTIALS),
    ("device", Server.client, DEVICES),
]


def prepare(
    client: Callable[[Server], Client], case: Callable[[Client], Request], server: Server
) -> Request:
    return case(client(server))


CASES = {
    f"{group}/{name}": partial(prepare, client, case)
    for group, client, table in GROUPS
    for name, case in table.items()
}
