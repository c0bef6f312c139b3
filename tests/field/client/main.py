"""usage: main.py login|status|logout|bridge NAME URL, or main.py call NAME URL TOOL JSON"""

import json
import sys
from urllib.parse import urljoin

import bridge
import config
import consent
import discovery
import store
import tokens
import urls
import web
from bugs import on
from challenge import Challenge
from errors import Failure
from session import (
    INITIALIZE,
    INITIALIZED,
    LIST,
    Session,
    challenge_of,
    key_comes_second,
)
from transport import Transport


def login() -> None:
    grant = store.get("grant")
    if not (grant and tokens.due(grant) and on("login-trusts-expired-token")):
        asked = {} if key_comes_second() else _provoke_challenge()
        if asked is None:
            print("This server needs no login.")
            return
        consent.log_in(asked)
    print("Logged in.")


def _provoke_challenge() -> Challenge | None:
    if on("probe-without-accept"):
        reply = web.once("MCP", "GET", config.URL, {"Accept": "*/*"}, None)
        if reply.status == 401:
            return challenge_of(reply)
        if urls.origin(urljoin(config.URL, reply.header("Location"))) != urls.origin(config.URL):
            raise Failure("discovery was redirected to another origin")
    transport = Transport()
    for message in (INITIALIZE, INITIALIZED, LIST):
        reply = transport.post(message, None)
        if reply.status in (401, 403):
            if message is not INITIALIZE and on("login-stops-at-open-handshake"):
                raise Failure("could not list the tools")
            return challenge_of(reply)
        list(transport.read(message, reply))
    # Some servers challenge only a tool call.
    return {} if discovery.resource_metadata({}) else None


def call() -> None:
    tool, arguments = config.ARGUMENTS
    session = Session()
    session.open()
    session.ask(LIST)
    params = {"name": tool, "arguments": json.loads(arguments)}
    result = session.ask({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    shown = json.dumps(result)
    if grant := store.get("grant"):
        shown = shown.replace(grant["access_token"], "...")
    print(shown)
    if result.get("isError"):
        raise Failure("the tool failed")


def status() -> None:
    session = Session()
    session.open()
    session.ask(LIST)
    print("Connected.")


def logout() -> None:
    if not (store.get("grant") and on("logout-keeps-tokens")):
        # A refresh under way would otherwise put its tokens back.
        with store.lock(f"refresh-{store.SERVER_ID}"):
            grant = store.get("grant")
            store.put(grant=None, registration=None, pending=None)
        if grant and grant["revocation_endpoint"] and not _skips_revocation(grant):
            try:
                tokens.revoke(grant)
            except Failure as failure:
                print(f"warning: the tokens may still be valid: {failure}", file=sys.stderr)
    print("Logged out.")


def _skips_revocation(grant: web.Json) -> bool:
    configured = grant["client"]["id"] == config.CLIENT_ID
    return on("logout-local-only") or (configured and on("preregistered-not-revoked"))


COMMANDS = {
    "login": login,
    "call": call,
    "status": status,
    "logout": logout,
    "bridge": bridge.serve,
}

if __name__ == "__main__":
    if config.COMMAND not in COMMANDS or not config.URL:
        sys.exit(__doc__)
    try:
        COMMANDS[config.COMMAND]()
    except (Failure, OSError, ValueError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
