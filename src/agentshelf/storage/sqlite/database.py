"""A SQLite file that several processes share, or a database in memory."""

import asyncio
import logging
import sqlite3
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Self

from agentshelf import disk
from agentshelf.errors import ShelfError
from agentshelf.storage import lock
from agentshelf.storage.database import Reader, Row, closed, long_read
from agentshelf.storage.shield import Shield
from agentshelf.storage.sqlite import format
from agentshelf.storage.sqlite.connection import Connection
from agentshelf.storage.sqlite.guard import Accident, Guard, wait_for_entry
from agentshelf.storage.sqlite.rescue import rescue

WATCH_SECONDS = 0.5
"""How often an idle process looks at the store's files. Until it has, it may be the only one that has some writes."""

_READERS = 4
_SECRET = "SELECT secret FROM shelf"
_INDEX_FILES = ("-index", "-index-journal", "-index-lock")
_SIDE_FILES = (
    "-wal",
    "-shm",
    "-journal",
    "-lock",
    *(part + end for part in ("", "-meaning", "-documents") for end in _INDEX_FILES),
)

logger = logging.getLogger(__name__)


def files_of_store(file: Path) -> list[Path]:
    """Files that this process must never open, since closing any descriptor of one drops SQLite's locks."""
    return [Path(f"{file}{suffix}") for suffix in ("", *_SIDE_FILES)]


class SqliteDatabase:
    """The `Database` of a store in SQLite.

    Tasks that share a connection share its transaction. So the writer has the first one, and readers borrow others.
    After an `Accident` it saves what it can, lets go of the files, and refuses every write. It writes again only if
    the store was moved, and is put back.
    """

    def __init__(self, file: Path | None) -> None:
        self.file = file
        self._lock = lock.WriteLock(None)
        self._connections: list[Connection] = []
        self._idle: list[Connection] = []
        self._readers = asyncio.Semaphore(_READERS)
        self.shield = Shield()
        self._closed = False
        self._guard: Guard | None = None
        self._watching: asyncio.Task[None] | None = None
        self._accident: Accident | None = None
        self._is_rescued = False
        self._recovering = asyncio.Lock()
        self._has_lost_side_files = False
        self._left: tuple[int, list[Row]] | None = None
        """The inode and the secret of the store that was let go of, if it may be opened again."""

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
        database = cls(file)
        try:
            if file:
                await database._enter(file)
            await database._prepare()
            if database._guard:
                database._watching = asyncio.create_task(database._watch())
        except BaseException:
            await database.close()
            raise
        return database

    async def _enter(self, file: Path) -> None:
        """Make the files that are missing, once it is safe to use those that are there."""
        format.make_room(file)
        is_guarded = sys.platform != "win32"
        if is_guarded:
            await wait_for_entry(file)
        async with self._lock.among_tasks():
            self._lock.open(Path(f"{file}-lock"))
        if not file.exists():
            async with self._lock.held():
                if not file.exists():
                    file.touch(0o600)
        if is_guarded:
            self._guard = Guard(file)

    async def _prepare(self) -> None:
        """Connect the writer. Only a store that must first be made or changed needs the lock."""
        writer = await Connection.open(self.file)
        self._connections.append(writer)
        async with AsyncExitStack() as stack:
            is_ready = await format.is_ready(writer, self.file)
            await format.set_up_writer(writer)
            if not is_ready:
                await stack.enter_async_context(self._lock.held())
                await format.prepare(writer, self.file)
            ((journal,),) = await writer.fetch("PRAGMA journal_mode")
            writer.is_local = journal in ("wal", "memory")
            if self._guard:
                self._guard.begin()
                if not is_ready:
                    self._guard.note_write()

    @staticmethod
    async def create_from(file: Path, source: Reader) -> None:
        """Make an empty file, which no one else knows of, a copy of another store."""
        writer = await Connection.open(file)
        try:
            await format.fill(writer, file, source)
        finally:
            await writer.close()

    async def fetch(self, sql: str, *parameters: object) -> list[Row]:
        async with self._borrow_reader() as connection:
            try:
                return await connection.fetch(sql, *parameters)
            except ShelfError as error:
                if error.code == "storage":
                    await self._check_not_overwritten()
                    await format.check_not_upgraded(connection)
                raise

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator[Reader]:
        await self._check_not_overwritten()
        async with self._borrow_reader() as connection:
            try:
                await connection.fetch("BEGIN")
                yield connection
            finally:
                await connection.roll_back()

    def transaction(self, trees: Sequence[str] | None) -> AbstractAsyncContextManager[Connection]:
        return self._transaction()

    @asynccontextmanager
    async def _transaction(self) -> AsyncIterator[Connection]:
        self._check_open()
        async with self.shield.transaction(self._borrow_writer(), Connection.commit) as writer:
            writer.begin_writing()
            await format.check_not_upgraded(writer)
            yield writer

    async def damage(self) -> list[str]:
        await self._look()
        self._check_unharmed()
        return [f"SQLite reports: {row[0]}" for row in await self.fetch("PRAGMA integrity_check(10)") if row[0] != "ok"]

    async def scrub(self) -> None:
        async with self._borrow_writer() as writer:
            await writer.fetch("VACUUM")
            ((was_blocked, _, _),) = await writer.fetch("PRAGMA wal_checkpoint(TRUNCATE)")
            if was_blocked:
                raise long_read()

    async def close(self) -> None:
        await asyncio.shield(self._close())

    async def _close(self) -> None:
        if self._watching:
            self._watching.cancel()
            await asyncio.wait([self._watching])
        await self.shield.wait()
        self._closed = True
        await self.shield.wait()  # For what began during the first wait.
        try:
            if self._watching and self._guard:
                await self._look()
                await self._rescue()
        except (ShelfError, OSError) as error:
            logger.error("The store's latest writes may not have been saved (%s).", error)
        finally:
            # Not the lock on the file. Only the last connection makes a checkpoint, and it shuts all others out.
            async with self._lock.among_tasks():
                await self._let_go()
                self._lock.close()

    @asynccontextmanager
    async def _borrow_writer(self) -> AsyncIterator[Connection]:
        if self._accident:
            await self.shield.run(self._recover(reopen=True))
        # A commit must not overlap another connection's checkpoint: SQLite before 3.51.3 can lose it.
        # While others are connected, checkpoints happen only under this lock.
        async with self._lock.held():
            await self._look(has_lock=True)
            self._check_unharmed()
            writer = self._connections[0]
            try:
                yield writer
            finally:
                if writer.has_unfinished_work:
                    with suppress(sqlite3.Error):
                        await writer.roll_back()
                if self._guard:
                    self._guard.note_write()

    def _borrow_reader(self) -> AbstractAsyncContextManager[Connection]:
        self._check_open()
        if self.file is None:
            return self._borrow_only_connection()
        return self._borrow_idle_connection()

    @asynccontextmanager
    async def _borrow_only_connection(self) -> AsyncIterator[Connection]:
        async with self._lock.held():
            yield self._connections[0]

    @asynccontextmanager
    async def _borrow_idle_connection(self) -> AsyncIterator[Connection]:
        if not self._idle:
            await self._look()
        if self._accident:
            await self.shield.run(self._recover(reopen=True))
        async with self._readers:
            connection = await self._take_reader()
            try:
                yield connection
            finally:
                self._idle.append(connection)

    async def _take_reader(self) -> Connection:
        if self._idle and self._accident is not Accident.OVERWRITTEN:
            return self._idle.pop()
        # A new connection opens whatever files are there now.
        await self._look()
        if self._accident:
            raise self._accident.error()
        connection = await Connection.open(self.file)
        self._connections.append(connection)
        connection.is_local = self._connections[0].is_local
        return connection

    def _check_open(self) -> None:
        if self._closed:
            raise closed()

    def _check_unharmed(self) -> None:
        if self._accident:
            raise self._accident.error()
        if self._has_lost_side_files:
            raise Accident.SIDE_FILE_GONE.error()

    async def _check_not_overwritten(self) -> None:
        await self._look()
        if self._accident is Accident.OVERWRITTEN:
            raise self._accident.error()

    async def _look(self, *, has_lock: bool = False) -> None:
        """Take note of an accident to the store's files, if there has been one."""
        guard = self._guard
        if self._accident or not guard or guard.seems_well():
            return
        try:
            found = await self.shield.run(asyncio.to_thread(guard.accident))
        except OSError as error:
            raise ShelfError("storage", f"The store's files cannot be looked at ({disk.explain(error)}).") from error
        if found is Accident.OVERWRITTEN and not has_lock:
            # It may have been a write half done. If a writer still has the lock, that one will look.
            with suppress(ShelfError), lock.briefly():
                async with self._lock.held():
                    await self._look(has_lock=True)
        elif found and not self._accident and guard is self._guard:
            self._accident = found
            logger.error(found.value)

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            with suppress(ShelfError):
                await self._look()
                if self._accident:
                    await self.shield.run(self._recover(reopen=False))

    async def _recover(self, *, reopen: bool) -> None:
        """Save what can be saved, and make way for other processes. What fails is tried again at the next look."""
        async with self._recovering:
            with suppress(ShelfError, OSError):
                await self._rescue()
                # A file that was deleted is in no one's way, and can still be read.
                if self._is_rescued and self._guard and self._guard.has_a_name:
                    async with AsyncExitStack() as stack:
                        for _ in range(_READERS):
                            await stack.enter_async_context(self._readers)
                        await self._let_go()
                if reopen and self._accident and not self._guard:
                    await self._reopen()

    async def _rescue(self) -> None:
        if self._is_rescued or not (self._accident and self.file and self._guard):
            return
        async with self._lock.held():
            # More may have happened since, or a file that was moved may be back.
            self._accident = await asyncio.to_thread(self._guard.accident)
            if self._accident:
                writer = self._connections[0]
                await rescue(self._accident, self.file, self._guard, writer)
                self._is_rescued = True
                if self._accident is Accident.SIDE_FILE_GONE:
                    self._has_lost_side_files = True
                if self._accident is not Accident.OVERWRITTEN:
                    self._left = self._guard.inode, await writer.fetch(_SECRET)

    async def _reopen(self) -> None:
        """Open the store again, if the very file that was let go of is in its place."""
        if not (self.file and self._left) or self.file.stat().st_ino != self._left[0]:
            return
        try:
            await self._enter(self.file)
            await self._prepare()
            if await self._connections[0].fetch(_SECRET) == self._left[1]:
                self._accident, self._is_rescued, self._left = None, False, None
        finally:
            if self._accident:
                await self._let_go()

    async def _let_go(self) -> None:
        self._idle.clear()
        while self._connections:
            await self._connections.pop().close()
        if self._guard:
            self._guard.close()
            self._guard = None
