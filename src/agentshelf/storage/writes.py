"""Each write runs in a task of its own, so that cancelling its caller leaves no lock held and commits no half."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import TypeVar

T = TypeVar("T")
Turn = TypeVar("Turn")


class Writes:
    def __init__(self) -> None:
        self._running: set[asyncio.Task[object]] = set()

    async def run(self, turn: AbstractAsyncContextManager[Turn], transact: Callable[[Turn], Awaitable[T]]) -> T:
        """A write that is cancelled while it waits for its `turn` is called off. Any other runs to its end."""
        started = False

        async def in_turn() -> T:
            nonlocal started
            async with turn as taken:
                started = True
                return await transact(taken)

        task = asyncio.create_task(in_turn())
        self._running.add(task)
        task.add_done_callback(self._forget)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            if not started:
                task.cancel()
            raise

    async def finish(self) -> None:
        await asyncio.gather(*self._running, return_exceptions=True)

    def _forget(self, task: asyncio.Task[object]) -> None:
        self._running.discard(task)
        if not task.cancelled():
            task.exception()  # If the caller has gone, asyncio would report that no one asked.
