"""The client's subscriptions, which outlast the streams that carry them from the server."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from typing import Any

import anyio
import mcp_types as types
from anyio.abc import TaskGroup
from mcp.shared.exceptions import MCPError
from mcp.shared.subscriptions import SUBSCRIPTION_ID_META_KEY

from agentshelf.errors import ShelfError
from agentshelf.server.bridge.upstream import Upstream
from agentshelf.server.handlers import Request

RETRY_SECONDS = 2.0

Notify = Callable[[str], Awaitable[None]]


class Watch:
    """Some resources that the server watches, over one stream after another."""

    def __init__(self, upstream: Upstream, uris: list[str]) -> None:
        self._upstream = upstream
        self._asked = uris
        self._answered = anyio.Event()
        self._refusal: MCPError | None = None
        self._scope = anyio.CancelScope()
        self.uris = uris
        """Those that the server has agreed to. All of them, until it has been reached."""

    async def run(self, notify: Notify) -> None:
        """Call `notify` with the URI of each resource that may have changed, until `stop`."""
        with self._scope:
            while self._asked:
                try:
                    await self._follow_stream(notify)
                except MCPError as error:
                    self._refusal = error
                except ShelfError:
                    pass
                self._answered.set()
                await anyio.sleep(RETRY_SECONDS)
        self._answered.set()

    async def wait_for_answer(self) -> None:
        """Wait until the server has agreed, or has turned out to be away. Its refusal is raised."""
        await self._answered.wait()
        if self._refusal:
            raise self._refusal

    def stop(self) -> None:
        self._scope.cancel()

    async def _follow_stream(self, notify: Notify) -> None:
        async with aclosing(self._upstream.listen(self._asked)) as stream:
            async for message in stream:
                match message.method, message.params:
                    case "notifications/resources/updated", {"uri": str(uri)}:
                        await notify(uri)
                    case "notifications/subscriptions/acknowledged", {"notifications": dict(agreed)}:
                        self.uris = agreed.get("resourceSubscriptions") or []
                        if self._answered.is_set():
                            # Nobody was watching between the two streams.
                            for uri in self.uris:
                                await notify(uri)
                        self._answered.set()


class Subscriptions:
    """The requests of both eras. All that `resources/subscribe` adds share one watch, and so one stream."""

    def __init__(self, upstream: Upstream, tasks: TaskGroup, stopping: asyncio.Event) -> None:
        self._upstream = upstream
        self._tasks = tasks
        self._stopping = stopping
        self._subscribed = Watch(upstream, [])
        self._subscribing = anyio.Lock()
        self.tool_listeners: list[Callable[[], Awaitable[None]]] = []
        """What to call when the list of tools has changed."""

    async def subscribe(self, request: Request, params: types.SubscribeRequestParams) -> types.EmptyResult:
        async with self._subscribing:
            if params.uri not in self._subscribed.uris:
                await self._watch_instead([*self._subscribed.uris, params.uri], request)
            if params.uri not in self._subscribed.uris:
                message = "The server will not watch that resource. Read it to learn why."
                raise MCPError(types.INVALID_PARAMS, message, {"uri": params.uri})
        return types.EmptyResult()

    async def unsubscribe(self, request: Request, params: types.UnsubscribeRequestParams) -> types.EmptyResult:
        async with self._subscribing:
            if params.uri in self._subscribed.uris:
                await self._watch_instead([uri for uri in self._subscribed.uris if uri != params.uri], request)
        return types.EmptyResult()

    async def listen(
        self, request: Request, params: types.SubscriptionsListenRequestParams
    ) -> types.SubscriptionsListenResult:
        """Say what will be watched, then notify until the bridge stops or the client cancels."""
        meta: dict[str, Any] = {SUBSCRIPTION_ID_META_KEY: request.request_id}
        wanted = params.notifications
        acknowledged = anyio.Event()

        async def send(notification: types.ServerNotification) -> None:
            await request.session.send_notification(notification, related_request_id=request.request_id)

        async def notify(uri: str) -> None:
            await acknowledged.wait()
            details = types.ResourceUpdatedNotificationParams(uri=uri, _meta=meta)
            await send(types.ResourceUpdatedNotification(params=details))

        async def notify_of_tools() -> None:
            await send(types.ToolListChangedNotification(params=types.NotificationParams(_meta=meta)))

        watch = Watch(self._upstream, wanted.resource_subscriptions or [])
        self._tasks.start_soon(watch.run, notify)
        try:
            await watch.wait_for_answer()
            honoured = types.SubscriptionFilter(
                resource_subscriptions=watch.uris or None, tools_list_changed=wanted.tools_list_changed or None
            )
            accepted = types.SubscriptionsAcknowledgedNotificationParams(notifications=honoured, _meta=meta)
            await send(types.SubscriptionsAcknowledgedNotification(params=accepted))
            acknowledged.set()
            if wanted.tools_list_changed:
                self.tool_listeners.append(notify_of_tools)
            await self._stopping.wait()
        finally:
            watch.stop()
            with suppress(ValueError):
                self.tool_listeners.remove(notify_of_tools)
        return types.SubscriptionsListenResult(_meta=meta)

    async def _watch_instead(self, uris: list[str], request: Request) -> None:
        """The old watch goes on until the new one has begun."""
        watch = Watch(self._upstream, uris)
        self._tasks.start_soon(watch.run, request.session.send_resource_updated)
        try:
            await watch.wait_for_answer()
        except BaseException:
            watch.stop()
            raise
        self._subscribed.stop()
        self._subscribed = watch
