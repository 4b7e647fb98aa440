"""The SQLite file that holds the index, beside the store's. Having a file of its own, it never holds up a write.

No connection to it stays open for long, so any process may delete it. It has a rollback journal, which is safe on any
file system and in any SQLite, at the price that a reader waits while a batch is committed.

The holder of the writer's lock touches the lock's file as a sign of life. If it freezes, one that waits deletes that
file and locks a new one. The old holder finds that out before it writes again.
"""

import asyncio
import os
import sqlite3
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

from agentshelf import disk
from agentshelf.errors import ShelfError
from agentshelf.search.index.interface import NoIndexError
from agentshelf.search.index.spare import SpareConnection
from agentshelf.storage import lock

T = TypeVar("T")

_POLL_SECONDS = 0.005
_WAIT_SECONDS = 5.0
_SECOND_LOOK_SECONDS = 0.1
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
        self._lock_file = f"{self._path}-lock"
        self._held: int | None = None
        self._format, self._prepare = format, prepare
        self._queue = asyncio.Lock()
        self._memory: sqlite3.Connection | None = None
        self._memory_lock = threading.Lock()
        self._spare = SpareConnection()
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
                        self._held = await self._lock(deadline)
                    held = self._held is not None
                    stack.callback(self._unlock)
                    if held:
                        stack.callback(asyncio.create_task(self._give_signs_of_life()).cancel)
                if held and self.damaged:
                    await self.discard()
                yield held

    async def read(self, work: Callable[[sqlite3.Connection], T]) -> T | None:
        """Run `work` in a thread and a transaction. Gives None if there is no index yet, or only a damaged one."""

        def run() -> T | None:
            if self.damaged or (self.on_disk and not os.path.exists(str(self._path))):
                self._spare.drop()
                return None
            with self._transaction("BEGIN", self._reader) as connection:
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
            with self._transaction("BEGIN IMMEDIATE", lambda: closing(self._connect(_WAIT_SECONDS))) as connection:
                if self._held is not None and not _is_still_at(self._lock_file, self._held):
                    raise NoIndexError("another process took this one for frozen, and has its lock")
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
                self._delete_files()

        try:
            await _in_thread_uncancelled(run)
        except OSError as error:
            message = f"The search index cannot be deleted ({disk.explain(error)}). Delete the store's -index file."
            raise ShelfError("storage", message) from error
        self.damaged = False

    def close(self) -> None:
        self._spare.drop()
        with self._memory_lock:
            if self._memory:
                self._memory.close()
            self._memory = None

    async def _lock(self, deadline: float) -> int | None:
        """Try to lock the lock's file until a `time.monotonic()`. Returns its descriptor if that is done."""
        while True:
            with ExitStack() as stack:
                descriptor = os.open(self._lock_file, os.O_RDWR | os.O_CREAT, 0o600)
                stack.callback(os.close, descriptor)
                if lock.try_to_lock(descriptor):
                    if _is_still_at(self._lock_file, descriptor):
                        os.utime(self._lock_file)
                        stack.pop_all()
                        return descriptor
                    continue
            if self._holder_is_frozen():
                # It may have taken the lock just now, and be about to touch it.
                await asyncio.sleep(_SECOND_LOOK_SECONDS)
                if self._holder_is_frozen() and await _in_thread_uncancelled(self._break_lock):
                    continue
            if time.monotonic() >= deadline:
                return None
            await asyncio.sleep(_POLL_SECONDS)

    def _unlock(self) -> None:
        if self._held is not None:
            lock.unlock(self._held)
            os.close(self._held)
            self._held = None

    async def _give_signs_of_life(self) -> None:
        while True:
            await asyncio.sleep(lock.SIGN_OF_LIFE_SECONDS)
            with suppress(OSError):
                os.utime(self._lock_file)

    def _holder_is_frozen(self) -> bool:
        """Whether the lock is held by a process that gives no sign of life."""
        try:
            with open(self._lock_file, "r+b") as file:
                if time.time() - os.fstat(file.fileno()).st_mtime < lock.FROZEN_SECONDS:
                    return False
                if lock.try_to_lock(file.fileno()):
                    lock.unlock(file.fileno())
                    return False
                return True
        except OSError:
            return False

    def _break_lock(self) -> bool:
        """Take the lock from a frozen holder. Says whether that could be done, which on Windows it cannot."""
        try:
            Path(self._lock_file).unlink(missing_ok=True)
        except PermissionError:
            return False
        try:
            with self._transaction("BEGIN IMMEDIATE", lambda: closing(self._connect(lock.BRIEF_SECONDS))):
                pass
        except NoIndexError:
            # It froze in the middle of a transaction, and keeps this file to itself.
            self._delete_files()
        return True

    def _delete_files(self) -> None:
        _delete(Path(f"{self._path}"))
        _delete(Path(f"{self._path}-journal"))

    @contextmanager
    def _transaction(
        self, begin: str, connect_to_file: Callable[[], AbstractContextManager[sqlite3.Connection]]
    ) -> Iterator[sqlite3.Connection]:
        with self._failures(), ExitStack() as stack:
            if self.on_disk:
                connection = stack.enter_context(connect_to_file())
            else:
                stack.enter_context(self._memory_lock)
                connection = self._memory or sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
                self._memory = connection
            with connection:
                connection.execute(begin)
                yield connection

    @contextmanager
    def _reader(self) -> Iterator[sqlite3.Connection]:
        file = os.stat(str(self._path))
        connection = self._spare.take(file) or self._connect(_WAIT_SECONDS)
        try:
            yield connection
        except BaseException:
            connection.close()
            raise
        self._spare.put_back(connection, file)

    def _connect(self, wait_seconds: float) -> sqlite3.Connection:
        # Unlike a plain name, this never makes the file, which would then not be private.
        address = f"file:{quote(os.fsencode(str(self._path)), safe='')}?mode=rw"
        return sqlite3.connect(address, timeout=wait_seconds, isolation_level=None, uri=True, check_same_thread=False)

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
            elif primary_code == sqlite3.SQLITE_BUSY and self._holder_is_frozen():
                # It froze while it committed, so no one can read this file until it wakes.
                self.damaged = True
            raise NoIndexError(str(error)) from error


def _is_still_at(file: str, descriptor: int) -> bool:
    try:
        return os.path.samestat(os.stat(file), os.fstat(descriptor))
    except FileNotFoundError:
        return False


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
