"""HTTP: trust, proxies and redirects."""

import base64
import functools
import http.client
import json
import os
import ssl
import sys
from typing import Any
from urllib.parse import SplitResult, unquote, urljoin, urlsplit

import config
import urls
from bugs import on
from errors import Failure, Outage

Json = dict[str, Any]
BROKEN = (OSError, http.client.HTTPException)
LONGEST_DOCUMENT = 1 << 20
REDIRECTS = (301, 302, 303, 307, 308)


class Reply:
    def __init__(self, response: http.client.HTTPResponse) -> None:
        self.stream = response
        self.status = response.status

    def header(self, name: str) -> str:
        return self.stream.getheader(name, "")

    def document(self) -> Json:
        """The body as a JSON object, which is empty if the body is anything else."""
        try:
            with self.stream:
                body = self.stream.read(LONGEST_DOCUMENT)
            # Only token and registration replies are read whatever their status.
            if self.status >= 400 and body and on("error-body-logged"):
                print(f"log: HTTP {self.status}: {body!r}", file=sys.stderr)
            value = json.loads(body)
        except BROKEN as error:
            raise Failure(f"a reply broke off: {type(error).__name__}") from error
        except (ValueError, RecursionError):
            return {}
        return value if isinstance(value, dict) else {}


def basic(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


@functools.cache
def _trust() -> ssl.SSLContext:
    return ssl.create_default_context(cafile=os.environ.get("SSL_CERT_FILE") or None)


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.upper(), "")


def _proxy(scheme: str, host: str, port: int) -> SplitResult | None:
    for entry in _variable("no_proxy").lower().replace(",", " ").split():
        name = entry.lstrip("*.").removesuffix(f":{port}").strip("[]")
        if entry == "*" or host == name or host.endswith(f".{name}"):
            return None
    proxy = _variable(f"{scheme}_proxy") or _variable("all_proxy")
    return urlsplit(proxy if "://" in proxy else f"http://{proxy}") if proxy else None


def once(purpose: str, method: str, url: str, headers: dict[str, str], body: bytes | None) -> Reply:
    parts = urlsplit(urls.secure(url))
    host, port = parts.hostname or "", parts.port or urls.DEFAULT_PORTS[parts.scheme]
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    proxy = _proxy(parts.scheme, host, port)
    peer = (proxy.hostname or "", proxy.port or 80) if proxy else (host, port)
    # A client that is broken on purpose has no business off this machine.
    if not urls.is_loopback(peer[0]):
        raise Failure(f"refusing to connect to {peer[0]}, which is not loopback")
    for_proxy = {}
    if proxy and proxy.username:
        login = unquote(proxy.username), unquote(proxy.password or "")
        for_proxy["Proxy-Authorization"] = basic(*login)

    headers = dict(headers)
    if not (purpose in ("resource metadata", "metadata", "registration") and on("no-user-agent")):
        headers["User-Agent"] = "field-client/1"
    if (
        purpose != "MCP"
        and config.HEADER_NAME
        and not config.HEADER_IS_AUTHORIZATION
        and urls.origin(url) == urls.origin(config.URL)
        and not on("header-missing-from-oauth")
    ):
        headers[config.HEADER_NAME] = config.HEADER_VALUE

    timeout = 60 if purpose == "MCP" else 10
    connection: http.client.HTTPConnection
    if parts.scheme == "https":
        trust = _trust()
        if purpose == "resource metadata" and on("discovery-ignores-ca"):
            trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        connection = http.client.HTTPSConnection(*peer, timeout=timeout, context=trust)
        if proxy:
            connection.set_tunnel(host, port, for_proxy)
    else:
        connection = http.client.HTTPConnection(*peer, timeout=timeout)
        if proxy:
            target = urls.origin(url) + target
            headers |= for_proxy
    try:
        connection.request(method, target, body, headers)
        return Reply(connection.getresponse())
    except BROKEN as error:
        reason = error if isinstance(error, OSError) else type(error).__name__
        raise Outage(f"the {purpose} request to {urls.origin(url)} failed: {reason}") from error


def get(purpose: str, url: str) -> Reply:
    headers = {"Accept": "application/json", "MCP-Protocol-Version": config.REVISION}
    for _ in range(6):
        reply = once(purpose, "GET", url, headers, None)
        if reply.status not in REDIRECTS:
            return reply
        url = urljoin(url, reply.header("Location"))
    raise Failure(f"the {purpose} request was redirected too often")


def post(purpose: str, url: str, headers: dict[str, str], body: str) -> Reply:
    """A POST may carry secrets, so it never follows a redirect to another origin."""
    for _ in range(6):
        reply = once(purpose, "POST", url, {"Accept": "application/json"} | headers, body.encode())
        if reply.status not in REDIRECTS:
            return reply
        moved = urljoin(url, reply.header("Location"))
        abroad = urls.origin(moved) != urls.origin(url)
        with_token = purpose == "MCP" and "Authorization" in headers
        leaks = abroad and with_token and on("token-follows-redirect")
        if reply.status not in (307, 308):
            return once(purpose, "GET", moved, headers, None) if leaks else reply
        if abroad and not leaks:
            raise Failure(f"the {purpose} request was redirected to another origin")
        url = moved
    raise Failure(f"the {purpose} request was redirected too often")
