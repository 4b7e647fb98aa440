"""The SQLite file that holds the index, beside the store's. Having a file of its own, it never holds up a write.

Each use opens it anew, so that any process may delete it. It has a rollback journal, which is safe on any file
system and in any SQLite, at the price that a reader waits while a batch is committed.
"""

import asyncio
import os
import sqlite3
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

from filelock import lock_descriptor, unlock_descriptor

from agentshelf import disk
from agentshelf.errors import ShelfError
from agentshelf.search.index.interface import NoIndexError

T = TypeVar("T")

_POLL_SECONDS = 0.005
_WAIT_SECONDS = 5.0
# Errors that say nothing against the file. Any other is taken for damage.
_NOT_DAMAGE = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_READONLY,
)


class IndexFile:
    """The index's database, and the lock on writing to it.

    `prepare` makes the tables of an empty database. One whose `user_version` is not `format` is made anew.
    """

    def __init__(self, store: Path | None, format: int, prepare: Callable[[sqlite3.Connection], None]) -> None:
        self._path = store and Path(f"{store}-index")
        self._format, self._prepare = format, prepare
        self._queue = asyncio.Lock()
        self._memory: sqlite3.Connection | None = None
        self._memory_lock = threading.Lock()
        self.on_disk = store is not None
        self.damaged = False

    @asynccontextmanager
    async def writing(self, patience: float) -> AsyncIterator[bool]:
        """Take the writer's lock, as `Index.writing` describes. Its holder first discards a damaged index."""
        deadline = time.monotonic() + patience
        async with self._queue:
            with ExitStack() as stack:
                held = True
                if self.on_disk:
                    with self._failures():
                        descriptor = os.open(f"{self._path}-lock", os.O_RDWR | os.O_CREAT, 0o600)
                        stack.callback(os.close, descriptor)
                        held = await _lock(descriptor, deadline)
                    if held:
                        stack.callback(unlock_descriptor, descriptor)
                if held and self.damaged:
                    await self.discard()
                yield held

    async def read(self, work: Callable[[sqlite3.Connection], T]) -> T | None:
        """Run `work` in a thread and a transaction. Gives None if there is no index yet, or only a damaged one."""

        def run() -> T | None:
            if self.damaged or (self.on_disk and not os.path.exists(str(self._path))):
                return None
            with self._transaction("BEGIN") as connection:
                return work(connection) if self._is_prepared(connection) else None

        return await asyncio.to_thread(run)

    async def write(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Run `work` in a thread and a transaction, making the index first if there is none. Needs the lock."""

        def run() -> T:
            if self.on_disk and self._path and not self._path.exists():
                with self._failures():
                    # A journal that outlived its database would be played into the new one.
                    Path(f"{self._path}-journal").unlink(missing_ok=True)
                    self._path.touch(0o600)
            with self._transaction("BEGIN IMMEDIATE") as connection:
                # Spilling would shut readers out for the rest of the batch, and not just for its commit.
                connection.execute("PRAGMA cache_spill = 100000")
                if not self._is_prepared(connection):
                    self._prepare(connection)
                    connection.execute(f"PRAGMA user_version = {self._format}")
                return work(connection)

        return await _in_thread_uncancelled(run)

    async def discard(self) -> None:
        def run() -> None:
            self.close()
            if self.on_disk:
                _delete(Path(f"{self._path}"))
                _delete(Path(f"{self._path}-journal"))

        try:
            await _in_thread_uncancelled(run)
        except OSError as error:
            message = f"The search index cannot be deleted ({disk.explain(error)}). Delete the store's -index file."
            raise ShelfError("storage", message) from error
        self.damaged = False

    def close(self) -> None:
        with self._memory_lock:
            if self._memory:
                self._memory.close()
            self._memory = None

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with self._failures(), ExitStack() as stack:
            if self.on_disk and self._path:
                # Unlike a plain name, this never makes the file, which would then not be private.
                address = f"file:{quote(os.fsencode(self._path), safe='')}?mode=rw"
                connection = sqlite3.connect(address, timeout=_WAIT_SECONDS, isolation_level=None, uri=True)
                stack.enter_context(closing(connection))
            else:
                stack.enter_context(self._memory_lock)
                connection = self._memory or sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
                self._memory = connection
            with connection:
                connection.execute(begin)
                yield connection

    def _is_prepared(self, connection: sqlite3.Connection) -> bool:
        ((found,),) = connection.execute("PRAGMA user_version")
        if found not in (0, self._format):
            raise sqlite3.DatabaseError("it has another format")
        return bool(found)

    @contextmanager
    def _failures(self) -> Iterator[None]:
        """Turn errors into `NoIndexError`, and note those that mean damage."""
        try:
            yield
        except OSError as error:
            raise NoIndexError(disk.explain(error)) from error
        except sqlite3.Error as error:
            primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if primary_code not in _NOT_DAMAGE:
                self.damaged = True
            raise NoIndexError(str(error)) from error


async def _lock(descriptor: int, deadline: float) -> bool:
    """Try to lock a file until a `time.monotonic()`. Says whether it is locked."""
    while not lock_descriptor(descriptor, blocking=False):
        if time.monotonic() >= deadline:
            return False
        await asyncio.sleep(_POLL_SECONDS)
    return True


async def _in_thread_uncancelled(work: Callable[[], T]) -> T:
    """Run `work` in a thread, and wait for it even when cancelled, so that the caller keeps its lock until then."""
    running = asyncio.get_running_loop().run_in_executor(None, work)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        await asyncio.gather(running, return_exceptions=True)
        raise


def _delete(file: Path) -> None:
    deadline = time.monotonic() + _WAIT_SECONDS
    while os.path.lexists(file):
        try:
            file.unlink(missing_ok=True)
        except PermissionError:
            # Windows refuses while a reader has it open.
            if os.name != "nt" or time.monotonic() > deadline:
                raise
            time.sleep(_POLL_SECONDS)
