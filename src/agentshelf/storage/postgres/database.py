"""A PostgreSQL database that many replicas share."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from functools import partial
from typing import Self

from agentshelf.errors import ShelfError
from agentshelf.storage import lock, tables
from agentshelf.storage.database import NoStoreError, Reader, Row, long_read
from agentshelf.storage.postgres import format, receipts
from agentshelf.storage.postgres.connection import Connection
from agentshelf.storage.postgres.locks import TreeLocks
from agentshelf.storage.postgres.pool import Pool
from agentshelf.storage.schema import formats
from agentshelf.storage.shield import Shield

_INVALID_INDEXES = (
    "SELECT relname FROM pg_index JOIN pg_class ON oid = indexrelid"
    " WHERE NOT indisvalid AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())"
)
_USER_IS_NOT_OWNER = "SELECT 1 FROM pg_class WHERE oid = to_regclass('contents') AND NOT pg_has_role(relowner, 'USAGE')"


class PostgresDatabase:
    """The `Database` of a store in PostgreSQL.

    A change gets its number only after its trees are locked. So within a tree, numbers are committed in order.
    """

    def __init__(self, url: str) -> None:
        self.pool = Pool(url)
        self._locks = TreeLocks(self.pool)
        self.shield = Shield()

    @classmethod
    async def open(cls, url: str, *, create: bool = True) -> Self:
        """Open the store. With `create`, an empty database becomes one. Another program's database is refused."""
        database = cls(url)
        try:
            async with database.pool.lend(format.found_in) as (_, found):
                pass
            if not found and not create:
                raise NoStoreError
            if found < formats.FORMAT:
                async with database._transaction(None, checks_format=False) as connection:
                    await format.bring_up_to_date(connection)
            with suppress(ShelfError):
                await database.fetch(receipts.CLEAR_OLD)
        except BaseException:
            await database.close()
            raise
        return database

    @classmethod
    async def create_from(cls, url: str, source: Reader) -> None:
        """Make an empty database a copy of another store, whole or not at all."""
        database = cls(url)
        try:
            async with database._locks.held(None, checks_format=False) as connection:
                await format.fill(connection, source)
                await connection.run("COMMIT")
        finally:
            await database.close()

    async def fetch(self, sql: str, *parameters: object) -> list[Row]:
        async def query(connection: Connection) -> list[Row]:
            try:
                return await connection.fetch(sql, *parameters)
            except ShelfError as error:
                if error.code == "storage":
                    await format.check_not_upgraded(connection)
                raise

        async with self.pool.lend(query) as (_, rows):
            return rows

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator[Connection]:
        async with self.pool.lend(_begin_snapshot) as (connection, _):
            yield connection

    def transaction(self, trees: Sequence[str] | None) -> AbstractAsyncContextManager[Connection]:
        return self._transaction(trees, checks_format=True)

    @asynccontextmanager
    async def _transaction(self, trees: Sequence[str] | None, *, checks_format: bool) -> AsyncIterator[Connection]:
        locked = self._locks.held(trees, checks_format=checks_format)
        try:
            async with self.shield.transaction(locked, receipts.commit) as connection:
                connection.has_written = False
                yield connection
        except receipts.DoubtError as doubt:
            # The locks are free by now, so that other writes do not queue behind a wait for the database.
            await receipts.settle(self.pool, doubt)

    async def damage(self) -> list[str]:
        return [f"PostgreSQL reports: the index {name} is invalid." for (name,) in await self.fetch(_INVALID_INDEXES)]

    async def scrub(self) -> None:
        if await self.fetch(_USER_IS_NOT_OWNER):
            raise ShelfError("storage", "Only the owner of the tables may rewrite them.")
        for table in tables.TABLES:
            async with self.pool.lend(partial(_rewrite, table.name)):
                pass

    async def close(self) -> None:
        try:
            await self.shield.wait()
            await self.shield.wait()  # For a commit that began during the first wait.
        finally:
            await self.pool.close()


async def _begin_snapshot(connection: Connection) -> None:
    await connection.run("BEGIN ISOLATION LEVEL REPEATABLE READ")


async def _rewrite(table: str, connection: Connection) -> None:
    """Write a table's file anew, so that no deleted row is left in it.

    It waits for the table's lock in short tries, because every other query on the table queues behind one that waits.
    """
    deadline = time.monotonic() + lock.WAIT_SECONDS
    await connection.run("SET lock_timeout = 200")
    try:
        while time.monotonic() < deadline:
            try:
                return await connection.run(f"VACUUM FULL {table}")
            except ShelfError as error:
                if error.code != "busy":
                    raise
            await asyncio.sleep(0.5)
        raise long_read()
    finally:
        connection.close()
