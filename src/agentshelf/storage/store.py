"""An open store, and opening one at an address."""

import hmac
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from agentshelf.config.address import MEMORY, is_postgres, shown
from agentshelf.config.settings import Limits
from agentshelf.errors import ShelfError
from agentshelf.search.index.indexer import Indexer
from agentshelf.search.index.interface import Index
from agentshelf.search.index.sqlite import SqliteIndex
from agentshelf.storage.database import Database, Reader, Transaction
from agentshelf.storage.lock import FolderLocks
from agentshelf.storage.sqlite.database import SqliteDatabase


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

    async def probe(self) -> None:
        """Raise if a write would fail. Reads go on working in a deleted file, and in a read-only database."""

        async def write_nothing(transaction: Transaction) -> None:
            await transaction.fetch("UPDATE shelf SET erased = 0 WHERE 1 = 0")
            raise _RollBackError

        with suppress(_RollBackError):
            await self.database.write([], write_nothing)


class _RollBackError(Exception):
    pass


@asynccontextmanager
async def open_store(address: str, limits: Limits) -> AsyncIterator[Store]:
    """Open the store at an address, making it if need be."""
    async with AsyncExitStack() as stack:
        try:
            database, index, files = await (_open_postgres if is_postgres(address) else _open_sqlite)(address, stack)
            secrets = await database.fetch("SELECT secret FROM shelf")
            if len(secrets) != 1:
                raise ShelfError("storage", "The store is damaged. Go back to a backup.")
        except ShelfError as error:
            raise ShelfError(error.code, f"{shown(address)}: {error.message}") from error
        ((secret,),) = secrets
        indexer = Indexer(database, index, partial(_keyed_hash, secret))
        await stack.enter_async_context(indexer.running())
        yield Store(database, limits, files, secret, indexer)


async def create_from(address: str, source: Reader) -> None:
    """Make an empty file or database a copy of the store that `source` reads."""
    if not is_postgres(address):
        return await SqliteDatabase.create_from(Path(address), source)
    _require_asyncpg()
    from agentshelf.storage.postgres import PostgresDatabase

    return await PostgresDatabase.create_from(address, source)


async def _open_sqlite(address: str, stack: AsyncExitStack) -> tuple[Database, Index, tuple[Path, ...]]:
    database = await SqliteDatabase.open(None if address == MEMORY else Path(address))
    stack.push_async_callback(database.close)
    files = tuple(database.own_files)
    return database, SqliteIndex(files[0] if files else None), files


async def _open_postgres(url: str, stack: AsyncExitStack) -> tuple[Database, Index, tuple[Path, ...]]:
    _require_asyncpg()
    from agentshelf.search.index.postgres import PostgresIndex
    from agentshelf.storage.postgres import PostgresDatabase

    database = await PostgresDatabase.open(url)
    stack.push_async_callback(database.close)
    index = PostgresIndex(database)
    await index.prepare()
    return database, index, ()


def _require_asyncpg() -> None:
    if not find_spec("asyncpg"):
        message = "PostgreSQL needs asyncpg. Install agentshelf with its extra, as in pip install '.[postgres]'."
        raise ShelfError("unavailable", message)


def _keyed_hash(secret: bytes, data: bytes) -> str:
    return hmac.digest(secret, data, "sha256")[:6].hex()
