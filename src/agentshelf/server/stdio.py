"""Serving one client on standard input and output."""

import asyncio
from typing import Any, cast

import anyio
from mcp.server import Server
from mcp.server.stdio import stdio_server

from agentshelf.server import pipes
from agentshelf.server.connection import serve_connection


async def serve_stdio(server: Server[Any], stopping: asyncio.Event) -> None:
    """Serve until standard input closes or `stopping` is set, and then until every request has its answer."""
    with pipes.output() as output:
        files = cast("tuple[anyio.AsyncFile[str], anyio.AsyncFile[str]]", (pipes.input_lines(stopping), output))
        async with stdio_server(*files) as (incoming, outgoing), incoming, outgoing:
            await serve_connection(server, incoming, outgoing.send)
