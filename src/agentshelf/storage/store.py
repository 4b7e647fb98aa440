"""An open store, and opening one at an address."""

import hmac
import threading
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from agentshelf.config.address import MEMORY, is_missing_file, is_postgres, shown
from agentshelf.config.settings import Limits
from agentshelf.errors import ShelfError
from agentshelf.storage.database import Database, NoStoreError, Reader, closed
from agentshelf.storage.lock import FolderLocks
from agentshelf.storage.shared_commits import SharedCommits
from agentshelf.storage.sqlite.database import SqliteDatabase, files_of_store
from agentshelf.storage.sqlite.read_only import ReadOnlyDatabase, is_read_only

if TYPE_CHECKING:
    from agentshelf.storage.postgres import PostgresDatabase

_SECRET_OF_STAND_IN = bytes(32)


@dataclass(frozen=True, slots=True)
class Store:
    """An open store. This process must not open any of its `own_files`."""

    database: Database
    shared_commits: SharedCommits
    limits: Limits
    own_files: tuple[Path, ...]
    secret: bytes = field(repr=False)
    folder_locks: FolderLocks = field(default_factory=FolderLocks)
    has_closed: threading.Event = field(default_factory=threading.Event)

    @property
    def is_stand_in(self) -> bool:
        """Whether there is no store at the address, and this is an empty one in memory."""
        return self.secret == _SECRET_OF_STAND_IN

    def check_open(self) -> None:
        """Raise once the store is closed. The database does so itself, but a real folder can be read without it."""
        if self.has_closed.is_set():
            raise closed()

    def version_of(self, data: bytes) -> str:
        """The name of these exact bytes. It is keyed, so that only those who were handed it can know it."""
        return version_of(self.secret, data)

    async def check_writable(self) -> None:
        """Raise if a write would fail. Reads go on working in a deleted file, and in a read-only database."""
        with suppress(_RollBackError):
            async with self.database.transaction([]) as transaction:
                await transaction.fetch("UPDATE shelf SET erased = 0 WHERE 1 = 0")
                raise _RollBackError


def version_of(secret: bytes, data: bytes) -> str:
    """`Store.version_of`, for a worker process, which has no store."""
    return hmac.digest(secret, data, "sha256")[:6].hex()


class _RollBackError(Exception):
    pass


@asynccontextmanager
async def open_store(address: str, limits: Limits, *, create: bool = True) -> AsyncIterator[Store]:
    """Open the store at an address. If there is none, it is made or, without `create`, an empty one stands in."""
    has_closed = threading.Event()
    async with AsyncExitStack() as stack:
        stack.callback(has_closed.set)
        try:
            database = await _open_database(address, create)
            stack.push_async_callback(database.close)
            secrets = await database.fetch("SELECT secret FROM shelf")
            if len(secrets) != 1:
                raise ShelfError("storage", "The store is damaged. Go back to a backup.")
        except ShelfError as error:
            raise ShelfError(error.code, f"{shown(address)}: {error.message}") from error
        own_files: tuple[Path, ...] = ()
        if address != MEMORY and not is_postgres(address):
            own_files = tuple(files_of_store(Path(address).resolve()))
        shared_commits = SharedCommits(database, locks_each_tree=is_postgres(address))
        yield Store(database, shared_commits, limits, own_files, secrets[0][0], has_closed=has_closed)


async def create_from(address: str, source: Reader) -> None:
    """Make an empty file or database a copy of the store that `source` reads."""
    if is_postgres(address):
        await _postgres().create_from(address, source)
    else:
        await SqliteDatabase.create_from(Path(address), source)


async def _open_database(address: str, create: bool) -> Database:
    if is_postgres(address):
        try:
            return await _postgres().open(address, create=create)
        except NoStoreError:
            return await _stand_in()
    if address == MEMORY:
        return await SqliteDatabase.open(None)
    if not create and is_missing_file(address):
        return await _stand_in()
    if is_read_only(Path(address)):
        return await ReadOnlyDatabase.open(Path(address))
    return await SqliteDatabase.open(Path(address))


async def _stand_in() -> Database:
    """An empty store in memory. Its secret is always the same, so that one command's answers fit the next one's."""
    database = await SqliteDatabase.open(None)
    async with database.transaction(None) as transaction:
        await transaction.execute("UPDATE shelf SET secret = ?", _SECRET_OF_STAND_IN)
    return database


def _postgres() -> "type[PostgresDatabase]":
    if not find_spec("asyncpg"):
        message = "PostgreSQL needs asyncpg. Install agentshelf with its extra, as in pip install '.[postgres]'."
        raise ShelfError("unavailable", message)
    from agentshelf.storage.postgres import PostgresDatabase

    return PostgresDatabase
