"""An MCP session that answers challenges."""

import threading
from collections.abc import Iterator

import challenge
import config
import discovery
import web
from bugs import on
from challenge import Challenge
from errors import Failure, quoted
from keeper import Keeper
from transport import Transport
from web import Json

INITIALIZE: Json = {
    "jsonrpc": "2.0",
    "id": "open",
    "method": "initialize",
    "params": {
        "protocolVersion": config.REVISION,
        "capabilities": {},
        "clientInfo": {"name": "field-client", "version": "1"},
    },
}
INITIALIZED: Json = {"jsonrpc": "2.0", "method": "notifications/initialized"}
LIST: Json = {"jsonrpc": "2.0", "id": "list", "method": "tools/list"}
UNKNOWN_METHOD: Json = {"error": {"code": -32601, "message": "unknown method"}}
MOST_STEP_UPS = 2


def challenge_of(reply: web.Reply) -> Challenge:
    return challenge.parse(reply.header("WWW-Authenticate"))


def key_comes_second() -> bool:
    keyed = bool(config.HEADER_NAME) and on("oauth-before-header")
    return keyed and bool(discovery.resource_metadata({}))


class Session:
    def __init__(self) -> None:
        self._transport = Transport()
        self._keeper = Keeper()
        self._opening = INITIALIZE
        self._reopening = threading.Lock()
        self._opened_without_token = False

    def open(self) -> None:
        self.ask(INITIALIZE)
        list(self.send(INITIALIZED))

    def ask(self, request: Json) -> Json:
        for response in self.send(request):
            if "method" in response and "id" in response:
                answer = {"result": {}} if response["method"] == "ping" else UNKNOWN_METHOD
                list(self.send({"jsonrpc": "2.0", "id": response["id"]} | answer))
        if "result" not in response:
            raise Failure(f"{request['method']} failed: {quoted(response.get('error'))}")
        result: Json = response["result"]
        return result

    def send(self, message: Json) -> Iterator[Json]:
        if message.get("method") == "initialize":
            self._opening = message
        session = self._transport.session
        reply = self._authorized(message)
        if reply.status == 404 and session and message is not self._opening:
            with self._reopening:
                if self._transport.session == session:
                    for step in (self._opening, INITIALIZED):
                        list(self._transport.read(step, self._authorized(step)))
            reply = self._authorized(message)
        return self._transport.read(message, reply)

    def _authorized(self, message: Json) -> web.Reply:
        method = message.get("method", "")
        grant = self._keeper.current()
        if not grant and method == "initialize" and key_comes_second():
            grant = self._keeper.log_in(None, {})
        renewed = logged_in = False
        step_ups = 0
        while True:
            reply = self._transport.post(message, grant)
            asked = challenge_of(reply)
            if reply.status == 403 and asked.get("error") == "insufficient_scope":
                grant = self._step_up(grant, asked, method, step_ups)
                step_ups += 1
            elif reply.status == 403 and grant and on("plain-403-repeated"):
                return self._transport.post(message, grant)
            elif reply.status != 401:
                if method == "initialize":
                    self._opened_without_token = not grant
                return reply
            elif logged_in or (grant and renewed and not _moved(grant, asked)):
                if not (grant and on("endless-401-retries")):
                    raise Failure("the server refuses even a new token: HTTP 401")
                grant = self._keeper.renew(grant) or self._log_in(grant, asked, method)
            elif grant and not renewed and (fresh := self._keeper.after_401(grant, method)):
                grant, renewed = fresh, True
            else:
                grant, logged_in = self._log_in(grant, asked, method), True

    def _log_in(self, refused: Json | None, asked: Challenge, method: str) -> Json:
        if not refused and method == "initialize" and on("first-401-gives-up"):
            raise Failure("the server is disconnected")
        late = config.COMMAND == "bridge" and self._opened_without_token and method == "tools/call"
        return self._keeper.log_in(refused, asked, deaf=late and on("late-401-no-listener"))

    def _step_up(self, grant: Json | None, asked: Challenge, method: str, done: int) -> Json:
        short = Failure(f"insufficient_scope: the server wants {quoted(asked.get('scope'))}")
        if method == "tools/call" and on("step-up-called-expiry"):
            raise Failure("the token has expired; log in again")
        if grant and grant["refresh_token"] and on("step-up-refreshes"):
            if done or not (fresh := self._keeper.renew(grant)):
                raise short
            return fresh
        # Asking again for what was just asked for would only bring the same answer.
        known = grant and set(asked.get("scope", "").split()) <= set(grant["scope"].split())
        if done >= MOST_STEP_UPS or (done and known):
            raise short
        return self._keeper.log_in(grant, asked, widen=True)


def _moved(grant: Json, asked: Challenge) -> bool:
    """Whether the server now wants tokens from another issuer."""
    return bool(discovery.discover(asked).issuer != grant["issuer"])
