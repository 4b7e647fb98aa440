"""Copying a store while it is in use."""

import os
from pathlib import Path

from agentshelf import disk
from agentshelf.config.address import is_postgres, shown
from agentshelf.errors import ShelfError
from agentshelf.storage.database import Reader
from agentshelf.storage.store import Store, create_from


async def backup(store: Store, address: str) -> None:
    """Copy the store to a new SQLite file, or to an empty PostgreSQL database.

    The copy holds every change acknowledged before the call, and is made whole or not at all.
    """
    if store.is_stand_in:
        raise ShelfError("not_found", "There is no store there yet. Name the one to copy with --store.")
    async with store.database.snapshot() as source:
        try:
            if is_postgres(address):
                await create_from(address, source)
            else:
                await _to_file(source, Path(address))
        except ShelfError as error:
            raise ShelfError(error.code, f"The backup to {shown(address)} failed. {error.message}") from error


async def _to_file(source: Reader, destination: Path) -> None:
    """Copy a store to a file, which gets its name only once it is whole and on disk."""
    _check_free(destination)
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        with disk.replacing(destination, before_rename=lambda _: _check_free(destination)) as partial:
            partial.touch(0o600, exist_ok=False)
            await create_from(str(partial), source)
            with partial.open("r+b") as stream:
                disk.sync_file(stream.fileno())
        disk.sync_folder(destination.parent)
    except OSError as error:
        raise ShelfError(disk.code_for(error), f"It cannot be written ({disk.explain(error)}).") from None


def _check_free(destination: Path) -> None:
    # A log left by another database of that name would be replayed into the copy.
    for suffix in ("", "-wal", "-journal"):
        file = f"{destination}{suffix}"
        if os.path.lexists(file):
            raise ShelfError("exists", f"{file} already exists. Name a new file for the backup.")
