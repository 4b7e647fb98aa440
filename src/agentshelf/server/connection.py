"""Serving one client that keeps a connection: stdio, or SSE."""

from collections.abc import AsyncIterable, Awaitable, Callable
from contextlib import suppress
from typing import Any

import anyio
import mcp_types as types
from mcp.server import Server
from mcp.shared.message import SessionMessage

_DRAIN_SECONDS = 30


async def serve_connection(
    server: Server[Any],
    incoming: AsyncIterable[SessionMessage | Exception],
    send: Callable[[SessionMessage], Awaitable[None]],
) -> None:
    """Serve until `incoming` has ended and every request has its answer.

    Left to itself the SDK drops the calls in flight at that moment, and the client would not learn which of its
    writes were made. So the end is held back from it until they are answered.
    """
    unanswered: set[object] = set()
    answered = anyio.Condition()
    to_server, requests = anyio.create_memory_object_stream[SessionMessage | Exception]()
    replies, from_server = anyio.create_memory_object_stream[SessionMessage]()

    async def pass_requests() -> None:
        # The server's end is closed only when the whole connection is being given up.
        with to_server, suppress(anyio.BrokenResourceError):
            async for item in incoming:
                match None if isinstance(item, Exception) else item.message:
                    case types.JSONRPCRequest(id=number, method=method) if method != "subscriptions/listen":
                        unanswered.add(number)
                    case types.JSONRPCNotification(method="notifications/cancelled", params=params):
                        with suppress(TypeError):
                            unanswered.discard((params or {}).get("requestId"))
                await to_server.send(item)
            with anyio.move_on_after(_DRAIN_SECONDS):
                async with answered:
                    await answered.wait_for(lambda: not unanswered)

    async def pass_replies() -> None:
        with from_server:
            async for item in from_server:
                await send(item)
                if isinstance(item.message, types.JSONRPCResponse | types.JSONRPCError):
                    unanswered.discard(item.message.id)
                    async with answered:
                        answered.notify_all()

    with requests, replies:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(pass_requests)
            tasks.start_soon(pass_replies)
            await server.run(requests, replies, server.create_initialization_options())
