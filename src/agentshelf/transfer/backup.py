"""Copying a store while it is in use."""

import os
from pathlib import Path

from agentshelf import disk
from agentshelf.errors import ShelfError
from agentshelf.store import Store


async def backup(store: Store, destination: Path) -> None:
    """The copy holds every change acknowledged before the call. It gets its name only once it is whole and on disk."""
    _check_free(destination)
    partial = disk.temporary_beside(destination)
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        partial.touch(0o600, exist_ok=False)
        await store.database.copy_to(partial)
        with partial.open("r+b") as stream:
            os.fsync(stream.fileno())
        _check_free(destination)
        partial.replace(destination)
        disk.sync_folder(destination.parent)
    except OSError as error:
        raise ShelfError("storage", f"{destination} cannot be written ({disk.explain(error)}).") from None
    finally:
        if os.path.lexists(partial):
            partial.unlink()


def _check_free(destination: Path) -> None:
    # A log left by another database of that name would be replayed into the copy.
    for file in (f"{destination}{suffix}" for suffix in ("", "-wal", "-journal")):
        if os.path.lexists(file):
            raise ShelfError("exists", f"{file} already exists. Name a new file for the backup.")
