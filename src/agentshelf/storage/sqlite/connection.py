"""One connection to SQLite, which makes as few trips to its thread as it safely can.

A trip costs ten times as much as a look-up by key. So statements with no result wait to go with the next one that has,
and a query is first tried on the event loop, where it may neither wait for a lock nor take more than a few steps.
All else, and every commit, runs in the thread.
"""

import asyncio
import sqlite3
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, cast

import aiosqlite

from agentshelf.errors import ShelfError
from agentshelf.storage import lock
from agentshelf.storage.database import DamageError, Row

_STEPS_PER_LOOK = 500
_LOOKS_ON_THE_LOOP = 6
_SMALL_BYTES = 128 * 1024
_TURN_SECONDS = 0.002

_EXPLANATIONS = {
    sqlite3.SQLITE_FULL: "The disk that holds the store is full. Free some space, then try again.",
    sqlite3.SQLITE_READONLY: "The store cannot be written. Check the rights on its file and folder.",
    sqlite3.SQLITE_CANTOPEN: "The store cannot be opened. Check the rights on its file and folder.",
    sqlite3.SQLITE_IOERR: "The store's disk could not be read or written. Check its free space, then try again.",
}


class _Direct(sqlite3.Connection):
    """What aiosqlite wraps. Its thread calls `execute`, and the event loop `execute_at_once`, never both together."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.put_off: list[tuple[str, Sequence[Row]]] = []
        self._waits: bool | None = None

    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        self._run_put_off(waiting=True)
        return super().execute(sql, parameters)

    def execute_at_once(self, sql: str, parameters: Sequence[object]) -> list[Row] | None:
        """The rows of a query, or None if it must go to the thread. Giving up on one leaves a transaction as it is."""
        looks = iter(range(_LOOKS_ON_THE_LOOP, -1, -1))
        try:
            self._run_put_off(waiting=False)
            self.set_progress_handler(lambda: not next(looks, 0), _STEPS_PER_LOOK)
            return super().execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            if _code(error) not in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_INTERRUPT):
                raise
            return None
        finally:
            self.set_progress_handler(None, 0)

    def _run_put_off(self, *, waiting: bool) -> None:
        """Run what was put off, in order. One that fails stays, with all after it."""
        if waiting != self._waits:
            super().execute(f"PRAGMA busy_timeout = {int(lock.WAIT_SECONDS * 1000) if waiting else 0}")
            self._waits = waiting
        while self.put_off:
            sql, rows = self.put_off[0]
            if len(rows) == 1:
                super().execute(sql, rows[0])
            else:
                self.executemany(sql, rows)
            del self.put_off[0]


class Connection:
    """For one task at a time. Its failures are `ShelfError`s."""

    def __init__(self, threaded: aiosqlite.Connection, direct: _Direct) -> None:
        self._threaded, self._direct = threaded, direct
        self._thread_may_be_busy = False
        self._turn = 0.0
        self.is_local = False
        """Whether reading is known to wait for no network and no writer. Only then is the event loop used."""

    @classmethod
    async def open(cls, file: Path | None) -> Self:
        made: list[_Direct] = []

        def make(*arguments: Any, **options: Any) -> _Direct:
            made.append(_Direct(*arguments, **options))
            return made[0]

        options: dict[str, Any] = {"isolation_level": None, "check_same_thread": False, "factory": make}
        try:
            return cls(await aiosqlite.connect(file or ":memory:", **options), made[0])
        except sqlite3.Error as error:
            raise _failure(error) from error

    async def fetch(self, sql: str, *parameters: object) -> list[Row]:
        try:
            if self._is_worth_a_try(sql) and (rows := await self._try(sql, parameters)) is not None:
                return rows
            self._thread_may_be_busy = True
            rows = cast("list[Row]", await self._threaded.execute_fetchall(sql, parameters))
            self._thread_may_be_busy, self._turn = False, 0.0
            return rows
        except sqlite3.Error as error:
            raise _failure(error) from error

    async def execute(self, sql: str, *parameters: object) -> None:
        self._direct.put_off.append((sql, [parameters]))

    async def execute_many(self, sql: str, rows: Sequence[Row]) -> None:
        if rows:
            self._direct.put_off.append((sql, rows))

    async def insert(self, sql: str, *parameters: object) -> int:
        await self.execute(sql, *parameters)
        return int((await self.fetch("SELECT last_insert_rowid()"))[0][0])

    @property
    def has_unfinished_work(self) -> bool:
        return self._thread_may_be_busy or bool(self._direct.put_off) or self._direct.in_transaction

    async def commit(self) -> None:
        await self.fetch("COMMIT")

    async def roll_back(self) -> None:
        if self._thread_may_be_busy:
            # A call that was cancelled may still be going through what was put off.
            with suppress(sqlite3.Error):
                await self._threaded.rollback()
        self._direct.put_off.clear()
        self._thread_may_be_busy = True
        await self._threaded.rollback()
        self._thread_may_be_busy = False

    async def close(self) -> None:
        await self._threaded.close()

    def _is_worth_a_try(self, sql: str) -> bool:
        # After a call that was cancelled, the thread may still be using the connection.
        if not self.is_local or self._thread_may_be_busy or not sql.startswith("SELECT"):
            return False
        return len(self._direct.put_off) < 3 and all(_is_slight(*statement) for statement in self._direct.put_off)

    async def _try(self, sql: str, parameters: Sequence[object]) -> list[Row] | None:
        start = time.monotonic()
        rows = self._direct.execute_at_once(sql, parameters)
        self._turn += time.monotonic() - start
        if self._turn > _TURN_SECONDS:
            # A long run of quick queries must not keep other calls waiting either.
            self._turn = 0.0
            await asyncio.sleep(0)
        return rows


def _is_slight(sql: str, rows: Sequence[Row]) -> bool:
    """Whether a statement that was put off is sure to be quick, as it cannot be given up half way."""
    small = len(rows) == 1 and all(len(value) < _SMALL_BYTES for value in rows[0] if isinstance(value, bytes))
    return small and sql.startswith(("BEGIN", "INSERT")) and "SELECT" not in sql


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
