"""A store in a SQLite file that this process cannot write, such as a backup on a read-only disk."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path
from typing import Self

from agentshelf.errors import ShelfError
from agentshelf.storage.database import Reader
from agentshelf.storage.schema import formats
from agentshelf.storage.sqlite import format
from agentshelf.storage.sqlite.connection import Connection
from agentshelf.storage.sqlite.database import SqliteDatabase


def is_read_only(file: Path) -> bool:
    """Whether there is a file, and SQLite could not write either it or its WAL."""
    if not os.path.isfile(file):
        return False
    has_room_for_wal = os.access(file.resolve().parent, os.W_OK) or os.access(f"{file.resolve()}-wal", os.W_OK)
    return not (os.access(file, os.W_OK) and has_room_for_wal)


class ReadOnlyDatabase(SqliteDatabase):
    """Reads a store without a lock file, and refuses every write.

    A store that must be changed before it can be read is copied to the temporary folder first: one of an older format,
    or one with a journal that a crash has left.
    """

    def __init__(self, file: Path) -> None:
        super().__init__(file)
        self._source = file
        self._copy: tempfile.TemporaryDirectory[str] | None = None
        self._opened_at: dict[Connection, object] = {}

    @classmethod
    async def _open(cls, file: Path | None) -> Self:
        assert file
        database = cls(file)
        try:
            if not await database._can_be_read_in_place():
                await database._read_from_a_copy()
        except BaseException:
            await database.close()
            raise
        return database

    def transaction(self, trees: Sequence[str] | None) -> AbstractAsyncContextManager[Connection]:
        raise _refusal()

    async def scrub(self) -> None:
        raise _refusal()

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator[Reader]:
        before = self._state_if_at_rest()
        async with super().snapshot() as reader:
            yield reader
        if before and before != _state_of(self._source):
            raise ShelfError("busy", "Another program wrote the store while it was read without a lock. Try again.")

    async def close(self) -> None:
        await super().close()
        if self._copy:
            self._copy.cleanup()

    async def _can_be_read_in_place(self) -> bool:
        has = {suffix: _has_bytes(f"{self._source}{suffix}") for suffix in ("-wal", "-shm", "-journal")}
        if has["-wal"] and not has["-shm"]:
            return False
        try:
            found = await format.found_in(self, self._source)
        except ShelfError:
            if has["-wal"] or has["-journal"]:
                return False
            raise
        return found == formats.FORMAT

    async def _read_from_a_copy(self) -> None:
        await self._let_go()
        self._copy = tempfile.TemporaryDirectory(prefix="agentshelf-")
        copy = Path(self._copy.name, "shelf.db")
        await asyncio.to_thread(shutil.copyfile, self._source, copy)
        for suffix in ("-wal", "-journal"):
            with suppress(FileNotFoundError):
                await asyncio.to_thread(shutil.copyfile, f"{self._source}{suffix}", f"{copy}{suffix}")
        upgraded = await SqliteDatabase.open(copy)
        await upgraded.close()
        self._source = copy

    async def _take_reader(self) -> Connection:
        state = self._state_if_at_rest()
        while self._idle:
            connection = self._idle.pop()
            if self._opened_at[connection] == state:
                return connection
            # Someone who may write the store has done so.
            del self._opened_at[connection]
            self._connections.remove(connection)
            await connection.close()
        # SQLite cannot read a store in WAL mode without its side files, unless it is told that nothing changes.
        connection = await Connection.open(self._source, "immutable=1" if state else "mode=ro")
        self._connections.append(connection)
        self._opened_at[connection] = state
        return connection

    def _state_if_at_rest(self) -> tuple[int, int, int] | None:
        """What changes with the file, if all of the store is in that one."""
        if _has_bytes(f"{self._source}-wal") or _has_bytes(f"{self._source}-journal"):
            return None
        return _state_of(self._source)


def _state_of(file: Path) -> tuple[int, int, int] | None:
    with suppress(OSError):
        found = file.stat()
        return found.st_ino, found.st_size, found.st_mtime_ns
    return None


def _has_bytes(file: str) -> bool:
    return os.path.isfile(file) and os.path.getsize(file) > 0


def _refusal() -> ShelfError:
    fix = "Check the rights on its file and folder, or work on a copy that `agentshelf backup` makes."
    return ShelfError("storage", f"The store cannot be written. {fix}")
