"""Recognising a SQLite file as a store, and bringing it to the current format."""

import secrets
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from agentshelf.errors import ShelfError
from agentshelf.store import filesystem
from agentshelf.store.database import Reader

APPLICATION_ID = int.from_bytes(b"Shlf")
FORMAT = 1
"""The newest format. `schema/sqlite-N.sql` leads from format N - 1 to N, and never changes once released."""


def make_room(file: Path) -> None:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if file.exists() and not file.is_file():
        raise ShelfError("storage", f"The store must be a file. Name one, such as {file.name}/shelf.db.")


async def prepare(writer: Reader, file: Path | None) -> None:
    """Check and set up the writer's connection. The write lock is held. A file that is refused is left as it was."""
    ((application, found, tables),) = await writer.fetch(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    )
    # SQLite takes a file of one byte for an empty database.
    blank = (application, found, tables) == (0, 0, 0) and not (file and file.stat().st_size == 1)
    if not blank and application != APPLICATION_ID:
        raise ShelfError("storage", "This file belongs to another program, and is left as it is. Name another one.")
    if found > FORMAT:
        message = f"This store has format {found}, and this agentshelf reads up to {FORMAT}. Upgrade agentshelf."
        raise ShelfError("storage", message)

    # EXTRA is FULL, and also syncs the removal of a rollback journal. On macOS only fullfsync reaches the disk.
    for pragma in ("synchronous = EXTRA", "fullfsync = ON", "journal_size_limit = 8388608"):
        await writer.fetch(f"PRAGMA {pragma}")
    if file:
        await choose_journal(writer, file, new=blank)
    if found < FORMAT:
        await _migrate(writer, found)


async def choose_journal(writer: Reader, file: Path, *, new: bool) -> None:
    if filesystem.is_shared(file.parent):
        await writer.fetch("PRAGMA journal_mode = DELETE")
    elif new:
        # Only when new: a store without a WAL may be in use from a VM, to which this disk is a shared one.
        await writer.fetch("PRAGMA journal_mode = WAL")


async def _migrate(writer: Reader, found: int) -> None:
    await writer.fetch("BEGIN IMMEDIATE")
    for number in range(found + 1, FORMAT + 1):
        script = Path(__file__).with_name("schema") / f"sqlite-{number}.sql"
        for statement in _statements(script.read_text("utf-8")):
            await writer.fetch(statement)
    if found == 0:
        await writer.fetch("INSERT INTO shelf (secret) VALUES (?)", secrets.token_bytes(32))
    await writer.fetch(f"PRAGMA application_id = {APPLICATION_ID}")
    await writer.fetch(f"PRAGMA user_version = {FORMAT}")
    await writer.fetch("COMMIT")


def _statements(script: str) -> Iterator[str]:
    """One at a time, as `executescript` would commit the transaction."""
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
