"""Serving one client that keeps a connection open: over stdio, or over SSE."""

from collections.abc import AsyncIterable, Awaitable, Callable
from contextlib import suppress
from typing import Any

import anyio
import mcp_types as types
from mcp.server import Server
from mcp.shared.message import SessionMessage

from agentshelf.server.backlog import Backlog

_DRAIN_SECONDS = 30


async def serve_connection(
    server: Server[Any],
    incoming: AsyncIterable[types.JSONRPCMessage],
    send: Callable[[types.JSONRPCMessage], Awaitable[None]],
) -> None:
    """Serve until `incoming` has ended and every request has its answer.

    When its input ends, the SDK drops the calls that are running, and the client would not learn which of its writes
    were made. So the SDK's input is kept open until they are answered.
    """
    unanswered: set[types.RequestId | None] = set()
    backlog = Backlog()
    answered = anyio.Condition()
    to_server, requests = anyio.create_memory_object_stream[SessionMessage | Exception]()
    replies, from_server = anyio.create_memory_object_stream[SessionMessage]()

    async def pass_requests() -> None:
        # The server's end is closed only when the whole connection is being given up.
        with to_server, suppress(anyio.BrokenResourceError):
            async for message in incoming:
                match message:
                    case types.JSONRPCRequest():
                        await backlog.admit(message)
                        unanswered.add(message.id)
                    case types.JSONRPCNotification(
                        method="notifications/cancelled", params={"requestId": int() | str() as cancelled}
                    ):
                        unanswered.discard(cancelled)
                await to_server.send(SessionMessage(message))
            with anyio.move_on_after(_DRAIN_SECONDS):
                async with answered:
                    await answered.wait_for(lambda: not unanswered)

    async def pass_replies() -> None:
        with from_server:
            async for reply in from_server:
                async with backlog.writing:
                    await send(reply.message)
                if isinstance(reply.message, types.JSONRPCResponse | types.JSONRPCError):
                    unanswered.discard(reply.message.id)
                    backlog.answered(reply.message.id)
                    async with answered:
                        answered.notify_all()

    with requests, replies:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(pass_requests)
            tasks.start_soon(pass_replies)
            await server.run(requests, replies, server.create_initialization_options())
