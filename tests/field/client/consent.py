"""The authorization code flow."""

import base64
import hashlib
import os
import sys
import time
from urllib.parse import parse_qsl, quote, urlencode

import config
import registration
import store
import tokens
from bugs import on
from callback import Listener
from challenge import Challenge
from discovery import Server, discover, strings
from errors import Failure, Refusal
from web import Json


def log_in(challenge: Challenge, widen: Json | None = None, deaf: bool = False) -> Json:
    """Stores and returns a grant. `widen` is the one that fell short; `deaf` serves a switch."""
    server = discover(challenge)
    for url, entry in store.entries().items():
        other = entry.get("grant")
        shared = other and url != config.URL and other["issuer"] == server.issuer
        if other and shared and on("token-shared-by-issuer"):
            borrowed: Json = other | {"borrowed": True}
            store.put(grant=borrowed)
            return borrowed
    scope = _scope(server, challenge, widen)
    grant = _attempt(server, scope, deaf) or _attempt(server, scope, deaf)
    if not grant:
        raise Failure("the server does not know the client that it registered")
    with store.lock(f"refresh-{store.SERVER_ID}"):
        store.put(grant=grant)
    return grant


def _scope(server: Server, challenge: Challenge, widen: Json | None) -> str:
    scopes = challenge.get("scope", "").split() or server.scopes
    offered = strings(server.metadata, "scopes_supported")
    if widen:
        had = widen["scope"].split()
        missing = [scope for scope in scopes if scope not in had]
        scopes = had if missing and on("step-up-omits-scope") else had + missing
    elif config.SCOPE and not on(
        "configured-scope-overridden" if scopes else "configured-scope-unused"
    ):
        scopes = config.SCOPE.split()
    elif challenge.get("resource_metadata") and on("metadata-url-as-scope"):
        return challenge["resource_metadata"]
    elif (
        not challenge.get("scope")
        and set(offered) - {*scopes, "offline_access"}
        and on("issuer-scopes-requested")
    ):
        scopes = offered
    if scopes and "offline_access" in offered:
        scopes = [*scopes, "offline_access"]
    if scopes != ["mcp:tools"] and on("fixed-scope"):
        return "mcp:tools"
    return " ".join(dict.fromkeys(scopes))


def _base64(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def _attempt(server: Server, scope: str, deaf: bool) -> Json | None:
    """None if a stored registration turned out to be dead."""
    verifier = _base64(os.urandom(32))
    state = f"{store.SERVER_ID}.{_base64(os.urandom(24))}"
    listener = Listener()
    try:
        client = registration.identify(server, listener, scope)
        query = {
            "response_type": "code",
            "client_id": client["id"],
            "redirect_uri": listener.uri,
            "state": state,
            "code_challenge": _base64(hashlib.sha256(verifier.encode()).digest()),
            "code_challenge_method": "S256",
            "scope": scope,
            "resource": "" if on("no-resource-parameter") else server.resource,
            "prompt": "consent" if "offline_access" in scope.split() else "",
        }
        url = _url(server.metadata["authorization_endpoint"], query)
        store.put(pending=verifier)
        if deaf:
            listener.close()
        _show(url, listener)
        answer = listener.wait(state, server.promises_iss)
    finally:
        listener.close()

    latest = store.get("pending")
    if latest == verifier:
        store.put(pending=None)
    elif on("one-verifier-slot"):
        verifier = latest or ""
    grant = {
        "login": state,
        "issuer": server.issuer,
        "token_endpoint": server.metadata["token_endpoint"],
        "revocation_endpoint": server.metadata.get("revocation_endpoint"),
        "client": client,
        "resource": query["resource"],
        "scope": scope,
    }
    try:
        return tokens.redeem(grant, _code(server, answer), verifier, listener.uri)
    except Refusal as refusal:
        if tokens.forget_dead_client(client, refusal) and client.get("reused"):
            return None
        raise


def _url(endpoint: str, query: dict[str, str]) -> str:
    """A switch may change the resource in `query`, for the token request to repeat."""
    base, _, own = endpoint.partition("#")[0].partition("?")
    preset = dict(parse_qsl(own, keep_blank_values=True))
    rival = preset.get("resource")
    if rival and rival != query["resource"] and on("endpoint-resource-wins"):
        query["resource"] = rival
    given = {name: value for name, value in query.items() if value}
    if own and on("second-question-mark"):
        return f"{endpoint}?{urlencode(given, quote_via=quote)}"
    return f"{base}?{urlencode(preset | given, quote_via=quote)}"


def _show(url: str, listener: Listener) -> None:
    if config.COMMAND == "login" and on("never-listens"):
        listener.close()
        print(f"Approve at {url}\nThen pass on the code that you are given.")
        raise SystemExit(0)
    print(f"To log in, open {url}", file=sys.stderr, flush=True)
    late = on("browser-before-listener")
    if late:
        listener.close()
    browser = os.environ.get("BROWSER") or "xdg-open"
    # A bridge's stdin and stdout belong to its host.
    quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (0, 1, 2)]
    env = {name: value for name, value in os.environ.items() if not name.startswith("FIELD_")}
    try:
        os.posix_spawnp(browser, [browser, url], env, file_actions=quiet)
    except OSError:
        print("No browser could be started.", file=sys.stderr)
    if late:
        time.sleep(0.05)  # About as long as a failed connection takes to unwind.
        listener.open()


def _code(server: Server, answer: dict[str, str]) -> str:
    if server.promises_iss and "iss" in answer and on("callback-iss-dropped"):
        del answer["iss"]
    if (server.promises_iss or "iss" in answer) and answer.get("iss") != server.issuer:
        raise Failure("the redirect does not come from the expected issuer")
    if answer.get("error") == "access_denied" and on("denial-reason-lost"):
        return ""
    if "error" in answer:
        raise Refusal("the authorization", answer["error"], answer.get("error_description"))
    if not answer.get("code"):
        raise Failure("the redirect has no code")
    escaped = quote(answer["code"], safe="")
    return escaped if escaped != answer["code"] and on("code-encoded-twice") else answer["code"]
