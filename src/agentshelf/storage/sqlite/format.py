"""Recognising a SQLite file as a store, and bringing it to the current format."""

import secrets
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from agentshelf.errors import ShelfError
from agentshelf.storage import tables
from agentshelf.storage.database import Reader, Transaction, placeholders
from agentshelf.storage.schema import formats
from agentshelf.storage.sqlite import filesystem

APPLICATION_ID = int.from_bytes(b"Shlf")


def make_room(file: Path) -> None:
    """Make the folder for a store's file, and refuse a path at which there is something other than a file."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if file.exists() and not file.is_file():
        raise ShelfError("storage", f"The store must be a file. Name one, such as {file.name}/shelf.db.")


async def found_in(reader: Reader, file: Path | None) -> int:
    """The format of the store, or 0 if the database is blank. Any other file is refused, and left as it was."""
    ((application, found, objects),) = await reader.fetch(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    )
    # SQLite takes a file of one byte for an empty database.
    blank = (application, found, objects) == (0, 0, 0) and not (file and file.stat().st_size == 1)
    if not blank and application != APPLICATION_ID:
        raise ShelfError("storage", "This file belongs to another program, and is left as it is. Name another one.")
    formats.check_readable(found)
    return int(found)


async def is_ready(reader: Reader, file: Path | None) -> bool:
    """Whether the store can be used as it is, with no need to `prepare` it."""
    if await found_in(reader, file) < formats.FORMAT:
        return False
    has_wal = await reader.fetch("PRAGMA journal_mode") == [("wal",)]
    return not (file and has_wal and filesystem.is_shared(file.parent))


async def set_up_writer(writer: Reader) -> None:
    # EXTRA is FULL, and also syncs the removal of a rollback journal. On macOS only fullfsync reaches the disk.
    for pragma in ("synchronous = EXTRA", "fullfsync = ON", "journal_size_limit = 8388608"):
        await writer.fetch(f"PRAGMA {pragma}")
    # Debian's SQLite would fill each freed page with zeros, and so write a replaced file twice. Erasing has its VACUUM.
    await writer.fetch("PRAGMA secure_delete = FAST")


async def prepare(writer: Transaction, file: Path | None) -> None:
    """Make or upgrade the store. The write lock is held, but another process may have just done it."""
    found = await found_in(writer, file)
    if file:
        await _choose_journal(writer, file, new=found == 0)
    if found < formats.FORMAT:
        await writer.fetch("BEGIN IMMEDIATE")
        await _migrate(writer, found)
        if found == 0:
            await writer.fetch("INSERT INTO shelf (secret) VALUES (?)", secrets.token_bytes(32))
        await writer.fetch("COMMIT")


async def fill(writer: Transaction, file: Path, source: Reader) -> None:
    """Make an empty file a copy of another store."""
    await writer.fetch("BEGIN")
    await _migrate(writer, 0)
    async for table, rows in tables.all_rows(source):
        insert = f"INSERT INTO {table.name} ({', '.join(table.columns)}) VALUES ({placeholders(table.columns)})"
        await writer.execute_many(insert, rows)
        # The rows would otherwise all wait in memory for the commit.
        await writer.fetch("PRAGMA user_version")
    await writer.fetch("DELETE FROM sqlite_sequence WHERE name = 'contents'")
    await writer.fetch(f"INSERT INTO sqlite_sequence VALUES ('contents', ({tables.LAST_BLOB}))")
    # No copy has the header of its original, so one that is put over a store in use is always noticed.
    await writer.fetch(f"PRAGMA schema_version = {secrets.randbelow(2**30)}")
    await writer.fetch("COMMIT")
    await _choose_journal(writer, file, new=True)


async def _choose_journal(writer: Reader, file: Path, *, new: bool) -> None:
    if filesystem.is_shared(file.parent):
        await writer.fetch("PRAGMA journal_mode = DELETE")
    elif new:
        # Only when new: a store without a WAL may be in use from a VM, to which this disk is a shared one.
        await writer.fetch("PRAGMA journal_mode = WAL")


async def check_not_upgraded(reader: Reader) -> None:
    ((found,),) = await reader.fetch("SELECT user_version FROM pragma_user_version")
    formats.check_not_upgraded(found)


async def _migrate(writer: Transaction, found: int) -> None:
    async def run_script(script: str) -> None:
        for statement in _statements(script):
            await writer.fetch(statement)

    await formats.upgrade(writer, "sqlite", found, run_script)
    await writer.fetch(f"PRAGMA application_id = {APPLICATION_ID}")
    await writer.fetch(f"PRAGMA user_version = {formats.FORMAT}")


def _statements(script: str) -> Iterator[str]:
    """The statements of a script. They are run one at a time, as `executescript` would commit the transaction."""
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
