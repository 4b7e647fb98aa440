"""The store: named trees of files, and the history of every change to them."""

import hmac
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from agentshelf.config.settings import MEMORY, Limits
from agentshelf.errors import ShelfError
from agentshelf.store.database import Database
from agentshelf.store.index.indexer import Indexer
from agentshelf.store.index.sqlite import SqliteIndex
from agentshelf.store.lock import FolderLocks
from agentshelf.store.sqlite import SqliteDatabase


@dataclass(frozen=True, slots=True)
class Store:
    """An open store. This process must not open any of its `own_files`."""

    database: Database
    limits: Limits
    own_files: tuple[Path, ...]
    secret: bytes = field(repr=False)
    indexer: Indexer
    folder_locks: FolderLocks = field(default_factory=FolderLocks)

    def version_of(self, data: bytes) -> str:
        """The name of these exact bytes. It is keyed, so that only those who were handed it can know it."""
        return _keyed_hash(self.secret, data)


@asynccontextmanager
async def open_store(address: str, limits: Limits) -> AsyncIterator[Store]:
    """Open `memory` or a SQLite file, making it if need be."""
    try:
        database = await SqliteDatabase.open(None if address == MEMORY else Path(address))
    except ShelfError as error:
        raise ShelfError(error.code, f"{address}: {error.message}") from error
    try:
        secrets = await database.fetch("SELECT secret FROM shelf")
        if len(secrets) != 1:
            raise ShelfError("storage", f"{address}: The store is damaged. Go back to a backup.")
        secret, files = secrets[0][0], tuple(database.own_files)
        indexer = Indexer(database, SqliteIndex(files[0] if files else None), partial(_keyed_hash, secret))
        async with indexer.running():
            yield Store(database, limits, files, secret, indexer)
    finally:
        await database.close()


def _keyed_hash(secret: bytes, data: bytes) -> str:
    return hmac.digest(secret, data, "sha256")[:6].hex()
