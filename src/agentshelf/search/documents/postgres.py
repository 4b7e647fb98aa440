"""The texts of a PostgreSQL store's documents: a table beside the store's, where every replica reaches them."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from agentshelf.storage.database import Row
from agentshelf.storage.postgres import PostgresDatabase
from agentshelf.storage.postgres.connection import Connection
from agentshelf.storage.postgres.locks import DOCUMENTS, connection_with_lock

_CREATE = (
    "CREATE TABLE document_texts (kind text, version text, problem text, text bytea NOT NULL,"
    " PRIMARY KEY (kind, version))",
    # The planner's statistics would keep samples of texts that have been erased.
    "ALTER TABLE document_texts ALTER text SET STATISTICS 0",
)
_EXISTS = "SELECT to_regclass(quote_ident(current_schema()) || '.document_texts') IS NOT NULL"


class PostgresCache:
    """A `Cache` in the store's own database."""

    def __init__(self, database: PostgresDatabase) -> None:
        self._database = database
        self._writer: Connection | None = None
        self._is_made = False

    @asynccontextmanager
    async def extracting(self, patience: float) -> AsyncIterator[bool]:
        async with connection_with_lock(self._database.pool, DOCUMENTS, time.monotonic() + patience) as self._writer:
            try:
                yield self._writer is not None
            finally:
                self._writer = None

    async def fetch(self, sql: str, *parameters: object) -> list[Row]:
        if not await self._exists():
            return []
        return await self._database.fetch(sql, *parameters)

    async def add(self, row: Row) -> None:
        assert self._writer
        self._is_made = False
        if not await self._exists():
            await self._writer.run(*_CREATE)
        await self._writer.execute("INSERT INTO document_texts VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", *row)

    async def discard(self) -> None:
        if await self._exists():
            async with self._database.pool.lend(lambda connection: connection.run("TRUNCATE document_texts")):
                pass

    def close(self) -> None:
        """Nothing to do: the store closes the connections."""

    async def _exists(self) -> bool:
        if not self._is_made:
            self._is_made = await self._database.fetch(_EXISTS) == [(True,)]
        return self._is_made
