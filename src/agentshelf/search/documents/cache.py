"""Where the texts of documents are kept. They are no part of the store's format, and a backup leaves them out."""

import os
import sqlite3
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Protocol

from agentshelf.search.index.file import IndexFile
from agentshelf.storage.database import Row

_FORMAT = 1


class Cache(Protocol):
    """The table `document_texts`, which the first text makes. A failure raises `NoIndexError` or `ShelfError`.

    Its columns are `kind`, `version`, `problem` and `text`. The first two are its key.
    """

    def extracting(self, patience: float) -> AbstractAsyncContextManager[bool]:
        """Take the lock that lets one process at a time extract. Gives False after `patience` seconds without it."""

    async def fetch(self, sql: str, *parameters: object) -> list[Row]:
        """The rows of a query, or none if there is no table yet."""

    async def add(self, row: Row) -> None:
        """Needs the lock."""

    async def discard(self) -> None:
        """Delete every text, leaving no trace. It does not wait for the lock, which may be held for long."""

    def close(self) -> None:
        """Free what it holds in this process."""


class SqliteCache:
    """A `Cache` in the file `<store>-documents-index`, or in memory if the store has no file."""

    def __init__(self, store: Path | None) -> None:
        self._store = store
        self._file = IndexFile(store and Path(f"{store}-documents"), _FORMAT, _prepare)

    def extracting(self, patience: float) -> AbstractAsyncContextManager[bool]:
        return self._file.writing(patience)

    async def fetch(self, sql: str, *parameters: object) -> list[Row]:
        # Most stores have no documents, and their recalls are spared the trip to a thread.
        if self._store and not os.path.exists(f"{self._store}-documents-index"):
            return []
        return await self._file.read(lambda connection: connection.execute(sql, parameters).fetchall()) or []

    async def add(self, row: Row) -> None:
        insert = "INSERT OR REPLACE INTO document_texts VALUES (?, ?, ?, ?)"
        await self._file.write(lambda connection: connection.execute(insert, row).close())

    async def discard(self) -> None:
        await self._file.discard()

    def close(self) -> None:
        self._file.close()


def _prepare(connection: sqlite3.Connection) -> None:
    connection.execute("CREATE TABLE document_texts (kind, version, problem, text, PRIMARY KEY (kind, version))")
    connection.execute("CREATE INDEX with_problems ON document_texts (version, problem) WHERE problem IS NOT NULL")
