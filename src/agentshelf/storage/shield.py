"""Finishing what must not stop half way, even when its caller is cancelled."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, contextmanager
from typing import Any, TypeVar

T = TypeVar("T")


class Shield:
    """Keeps track of such work, so that closing the store can wait for it."""

    def __init__(self) -> None:
        self._unfinished: set[asyncio.Future[Any]] = set()

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Run `work` to its end, in a task of its own."""
        task = asyncio.create_task(work)
        self._track(task)
        return task

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Run `work` to its end. A caller that is cancelled stops waiting, but the work continues."""
        return await asyncio.shield(self.start(work))

    @contextmanager
    def under_way(self) -> Iterator[None]:
        """A block that `wait` waits for."""
        ended = asyncio.get_running_loop().create_future()
        self._unfinished.add(ended)
        try:
            yield
        finally:
            self._unfinished.discard(ended)
            ended.set_result(None)

    @asynccontextmanager
    async def transaction(
        self, turn: AbstractAsyncContextManager[T], commit: Callable[[T], Awaitable[None]]
    ) -> AsyncIterator[T]:
        """A block that is committed if it ends well. Cancelling it before its end rolls it back.

        Entering `turn` takes the locks and begins. Leaving it rolls back what was not committed, and frees them.
        """
        with self.under_way():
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

            if asyncio.current_task() in self._unfinished:
                # No one cancels a task that `start` made.
                await commit_and_leave()
            else:
                await self.run(commit_and_leave())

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
