"""One connection to SQLite, which makes as few trips to aiosqlite's thread as it safely can.

A trip costs ten times as much as a look-up by key, so there are two shortcuts:

1. A statement with no result is deferred, and goes to the thread with the next one that has a result.
2. A query is first tried on the event loop, where it may neither wait for a lock nor take more than a few steps. The
   batch of a small change is run there too.

All else, and every commit, runs in the thread. benchmarks/sqlite_shortcuts.py measures each shortcut by turning it
off. These are milliseconds for one call, as processor time / wall time:

    shortcuts used     read_file      write_file     100 edits at once
    both               0.13 / 0.13    1.1 / 1.3      22 / 24
    only the first     0.20 / 0.20    1.4 / 1.8      33 / 34
    only the second    0.13 / 0.13    1.1 / 1.3      26 / 28
    neither            0.20 / 0.19    1.6 / 1.8      33 / 35

So the first counts only in a large change.
"""

import asyncio
import itertools
import os
import sqlite3
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, cast
from urllib.parse import quote

import aiosqlite

from agentshelf.errors import ShelfError
from agentshelf.storage import lock
from agentshelf.storage.batch import Batch, with_ids
from agentshelf.storage.database import DamageError, Row

# SQLite calls a progress handler after every so many steps of a query. A query on the loop gets only a few such checks.
_STEPS_PER_CHECK = 2500
_MOST_CHECKS = 6
_SMALL_BYTES = 128 * 1024
_LONGEST_ON_LOOP = 512 * 1024
_MOST_SECONDS_ON_LOOP = 0.002
_POLL_SECONDS = 0.005
_BEGIN_WRITING = "BEGIN IMMEDIATE"

_EXPLANATIONS = {
    sqlite3.SQLITE_FULL: "The disk that holds the store is full. Free some space, then try again.",
    sqlite3.SQLITE_READONLY: "The store cannot be written. Check the rights on its file and folder.",
    sqlite3.SQLITE_CANTOPEN: "The store cannot be opened. Check the rights on its file and folder.",
    sqlite3.SQLITE_IOERR: "The store's disk could not be read or written. Check its free space, then try again.",
}


class _RawConnection(sqlite3.Connection):
    """The `sqlite3` connection that aiosqlite wraps.

    aiosqlite's thread calls `execute`, and the event loop calls the other methods. They never do so at the same time.
    """

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.deferred: list[tuple[str, Sequence[Row]]] = []
        self.is_abandoned = False
        """Set when the call that the thread is busy with is no longer wanted."""
        self.is_local = False
        self._waits_for_locks: bool | None = None
        self._longest = self.getlimit(sqlite3.SQLITE_LIMIT_LENGTH)

    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        if self.deferred and self.deferred[0][0] == _BEGIN_WRITING:
            self._begin_writing()
        # With a WAL, a commit needs no further lock. Not asking to wait for one saves two statements at each write.
        self._run_deferred(wait_for_locks=not (self.is_local and sql == "COMMIT"))
        return super().execute(sql, parameters)

    def execute_if_quick(self, sql: str, parameters: Sequence[object]) -> list[Row] | None:
        """The rows of a query, or None if it must go to the thread. Giving up on one leaves a transaction as it is."""
        checks = itertools.count(1)

        def should_give_up() -> bool:
            return next(checks) > _MOST_CHECKS

        try:
            self._run_deferred(wait_for_locks=False)
            self.set_progress_handler(should_give_up, _STEPS_PER_CHECK)
            # Fetching a large file is one step, however long it takes.
            self.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _LONGEST_ON_LOOP)
            return super().execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            if _code(error) not in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_INTERRUPT, sqlite3.SQLITE_TOOBIG):
                raise
            return None
        finally:
            self.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, self._longest)
            self.set_progress_handler(None, 0)

    def execute_batch(self, batch: Batch) -> None:
        for sql, rows, new_id in batch.statements:
            for row in rows:
                row_id = super().execute(sql, with_ids(row)).lastrowid
                if new_id and row_id:
                    new_id.value = row_id

    def _begin_writing(self) -> None:
        """Wait for another SQLite program's lock in short tries, as nothing can end SQLite's own wait."""
        self._set_waiting(wait_for_locks=False)
        deadline = time.monotonic() + lock.WAIT_SECONDS
        while not self.in_transaction:
            try:
                super().execute(_BEGIN_WRITING)
            except sqlite3.Error as error:
                if _code(error) != sqlite3.SQLITE_BUSY or self.is_abandoned or time.monotonic() > deadline:
                    raise
                time.sleep(_POLL_SECONDS)
        del self.deferred[0]

    def _set_waiting(self, *, wait_for_locks: bool) -> None:
        if wait_for_locks != self._waits_for_locks:
            milliseconds = int(lock.WAIT_SECONDS * 1000) if wait_for_locks else 0
            super().execute(f"PRAGMA busy_timeout = {milliseconds}")
            self._waits_for_locks = wait_for_locks

    def _run_deferred(self, *, wait_for_locks: bool) -> None:
        """Run the deferred statements, in order. One that fails stays, with all after it."""
        self._set_waiting(wait_for_locks=wait_for_locks)
        while self.deferred:
            sql, rows = self.deferred[0]
            if len(rows) == 1:
                super().execute(sql, rows[0])
            else:
                self.executemany(sql, rows)
            del self.deferred[0]


class Connection:
    """A connection for one task at a time. Its failures are `ShelfError`s."""

    def __init__(self, threaded: aiosqlite.Connection, raw: _RawConnection) -> None:
        self._threaded = threaded
        self._raw = raw
        self._thread_may_be_busy = False
        self._seconds_on_loop = 0.0
        self._is_writing = False
        self._first_failure: ShelfError | None = None

    @property
    def is_local(self) -> bool:
        """Whether reading is known to wait for no network and no writer. Only then is the event loop used."""
        return self._raw.is_local

    @is_local.setter
    def is_local(self, is_local: bool) -> None:
        self._raw.is_local = is_local

    @classmethod
    async def open(cls, file: Path | None, uri_options: str = "") -> Self:
        """Connect to a file, or to memory. `uri_options` are SQLite's, such as `mode=ro`."""
        # aiosqlite does not hand out the connection that it wraps, so the factory keeps it.
        made: list[_RawConnection] = []

        def make(*arguments: Any, **options: Any) -> _RawConnection:
            made.append(_RawConnection(*arguments, **options))
            return made[0]

        options: dict[str, Any] = {"isolation_level": None, "check_same_thread": False, "factory": make}
        address = str(file or ":memory:")
        if uri_options:
            address, options["uri"] = f"file:{quote(os.fsencode(address), safe='')}?{uri_options}", True
        try:
            return cls(await aiosqlite.connect(address, **options), made[0])
        except sqlite3.Error as error:
            raise _failure(error) from error

    def begin_writing(self) -> None:
        """Begin a transaction. Once one of its statements has failed, all later ones do, and so does its commit.

        After a failure such as a full disk, SQLite may roll back by itself. It would then commit each statement alone.
        """
        self._is_writing = True
        self._raw.deferred.append((_BEGIN_WRITING, [()]))

    async def fetch(self, sql: str, *parameters: object) -> list[Row]:
        self._check_not_failed()
        try:
            if self._is_worth_a_try(sql):
                rows = await self._try_on_loop(sql, parameters)
                if rows is not None:
                    return rows
            self._thread_may_be_busy = True
            rows = cast("list[Row]", await self._threaded.execute_fetchall(sql, parameters))
            self._thread_may_be_busy = False
            self._seconds_on_loop = 0.0
            return rows
        except sqlite3.Error as error:
            raise self._note_failure(error) from error

    async def execute(self, sql: str, *parameters: object) -> None:
        self._raw.deferred.append((sql, [parameters]))

    async def execute_many(self, sql: str, rows: Sequence[Row]) -> None:
        if rows:
            self._raw.deferred.append((sql, rows))

    async def insert(self, sql: str, *parameters: object) -> int:
        await self.execute(sql, *parameters)
        ((row_id,),) = await self.fetch("SELECT last_insert_rowid()")
        return int(row_id)

    async def execute_batch(self, batch: Batch) -> None:
        self._check_not_failed()
        # The transaction holds SQLite's lock by now, so none of these has to wait.
        if not self.is_local or self._thread_may_be_busy or self._raw.deferred or not _is_small(batch):
            await batch.execute_one_by_one(self)
            return
        try:
            self._raw.execute_batch(batch)
        except sqlite3.Error as error:
            raise self._note_failure(error) from error

    @property
    def has_unfinished_work(self) -> bool:
        return self._is_writing or self._thread_may_be_busy or bool(self._raw.deferred) or self._raw.in_transaction

    async def commit(self) -> None:
        await self.fetch("COMMIT")
        self._is_writing = False

    async def roll_back(self) -> None:
        if self._thread_may_be_busy:
            # A call that was cancelled may still be going through the deferred statements.
            self._raw.is_abandoned = True
            with suppress(sqlite3.Error):
                await self._threaded.rollback()
            self._raw.is_abandoned = False
        self._raw.deferred.clear()
        self._is_writing, self._first_failure = False, None
        self._thread_may_be_busy = True
        await self._threaded.rollback()
        self._thread_may_be_busy = False

    async def close(self) -> None:
        await self._threaded.close()

    def _check_not_failed(self) -> None:
        if self._first_failure:
            raise self._first_failure.with_traceback(None)

    def _note_failure(self, error: sqlite3.Error) -> ShelfError:
        failure = _failure(error)
        if self._is_writing:
            self._first_failure = failure
        return failure

    def _is_worth_a_try(self, sql: str) -> bool:
        # After a call that was cancelled, the thread may still be using the connection.
        if not self.is_local or self._thread_may_be_busy or not sql.startswith("SELECT"):
            return False
        return len(self._raw.deferred) < 3 and all(_is_quick(*statement) for statement in self._raw.deferred)

    async def _try_on_loop(self, sql: str, parameters: Sequence[object]) -> list[Row] | None:
        start = time.monotonic()
        rows = self._raw.execute_if_quick(sql, parameters)
        self._seconds_on_loop += time.monotonic() - start
        if self._seconds_on_loop > _MOST_SECONDS_ON_LOOP:
            # A long run of quick queries must not keep other calls waiting either.
            self._seconds_on_loop = 0.0
            await asyncio.sleep(0)
        return rows


def _is_quick(sql: str, rows: Sequence[Row]) -> bool:
    """Whether a deferred statement is sure to be quick, as it cannot be given up half way."""
    small = len(rows) == 1 and _bytes_in(rows) < _SMALL_BYTES
    return small and sql.startswith(("BEGIN", "INSERT")) and "SELECT" not in sql


def _is_small(batch: Batch) -> bool:
    return batch.is_short and sum(_bytes_in(statement.rows) for statement in batch.statements) < _SMALL_BYTES


def _bytes_in(rows: Sequence[Row]) -> int:
    return sum([len(value) for row in rows for value in row if isinstance(value, bytes)])


def _code(error: sqlite3.Error) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def _failure(error: sqlite3.Error) -> ShelfError:
    if _code(error) in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        return lock.busy()
    if _code(error) == sqlite3.SQLITE_NOTADB:
        return DamageError("This is not an agentshelf store, or it is damaged. Name another file, or a backup.")
    if _code(error) == sqlite3.SQLITE_CORRUPT:
        return DamageError()
    # SQLite's own words are left out, as they may quote a name.
    name = getattr(error, "sqlite_errorname", type(error).__name__)
    unknown = f"SQLite failed ({name}), and nothing was changed. If that lasts, restart, and run `agentshelf check`."
    return ShelfError("storage", _EXPLANATIONS.get(_code(error), unknown))
