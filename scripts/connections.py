"""Real MCP clients of a server on loopback, for the scripts that try an installed agentshelf."""

import socket
from contextlib import asynccontextmanager

import httpx2
from mcp import Client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

ERAS = ("legacy", "auto")
"""The protocol with a handshake, and the newest one that the server speaks."""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def http_client(**options):
    """A client that no proxy setting can lead away from loopback."""
    return httpx2.AsyncClient(**options | {"trust_env": False, "timeout": 60})


@asynccontextmanager
async def over_sse(url, token, era):
    transport = sse_client(f"{url}/sse", {"Authorization": f"Bearer {token}"}, httpx_client_factory=http_client)
    async with Client(transport, mode=era) as client:
        yield client


@asynccontextmanager
async def over_streamable_http(url, token, era):
    async with (
        http_client(headers={"Authorization": f"Bearer {token}"}) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http), mode=era) as client,
    ):
        yield client


async def call(client, tool, **arguments):
    """The text of a tool's answer, which must not be an error."""
    answer = await client.call_tool(tool, arguments)
    text = answer.content[0].text
    assert not answer.is_error, text
    return text
