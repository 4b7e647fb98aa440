"""The vectors of a SQLite store: a file beside it, or in memory if the store has no file."""

import os
import sqlite3
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from agentshelf.search.index.file import IndexFile
from agentshelf.search.meaning.vectors import Statement
from agentshelf.storage.database import Row

_FORMAT = 1
_TABLES = (
    "meaning_vectors (key INTEGER PRIMARY KEY, vector)",
    "meaning_layouts (model, version, entries, signs, PRIMARY KEY (model, version))",
    "meaning_swept (erased)",
)


class SqliteTables:
    """`Tables` in the file `<store>-meaning-index`."""

    def __init__(self, store: Path | None) -> None:
        self._store = store
        self._file = IndexFile(store and Path(f"{store}-meaning"), _FORMAT, _prepare)

    def writing(self, patience: float) -> AbstractAsyncContextManager[bool]:
        return self._file.writing(patience)

    async def may_be_in_use(self) -> bool:
        if self._store is None:
            return True
        return any(os.path.lexists(f"{self._store}-meaning-index{end}") for end in ("", "-lock", "-journal"))

    async def fetch(self, sql: str, *parameters: object) -> list[Row]:
        return await self._file.read(lambda connection: connection.execute(sql, parameters).fetchall()) or []

    async def write(self, statements: Sequence[Statement]) -> None:
        def work(connection: sqlite3.Connection) -> None:
            # Pages that fall free are then filled with zeros.
            connection.execute("PRAGMA secure_delete = ON")
            for sql, rows in statements:
                if rows:
                    connection.executemany(sql, rows)
                else:
                    connection.execute(sql)

        await self._file.write(work)

    def wipe(self, table: str) -> str:
        return f"DELETE FROM {table}"

    async def discard(self) -> None:
        await self._file.discard()

    def close(self) -> None:
        self._file.close()


def _prepare(connection: sqlite3.Connection) -> None:
    for table in _TABLES:
        connection.execute(f"CREATE TABLE {table}")
