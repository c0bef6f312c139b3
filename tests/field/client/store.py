"""One private file, with an entry for each server's URL."""

import fcntl
import functools
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import config
from bugs import on
from web import Json

FOLDER = os.path.expanduser("~/.field")
FILE = f"{FOLDER}/credentials.json"
SERVER_ID = hashlib.sha256(config.URL.encode()).hexdigest()[:12]


def _loose() -> bool:
    return on("store-world-readable") or on("chmod-after-write")


@contextmanager
def lock(name: str, unless_busy_and: str = "") -> Iterator[None]:
    """The kernel frees it when its holder dies. A switch may be named that will not wait."""
    if not os.path.isdir(FOLDER):
        os.makedirs(FOLDER, 0o777 if _loose() else 0o700, exist_ok=True)
    descriptor = os.open(f"{FOLDER}/{name}.lock", os.O_CREAT | os.O_RDWR, 0o600)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if not (unless_busy_and and on(unless_busy_and)):
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _parse() -> dict[str, Json]:
    try:
        with open(FILE, "rb") as file:
            entries = json.load(file)
    except FileNotFoundError:
        return {}
    if not isinstance(entries, dict) or not all(isinstance(e, dict) for e in entries.values()):
        raise ValueError("not a store")
    return entries


def entries() -> dict[str, Json]:
    try:
        return _parse()
    except (OSError, ValueError):
        return {}


@functools.cache
def _key() -> str:
    known = entries()
    if config.URL not in known:
        for url, entry in known.items():
            if entry.get("name") == config.NAME and on("store-keyed-by-name"):
                return url
    return config.URL


def get(field: str, key: str = "") -> Any:  # noqa: ANN401 (any JSON value)
    return entries().get(key or _key(), {}).get(field)


def put(key: str = "", **fields: object) -> None:
    """Sets fields of this server's entry, or of the one named. None removes a field."""
    unlocked = bool(fields.get("grant")) and on("store-update-unlocked")
    with nullcontext() if unlocked else lock("store"):
        try:
            known = _parse()
        except (OSError, ValueError):
            known = {}
            if not on("unreadable-store-overwritten"):
                # Other servers' credentials may still be recovered from it.
                os.replace(FILE, f"{FILE}.damaged")
        entry = known.get(key or _key(), {} if key else {"name": config.NAME}) | fields
        known[key or _key()] = {name: value for name, value in entry.items() if value is not None}
        _write(json.dumps(known), f"{FILE}.{os.getpid()}" if unlocked else f"{FILE}.new")


def _write(text: str, draft: str) -> None:
    mode = 0o666 if _loose() else 0o600
    with open(os.open(draft, os.O_CREAT | os.O_WRONLY | os.O_TRUNC, mode), "w") as file:
        file.write(text)
    os.replace(draft, FILE)
    if on("chmod-after-write"):
        os.chmod(FILE, 0o600)
