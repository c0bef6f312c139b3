"""An MCP client on the official Python SDK that keeps its login between runs."""

import argparse
import json
import os
import sys

import anyio
from mcp import Client
from mcp.client.oauth import (
    BrowserAuth,
    FileOAuthStore,
    RegisteredClient,
    ServerSettings,
)
from mcp.types import TextContent


def browser_auth(url: str) -> BrowserAuth:
    """The SDK brings the private store, the loopback callback and the browser."""
    registered = None
    if client_id := os.environ.get("MCP_CLIENT_ID"):
        registered = RegisteredClient(
            issuer=os.environ["MCP_ISSUER"],
            client_id=client_id,
            client_secret=os.environ.get("MCP_CLIENT_SECRET") or None,
        )
    return BrowserAuth(
        "python-client",
        store=FileOAuthStore("~/.python-client", encryption_key=None),
        client_metadata_url=os.environ.get("MCP_CLIENT_METADATA_URL") or None,
        server_settings={url: ServerSettings(client=registered)},
    )


async def run(args: argparse.Namespace) -> int:
    auth = browser_auth(args.url)
    if args.command == "status":
        status = await auth.for_server(args.url).status()
        print("logged in" if status.state == "authorized" else "logged out")
        return 0
    if args.command == "logout":
        await auth.for_server(args.url).delete_tokens()
        return 0

    async with Client(args.url, auth=auth) as client:
        await client.list_tools()
        if args.command == "login":
            return 0
        result = await client.call_tool(args.tool, args.arguments)
    for block in result.content:
        if isinstance(block, TextContent):
            print(block.text)
    return 1 if result.is_error else 0


def describe(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return "; ".join(describe(inner) for inner in error.exceptions)
    return str(error) or type(error).__name__


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name in ("login", "status", "logout"):
        commands.add_parser(name).add_argument("url")
    call = commands.add_parser("call")
    call.add_argument("url")
    call.add_argument("tool")
    call.add_argument("arguments", type=json.loads, help="a JSON object")
    try:
        return anyio.run(run, parser.parse_args())
    except Exception as error:  # noqa: BLE001 - the user gets a line, not a traceback
        print(f"error: {describe(error)}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
