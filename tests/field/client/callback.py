"""The loopback listener that receives the redirect."""

import queue
import socket
import threading
from urllib.parse import parse_qsl, urlsplit

import config
import store
from bugs import on
from errors import Failure

PATIENCE = 300


class Listener:
    """Keeps to one port where it can, since a registration names it."""

    def __init__(self) -> None:
        self.moved = False
        self._socket: socket.socket | None = None
        self._answers: queue.SimpleQueue[dict[str, str]] = queue.SimpleQueue()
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

    def wait(self, state: str) -> dict[str, str]:
        if self._socket:
            threading.Thread(target=self._accept, args=(self._socket, state), daemon=True).start()
        try:
            return self._answers.get(timeout=PATIENCE)
        except queue.Empty:
            raise Failure("the browser did not come back") from None

    def _accept(self, listening: socket.socket, state: str) -> None:
        while True:
            try:
                peer, _ = listening.accept()
            except OSError:
                return
            # Browsers open connections that they never use.
            threading.Thread(target=self._serve, args=(peer, state), daemon=True).start()

    def _serve(self, peer: socket.socket, state: str) -> None:
        answer = None
        try:
            with peer, peer.makefile("rb") as request:
                method, target, _ = request.readline(1 << 16).decode().split()
                while request.readline(1 << 16).strip():
                    pass
                answer = self._answer(target, state) if method == "GET" else None
                status = "200 OK" if answer else "400 Bad Request"
                page = "Return to the terminal." if answer else "No such login is under way."
                head = f"Content-Type: text/plain\r\nContent-Length: {len(page)}"
                peer.sendall(
                    f"HTTP/1.1 {status}\r\n{head}\r\nConnection: close\r\n\r\n{page}".encode()
                )
        except (OSError, ValueError):
            pass
        if answer:
            self._answers.put(answer)

    def _answer(self, target: str, state: str) -> dict[str, str] | None:
        parts = urlsplit(target)
        answer = dict(parse_qsl(parts.query, keep_blank_values=True))
        if parts.path != (urlsplit(self.uri).path or "/"):
            return None
        given = answer.get("state", "")
        if given == state or (given.startswith(f"{store.SERVER_ID}.") and on("state-prefix-only")):
            return answer
        return None
