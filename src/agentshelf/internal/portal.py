"""An event loop in a thread of its own, through which blocking code uses the library."""

import asyncio
import atexit
import os
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, contextmanager
from typing import TypeVar

from anyio.from_thread import BlockingPortal

from agentshelf.errors import ShelfError, UsageError
from agentshelf.storage.database import closed

T = TypeVar("T")


class Portal:
    """Runs functions on the loop of one open store, for any number of other threads. It is made on that loop."""

    def __init__(self, portal: BlockingPortal) -> None:
        self._portal = portal
        self._process = os.getpid()
        self._thread = threading.current_thread()
        self._is_open = True
        # Held to start a call and to close, so that no call is handed to a loop that has stopped.
        self._lock = threading.Lock()

    def call(self, function: Callable[[], Awaitable[T]]) -> T:
        """Run a coroutine function, and block until it ends. Ctrl-C cancels it."""
        if threading.current_thread() is self._thread:
            raise UsageError("A confirm or progress function cannot use the store that called it.")
        future = self._start(function)
        try:
            return future.result()
        finally:
            future.cancel()

    async def wait(self, function: Callable[[], Awaitable[T]]) -> T:
        """Run a coroutine function on the store's loop, from that loop or from any other."""
        if threading.current_thread() is self._thread:
            return await function()
        return await asyncio.wrap_future(self._start(function))

    def close(self) -> None:
        """Refuse new calls, and wait until the store is closed and those that had begun have ended."""
        if os.getpid() != self._process:
            return
        with self._lock:
            if not self._is_open:
                return
            self._is_open = False
        self._portal.call(self._portal.stop)
        self._thread.join()

    def _start(self, function: Callable[[], Awaitable[T]]) -> Future[T]:
        if os.getpid() != self._process:
            raise ShelfError("unavailable", "The store was opened before this process forked. Open it in each process.")
        with self._lock:
            if not self._is_open:
                raise closed()
            return self._portal.start_task_soon(function)


@contextmanager
def entered(context: AbstractAsyncContextManager[T]) -> Iterator[tuple[Portal, T]]:
    """Enter an async context on a new loop, and give its value with the way to that loop."""
    opened: Future[tuple[Portal, T]] = Future()
    failures: list[BaseException] = []

    async def hold_open() -> None:
        async with BlockingPortal() as blocking:
            try:
                async with context as value:
                    opened.set_result((Portal(blocking), value))
                    await blocking.sleep_until_stopped()
            except Exception as error:
                if opened.done():
                    failures.append(error)
                else:
                    opened.set_exception(error)

    # AnyIO's own `start_blocking_portal` hangs at the end of a forked process, where this thread is gone.
    threading.Thread(target=asyncio.run, args=(hold_open(),), name="agentshelf", daemon=True).start()
    portal, value = opened.result()
    # A notebook or a web app may never leave the block. After `atexit` the thread can no longer run.
    atexit.register(portal.close)
    try:
        yield portal, value
    finally:
        atexit.unregister(portal.close)
        portal.close()
    if failures:
        raise failures[0]
