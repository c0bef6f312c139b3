"""Questions about URLs."""

import re
from urllib.parse import urlsplit

import config
from errors import Failure, quoted

DEFAULT_PORTS = {"http": 80, "https": 443}


def origin(url: str) -> str:
    parts = urlsplit(url)
    host = parts.netloc.lower().removesuffix(f":{DEFAULT_PORTS.get(parts.scheme)}")
    return f"{parts.scheme}://{host}"


def path(url: str) -> str:
    return urlsplit(url).path.rstrip("/")


def covers(resource: str, url: str) -> bool:
    return origin(resource) == origin(url) and f"{path(url)}/".startswith(f"{path(resource)}/")


def is_loopback(host: str) -> bool:
    return bool(re.fullmatch(r"(.+\.)?localhost|127(\.\d+){3}|::1", host))


def secure(url: object) -> str:
    """The URL, if it is fit to carry a secret or to be given to a browser."""
    if isinstance(url, str) and re.fullmatch(r"[!-~]+", url):
        parts = urlsplit(url)
        host = parts.hostname or ""
        local = parts.scheme == "http" and is_loopback(host) and config.URL.startswith("http:")
        if host and (parts.scheme == "https" or local):
            return url
    raise Failure(f"refusing a URL that is not https: {quoted(url)}")
