"""The SSE transport of older clients: answers go down one long GET of /sse, and requests are posted to /messages.

The SDK's version is not used. It ends every stream the moment the server is told to stop, with answers still owed, and
it logs the text of a message that it cannot parse.
"""

import asyncio
import secrets
from functools import partial
from typing import Any

import anyio
import mcp_types as types
from mcp.server import Server
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from agentshelf.config.settings import Limits
from agentshelf.server import messages
from agentshelf.server.connection import serve_connection
from agentshelf.server.http import routes
from agentshelf.server.http.auth import Auth, Caller
from agentshelf.server.http.responses import json_response
from agentshelf.server.http.revocation import read_body_unless_revoked, stream_until_revoked
from agentshelf.server.http.servers import AgentServers

_PING_SECONDS = 15
_STALL_SECONDS = 30
_NO_SESSION = "This token has no such session. Open a new one with GET /sse."
_HEADERS = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-store"), (b"x-accel-buffering", b"no")]


class Session:
    """One client's stream. Only the caller with this `credential` may post to it."""

    def __init__(self, credential: str, send: Send) -> None:
        self.id = secrets.token_hex(16)
        self.credential = credential
        self._send = send
        self._inbox, self._incoming = anyio.create_memory_object_stream[types.JSONRPCMessage]()
        self._writing = anyio.Lock()
        self._tasks = anyio.create_task_group()

    async def serve(self, server: Server[Any], receive: Receive, stopping: asyncio.Event) -> None:
        """Serve until the client leaves, or until the server is stopping and owes it no answer."""
        async with self._inbox, self._incoming, self._tasks:
            await self._send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
            await self._write(f"event: endpoint\ndata: {routes.MESSAGES}/?session_id={self.id}".encode())
            self._tasks.start_soon(self._ping_until, stopping)
            self._tasks.start_soon(self._end_on_disconnect, receive)
            await serve_connection(server, self._incoming, self.send_to_client)
            self._end()

    async def send_to_client(self, message: types.JSONRPCMessage) -> None:
        await self._write(b"event: message\ndata: " + messages.encode(message))

    async def send_to_server(self, message: types.JSONRPCMessage) -> None:
        # A client that is behind with its reading waits here, or each small request would add a large answer to hold.
        async with self._writing:
            pass
        try:
            await self._inbox.send(message)
        except (anyio.ClosedResourceError, anyio.BrokenResourceError):
            raise HTTPException(404, _NO_SESSION) from None

    async def _write(self, event: bytes) -> None:
        # Answers for a client that has stopped reading would pile up without end.
        with anyio.move_on_after(_STALL_SECONDS) as stall:
            async with self._writing:
                await self._send({"type": "http.response.body", "body": event + b"\n\n", "more_body": True})
        if stall.cancelled_caught:
            self._end()

    async def _ping_until(self, stopping: asyncio.Event) -> None:
        while not stopping.is_set():
            with anyio.move_on_after(_PING_SECONDS) as quiet:
                await stopping.wait()
            if quiet.cancelled_caught:
                await self._write(b": ping")
        self._inbox.close()

    async def _end_on_disconnect(self, receive: Receive) -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        self._end()

    def _end(self) -> None:
        self._tasks.cancel_scope.cancel()


class SseTransport:
    """The open sessions. The object itself is the ASGI endpoint for /sse, and `post` is the one for /messages."""

    def __init__(self, servers: AgentServers, auth: Auth, limits: Limits, stopping: asyncio.Event) -> None:
        self._servers = servers
        self._auth = auth
        self._body_bytes = limits.largest_body
        self._stopping = stopping
        self._sessions: dict[str, Session] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        caller: Caller = request.state.caller
        with caller.allowance.stream():
            await stream_until_revoked(request, self._auth, partial(self._run_session, caller, receive), send)

    async def post(self, request: Request) -> Response:
        session = self._session_of(request)
        if session.credential != request.state.caller.credential:
            raise HTTPException(404, _NO_SESSION)
        try:
            message = messages.decode(await read_body_unless_revoked(request, self._auth, self._body_bytes))
        except messages.MalformedError as error:
            raise HTTPException(400, error.message) from None
        await session.send_to_server(message)
        return json_response({"accepted": True}, 202)

    async def reply_without_token(self, request: Request, reply: types.JSONRPCResponse) -> Response:
        """Answer a post whose token could not be checked. Its sender has shown only that it knows the session's id."""
        await self._session_of(request).send_to_client(reply)
        return json_response({"accepted": True}, 202)

    async def _run_session(self, caller: Caller, receive: Receive, send: Send) -> None:
        server = self._servers.get(caller.agent, connected=True)
        session = Session(caller.credential, send)
        self._sessions[session.id] = session
        try:
            await session.serve(server, receive, self._stopping)
        finally:
            del self._sessions[session.id]

    def _session_of(self, request: Request) -> Session:
        session = self._sessions.get(request.query_params.get("session_id", ""))
        if session is None:
            raise HTTPException(404, _NO_SESSION)
        return session
