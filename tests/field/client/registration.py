"""Which client this is, to an authorization server."""

import json
import time

import config
import store
import web
from bugs import on
from callback import Listener
from discovery import Server, strings
from errors import Failure, Refusal
from web import Json

BASIC, POST = "client_secret_basic", "client_secret_post"


def identify(server: Server, listener: Listener, scope: str) -> Json:
    """An `id` and a `method`; perhaps a `secret`, and the terms of a dynamic registration."""
    if config.CLIENT_ID and not on("configured-client-ignored"):
        method = _secret_method(server) if config.CLIENT_SECRET else "none"
        return {"id": config.CLIENT_ID, "secret": config.CLIENT_SECRET, "method": method}
    if config.CLIENT_METADATA_URL and _takes_documents(server):
        return {"id": config.CLIENT_METADATA_URL, "method": "none"}
    known: Json | None = store.get("registration")
    if known and _reusable(known, server, listener):
        return known | {"reused": True}
    return _register(server, listener.uri, scope)


def _takes_documents(server: Server) -> bool:
    stated = server.metadata.get("client_id_metadata_document_supported")
    return bool(stated) or (stated is False and on("metadata-url-despite-false"))


def _methods(server: Server) -> list[str]:
    return strings(server.metadata, "token_endpoint_auth_methods_supported")


def _secret_method(server: Server) -> str:
    return POST if POST in _methods(server) and BASIC not in _methods(server) else BASIC


def _expired(client: Json) -> bool:
    return bool(0 < client["expires_at"] <= time.time())


def _reusable(known: Json, server: Server, listener: Listener) -> bool:
    if known["issuer"] != server.issuer or _expired(known):
        return False
    if known["redirect_uri"] != listener.uri:
        return listener.strayed or (listener.moved and on("busy-port-moves-redirect"))
    # An unknown client gets no redirect, so a login that never came back is the only sign.
    return not store.get("pending") or on("pruned-client-replayed")


def _register(server: Server, redirect_uri: str, scope: str) -> Json:
    endpoint = server.metadata.get("registration_endpoint")
    if not endpoint:
        raise Failure("the server offers no registration; set FIELD_CLIENT_ID to a client id")
    public = "none" in _methods(server) or not _methods(server)
    grants = ["authorization_code"]
    if "refresh_token" in (strings(server.metadata, "grant_types_supported") or ["refresh_token"]):
        grants.append("refresh_token")
    request: Json = {
        "client_name": "Field client",
        "application_type": "native",
        "redirect_uris": [redirect_uri],
        "grant_types": grants,
        "response_types": ["code"],
        "token_endpoint_auth_method": "none" if public else _secret_method(server),
    }
    if scope:
        request["scope"] = scope
    if on("resource-in-registration"):
        request["resource"] = server.resource
    headers = {"Content-Type": "application/json"}
    reply = web.post("registration", endpoint, headers, json.dumps(request))
    answer = reply.document()
    if reply.status >= 400 and on("consent-without-client"):
        return {"id": "", "method": "none"}
    if reply.status not in (200, 201) or not isinstance(answer.get("client_id"), str):
        code = answer.get("error") or f"HTTP {reply.status}"
        raise Refusal("the registration", code, answer.get("error_description"))

    secret, method = answer.get("client_secret"), answer.get("token_endpoint_auth_method")
    if (
        (method == BASIC and on("basic-registration-refused"))
        or ("" in (answer.get("logo_uri"), answer.get("tos_uri")) and on("empty-logo-refused"))
        or (not answer.get("redirect_uris") and on("empty-redirects-refused"))
    ):
        raise Failure("the registration's reply is not valid")
    expiry = answer.get("client_secret_expires_at")
    client = {
        "id": answer["client_id"],
        "secret": secret,
        "method": (method or _secret_method(server)) if secret else "none",
        "issuer": server.issuer,
        "redirect_uri": redirect_uri,
        "expires_at": expiry if isinstance(expiry, int | float) else 0,
    }
    if secret == "" and on("empty-secret-used"):
        client["method"] = BASIC
    if not _expired(client):
        store.put(registration=client)
    elif on("expired-registration-crashes"):
        raise Failure("cannot store an entry whose time to live is not positive")
    return client
