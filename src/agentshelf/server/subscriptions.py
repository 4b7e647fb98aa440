"""Telling subscribers that a resource has changed.

A watch polls its resources through the subscriber's own workspace. So it notices a change whoever
made it and wherever the files are kept, and cannot notice one that the policy hides.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any, NoReturn

import anyio
import mcp_types as types
from mcp.server import ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp.shared.subscriptions import SUBSCRIPTION_ID_META_KEY

from agentshelf.errors import ShelfError
from agentshelf.server import resources
from agentshelf.server.project import in_project_of
from agentshelf.workspace import Workspace

MOST_WATCHED = 2000
"""How many resources one agent may subscribe to, over all its connections."""

POLL_SECONDS = 0.5
# After a slow poll, a watch rests this many times as long as the poll took. That leaves time for calls.
_REST_FACTOR = 10


class Watch:
    """Some resources, each with the state in which it was last seen."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.seen: dict[str, object] = {}
        self.task: asyncio.Task[NoReturn] | None = None

    async def run(self, notify: Callable[[str], Awaitable[None]]) -> NoReturn:
        """Poll for ever, and call `notify` with the URI of each resource that changes."""
        spent = 0.0
        while True:
            await asyncio.sleep(max(POLL_SECONDS, _REST_FACTOR * spent))
            start = time.monotonic()
            changed = [uri for uri in list(self.seen) if await self._has_changed(uri)]
            spent = time.monotonic() - start
            for uri in changed:
                await notify(uri)

    def stop(self) -> None:
        if self.task:
            self.task.cancel()
            self.task = None

    async def _has_changed(self, uri: str) -> bool:
        # What cannot be read just now is compared once it can.
        with suppress(ShelfError):
            state = await resources.state_of(self.workspace, uri)
            if uri in self.seen and self.seen[uri] != state:
                self.seen[uri] = state
                return True
        return False


Request = ServerRequestContext[Watch]


class Subscriptions:
    """One agent's subscriptions.

    Up to the protocol's revision 2025-11-25, each connection has one watch, to which `resources/subscribe` adds. From
    2026-07-28, each `subscriptions/listen` request has its own.
    """

    def __init__(self, workspace: Workspace, stopping: asyncio.Event) -> None:
        self._workspace = workspace
        self._stopping = stopping
        self._watches: set[Watch] = set()

    @asynccontextmanager
    async def connection(self, server: object) -> AsyncIterator[Watch]:
        with self._watch(self._workspace) as watch:
            yield watch

    async def subscribe(self, request: Request, params: types.SubscribeRequestParams) -> types.EmptyResult:
        watch = request.lifespan_context
        try:
            await self._add(watch, params.uri)
        except ShelfError as error:
            raise resources.protocol_error(error, params.uri, request.protocol_version) from None
        if watch.task is None:
            watch.task = asyncio.create_task(watch.run(request.session.send_resource_updated))
        return types.EmptyResult()

    async def unsubscribe(self, request: Request, params: types.UnsubscribeRequestParams) -> types.EmptyResult:
        watch = request.lifespan_context
        watch.seen.pop(params.uri, None)
        if not watch.seen:
            watch.stop()
        return types.EmptyResult()

    async def listen(
        self, request: Request, params: types.SubscriptionsListenRequestParams
    ) -> types.SubscriptionsListenResult:
        """Say which of the resources will be watched, then notify until the server stops or the client cancels."""
        meta: dict[str, Any] = {SUBSCRIPTION_ID_META_KEY: request.request_id}

        async def send(notification: types.ServerNotification) -> None:
            await request.session.send_notification(notification, related_request_id=request.request_id)

        async def notify(uri: str) -> None:
            details = types.ResourceUpdatedNotificationParams(uri=uri, _meta=meta)
            await send(types.ResourceUpdatedNotification(params=details))

        uris = params.notifications.resource_subscriptions or []
        self._check_room(len(uris) or 1)
        with self._watch(in_project_of(request, self._workspace)) as watch:
            for uri in uris:
                with suppress(ShelfError):
                    await self._add(watch, uri)
            honoured = types.SubscriptionFilter(resource_subscriptions=list(watch.seen) or None)
            accepted = types.SubscriptionsAcknowledgedNotificationParams(notifications=honoured, _meta=meta)
            await send(types.SubscriptionsAcknowledgedNotification(params=accepted))
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(watch.run, notify)
                await self._stopping.wait()
                tasks.cancel_scope.cancel()
        # This tells the client that the stream was ended on purpose, and was not lost.
        return types.SubscriptionsListenResult(_meta=meta)

    @contextmanager
    def _watch(self, workspace: Workspace) -> Iterator[Watch]:
        watch = Watch(workspace)
        self._watches.add(watch)
        try:
            yield watch
        finally:
            self._watches.remove(watch)
            watch.stop()

    async def _add(self, watch: Watch, uri: str) -> None:
        state = None
        try:
            state = await resources.state_of(watch.workspace, uri)
        except ShelfError as error:
            if not resources.is_temporary(error):
                raise
        if uri not in watch.seen:
            # An empty watch already counts as one, so its first resource needs no more room.
            self._check_room(1 if watch.seen else 0)
            watch.seen[uri] = state

    def _check_room(self, count: int) -> None:
        # A watch on nothing counts too, or one connection could open them without end.
        if count + sum(len(watch.seen) or 1 for watch in self._watches) > MOST_WATCHED:
            message = f"An agent may have {MOST_WATCHED:,} subscriptions at once. End some, or subscribe to fewer."
            raise MCPError(types.INVALID_PARAMS, message)
