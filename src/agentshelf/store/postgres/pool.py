"""The connections of one process, and noticing that the database has gone.

asyncpg's own pool cannot do the second: each waiter would sit out a timeout of its own, one after another, and only a
limit on every statement would end those that wait for a frozen server.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

from agentshelf.errors import ShelfError
from agentshelf.store.database import closed
from agentshelf.store.postgres.connection import CONNECT_SECONDS, Connection
from agentshelf.store.postgres.failures import LostError

T = TypeVar("T")

SIZE = 10
_SLOW_SECONDS = 2
_UNHEARD_SECONDS = 20
_AT_WORK = (
    "SELECT pid FROM pg_stat_activity WHERE pid = ANY (?)"
    f" AND (state NOT LIKE 'idle%' OR state_change > now() - interval '{_UNHEARD_SECONDS} seconds')"
)


class Pool:
    def __init__(self, url: str) -> None:
        self._url = url
        self._places = asyncio.Semaphore(SIZE)
        self._idle: list[Connection] = []
        self._lent: set[Connection] = set()
        self._last_failure: tuple[float, ShelfError] = 0.0, LostError()
        self._watch: asyncio.Task[None] | None = asyncio.create_task(self._keep_watch())

    @asynccontextmanager
    async def lend(
        self, first: Callable[[Connection], Awaitable[T]], asked: float | None = None
    ) -> AsyncIterator[tuple[Connection, T]]:
        """A connection on which `first` has succeeded, and its result. What is not committed is rolled back.

        An idle connection may have died unseen, so `first` must be safe to run twice.
        If connecting has failed since the caller `asked`, by `time.monotonic()`, it is not tried again.
        """
        asked = asked or time.monotonic()
        async with self._places:
            while True:
                if self._watch is None:
                    raise closed()
                was_idle = bool(self._idle)
                self._lent.add(connection := self._idle.pop() if was_idle else await self._connect(asked))
                try:
                    try:
                        result = await first(connection)
                    except LostError:
                        if not was_idle:
                            raise
                        self._close_idle()
                        continue
                    yield connection, result
                    return
                finally:
                    await self._take_back(connection)

    async def close(self) -> None:
        if watch := self._watch:
            self._watch = None
            watch.cancel()
            self._close_idle()
            for connection in self._lent:
                connection.close()
            await asyncio.wait([watch])

    async def _connect(self, asked: float) -> Connection:
        when, failure = self._last_failure
        if when > asked:
            raise failure.with_traceback(None)
        try:
            return await Connection.open(self._url)
        except ShelfError as error:
            self._last_failure = time.monotonic(), error
            raise

    async def _take_back(self, connection: Connection) -> None:
        try:
            if connection.in_transaction:
                with suppress(ShelfError):
                    await connection.run("ROLLBACK")
        finally:
            self._lent.remove(connection)
            if connection.is_closed or connection.in_transaction or self._watch is None:
                connection.close()
            else:
                self._idle.append(connection)

    def _close_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()

    async def _keep_watch(self) -> None:
        """A statement may take as long as it likes, while the server says that it is working on it."""
        while True:
            await asyncio.sleep(1)
            slow_before = time.monotonic() - _SLOW_SECONDS
            slow = {it: since for it in self._lent if (since := it.waiting_since) and since < slow_before}
            if slow:
                working = await self._working([connection.process for connection in slow])
                for connection, since in slow.items():
                    if connection.process not in working and connection.waiting_since == since:
                        connection.close()

    async def _working(self, processes: list[int]) -> list[int]:
        try:
            probe = await self._connect(time.monotonic())
        except ShelfError as error:
            # A server that turns a connection away is still there.
            if error.message != LostError().message:
                return processes
            self._close_idle()
            return []
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                return [process for (process,) in await probe.fetch(_AT_WORK, processes)]
        except (ShelfError, TimeoutError):
            return processes
        finally:
            probe.close()
