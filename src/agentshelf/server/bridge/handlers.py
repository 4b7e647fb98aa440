"""A client's requests, passed on to the running server. One that changes something is never sent twice."""

import asyncio
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import anyio
import mcp_types as types
from anyio.abc import TaskGroup
from mcp.server import Server
from mcp.server.context import CallNext, HandlerResult
from mcp.shared.exceptions import MCPError

from agentshelf.errors import ShelfError
from agentshelf.server import resources, waits
from agentshelf.server.bridge.offer import Offer
from agentshelf.server.bridge.subscriptions import Subscriptions
from agentshelf.server.bridge.upstream import NoAnswerError, Result, Target, Upstream, open_upstream
from agentshelf.server.capabilities import FixedListsServer
from agentshelf.server.handlers import VERSION, Request
from agentshelf.server.stdio import serve_stdio
from agentshelf.tools import answers

# The server goes on with a call whose caller has gone, and may first have to wait for a lock or for its database.
_IN_DOUBT = (
    "So this change may or may not have been made, and it could still be made within the next minute."
    " Do not send it again now, as it could be made twice. After that minute, read the file or its history, and send"
    " it again only if you see that it was not made. If you cannot wait or cannot tell, say so to the user."
)


async def serve_bridge(target: Target, folder: Path, stopping: asyncio.Event) -> None:
    """Serve on standard input and output, as `serve_stdio` does. The server's lists are kept in `folder`."""
    async with open_upstream(target) as upstream, anyio.create_task_group() as tasks:
        await serve_stdio(partial(build_bridge, upstream, Offer(upstream, target, folder), tasks), stopping)
        tasks.cancel_scope.cancel()


def build_bridge(upstream: Upstream, offer: Offer, tasks: TaskGroup, stopping: asyncio.Event) -> Server[Any]:
    """The server of one client. What it does between requests runs in `tasks`."""
    handlers = _Handlers(upstream, offer, stopping)
    subscriptions = Subscriptions(upstream, tasks, stopping)

    async def greet(ctx: Request, call_next: CallNext) -> HandlerResult:
        """Put the server's instructions in the first answer. After a handshake, a client hears of tools unasked."""
        result = await call_next(ctx)
        if ctx.method == "initialize":
            subscriptions.tool_listeners[:] = [ctx.session.send_tool_list_changed]
        if ctx.method in ("initialize", "server/discover") and isinstance(result, dict):
            return {**result, "instructions": await offer.instructions()}
        return result

    async def announce_other_tools() -> None:
        while True:
            await offer.wait_for_other_tools()
            for notify in list(subscriptions.tool_listeners):
                await notify()

    server = FixedListsServer(
        "agentshelf",
        version=VERSION,
        on_list_tools=offer.list_tools,
        on_call_tool=handlers.call_tool,
        on_list_resources=offer.list_resources,
        on_list_resource_templates=offer.list_templates,
        on_read_resource=handlers.read_resource,
        on_subscribe_resource=subscriptions.subscribe,
        on_unsubscribe_resource=subscriptions.unsubscribe,
        on_subscriptions_listen=subscriptions.listen,
        on_list_prompts=offer.list_prompts,
        on_get_prompt=handlers.get_prompt,
        on_completion=handlers.complete,
    )
    # The list of tools may have been wrong while the server was away.
    server.tools_may_change = True
    server.middleware[:] = [greet]
    tasks.start_soon(announce_other_tools)
    return server


class _Handlers:
    """One method for each request that only the server can answer."""

    def __init__(self, upstream: Upstream, offer: Offer, stopping: asyncio.Event) -> None:
        self._upstream = upstream
        self._offer = offer
        self._stopping = stopping

    async def call_tool(self, request: Request, params: types.CallToolRequestParams) -> types.CallToolResult:
        call = partial(self._call, request, params.name)
        arguments = params.arguments or {}
        if arguments.get(waits.WAIT) and self._offer.only_reads(params.name):
            return await waits.call_until(self._stopping, call, arguments)
        return await call(arguments)

    async def read_resource(
        self, request: Request, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        return await self._pass_on(request, types.ReadResourceResult, params.uri)

    async def get_prompt(self, request: Request, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        return await self._pass_on(request, types.GetPromptResult, resources.CONTEXT)

    async def complete(self, request: Request, params: types.CompleteRequestParams) -> types.CompleteResult:
        return await self._pass_on(request, types.CompleteResult, resources.FILES.uri_template)

    async def _call(self, request: Request, name: str, arguments: Mapping[str, object]) -> types.CallToolResult:
        params = {"name": name, "arguments": arguments}
        try:
            if self._offer.only_reads(name):
                return await self._read(request, params, types.CallToolResult)
            return await self._write(request, params)
        except ShelfError as error:
            return types.CallToolResult(content=[types.TextContent(text=answers.failure(error).text)], is_error=True)

    async def _write(self, request: Request, params: Mapping[str, Any]) -> types.CallToolResult:
        if self._upstream.is_failing:
            # Behind a proxy, a server that is away looks like one that failed in the middle of the call. Asking
            # something harmless first spares the model that doubt.
            try:
                await self._upstream.ask("server/discover", {}, types.DiscoverResult)
            except NoAnswerError as error:
                advice = "This change was not sent, so try again in a moment. If it lasts, tell the user."
                raise ShelfError("unavailable", f"{error.what_happened} {advice}") from None
        try:
            return await self._upstream.ask(request.method, params, types.CallToolResult, _client_of(request))
        except NoAnswerError as error:
            raise ShelfError("unavailable", f"{error.what_happened} {_IN_DOUBT}") from None

    async def _read(self, request: Request, params: Mapping[str, Any], result_type: type[Result]) -> Result:
        """Send a request that changes nothing. If its connection is cut, it is sent once more."""
        ask = partial(self._upstream.ask, request.method, params, result_type, _client_of(request))
        try:
            return await ask()
        except NoAnswerError as error:
            if error.timed_out:
                raise
            return await ask()

    async def _pass_on(self, request: Request, result_type: type[Result], uri: str) -> Result:
        """Pass on a request that is about the resource `uri`."""
        try:
            return await self._read(request, request.params or {}, result_type)
        except ShelfError as error:
            raise resources.protocol_error(error, uri, request.protocol_version) from None
        except MCPError as error:
            # The two eras have different codes for this.
            if isinstance(error.data, dict) and error.data.get("code") == "not_found":
                missing = ShelfError("not_found", error.message)
                raise resources.protocol_error(missing, uri, request.protocol_version) from None
            raise


def _client_of(request: Request) -> types.Implementation | None:
    params = request.session.client_params
    return params.client_info if params else None
