"""Finishing what must not stop half way, even when its caller is cancelled."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from typing import Any, TypeVar

T = TypeVar("T")


class Shield:
    """Keeps track of such work, so that closing the store can wait for it."""

    def __init__(self) -> None:
        self._unfinished: set[asyncio.Future[Any]] = set()

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Run `work` to its end. A caller that is cancelled stops waiting for it, and no more."""
        task = asyncio.create_task(work)
        self._track(task)
        return await asyncio.shield(task)

    @asynccontextmanager
    async def transaction(
        self, turn: AbstractAsyncContextManager[T], commit: Callable[[T], Awaitable[None]]
    ) -> AsyncIterator[T]:
        """A block that is committed if it ends well. Cancelling it before its end calls it off.

        Entering `turn` takes the locks and begins. Leaving it rolls back what was not committed, and frees them.
        """
        ended = asyncio.get_running_loop().create_future()
        self._track(ended)
        try:
            stack = AsyncExitStack()
            connection = await stack.enter_async_context(turn)
            try:
                yield connection
            except BaseException:
                await self.run(stack.aclose())
                raise

            async def commit_and_leave() -> None:
                async with stack:
                    await commit(connection)

            await self.run(commit_and_leave())
        finally:
            ended.set_result(None)

    async def wait(self) -> None:
        """Wait for the work that has begun by now. Later work is not waited for, or a busy writer could hold us."""
        if self._unfinished:
            await asyncio.wait(set(self._unfinished))

    def _track(self, future: asyncio.Future[Any]) -> None:
        self._unfinished.add(future)
        future.add_done_callback(self._forget)

    def _forget(self, future: asyncio.Future[Any]) -> None:
        self._unfinished.discard(future)
        if not future.cancelled():
            # If the caller has gone, asyncio would print that no one asked for the error.
            future.exception()
