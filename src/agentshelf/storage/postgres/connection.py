"""One connection to PostgreSQL, which takes the store's portable SQL."""

import asyncio
import re
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import count
from typing import Any, Self, TypeAlias

import asyncpg

from agentshelf.storage import lock
from agentshelf.storage.batch import Batch, NewId
from agentshelf.storage.database import Row
from agentshelf.storage.postgres import tls
from agentshelf.storage.postgres.failures import FAILURES, LostError, explain, explain_connecting

_Driver: TypeAlias = "asyncpg.Connection[asyncpg.Record]"

CONNECT_SECONDS = 5
LOCK_TIMEOUT = f"lock_timeout = {int(lock.WAIT_SECONDS * 1000)}"

_POOLER_CHECK_SECONDS = 1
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
_WAIT_FOR_DISK = (
    "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
)
_PROCESS_AND_SCHEMA = (
    "SELECT pg_backend_pid(), coalesce((SELECT oid FROM pg_namespace WHERE nspname = current_schema()), 0)"
)


class Connection:
    """A connection for one task at a time.

    Every failure is a `ShelfError`. The connection closes for good if it is lost, or if a statement is cancelled.

    Attributes:
        process: The id of the server's process for this connection.
        schema: The id of the schema that holds the store.
        waiting_since: When the running statement was sent, by `time.monotonic()`. None if there is none.
        has_written: Whether a statement other than a SELECT has run since this was last set to False.
        receipt: The receipt of this connection's last commit, which its next commit deletes.
    """

    def __init__(self, driver: _Driver) -> None:
        self._driver = driver
        self.process = 0
        self.schema = 0
        self.waiting_since: float | None = None
        self.has_written = False
        self.receipt: str | None = None

    @classmethod
    async def open(cls, url: str, *, check_pooler: bool = False) -> Self:
        """Connect. With `check_pooler`, refuse a pooler that is not in session mode."""
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                connection = cls(await _connect(url))
                try:
                    await connection._set_up(url, check_pooler)
                except BaseException:
                    connection.close()
                    raise
        except (*FAILURES, ValueError, OverflowError) as error:
            # Not chained, as asyncpg may quote a part of the URL.
            raise explain_connecting(error, url) from None
        return connection

    async def _set_up(self, url: str, check_pooler: bool) -> None:
        ((self.process, self.schema),) = await self.fetch(_PROCESS_AND_SCHEMA)
        # A pooler greets its clients with a process id that it makes up.
        is_behind_pooler = self.process != self._driver.get_server_pid()
        if check_pooler and is_behind_pooler:
            # Before the settings, which would stay in a session that other programs use.
            await _check_session_is_private(self._driver, url)
        await self.run(*(f"SET {setting}" for setting in _SETTINGS), _WAIT_FOR_DISK)

    @property
    def is_closed(self) -> bool:
        return self._driver.is_closed()

    @property
    def in_transaction(self) -> bool:
        return not self.is_closed and self._driver.is_in_transaction()

    async def fetch(self, sql: str, *parameters: object) -> list[Row]:
        if not sql.startswith("SELECT"):
            self.has_written = True
        with self._waiting():
            return list(map(tuple, await self._driver.fetch(_numbered(sql), *_storable(parameters))))

    async def execute(self, sql: str, *parameters: object) -> None:
        await self.fetch(sql, *parameters)

    async def execute_many(self, sql: str, rows: Sequence[Row]) -> None:
        if rows:
            self.has_written = True
            with self._waiting():
                await self._driver.executemany(_numbered(sql), map(_storable, rows))

    async def insert(self, sql: str, *parameters: object) -> int:
        """Insert one row, and return its id."""
        ((row_id,),) = await self.fetch(f"{sql} RETURNING id", *parameters)
        return int(row_id)

    async def execute_batch(self, batch: Batch) -> None:
        """A short batch takes one round trip, as the parts of one WITH query."""
        if not batch.is_short:
            await batch.execute_one_by_one(self)
            return
        parts: list[str] = []
        parameters: list[object] = []
        id_queries: dict[NewId, str] = {}
        for sql, rows, new_id in batch.statements:
            for row in rows:
                marks = [id_queries[value] if isinstance(value, NewId) else "?" for value in row]
                parameters += [value for value in row if not isinstance(value, NewId)]
                name, part = f"part{len(parts)}", sql.replace("?", "{}").format(*marks)
                if new_id:
                    part += " RETURNING id"
                    id_queries[new_id] = f"(SELECT id FROM {name})"
                parts.append(f"{name} AS ({part})")
        (ids,) = await self.fetch(f"WITH {', '.join(parts)} SELECT {', '.join(id_queries.values())}", *parameters)
        for new_id, value in zip(id_queries, ids, strict=True):
            new_id.value = value

    async def copy(self, table: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
        """Insert many rows at once."""
        self.has_written = True
        with self._waiting():
            await self._driver.copy_records_to_table(table, columns=list(columns), records=map(_storable, rows))

    async def run(self, *statements: str) -> None:
        """Run statements that have no parameters, in one round trip."""
        with self._waiting():
            await self._driver.execute("; ".join(statements))

    async def run_and_ask(self, *statements: str) -> bool:
        """Like `run`. The last statement is a SELECT, and this says whether it had any row."""
        with self._waiting():
            return await self._driver.execute("; ".join(statements)) != "SELECT 0"

    def close(self) -> None:
        self._driver.terminate()

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        """Surrounds each statement: notes when it began, and explains its failure."""
        self.waiting_since = time.monotonic()
        try:
            yield
        except FAILURES as error:
            failure = explain(error)
            if isinstance(failure, LostError):
                self.close()
            raise failure from error
        except asyncio.CancelledError:
            # Waiting for the server to give the statement up could take for ever, and closing frees every lock.
            self.close()
            raise
        finally:
            self.waiting_since = None


async def _connect(url: str) -> _Driver:
    settings = {}
    if "application_name=" not in url:
        settings["application_name"] = "agentshelf"
    return await asyncpg.connect(url, ssl=tls.system_context(url), statement_cache_size=300, server_settings=settings)


async def _check_session_is_private(first: _Driver, url: str) -> None:
    """Raise if the pooler gives a second client the session that `first` has just used.

    Such a pooler fails only now and then, and can even run one client's prepared statement in place of another's.
    The test is to prepare a statement under one name on both connections, which a single session refuses.
    """
    name = f"agentshelf_{secrets.token_hex(8)}"
    statement = await first.prepare("SELECT 1", name=name)
    await statement.fetch()
    try:
        async with asyncio.timeout(_POOLER_CHECK_SECONDS):
            second = await _connect(url)
            try:
                await (await second.prepare("SELECT 1", name=name)).fetch()
            finally:
                second.terminate()
    except asyncpg.DuplicatePreparedStatementError:
        raise
    except FAILURES:
        pass  # A pooler in session mode may have no second session to give.


@lru_cache(1024)
def _numbered(sql: str) -> str:
    """The SQL with $1, $2 and so on in place of its question marks."""
    numbers = count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql)


def _storable(values: Sequence[object]) -> list[Any]:
    """PostgreSQL's text cannot hold a NUL. Only a reason can have one, as names may not and content is bytes."""
    return [value.replace("\0", "\ufffd") if isinstance(value, str) else value for value in values]
