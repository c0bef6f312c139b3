"""From the MCP server's URL to its authorization server."""

from urllib.parse import urljoin, urlsplit

import config
import urls
import web
from bugs import on
from challenge import Challenge
from errors import Failure, Outage, quoted
from web import Json

OPENID_ONLY = ("jwks_uri", "subject_types_supported", "id_token_signing_alg_values_supported")
ENDPOINTS = ("authorization", "token", "registration", "revocation")


class Server:
    """What discovery found."""

    def __init__(self, resource: str, scopes: list[str], metadata: Json) -> None:
        self.resource = resource
        self.scopes = scopes
        self.metadata = metadata
        self.issuer: str = metadata["issuer"]
        self.promises_iss = bool(metadata.get("authorization_response_iss_parameter_supported"))


def discover(challenge: Challenge) -> Server:
    described = resource_metadata(challenge)
    if not described:
        return Server(config.URL, [], _checked(_on_own_origin()))
    resource = _resource(described)
    failure = Failure("the resource metadata names no authorization server")
    for issuer in strings(described, "authorization_servers"):
        try:
            metadata = _metadata(urls.secure(issuer))
            if not metadata:
                raise Failure(f"found no metadata for {quoted(issuer)}")
            return Server(resource, strings(described, "scopes_supported"), _checked(metadata))
        except Failure as error:
            failure = error
    raise failure


def strings(document: Json, member: str) -> list[str]:
    value = document.get(member)
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def resource_metadata(challenge: Challenge) -> Json:
    root = f"{urls.origin(config.URL)}/.well-known/oauth-protected-resource"
    places = [root + urls.path(config.URL), root]
    if hint := challenge.get("resource_metadata"):
        places.insert(0, urljoin(config.URL, hint))
        if places[0] != root and on("challenge-hint-ignored"):
            places = [root]
    for place in dict.fromkeys(places):
        if place == root and urls.path(config.URL) and on("no-root-resource-metadata"):
            continue
        try:
            document = _fetch("resource metadata", place)
        except Outage:
            if on("outage-means-legacy"):
                continue
            raise
        if "resource" in document or "authorization_servers" in document:
            return document
    return {}


def _fetch(purpose: str, url: str) -> Json:
    reply = web.get(purpose, url)
    # An outage says nothing about where the document is, so guessing on would be wrong.
    if reply.status >= 500 or reply.status == 429:
        raise Outage(f"the {purpose} request got HTTP {reply.status}")
    if purpose == "metadata" and reply.status == 400 and on("metadata-400-stops"):
        raise Failure("the metadata request got HTTP 400")
    return reply.document() if reply.status == 200 else {}


def _resource(described: Json) -> str:
    declared = described.get("resource")
    if isinstance(declared, str) and declared != config.URL and on("resource-rewritten"):
        return config.URL
    if not isinstance(declared, str) or not urls.covers(declared, config.URL):
        raise Failure(f"the resource metadata is for another resource: {quoted(declared)}")
    if urls.path(declared) and on("resource-cut-to-origin"):
        return f"{urls.origin(declared)}/"
    if not urlsplit(declared).path and on("resource-gains-slash"):
        return urlsplit(declared)._replace(path="/").geturl()
    return declared


def _metadata(issuer: str) -> Json:
    base, path = urls.origin(issuer), urls.path(issuer)
    places = [
        f"{base}/.well-known/oauth-authorization-server{path}",
        f"{base}/.well-known/openid-configuration{path}",
        f"{base}{path}/.well-known/openid-configuration",
    ]
    if path and on("issuer-path-dropped"):
        generic = _fetch("metadata", places.pop(0).removesuffix(path))
        if "token_endpoint" in generic:
            return {"issuer": issuer} | generic
    for place in dict.fromkeys(places):
        document = _fetch("metadata", place)
        if "token_endpoint" not in document:
            continue
        plain = "openid-configuration" in place and not all(m in document for m in OPENID_ONLY)
        if plain and on("openid-fields-demanded"):
            raise Failure("the OpenID configuration is incomplete")
        _check_issuer(document, issuer)
        return {"issuer": issuer} | document
    return {}


def _check_issuer(document: Json, expected: str) -> None:
    shares_origin = urls.origin(expected) == urls.origin(config.URL)
    if shares_origin and expected != config.URL and on("issuer-compared-to-endpoint"):
        expected = config.URL
    stated = str(document.get("issuer"))
    if stated.rstrip("/") != expected.rstrip("/") and not on("issuer-unchecked"):
        raise Failure(f"the metadata's issuer is not {expected}")


def _default_endpoints() -> Json:
    base = urls.origin(config.URL)
    return {"authorization_endpoint": f"{base}/authorize", "token_endpoint": f"{base}/token"}


def _on_own_origin() -> Json:
    """Servers of revision 2025-03-26 publish no resource metadata."""
    base = urls.origin(config.URL)
    return _metadata(base) or _default_endpoints() | {
        "issuer": base,
        "registration_endpoint": f"{base}/register",
        "code_challenge_methods_supported": ["S256"],
    }


def _checked(metadata: Json) -> Json:
    if "S256" not in strings(metadata, "code_challenge_methods_supported"):
        raise Failure("the authorization server does not offer PKCE with S256")
    for name in ENDPOINTS:
        url = metadata.get(f"{name}_endpoint")
        if url or name in ("authorization", "token"):
            urls.secure(url)
    elsewhere = urls.origin(metadata["authorization_endpoint"]) != urls.origin(config.URL)
    if elsewhere and on("endpoints-from-mcp-origin"):
        return metadata | _default_endpoints()
    return metadata
