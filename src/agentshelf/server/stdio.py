"""Serving one client on standard input and output."""

import asyncio
from collections.abc import AsyncIterator

import mcp_types as types

from agentshelf.server import messages, pipes
from agentshelf.server.connection import serve_connection
from agentshelf.server.handlers import build_server
from agentshelf.workspace import Workspace


async def serve_stdio(workspace: Workspace, stopping: asyncio.Event) -> None:
    """Serve until standard input closes or `stopping` is set, and then until every request has its answer."""
    input_ended = asyncio.Event()
    with pipes.output() as output:

        async def send(message: types.JSONRPCMessage) -> None:
            await output.write(messages.encode(message) + b"\n")

        async def incoming() -> AsyncIterator[types.JSONRPCMessage]:
            async for line in pipes.input_lines(stopping):
                if not line.strip():
                    continue
                try:
                    yield messages.decode(line)
                except messages.MalformedError as error:
                    reply = messages.error_reply(line, error)
                    if reply:
                        await send(reply)
            input_ended.set()

        await serve_connection(build_server(workspace, stopping=input_ended), incoming(), send)
