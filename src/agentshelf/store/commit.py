"""Recording a change. This is the only code that alters files or adds to history."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from agentshelf import paths
from agentshelf.errors import ShelfError
from agentshelf.offload import offload
from agentshelf.store import Store, deltas, names
from agentshelf.store.database import Transaction, from_time
from agentshelf.text.display import size

Action = Literal["create", "write", "append", "edit", "delete"]


@dataclass(frozen=True, slots=True)
class Step:
    """What a change does to one file: `data` of None deletes it. `expected` is its version now, if it exists."""

    tree: str
    path: str
    action: Action
    data: bytes | None
    expected: str | None


@dataclass(frozen=True, slots=True)
class Stamp:
    """Who makes a change, through what, and why."""

    author: str
    client: str | None = None
    reason: str | None = None


class _Current(NamedTuple):
    path: str
    version: str
    blob: int
    chain: int
    data: bytes


async def commit(store: Store, transaction: Transaction, stamp: Stamp, steps: Sequence[Step]) -> int:
    """Make the steps, in order, as one change, and return its number. No two are on the same file."""
    time = from_time(datetime.now(UTC))
    change = await transaction.insert(
        "INSERT INTO changes (time, author, client, reason) VALUES (?, ?, ?, ?)",
        *(time, stamp.author, stamp.client, stamp.reason),
    )
    for name in dict.fromkeys(step.tree for step in steps):
        rows = await transaction.fetch("SELECT id, bytes FROM trees WHERE name = ?", name)
        tree, before = rows[0] if rows else (await transaction.insert("INSERT INTO trees (name) VALUES (?)", name), 0)
        writer = _TreeWriter(store, transaction, name, tree, (change, time, stamp.author))
        after = before + sum([await writer.apply(step) for step in steps if step.tree == name])
        if after > max(before, store.limits.tree_bytes):
            limit = size(store.limits.tree_bytes)
            raise ShelfError("too_large", f"A tree may hold {limit} (limits.tree_bytes). Delete files to make room.")
        if after != before:
            await transaction.execute("UPDATE trees SET bytes = ? WHERE id = ?", after, tree)
    return change


@dataclass(frozen=True, slots=True)
class _TreeWriter:
    store: Store
    transaction: Transaction
    name: str
    tree: int
    change_time_author: tuple[int, int, str]

    async def apply(self, step: Step) -> int:
        """Make one step, and return how many bytes the tree grew by."""
        key = paths.fold(step.path)
        old = await self._current(key)
        if (old.version if old else None) != step.expected:
            raise ShelfError("conflict", "A file changed while this change was being made. Try again.")
        path = old.path if old else await self._free_name(step.path)
        blob = version = length = None
        if step.data is None:
            await self.transaction.execute("DELETE FROM files WHERE tree = ? AND key = ?", self.tree, key)
        else:
            length, version = len(step.data), await offload(len(step.data), self.store.version_of, step.data)
            chained = old and old.chain < deltas.CHAIN_LIMIT and length >= deltas.LEAST_BASE
            chain = old.chain + 1 if old and chained else 0
            blob = await self.transaction.insert("INSERT INTO contents (chain, data) VALUES (?, ?)", chain, step.data)
            await self.transaction.execute(
                "INSERT INTO files (tree, key, path, blob, size, version, change, time, author)"
                " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (tree, key) DO UPDATE SET"
                " blob = excluded.blob, size = excluded.size, version = excluded.version,"
                " change = excluded.change, time = excluded.time, author = excluded.author",
                *(self.tree, key, path, blob, length, version, *self.change_time_author),
            )
        if old:
            await self._retire(old, *((blob, step.data) if blob and chained else (None, None)))
        await self.transaction.execute(
            "INSERT INTO revisions (change, tree, key, path, action, blob, size, version)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            *(self.change_time_author[0], self.tree, key, path, step.action, blob, length, version),
        )
        return (length or 0) - (len(old.data) if old else 0)

    async def _current(self, key: str) -> _Current | None:
        rows = await self.transaction.fetch(
            "SELECT path, version, blob, chain, data FROM files JOIN contents ON contents.id = blob"
            " WHERE tree = ? AND key = ?",
            *(self.tree, key),
        )
        return _Current(*rows[0]) if rows else None

    async def _free_name(self, path: str) -> str:
        location = await names.locate(self.transaction, self.name, path)
        if location.kind != "free":
            raise ShelfError("bad_path", f"{location.path} cannot be both a file and a folder. Rename one of them.")
        return location.path

    async def _retire(self, old: _Current, base: int | None, base_data: bytes | None) -> None:
        frame = await offload(len(old.data) + len(base_data or b""), deltas.pack, old.data, base_data)
        await self.transaction.execute("INSERT INTO deltas (id, base, data) VALUES (?, ?, ?)", old.blob, base, frame)
        await self.transaction.execute("DELETE FROM contents WHERE id = ?", old.blob)
