"""A minimal MCP resource with the tool `echo`, which asks the peer about every token."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any

from .flows import Client
from .web import JSON

METADATA = "/.well-known/oauth-protected-resource/mcp"


class Resource(ThreadingHTTPServer):
    # Set once the peer is up, which must first be told this server's URL.
    client: Client

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/mcp"
        self.refused: list[str] = []
        self.callers: list[str] = []

    def accepts(self, token: str) -> bool:
        facts = self.client.introspect(token).succeed()
        return facts.get("aud") == self.url and "read" in facts.get("scope", "").split()


class Handler(BaseHTTPRequestHandler):
    server: Resource

    def do_GET(self) -> None:
        if self.path != METADATA:
            return self.reply(405 if self.path == "/mcp" else 404)
        issuers = [self.server.client.server.issuer]
        self.reply(
            200, resource=self.server.url, authorization_servers=issuers, scopes_supported=["read"]
        )

    def do_POST(self) -> None:
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if not (token and self.server.accepts(token)):
            self.server.refused.append(token)
            self.reply(401)
        elif "id" not in message:
            self.reply(202)
        else:
            self.reply(200, jsonrpc="2.0", id=message["id"], **self.answer(message, token))

    def answer(self, message: dict[str, Any], token: str) -> dict[str, object]:
        match message["method"]:
            case "initialize":
                about = {
                    "serverInfo": {"name": "peer", "version": "1"},
                    "capabilities": {"tools": {}},
                }
                return {"result": {"protocolVersion": "2025-11-25", **about}}
            case "tools/list":
                return {"result": {"tools": [{"name": "echo", "inputSchema": {"type": "object"}}]}}
            case "tools/call":
                self.server.callers.append(token)
                text = message["params"]["arguments"]["text"]
                return {"result": {"content": [{"type": "text", "text": text}]}}
        return {"error": {"code": -32601, "message": "Method not found"}}

    def reply(self, status: int, **fields: object) -> None:
        body = json.dumps(fields).encode() if fields else b""
        self.send_response(status)
        if status == 401:
            challenge = f'Bearer resource_metadata="{self.server.origin}{METADATA}"'
            if "Authorization" in self.headers:
                challenge += ', error="invalid_token"'
            self.send_header("WWW-Authenticate", challenge)
        self.send_header("Content-Type", JSON)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def serve() -> Iterator[Resource]:
    with Resource() as resource:
        Thread(target=resource.serve_forever, args=(0.05,)).start()
        try:
            yield resource
        finally:
            resource.shutdown()
