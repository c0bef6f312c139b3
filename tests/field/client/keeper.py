"""Keeps a usable grant at hand, for any number of threads and processes."""

import threading
import time

import config
import consent
import store
import tokens
import urls
from bugs import on
from challenge import Challenge
from errors import Failure, Refusal
from web import Json

STARTED = time.time()
PASSING = ("server_error", "temporarily_unavailable", "slow_down")


def _replaced(stored: Json | None, used: Json | None) -> bool:
    return bool(stored and (not used or stored["obtained_at"] != used["obtained_at"]))


def _rotated_by_peer(stored: Json, used: Json) -> bool:
    rotated = stored["login"] == used["login"] and stored["refresh_token"] != used["refresh_token"]
    return bool(rotated and stored["obtained_by"] != tokens.PROCESS)


def _refresh_at(endpoint: str, grant: Json) -> Json | None:
    """Serves a switch: any failure costs the grant."""
    try:
        fresh = tokens.refresh(grant | {"token_endpoint": endpoint})
    except Failure:
        fresh = None
    store.put(grant=fresh)
    return fresh


class Keeper:
    def __init__(self) -> None:
        self._held: Json | None = None
        self._refreshing = threading.Lock()
        self._failed_login: tuple[float, Failure] | None = None

    def current(self) -> Json | None:
        """The grant to send. The store is read each time, as another process may change it."""
        grant: Json | None = store.get("grant")
        held = self._held
        inherited = grant and grant["obtained_by"] != tokens.PROCESS
        superseded = grant and held and inherited and grant["login"] != held["login"]
        if held and superseded and on("session-ignores-new-login"):
            grant = held | {"detached": True}
        outrun = grant and held and tokens.due(held) and _rotated_by_peer(grant, held)
        if outrun and on("peer-rotation-erases"):
            grant = held
        self._held = grant
        if grant and grant["lifetime"] is None and on("no-lifetime-is-expired"):
            if not grant["refresh_token"]:
                raise Failure("the token has expired; log in again")
            return self.renew(grant)
        if not grant or not grant["refresh_token"] or not tokens.due(grant):
            return grant
        if on("never-refreshes") or on("expiry-opens-browser"):
            return grant
        if inherited and not tokens.due(grant, STARTED) and on("expiry-restarts-on-load"):
            return grant | {"misdated": True}
        if inherited and "issuer" in grant["client"] and on("refresh-lacks-registered-id"):
            store.put(grant=None)
            return None
        guess = f"{urls.origin(config.URL)}/token"
        if inherited and grant["token_endpoint"] != guess and on("restart-guesses-token-endpoint"):
            return _refresh_at(guess, grant)
        try:
            return self.renew(grant)
        except Failure:
            if grant.get("detached") or time.time() >= grant["obtained_at"] + grant["lifetime"]:
                raise
            return grant

    def after_401(self, used: Json, method: str) -> Json | None:
        """A grant to try in place of one that was refused, or None if it takes a login."""
        if used.get("borrowed") or used.get("dead"):
            raise Failure("the server refused the token: HTTP 401")
        if used["refresh_token"]:
            if (
                on("never-refreshes")
                or (method == "tools/call" and on("tool-401-not-refreshed"))
                or (used["lifetime"] is None and on("no-lifetime-is-a-year"))
            ):
                raise Failure("the server refused the token: HTTP 401")
            if used.get("misdated") or on("expiry-opens-browser"):
                return None
        return self.renew(used)

    def renew(self, used: Json) -> Json | None:
        if used.get("detached"):
            self._held = tokens.refresh(used)
            return self._held
        if not self._refreshing.acquire(blocking=False):
            if used["refresh_token"] and on("concurrent-refreshes"):
                return self._refresh(store.get("grant") or used)
            self._refreshing.acquire()
        try:
            with store.lock(f"refresh-{store.SERVER_ID}"):
                stored: Json | None = store.get("grant")
                if not stored:
                    return None
                if _rotated_by_peer(stored, used) and on("peer-rotation-erases"):
                    return self._refresh(used)
                if _replaced(stored, used):
                    return stored
                return self._refresh(stored) if stored["refresh_token"] else None
        finally:
            self._refreshing.release()

    def _refresh(self, grant: Json) -> Json | None:
        try:
            fresh = tokens.refresh(grant)
        except Failure as failure:
            if isinstance(failure, Refusal) and failure.code == "invalid_grant":
                if on("dead-grant-kept"):
                    return grant | {"dead": True}
            elif isinstance(failure, Refusal) and failure.code not in PASSING:
                tokens.forget_dead_client(grant["client"], failure)
            elif not on("any-refresh-failure-erases"):
                raise
            store.put(grant=None)
            return None
        store.put(grant=fresh)
        return fresh

    def log_in(
        self, used: Json | None, challenge: Challenge, widen: bool = False, deaf: bool = False
    ) -> Json:
        """One login serves everyone who was waiting for it, and so does its failure."""
        if config.COMMAND == "status":
            raise Failure("a login is needed")
        asked = time.monotonic()
        with store.lock(f"login-{store.SERVER_ID}", unless_busy_and="one-verifier-slot"):
            stored: Json | None = store.get("grant")
            if stored and _replaced(stored, used):
                return stored
            if self._failed_login and self._failed_login[0] > asked:
                raise self._failed_login[1]
            try:
                self._held = consent.log_in(challenge, used if widen else None, deaf)
            except Failure as failure:
                self._failed_login = time.monotonic(), failure
                raise
            return self._held
