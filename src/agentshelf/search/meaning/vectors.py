"""The stored vectors. They are slow to make, so they are kept apart from the word index, which is thrown away freely.

A vector's key is a hash of its text and the model, so a text is embedded once, whichever files hold it. A `Layout`
says which vectors the bytes of one file have. Its key is their version, so a moved file keeps it.
"""

import hashlib
import struct
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol

from agentshelf.errors import ShelfError
from agentshelf.search.index.interface import NoIndexError
from agentshelf.storage import lock
from agentshelf.storage.database import Database, Row, in_chunks, placeholders

ENTRY = struct.Struct("<iiq")
"""A piece's passage, its line, and the key of its vector."""

_KEYS_AT_ONCE = 5000

Statement = tuple[str, Sequence[Row]]
"""Some SQL, and the parameters of each time that it is run. With none, it is run once."""


class Layout(NamedTuple):
    """The pieces of one file, in order: an `ENTRY` for each, and the signs of each one's vector as bits."""

    entries: bytes
    signs: bytes


class Tables(Protocol):
    """Where the tables `meaning_vectors`, `meaning_layouts` and `meaning_swept` are. The first write makes them.

    A failure raises `NoIndexError` or `ShelfError`.
    """

    def writing(self, patience: float) -> AbstractAsyncContextManager[bool]:
        """Take the lock that allows one writer among all processes. Gives False after `patience` seconds without it."""

    async def may_be_in_use(self) -> bool:
        """False if no process has ever begun to write them."""

    async def fetch(self, sql: str, *parameters: object) -> list[Row]:
        """The rows of a query, or none if there are no tables yet."""

    async def write(self, statements: Sequence[Statement]) -> None:
        """Run statements as one transaction. Needs the lock."""

    def wipe(self, table: str) -> str:
        """The SQL that empties a table and leaves no trace of its rows."""

    async def discard(self) -> None:
        """Delete all that they hold, even if they are damaged. Needs the lock."""

    def close(self) -> None:
        """Free what they hold in this process."""


def key_of(model: str, text: str) -> int:
    return int.from_bytes(hashlib.sha256(f"{model} {text}".encode()).digest()[:8], signed=True)


class VectorStore:
    """The vectors and layouts of one store, for any number of models."""

    def __init__(self, database: Database, tables: Tables) -> None:
        self.tables = tables
        self._database = database

    async def vectors(self, keys: Iterable[int]) -> dict[int, bytes]:
        """The vector of each key that has one."""
        found: dict[int, bytes] = {}
        for chunk in in_chunks(sorted(keys), _KEYS_AT_ONCE):
            query = f"SELECT key, vector FROM meaning_vectors WHERE key IN ({placeholders(chunk)})"
            found.update(await self.tables.fetch(query, *chunk))
        return found

    async def layouts(self, model: str, versions: Sequence[str]) -> dict[str, Layout]:
        """The layout of each version that has one."""
        found = {}
        for chunk in in_chunks(versions):
            query = "SELECT version, entries, signs FROM meaning_layouts WHERE model = ? AND version IN"
            for version, entries, signs in await self.tables.fetch(f"{query} ({placeholders(chunk)})", model, *chunk):
                found[version] = Layout(entries, signs)
        return found

    async def add(self, model: str, vectors: Mapping[int, bytes], layouts: Mapping[str, Layout]) -> None:
        """Needs the lock."""
        statements: list[Statement] = []
        if vectors:
            statements.append(("INSERT INTO meaning_vectors VALUES (?, ?) ON CONFLICT DO NOTHING", [*vectors.items()]))
        if layouts:
            rows = [(model, version, *layout) for version, layout in layouts.items()]
            statements.append(("INSERT INTO meaning_layouts VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", rows))
        if statements:
            await self.tables.write(statements)

    async def last_erasure(self) -> int:
        """The time of the store's last erasure. Text that was read before it must get no vector."""
        ((erased,),) = await self._database.fetch("SELECT erased FROM shelf")
        return int(erased or 0)

    async def is_swept(self, erasure: int) -> bool:
        return await self.tables.fetch("SELECT erased FROM meaning_swept") == [(erasure,)]

    async def erase(self) -> None:
        """Leave nothing of text that was erased from the store. A vector can be turned back into much of its text."""
        if not await self.tables.may_be_in_use():
            return
        try:
            async with self.tables.writing(lock.WAIT_SECONDS) as held:
                if not held:
                    raise ShelfError("busy", "Another process is holding recall's vectors. Wait for it, or stop it.")
                try:
                    if await self.tables.fetch("SELECT erased FROM meaning_swept"):
                        await self.sweep(await self.last_erasure())
                    else:
                        await self.tables.discard()
                except NoIndexError:
                    await self.tables.discard()
        except NoIndexError:
            # Where not even the lock can be made, no one is writing.
            await self.tables.discard()

    async def sweep(self, erasure: int) -> None:
        """Keep only what belongs to the files that the store has now. Needs the lock."""
        current = {version for (version,) in await self._database.fetch("SELECT version FROM files")}
        versions: set[str] = set()
        keys: set[int] = set()
        for version, entries in await self.tables.fetch("SELECT version, entries FROM meaning_layouts"):
            if version in current:
                versions.add(version)
                keys.update(key for _, _, key in ENTRY.iter_unpack(entries))
        await self.tables.write(
            [
                *self._keeping("meaning_layouts", "version", "TEXT", versions),
                *self._keeping("meaning_vectors", "key", "BIGINT", keys),
                ("DELETE FROM meaning_swept", []),
                ("INSERT INTO meaning_swept VALUES (?)", [(erasure,)]),
            ]
        )

    def _keeping(self, table: str, column: str, kind: str, values: set[str] | set[int]) -> list[Statement]:
        """The table is written anew, because a deleted row can stay in its page."""
        if not values:
            return [(self.tables.wipe(table), [])]
        wanted, kept = f"wanted_{table}", f"kept_{table}"
        return [
            (f"CREATE TEMP TABLE {wanted} (value {kind})", []),
            (f"INSERT INTO {wanted} VALUES (?)", [(value,) for value in values]),
            (f"CREATE TEMP TABLE {kept} AS SELECT * FROM {table} WHERE {column} IN (SELECT * FROM {wanted})", []),
            (self.tables.wipe(table), []),
            (f"INSERT INTO {table} SELECT * FROM {kept}", []),
            (f"DROP TABLE {wanted}", []),
            (f"DROP TABLE {kept}", []),
        ]
