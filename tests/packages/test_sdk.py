"""The fixture, on the 1.x line of the official Python SDK."""

from contextlib import asynccontextmanager
from urllib.parse import parse_qsl, urlsplit

import anyio
import httpx
import pytest
from mcp import ClientSession
from mcp.client.auth import OAuthClientProvider
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.auth import OAuthClientMetadata

pytestmark = pytest.mark.anyio


class Memory:
    tokens = client = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return self.client

    async def set_client_info(self, client):
        self.client = client


@asynccontextmanager
async def connect(stage):
    callback = {}

    async def open_browser(url):
        callback.update(parse_qsl(urlsplit(stage.authorize(url)).query))

    async def await_callback():
        return callback["code"], callback["state"]

    metadata = OAuthClientMetadata(
        redirect_uris=["http://localhost:9/callback"], token_endpoint_auth_method="none"
    )
    auth = OAuthClientProvider(stage.mcp_url, metadata, Memory(), open_browser, await_callback)
    async with (
        httpx.AsyncClient(auth=auth, timeout=60) as http,
        streamable_http_client(stage.mcp_url, http_client=http) as (read, write, _),
        ClientSession(read, write) as session,
    ):
        await session.initialize()
        await session.list_tools()
        yield session


def assert_it_refreshed(stage):
    assert len(stage.requests("authorize")) == 1, "the user had to log in again"
    assert len(stage.requests("refresh_token")) == 1
    assert stage.problems() == []


async def test_it_refreshes_a_token_that_it_knows_to_be_old(stage):
    stage.arm({"on": {"grant": "authorization_code"}, "patch": {"set": {"expires_in": 1}}})
    async with connect(stage) as session:
        await anyio.sleep(1.1)
        await session.call_tool("echo", {"text": "hello"})
    assert_it_refreshed(stage)


async def test_it_is_caught_logging_in_again_where_a_refresh_would_do(stage):
    async with connect(stage) as session:
        stage.expire()
        await session.call_tool("echo", {"text": "hello"})
    with pytest.raises(AssertionError, match="log in again"):
        assert_it_refreshed(stage)
    assert stage.requests("refresh_token") == []
