"""A SQLite file that several processes share, or a database in memory."""

import asyncio
import os
import sqlite3
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Self

from agentshelf import disk
from agentshelf.errors import ShelfError
from agentshelf.storage import lock
from agentshelf.storage.database import Reader, Row, closed, long_read
from agentshelf.storage.shield import Shield
from agentshelf.storage.sqlite import format
from agentshelf.storage.sqlite.connection import Connection

_READERS = 4
_INDEX_FILES = ("-index", "-index-journal", "-index-lock")
_SIDE_FILES = (
    "-wal",
    "-shm",
    "-journal",
    "-lock",
    *(part + end for part in ("", "-meaning", "-documents") for end in _INDEX_FILES),
)


class SqliteDatabase:
    """The `Database` of a store in SQLite.

    Tasks that share a connection share its transaction. So the writer has the first one, and readers borrow others.
    """

    def __init__(self, file: Path | None) -> None:
        self.file = file
        self._lock = lock.WriteLock(Path(f"{file}-lock") if file else None)
        self._connections: list[Connection] = []
        self._idle: list[Connection] = []
        self._readers = asyncio.Semaphore(_READERS)
        self.shield = Shield()
        self._identity: os.stat_result | None = None
        self._closed = False

    @classmethod
    async def open(cls, file: Path | None) -> Self:
        """Open `file`, or memory if it is None. A file that is missing is made, and one that is not ours refused."""
        try:
            return await cls._open(file.resolve() if file else None)
        except OSError as error:
            message = f"The store cannot be opened ({disk.explain(error)}). Name a file in a folder that you may write."
            raise ShelfError("storage", message) from error

    @classmethod
    async def _open(cls, file: Path | None) -> Self:
        if file:
            format.make_room(file)
        database = cls(file)
        try:
            async with database._lock.held():
                if file and not file.exists():
                    file.touch(0o600)
                database._identity = file.stat() if file else None
                writer = await database._connect()
                await format.prepare(writer, file)
                ((journal,),) = await writer.fetch("PRAGMA journal_mode")
                writer.is_local = journal in ("wal", "memory")
        except BaseException:
            await database.close()
            raise
        return database

    @staticmethod
    async def create_from(file: Path, source: Reader) -> None:
        """Make an empty file, which no one else knows of, a copy of another store."""
        writer = await Connection.open(file)
        try:
            await format.fill(writer, file, source)
        finally:
            await writer.close()

    @property
    def own_files(self) -> list[Path]:
        """Files that this process must never open, since closing any descriptor of one drops SQLite's locks."""
        return [Path(f"{self.file}{suffix}") for suffix in ("", *_SIDE_FILES)] if self.file else []

    async def fetch(self, sql: str, *parameters: object) -> list[Row]:
        async with self._borrow_reader() as connection:
            try:
                return await connection.fetch(sql, *parameters)
            except ShelfError as error:
                if error.code == "storage":
                    await format.check_not_upgraded(connection)
                raise

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator[Reader]:
        async with self._borrow_reader() as connection:
            try:
                await connection.fetch("BEGIN")
                yield connection
            finally:
                await connection.roll_back()

    @asynccontextmanager
    async def transaction(self, trees: Sequence[str] | None) -> AsyncIterator[Connection]:
        self._check_open()
        async with self.shield.transaction(self._borrow_writer(), Connection.commit) as writer:
            self._check_in_place()
            await writer.execute("BEGIN IMMEDIATE")
            await format.check_not_upgraded(writer)
            yield writer

    async def damage(self) -> list[str]:
        return [f"SQLite reports: {row[0]}" for row in await self.fetch("PRAGMA integrity_check(10)") if row[0] != "ok"]

    async def scrub(self) -> None:
        async with self._lock.held():
            writer = self._connections[0]
            await writer.fetch("VACUUM")
            ((was_blocked, _, _),) = await writer.fetch("PRAGMA wal_checkpoint(TRUNCATE)")
            if was_blocked:
                raise long_read()

    async def close(self) -> None:
        await asyncio.shield(self._close())

    async def _close(self) -> None:
        await self.shield.wait()
        self._closed = True
        await self.shield.wait()  # For what began during the first wait.
        async with AsyncExitStack() as stack:
            stack.callback(self._lock.close)
            if self._connections:
                # If another process is stuck with the lock, ours is not the last connection: no checkpoint follows.
                with suppress(ShelfError):
                    await stack.enter_async_context(self._lock.held())
            while self._connections:
                await self._connections.pop().close()

    @asynccontextmanager
    async def _borrow_writer(self) -> AsyncIterator[Connection]:
        # A commit must not overlap another connection's checkpoint: SQLite before 3.51.3 can lose it.
        # Checkpoints happen in commits and on closing, and the lock is held for both.
        async with self._lock.held():
            writer = self._connections[0]
            try:
                yield writer
            finally:
                if writer.has_unfinished_work:
                    with suppress(sqlite3.Error):
                        await writer.roll_back()

    def _check_open(self) -> None:
        if self._closed:
            raise closed()

    def _check_in_place(self) -> None:
        """Raise if the file was deleted or replaced. SQLite would go on writing where no one will find the writes."""
        with suppress(OSError):
            if not (self.file and self._identity) or os.path.samestat(self.file.stat(), self._identity):
                return
        raise ShelfError("storage", "The store's file was moved, deleted or replaced while in use. Restart agentshelf.")

    @asynccontextmanager
    async def _borrow_reader(self) -> AsyncIterator[Connection]:
        self._check_open()
        if self.file is None:
            async with self._lock.held():
                yield self._connections[0]
            return
        async with self._readers:
            connection = self._idle.pop() if self._idle else await self._connect()
            try:
                yield connection
            finally:
                self._idle.append(connection)

    async def _connect(self) -> Connection:
        self._check_in_place()
        connection = await Connection.open(self.file)
        self._connections.append(connection)
        connection.is_local = self._connections[0].is_local
        return connection
