"""The routes, and the order in which a request is checked: source, token, rate, and only then its body."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import anyio
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp_types import JSONRPCResponse
from starlette.types import Receive, Scope, Send

from agentshelf.errors import ShelfError
from agentshelf.server import log
from agentshelf.server.handlers import build_server
from agentshelf.server.http import limits, outage, sse
from agentshelf.server.http.exchange import Exchange, Refusal
from agentshelf.server.http.gate import Caller, Gate
from agentshelf.store import Store
from agentshelf.view import View
from agentshelf.view.access import Access

_RECHECK_SECONDS = 0.5
_PROBE_SECONDS = 3


class App:
    def __init__(self, store: Store, gate: Gate, stopping: asyncio.Event) -> None:
        self._store, self._gate, self._stopping = store, gate, stopping
        self._body_bytes = limits.body_bytes(store.limits)
        self._sessions = sse.Sessions(stopping)
        self._servers: dict[tuple[str, bool], Server[Any]] = {}
        self._probing = asyncio.Lock()
        self._routes = {
            "/mcp": self._mcp,
            "/sse": self._sse,
            sse.MESSAGES: self._messages,
            "/health": self._health,
            "/readiness": self._readiness,
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        exchange = Exchange(scope, receive, send)
        try:
            self._gate.check_source(exchange.headers)
            if exchange.route not in self._routes:
                raise Refusal(404, "There is nothing here. MCP is served at /mcp, and for older clients at /sse.")
            await self._routes[exchange.route](exchange)
        except Refusal as refusal:
            await self._refuse(exchange, refusal)
        except ShelfError as error:
            await self._refuse(exchange, Refusal(503, error.message, {"Retry-After": "1"}))

    async def _mcp(self, exchange: Exchange) -> None:
        try:
            caller = await self._admit(exchange, "POST")
        except ShelfError as error:
            await exchange.answer(200, (await self._excuse(exchange, error)).model_dump())
            return

        async def serve() -> None:
            # No state outlives a request, so each has its own transport, which ends with it.
            server = self._server(caller, connected=False)
            transport = StreamableHTTPSessionManager(
                server, json_response=True, stateless=True, max_request_body_size=self._body_bytes
            )
            async with transport.run():
                await transport.handle_request(exchange.scope, exchange.receive, exchange.send)

        # The SDK refuses a request whose body names another method than this header.
        if exchange.headers.get("mcp-method") == "subscriptions/listen":
            with caller.allowance.stream():
                await self._read_body(exchange, caller)
                await self._while_admitted(caller, serve, until_stopping=True)
        else:
            await self._read_body(exchange, caller)
            await serve()

    async def _sse(self, exchange: Exchange) -> None:
        caller = await self._admit(exchange, "GET")
        server = self._server(caller, connected=True)
        with caller.allowance.stream():
            await self._while_admitted(caller, lambda: self._sessions.stream(exchange, caller, server))

    async def _messages(self, exchange: Exchange) -> None:
        try:
            caller = await self._admit(exchange, "POST")
        except ShelfError as error:
            await self._sessions.reply(exchange, await self._excuse(exchange, error))
        else:
            await self._sessions.post(exchange, caller, lambda: self._read_body(exchange, caller))

    async def _health(self, exchange: Exchange) -> None:
        exchange.require("GET", "HEAD")
        await exchange.answer(200, {"status": "ok"})

    async def _readiness(self, exchange: Exchange) -> None:
        exchange.require("GET", "HEAD")
        try:
            # One at a time, as anyone may ask.
            async with asyncio.timeout(_PROBE_SECONDS), self._probing:
                await self._store.probe()
        except TimeoutError:
            raise Refusal(503, f"The store did not answer in {_PROBE_SECONDS} seconds.") from None
        await exchange.answer(200, {"status": "ok"})

    async def _admit(self, exchange: Exchange, method: str) -> Caller:
        caller = await self._gate.admit(exchange.headers)
        exchange.agent = caller.agent.name
        caller.allowance.spend_request()
        exchange.require(method)
        return caller

    async def _excuse(self, exchange: Exchange, error: ShelfError) -> JSONRPCResponse:
        reply = await outage.reply_to(exchange, error)
        log.record(route=exchange.route, outcome=error.code, why=error.message)
        return reply

    async def _read_body(self, exchange: Exchange, caller: Caller) -> bytes:
        start = time.monotonic()
        body = await exchange.read_body(self._body_bytes)
        # A body can be spun out for as long as its sender likes, and the token revoked meanwhile.
        if time.monotonic() - start >= _RECHECK_SECONDS:
            await self._gate.check_again(caller)
        return body

    def _server(self, caller: Caller, *, connected: bool) -> Server[Any]:
        key = (caller.agent.name, connected)
        if key not in self._servers:
            self._servers[key] = build_server(View.of(self._store, Access.of_agent(caller.agent)), connected=connected)
        return self._servers[key]

    async def _while_admitted(
        self, caller: Caller, serve: Callable[[], Awaitable[None]], *, until_stopping: bool = False
    ) -> None:
        """Serve a stream, and break it off with a refusal once its token no longer holds."""
        cause: Refusal | None = None

        async def guard() -> None:
            nonlocal cause
            try:
                while not (until_stopping and self._stopping.is_set()):
                    await anyio.sleep(_RECHECK_SECONDS)
                    # It outlasts an outage, in which it gets nothing from the store either.
                    with suppress(ShelfError):
                        await self._gate.check_again(caller)
                cause = Refusal(503, "The server is stopping. Try again in a moment.")
            except Refusal as refusal:
                cause = refusal
            tasks.cancel_scope.cancel()

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(guard)
            await serve()
            tasks.cancel_scope.cancel()
        if cause:
            raise cause

    async def _refuse(self, exchange: Exchange, refusal: Refusal) -> None:
        # Any other path is the caller's own text, and could hold a token. A 405 is how clients learn what is served.
        if exchange.route in self._routes and refusal.status != 405:
            peer = exchange.scope.get("client") or [None]
            log.record(
                agent=exchange.agent, route=exchange.route, status=refusal.status, peer=peer[0], why=refusal.message
            )
        await exchange.refuse(refusal)
