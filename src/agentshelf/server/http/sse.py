"""The SSE transport of older clients: answers go down one long GET, and requests are posted beside it.

The SDK's own ends every stream the moment the server is told to stop, with answers still owed, and logs the text of
a message that it cannot parse.
"""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

import anyio
import mcp_types as types
from anyio.streams.memory import MemoryObjectSendStream
from mcp.server import Server
from mcp.shared.message import SessionMessage
from starlette.datastructures import QueryParams

from agentshelf.server.connection import serve_connection
from agentshelf.server.http.exchange import Exchange, Refusal
from agentshelf.server.http.gate import Caller

MESSAGES = "/messages"

_PING_SECONDS = 15
_STALL_SECONDS = 30
_GONE = "This token has no such session. Open a new one with GET /sse."
_HEADERS = {"Content-Type": "text/event-stream", "Cache-Control": "no-store", "X-Accel-Buffering": "no"}


class _Session(NamedTuple):
    hashed: str
    inbox: MemoryObjectSendStream[SessionMessage]
    writing: anyio.Lock
    send: Callable[[SessionMessage], Awaitable[None]]


class Sessions:
    """The open streams. Each has the hash of its token, so that no other can post to it."""

    def __init__(self, stopping: asyncio.Event) -> None:
        self._stopping = stopping
        self._open: dict[str, _Session] = {}

    async def stream(self, exchange: Exchange, caller: Caller, server: Server[Any]) -> None:
        """Serve a session until its client leaves, or the server is stopping and owes it no answer."""
        session = secrets.token_hex(16)
        inbox, incoming = anyio.create_memory_object_stream[SessionMessage]()
        writing = anyio.Lock()

        async def write(text: str) -> None:
            # Answers for a client that has stopped reading would pile up without end.
            with anyio.move_on_after(_STALL_SECONDS) as stall:
                async with writing:
                    await exchange.write(f"{text}\n\n".encode())
            if stall.cancelled_caught:
                tasks.cancel_scope.cancel()

        async def send(item: SessionMessage) -> None:
            await write(f"event: message\ndata: {item.message.model_dump_json(by_alias=True, exclude_unset=True)}")

        async def ping_until_stopping() -> None:
            while not self._stopping.is_set():
                with anyio.move_on_after(_PING_SECONDS) as quiet:
                    await self._stopping.wait()
                if quiet.cancelled_caught:
                    await write(": ping")
            inbox.close()

        async def end_on_disconnect() -> None:
            while (await exchange.receive())["type"] != "http.disconnect":
                pass
            tasks.cancel_scope.cancel()

        self._open[session] = _Session(caller.hashed, inbox, writing, send)
        try:
            async with inbox, incoming, anyio.create_task_group() as tasks:
                await exchange.start(200, _HEADERS)
                await write(f"event: endpoint\ndata: {MESSAGES}/?session_id={session}")
                tasks.start_soon(ping_until_stopping)
                tasks.start_soon(end_on_disconnect)
                await serve_connection(server, incoming, send)
                tasks.cancel_scope.cancel()
        finally:
            del self._open[session]
        await exchange.finish()

    async def post(self, exchange: Exchange, caller: Caller, read_body: Callable[[], Awaitable[bytes]]) -> None:
        if (session := self._session_of(exchange)).hashed != caller.hashed:
            raise Refusal(404, _GONE)
        try:
            message = types.jsonrpc_message_adapter.validate_json(await read_body(), by_name=False)
        except ValueError:
            raise Refusal(400, "The body is not a JSON-RPC message. Send one message a request.") from None
        # A request with an unusable id reads as a notification, and its sender would wait for an answer for ever.
        if isinstance(message, types.JSONRPCNotification) and not message.method.startswith("notifications/"):
            raise Refusal(400, "A request needs an id that is a string or a whole number.")
        # A client that is behind with its reading waits here, or each small request would add a large answer to hold.
        async with session.writing:
            pass
        try:
            await session.inbox.send(SessionMessage(message))
        except (anyio.ClosedResourceError, anyio.BrokenResourceError):
            raise Refusal(404, _GONE) from None
        await exchange.answer(202, {"accepted": True})

    async def reply(self, exchange: Exchange, reply: types.JSONRPCResponse) -> None:
        """Answer a request that was not let in. Its sender has shown only that it knows the session's random name."""
        await self._session_of(exchange).send(SessionMessage(reply))
        await exchange.answer(202, {"accepted": True})

    def _session_of(self, exchange: Exchange) -> _Session:
        if session := self._open.get(QueryParams(exchange.scope["query_string"]).get("session_id", "")):
            return session
        raise Refusal(404, _GONE)
