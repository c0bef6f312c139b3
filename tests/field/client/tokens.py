"""Requests to the token and revocation endpoints.

A grant is the tokens of one login, with all that is needed to refresh and revoke them.
"""

import os
import re
import sys
import time
from urllib.parse import quote_plus, urlencode

import config
import store
import web
from bugs import on
from errors import Failure, Refusal
from registration import BASIC, POST
from web import Json

PROCESS = os.urandom(8).hex()


def redeem(grant: Json, code: str, verifier: str, redirect_uri: str) -> Json:
    form = {"code": code} if code else {}
    form |= {"code_verifier": verifier, "redirect_uri": redirect_uri}
    return _obtain(grant, {"grant_type": "authorization_code"} | form)


def refresh(grant: Json) -> Json:
    return _obtain(grant, {"grant_type": "refresh_token", "refresh_token": grant["refresh_token"]})


def revoke(grant: Json) -> None:
    for kind in ("refresh_token", "access_token"):
        if grant.get(kind):
            form = {"token": grant[kind], "token_type_hint": kind}
            reply = _post("revocation", grant, form)
            if reply.status >= 500:
                raise Failure(f"the revocation got HTTP {reply.status}")


def due(grant: Json, since: float = 0) -> bool:
    """Whether the access token has expired, or is about to."""
    lifetime = grant["lifetime"]
    if lifetime is None:
        return False
    return bool(time.time() >= (since or grant["obtained_at"]) + lifetime - min(30, lifetime / 10))


def forget_dead_client(client: Json, refusal: Refusal) -> bool:
    """Drops a dynamic registration that the server has disowned, and says whether it did."""
    if refusal.code not in ("invalid_client", "unauthorized_client") or "issuer" not in client:
        return False
    if refusal.code == "invalid_client" and on("invalid-client-kept"):
        raise refusal
    store.put(registration=None)
    return True


def _post(purpose: str, grant: Json, form: dict[str, str]) -> web.Reply:
    client = grant["client"]
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    configured = purpose == "token" and client["id"] == config.CLIENT_ID and client.get("secret")
    if configured and on("token-request-anonymous"):
        pass
    elif configured and "code" in form and on("configured-secret-unsent"):
        form = form | {"client_id": client["id"]}
    elif client["method"] == BASIC and not on("secret-always-in-body"):
        headers["Authorization"] = web.basic(quote_plus(client["id"]), quote_plus(client["secret"]))
    elif client["method"] in (BASIC, POST):
        form = form | {"client_id": client["id"], "client_secret": client["secret"]}
    else:
        form = form | {"client_id": client["id"]}
    return web.post(purpose, grant[f"{purpose}_endpoint"], headers, urlencode(form))


def _obtain(grant: Json, form: dict[str, str]) -> Json:
    refreshing = form["grant_type"] == "refresh_token"
    if grant["resource"] and not (refreshing and on("refresh-without-resource")):
        form["resource"] = grant["resource"]
    reply = _post("token", grant, form)
    answer = reply.document()
    if reply.status >= 500 or reply.status == 429:
        raise Failure(f"the token endpoint is unavailable: HTTP {reply.status}")
    if answer.get("error") and not (reply.status == 200 and on("error-in-200-unread")):
        raise Refusal("the token request", answer["error"], answer.get("error_description"))
    if reply.status >= 300:
        raise Failure(f"the token request got HTTP {reply.status}")
    if answer and "access_token" not in answer and on("malformed-token-logged"):
        print(f"log: not a token reply: {answer}", file=sys.stderr)
    token = answer.get("access_token")
    if not isinstance(token, str) or not re.fullmatch(r"[!-~]+", token):
        raise Failure("the token reply has no usable access_token")
    if str(answer.get("token_type") or "bearer").lower() != "bearer":
        raise Failure("the token is not a bearer token")
    granted = str(answer.get("scope"))
    unmatched = "," in granted and set(grant["scope"].split()) - set(granted.split())
    if not refreshing and unmatched and on("comma-scopes-refused"):
        raise Failure("the token lacks scopes that were asked for")
    if refreshing and not answer.get("refresh_token") and on("omitted-refresh-token-lost"):
        grant = grant | {"refresh_token": None}
    return grant | {
        "access_token": token,
        "token_type": answer.get("token_type"),
        "refresh_token": answer.get("refresh_token") or grant.get("refresh_token"),
        "lifetime": _lifetime(answer.get("expires_in")),
        "obtained_at": time.time(),
        "obtained_by": PROCESS,
    }


def _lifetime(stated: object) -> float | None:
    try:
        seconds = float(str(stated))
    except ValueError:
        return None
    return None if seconds == 0 and on("zero-lifetime-is-forever") else seconds
