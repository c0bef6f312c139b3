"""Streamable HTTP, without regard to where tokens come from."""

import io
import json
import re
from collections.abc import Iterator

import config
import web
from bugs import on
from errors import Failure
from web import Json


class Transport:
    def __init__(self) -> None:
        self.session = ""
        self.revision = ""

    def post(self, message: Json, grant: Json | None) -> web.Reply:
        headers = {
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
        }
        opening = message.get("method") == "initialize"
        if self.session and not opening:
            headers["Mcp-Session-Id"] = self.session
        if self.revision and not opening:
            headers["MCP-Protocol-Version"] = self.revision
        if grant:
            echoed = grant.get("token_type") == "bearer" and on("lowercase-bearer-echoed")
            scheme = "bearer" if echoed else "Bearer"
            headers["Authorization"] = f"{scheme} {grant['access_token']}"
        if config.HEADER_NAME and not on("header-dropped-with-oauth"):
            if not config.HEADER_IS_AUTHORIZATION:
                headers[config.HEADER_NAME] = config.HEADER_VALUE
            elif not grant or on("header-beats-token"):
                headers["Authorization"] = config.HEADER_VALUE
        reply = web.post("MCP", config.URL, headers, json.dumps(message))
        if opening and reply.status == 200:
            self.session = reply.header("Mcp-Session-Id")
        return reply

    def read(self, request: Json, reply: web.Reply) -> Iterator[Json]:
        """What the server sends, up to its response to the request."""
        if reply.status >= 300:
            raise Failure(f"the MCP server answered HTTP {reply.status}")
        if "id" not in request or "method" not in request:
            return
        try:
            for message in _messages(reply):
                last = message.get("id") == request["id"] and "method" not in message
                if last and request["method"] == "initialize":
                    self.revision = message.get("result", {}).get("protocolVersion", "")
                yield message
                if last:
                    return
        except (*web.BROKEN, ValueError, AttributeError) as error:
            raise Failure(f"the MCP reply is unreadable: {type(error).__name__}") from error
        raise Failure("the MCP server sent no response")


def _messages(reply: web.Reply) -> Iterator[Json]:
    with reply.stream as stream:
        if not reply.header("Content-Type").lower().startswith("text/event-stream"):
            yield json.load(stream)
            return
        data = b""
        for line in _lines(stream):
            if line.startswith(b"data:"):
                data += line[5:]
            elif not line and data.strip():
                yield json.loads(data)
                data = b""


def _lines(stream: io.BufferedIOBase) -> Iterator[bytes]:
    """Lines end in CR, LF or both, and a chunk may end between the two."""
    rest, after_cr = b"", False
    while chunk := stream.read1(1 << 16):
        text = rest + (chunk.removeprefix(b"\n") if after_cr else chunk)
        after_cr = chunk.endswith(b"\r")
        *lines, rest = re.split(rb"\r\n|\r|\n", text)
        for line in lines:
            yield line.removeprefix(b"\xef\xbb\xbf")
