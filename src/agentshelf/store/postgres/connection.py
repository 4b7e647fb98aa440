"""One connection to PostgreSQL, which takes the store's portable SQL."""

import asyncio
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import count
from typing import Any, Self

import asyncpg

from agentshelf.errors import ShelfError
from agentshelf.store import lock
from agentshelf.store.database import Row
from agentshelf.store.postgres.failures import FAILURES, LostError, explain, explain_connecting

CONNECT_SECONDS = 5
LOCK_TIMEOUT = f"lock_timeout = {int(lock.WAIT_SECONDS * 1000)}"

_SETTINGS = (
    LOCK_TIMEOUT,
    "default_transaction_isolation = 'read committed'",
    # Every query has an index. A plan that was made while a table was small would go on reading all of it.
    "enable_seqscan = off",
    "jit = off",
    # So that the locks of a machine which has vanished are freed in half a minute, and not in two hours.
    "tcp_keepalives_idle = 10",
    "tcp_keepalives_interval = 5",
    "tcp_keepalives_count = 4",
    "tcp_user_timeout = 30000",
)
# Any other value already waits for the disk, and may be the owner's choice about standbys.
_DURABLE = "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
_WHERE = "SELECT pg_backend_pid(), coalesce((SELECT oid FROM pg_namespace WHERE nspname = current_schema()), 0)"


class Connection:
    """For one task at a time. Its failures are `ShelfError`s, and one that is lost or cancelled is closed for good."""

    def __init__(self, raw: "asyncpg.Connection[asyncpg.Record]") -> None:
        self._raw = raw
        self.process = 0
        """The server's process for this connection."""
        self.schema = 0
        """The number of the schema that holds the store."""
        self.waiting_since: float | None = None
        self.has_written = False
        self.receipt: str | None = None
        """That of its last commit, which the next one clears away."""

    @classmethod
    async def open(cls, url: str) -> Self:
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                settings = {} if "application_name=" in url else {"application_name": "agentshelf"}
                connection = cls(await asyncpg.connect(url, statement_cache_size=300, server_settings=settings))
                try:
                    await connection.run(*(f"SET {setting}" for setting in _SETTINGS), _DURABLE)
                    ((connection.process, connection.schema),) = await connection.fetch(_WHERE)
                except BaseException:
                    connection.close()
                    raise
        except (*FAILURES, ValueError, OverflowError) as error:
            # Not chained, as asyncpg may quote a part of the URL.
            raise explain_connecting(error, url) from None
        return connection

    @property
    def is_closed(self) -> bool:
        return self._raw.is_closed()

    @property
    def in_transaction(self) -> bool:
        return not self.is_closed and self._raw.is_in_transaction()

    async def fetch(self, sql: str, *parameters: object) -> list[Row]:
        self.has_written |= not sql.startswith("SELECT")
        with self._waiting():
            return list(map(tuple, await self._raw.fetch(_numbered(sql), *_storable(parameters))))

    async def execute(self, sql: str, *parameters: object) -> None:
        await self.fetch(sql, *parameters)

    async def execute_many(self, sql: str, rows: Sequence[Row]) -> None:
        if rows:
            self.has_written = True
            with self._waiting():
                await self._raw.executemany(_numbered(sql), map(_storable, rows))

    async def insert(self, sql: str, *parameters: object) -> int:
        return int((await self.fetch(f"{sql} RETURNING id", *parameters))[0][0])

    async def copy(self, table: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
        """Insert many rows at once."""
        self.has_written = True
        with self._waiting():
            await self._raw.copy_records_to_table(table, columns=list(columns), records=map(_storable, rows))

    async def run(self, *statements: str) -> None:
        """Run statements that have no parameters, in one trip."""
        with self._waiting():
            await self._raw.execute("; ".join(statements))

    def close(self) -> None:
        self._raw.terminate()

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        self.waiting_since = time.monotonic()
        try:
            yield
        except FAILURES as error:
            failure: ShelfError = explain(error)
            if isinstance(failure, LostError):
                self.close()
            raise failure from error
        except asyncio.CancelledError:
            # Waiting for the server to give the statement up could take for ever, and closing frees every lock.
            self.close()
            raise
        finally:
            self.waiting_since = None


@lru_cache(1024)
def _numbered(sql: str) -> str:
    numbers = count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql)


def _storable(values: Sequence[object]) -> list[Any]:
    """PostgreSQL's text cannot hold a NUL. Only a reason can have one, as names may not and content is bytes."""
    return [value.replace("\0", "\ufffd") if isinstance(value, str) else value for value in values]
