"""The vectors of a PostgreSQL store: tables beside the store's, where every replica and `forget` reach them."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from agentshelf.search.meaning.vectors import Statement
from agentshelf.storage.database import Row
from agentshelf.storage.postgres import PostgresDatabase
from agentshelf.storage.postgres.connection import Connection
from agentshelf.storage.postgres.locks import VECTORS, connection_with_lock

_CREATE = (
    "CREATE TABLE meaning_vectors (key bigint PRIMARY KEY, vector bytea NOT NULL)",
    "CREATE TABLE meaning_layouts (model text, version text, entries bytea NOT NULL, signs bytea NOT NULL,"
    " PRIMARY KEY (model, version))",
    "CREATE TABLE meaning_swept (erased bigint NOT NULL)",
    # The planner's statistics would keep samples of rows that have been erased.
    "ALTER TABLE meaning_vectors ALTER key SET STATISTICS 0, ALTER vector SET STATISTICS 0",
    "ALTER TABLE meaning_layouts ALTER entries SET STATISTICS 0, ALTER signs SET STATISTICS 0",
)
_EXIST = "SELECT count(*) FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'meaning_swept'"


class PostgresTables:
    """`Tables` in the store's own database. They are no part of its format, and a backup leaves them out."""

    def __init__(self, database: PostgresDatabase) -> None:
        self._database = database
        self._queue = asyncio.Lock()
        self._writer: Connection | None = None
        self._are_made = False

    @asynccontextmanager
    async def writing(self, patience: float) -> AsyncIterator[bool]:
        deadline = time.monotonic() + patience
        async with self._queue:
            try:
                async with connection_with_lock(self._database.pool, VECTORS, deadline) as self._writer:
                    yield self._writer is not None
            except BaseException:
                self._are_made = False
                raise
            finally:
                self._writer = None

    async def may_be_in_use(self) -> bool:
        return True

    async def fetch(self, sql: str, *parameters: object) -> list[Row]:
        if not await self._exist():
            return []
        return await self._database.fetch(sql, *parameters)

    async def write(self, statements: Sequence[Statement]) -> None:
        writer = self._writer
        assert writer
        await writer.run("BEGIN", *([] if await self._exist() else _CREATE))
        for sql, rows in statements:
            if rows:
                await writer.execute_many(sql, rows)
            else:
                await writer.run(sql)
        await writer.run("COMMIT")

    def wipe(self, table: str) -> str:
        return f"TRUNCATE {table}"

    async def discard(self) -> None:
        if await self._exist():
            await self.write([("TRUNCATE meaning_layouts, meaning_vectors, meaning_swept", [])])

    def close(self) -> None:
        """Nothing to do: the store closes the connections."""

    async def _exist(self) -> bool:
        if not self._are_made:
            self._are_made = await self._database.fetch(_EXIST) == [(1,)]
        return self._are_made
