"""Relays between a host on stdio and the server."""

import json
import sys
import threading

from errors import Failure
from session import Session
from web import Json

_writing = threading.Lock()


def serve() -> None:
    session = Session()
    for line in sys.stdin:
        try:
            message = json.loads(line)
        except ValueError:
            message = None
        if not isinstance(message, dict):
            _write(_error(None, -32700, "not a JSON-RPC message"))
        elif message.get("method") == "notifications/initialized":
            # The host waits for no reply to this, yet it must arrive before the next request.
            _relay(session, message)
        else:
            threading.Thread(target=_relay, args=(session, message), daemon=True).start()


def _relay(session: Session, message: Json) -> None:
    try:
        for answer in session.send(message):
            _write(answer)
    except (Failure, OSError, ValueError) as failure:
        print(f"error: {failure}", file=sys.stderr, flush=True)
        if "id" in message and "method" in message:
            _write(_error(message["id"], -32000, str(failure)))


def _error(request: object, code: int, text: str) -> Json:
    return {"jsonrpc": "2.0", "id": request, "error": {"code": code, "message": text}}


def _write(message: Json) -> None:
    with _writing:
        print(json.dumps(message), flush=True)
