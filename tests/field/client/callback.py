"""The loopback listener that receives the redirect."""

import contextlib
import queue
import socket
import threading
from urllib.parse import parse_qsl, urlsplit

import config
import store
from bugs import on
from errors import Failure

PATIENCE = 300
# The browser brings its next callback once it has a page, and that one must not be queued first.
ANSWERING = threading.Lock()
Answer = dict[str, str]
Outcome = Answer | Failure


def _page(status: str, text: str, header: str = "Content-Type: text/plain") -> bytes:
    body = text.encode()
    head = f"HTTP/1.1 {status}\r\n{header}\r\nContent-Length: {len(body)}\r\nConnection: close"
    return f"{head}\r\n\r\n".encode() + body


WELCOME = _page("200 OK", "Return to the terminal.")
REBUFF = _page("400 Bad Request", "No such login is under way.")


class Listener:
    """Keeps to one port where it can, since a registration names it."""

    def __init__(self) -> None:
        self.moved = self.strayed = False
        self._iss_promised = False
        self._socket: socket.socket | None = None
        self._answers: queue.SimpleQueue[Outcome] = queue.SimpleQueue()
        self.uri = self._configured() if config.REDIRECT_URI else self._usual()

    def _configured(self) -> str:
        uri = config.REDIRECT_URI
        self._port = urlsplit(uri).port or 80
        if on("listens-on-other-port"):
            self._port = 0
        if not self._claim():
            if not on("busy-port-moves-redirect"):
                raise Failure(f"the callback port {self._port} is in use")
            uri = self._move()
        return f"{uri}/{store.SERVER_ID}" if on("redirect-suffix") else uri

    def _usual(self) -> str:
        interrupted = store.get("registration") and store.get("pending") and not store.get("grant")
        if interrupted and on("new-port-old-client"):
            self.strayed = True
            return self._move()
        usual = self._port = store.get("port", "callback") or 0
        if not self._claim():
            self._move()
        if self._port != usual:
            store.put("callback", port=self._port)
        return f"http://127.0.0.1:{self._port}/callback"

    def _claim(self) -> bool:
        try:
            self.open()
        except OSError:
            return on("busy-port-ignored")
        return True

    def _move(self) -> str:
        self.moved, self._port = True, 0
        self.open()
        return f"http://127.0.0.1:{self._port}/callback"

    def open(self) -> None:
        self._socket = socket.create_server(("127.0.0.1", self._port))
        self._port = self._socket.getsockname()[1]

    def close(self) -> None:
        if self._socket:
            # Closing alone would leave a blocked accept holding the port.
            self._socket.shutdown(socket.SHUT_RDWR)
            self._socket.close()
            self._socket = None

    def wait(self, state: str, iss_promised: bool) -> Answer:
        """`iss_promised` serves a switch."""
        self._iss_promised = iss_promised
        if self._socket:
            threading.Thread(target=self._accept, args=(self._socket, state), daemon=True).start()
        try:
            answer = self._answers.get(timeout=PATIENCE)
        except queue.Empty:
            raise Failure("the browser did not come back") from None
        if isinstance(answer, Failure):
            raise answer
        return answer

    def _accept(self, listening: socket.socket, state: str) -> None:
        while True:
            try:
                peer, _ = listening.accept()
            except OSError:
                return
            # Browsers open connections that they never use.
            threading.Thread(target=self._serve, args=(peer, state), daemon=True).start()

    def _serve(self, peer: socket.socket, state: str) -> None:
        try:
            with peer, peer.makefile("rb") as request:
                method, target, _ = request.readline(1 << 16).decode().split()
                while request.readline(1 << 16).strip():
                    pass
                answer, page = self._handle(method, target, state)
                with ANSWERING:
                    with contextlib.suppress(OSError):
                        peer.sendall(page)
                    if answer:
                        self._answers.put(answer)
        except (OSError, ValueError):
            pass

    def _handle(self, method: str, target: str, state: str) -> tuple[Outcome | None, bytes]:
        """What ends the wait, if this request does, and the page for the browser."""
        parts = urlsplit(target)
        if method != "GET" or parts.path != (urlsplit(self.uri).path or "/"):
            return None, REBUFF
        if config.CLIENT_ID and not config.REDIRECT_URI and on("callback-path-unserved"):
            return None, _page("404 Not Found", "There is nothing at this address.")
        query = dict(parse_qsl(parts.query, keep_blank_values=True))
        answer = query if _belongs(query, state) else None
        if not answer and on("stray-callback-ends-login"):
            return Failure("the redirect has the wrong state"), REBUFF
        if answer and not (self._iss_promised or "iss" in answer) and on("iss-always-demanded"):
            return None, REBUFF
        if answer and "error" in answer and on("error-callback-loops"):
            return None, _page("302 Found", "", f"Location: {target}")
        if "error" in query and query.get("error_description") and on("callback-reflects-markup"):
            text = f"The login failed: {query['error_description']}"
            return answer, _page("400 Bad Request", text, "Content-Type: text/html")
        return answer, WELCOME if answer else REBUFF


def _belongs(query: Answer, state: str) -> bool:
    given = query.get("state", "")
    return (
        given == state
        or (given.startswith(f"{store.SERVER_ID}.") and on("state-prefix-only"))
        or ("code" in query and on("state-unchecked"))
    )
