"""The connections of one process, and a watchdog that notices when the database has gone.

asyncpg's own pool has no such watchdog. Each waiting task would sit out its own timeout, one after another, and only a
time limit on every statement would end those that wait for a frozen server.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

from agentshelf.errors import ShelfError
from agentshelf.storage.database import closed
from agentshelf.storage.postgres.connection import CONNECT_SECONDS, Connection
from agentshelf.storage.postgres.failures import LostError, UnreachableError

T = TypeVar("T")

SIZE = 10
_SLOW_SECONDS = 2
_LOST_ANSWER_SECONDS = 20
# A process that has been idle for long has sent an answer which never arrived.
_WORKING_PROCESSES = (
    "SELECT pid FROM pg_stat_activity WHERE pid = ANY (?)"
    f" AND (state NOT LIKE 'idle%' OR state_change > now() - interval '{_LOST_ANSWER_SECONDS} seconds')"
)


class Pool:
    """Up to `SIZE` connections, each made when it is first needed."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._slots = asyncio.Semaphore(SIZE)
        self._idle: list[Connection] = []
        self._lent: set[Connection] = set()
        self._has_connected = False
        self._is_closed = False
        self._last_failure: ShelfError = UnreachableError()
        self._last_failure_time = 0.0
        self._watchdog = asyncio.create_task(self._watch_slow_statements())

    @asynccontextmanager
    async def lend(
        self, first: Callable[[Connection], Awaitable[T]], asked: float | None = None
    ) -> AsyncIterator[tuple[Connection, T]]:
        """Lend a connection, together with the result of `first`. What is not committed is rolled back at the end.

        Args:
            first: The first thing to do on the connection. It must be safe to run twice: an idle connection may turn
                out to be dead, and then `first` runs again on a new one.
            asked: When the caller began to wait, by `time.monotonic()`. If connecting has failed since then, that
                failure is raised at once.
        """
        asked = asked or time.monotonic()
        async with self._slots:
            while True:
                if self._is_closed:
                    raise closed()
                was_idle = bool(self._idle)
                if was_idle:
                    connection = self._idle.pop()
                else:
                    connection = await self._connect(asked)
                self._lent.add(connection)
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

    @asynccontextmanager
    async def spare(self) -> AsyncIterator[Connection]:
        """One more connection, which waits for no other."""
        connection = await self._connect(time.monotonic())
        try:
            yield connection
        finally:
            connection.close()

    async def close(self) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        self._watchdog.cancel()
        self._close_idle()
        for connection in self._lent:
            connection.close()
        await asyncio.wait([self._watchdog])

    async def _connect(self, asked: float) -> Connection:
        if self._last_failure_time > asked:
            raise self._last_failure.with_traceback(None)
        try:
            connection = await Connection.open(self._url, check_pooler=not self._has_connected)
        except ShelfError as error:
            self._last_failure = error
            self._last_failure_time = time.monotonic()
            raise
        self._has_connected = True
        return connection

    async def _take_back(self, connection: Connection) -> None:
        try:
            if connection.in_transaction:
                with suppress(ShelfError):
                    await connection.run("ROLLBACK")
        finally:
            self._lent.remove(connection)
            if connection.is_closed or connection.in_transaction or self._is_closed:
                connection.close()
            else:
                self._idle.append(connection)

    def _close_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()

    async def _watch_slow_statements(self) -> None:
        """Close each connection that waits for a statement which the server is not working on."""
        while True:
            await asyncio.sleep(1)
            slow = {
                connection: connection.waiting_since
                for connection in self._lent
                if connection.waiting_since and time.monotonic() - connection.waiting_since > _SLOW_SECONDS
            }
            if not slow:
                continue
            working = await self._still_working([connection.process for connection in slow])
            for connection, since in slow.items():
                if connection.process not in working and connection.waiting_since == since:
                    connection.close()

    async def _still_working(self, processes: list[int]) -> list[int]:
        """Ask on a new connection which of the server's `processes` are working. In doubt, all of them are."""
        try:
            probe = await self._connect(time.monotonic())
        except UnreachableError:
            self._close_idle()
            return []
        except ShelfError:
            # A server that turns a connection away is still there.
            return processes
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                return [process for (process,) in await probe.fetch(_WORKING_PROCESSES, processes)]
        except (ShelfError, TimeoutError):
            return processes
        finally:
            probe.close()
