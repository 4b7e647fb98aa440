"""Serving one client on standard input and output."""

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import Any

import anyio
import mcp_types as types
from mcp.server import Server

from agentshelf.server import messages, pipes
from agentshelf.server.connection import serve_connection

_LOOK_SECONDS = 1


async def serve_stdio(build: Callable[[asyncio.Event], Server[Any]], stopping: asyncio.Event) -> None:
    """Serve until standard input closes or `stopping` is set, and then until every request has its answer.

    `build` makes the server. It is given an event that is set when no more requests will come.
    """
    input_ended = asyncio.Event()
    with pipes.output() as output:

        async def send(message: types.JSONRPCMessage) -> None:
            try:
                await output.write(messages.encode(message) + b"\n")
            except OSError:
                # The client has closed its end, so no call can be answered any more.
                serving.cancel()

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

        async def stop_once_unheard() -> None:
            """A client that has closed both pipes has gone, and its calls are given up."""
            await input_ended.wait()
            await asyncio.sleep(_LOOK_SECONDS)
            while not output.has_no_reader():
                await asyncio.sleep(_LOOK_SECONDS)
            serving.cancel()

        with anyio.CancelScope() as serving:
            watching = asyncio.create_task(stop_once_unheard())
            try:
                await serve_connection(build(input_ended), incoming(), send)
            finally:
                watching.cancel()
