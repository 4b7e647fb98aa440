"""Serving one client that keeps a connection open: over stdio, or over SSE."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable
from contextlib import aclosing
from typing import Any, Self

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
    answered = asyncio.Event()
    replies = asyncio.Queue[SessionMessage](1)

    async def requests() -> AsyncGenerator[SessionMessage]:
        async for message in incoming:
            match message:
                case types.JSONRPCRequest():
                    await backlog.admit(message)
                    unanswered.add(message.id)
                case types.JSONRPCNotification(
                    method="notifications/cancelled", params={"requestId": int() | str() as cancelled}
                ):
                    unanswered.discard(cancelled)
            yield SessionMessage(message)
        with anyio.move_on_after(_DRAIN_SECONDS):
            while unanswered:
                answered.clear()
                await answered.wait()

    # In a task of its own, since a call that is cancelled must not leave half of a message.
    async def pass_replies() -> None:
        while True:
            await pass_on((await replies.get()).message)
            replies.task_done()

    async def pass_on(reply: types.JSONRPCMessage) -> None:
        async with backlog.writing:
            await send(reply)
        if isinstance(reply, types.JSONRPCResponse | types.JSONRPCError):
            unanswered.discard(reply.id)
            backlog.answered(reply.id)
            answered.set()

    async with aclosing(requests()) as received, anyio.create_task_group() as tasks:
        tasks.start_soon(pass_replies)
        stream = _Stream(received, replies)
        await server.run(stream, stream, server.create_initialization_options())
        await replies.join()
        tasks.cancel_scope.cancel()


class _Stream:
    """What the SDK reads from and writes to. A pair of anyio's streams would make a read a quarter slower."""

    def __init__(self, requests: AsyncGenerator[SessionMessage], replies: asyncio.Queue[SessionMessage]) -> None:
        self._requests = requests
        self._replies = replies

    async def send(self, reply: SessionMessage) -> None:
        await self._replies.put(reply)

    async def receive(self) -> SessionMessage:
        try:
            return await anext(self)
        except StopAsyncIteration:
            raise anyio.EndOfStream from None

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> SessionMessage:
        return await anext(self._requests)

    async def aclose(self) -> None:
        """`serve_connection` ends both directions itself."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *failure: object) -> None:
        pass
