"""Serving one client on standard input and output."""

from contextlib import suppress
from typing import Any

import anyio
import mcp_types as types
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

_DRAIN_SECONDS = 30


async def serve_stdio(server: Server[Any]) -> None:
    """Serve until standard input has closed and every request has its answer.

    Left to itself the SDK drops the calls in flight at that moment, and a script that pipes requests in would not
    learn which of its writes were made. So the end of input is held back from it until they are answered.
    """
    unanswered: set[object] = set()
    answered = anyio.Condition()
    to_server, requests = anyio.create_memory_object_stream[SessionMessage | Exception]()
    replies, from_server = anyio.create_memory_object_stream[SessionMessage]()

    async with stdio_server() as (incoming, outgoing), anyio.create_task_group() as tasks:

        async def pass_requests() -> None:
            async with to_server, incoming:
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
            async with from_server, outgoing:
                async for item in from_server:
                    await outgoing.send(item)
                    if isinstance(item.message, types.JSONRPCResponse | types.JSONRPCError):
                        unanswered.discard(item.message.id)
                        async with answered:
                            answered.notify_all()

        tasks.start_soon(pass_requests)
        tasks.start_soon(pass_replies)
        await server.run(requests, replies, server.create_initialization_options())
