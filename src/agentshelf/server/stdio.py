"""Serving one client on standard input and output."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any, cast

import anyio
from mcp.server import Server
from mcp.server.stdio import stdio_server

from agentshelf.server.connection import serve_connection


async def serve_stdio(server: Server[Any], stopping: asyncio.Event) -> None:
    """Serve until standard input closes or `stopping` is set, and then until every request has its answer."""
    lines = cast("anyio.AsyncFile[str]", _input_lines(stopping))
    async with stdio_server(stdin=lines) as (incoming, outgoing), incoming, outgoing:
        await serve_connection(server, incoming, outgoing.send)


async def _input_lines(stopping: asyncio.Event) -> AsyncIterator[str]:
    """The SDK's own reader cannot be stopped while it waits for a line, and would keep the process alive."""
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[bytes]()
    # A program that the server starts must not be able to read the client's messages.
    descriptor = os.dup(0)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)

    def read() -> None:
        with suppress(RuntimeError):  # The loop has closed.
            with suppress(OSError), open(descriptor, "rb") as source:
                for line in source:
                    loop.call_soon_threadsafe(lines.put_nowait, line)
            loop.call_soon_threadsafe(lines.put_nowait, b"")

    threading.Thread(target=read, name="stdin", daemon=True).start()
    stopped = asyncio.create_task(stopping.wait())
    stopped.add_done_callback(lambda _: lines.put_nowait(b""))
    while line := await lines.get():
        yield line.decode(errors="replace")
    stopped.cancel()
