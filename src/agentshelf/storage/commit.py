"""Recording a change. Only this adds to history, and only `erase` takes from it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from agentshelf import paths
from agentshelf.config.settings import is_folder_tree
from agentshelf.errors import ShelfError
from agentshelf.offload import offload
from agentshelf.storage import chains, deltas
from agentshelf.storage.batch import Batch, NewId
from agentshelf.storage.database import Row, Transaction, from_time
from agentshelf.storage.locked_tree import CurrentFile, LockedTree
from agentshelf.storage.names import Names
from agentshelf.storage.store import Store
from agentshelf.text.diff import Hunk
from agentshelf.text.display import size

Action = Literal["create", "first append", "write", "append", "edit", "delete", "move", "undo", "baseline"]
"""What a step does, as history names it.

A `first append` made its file. A `baseline` is the first sight of a file that was already in a real folder.
"""


@dataclass(frozen=True, slots=True)
class Lineage:
    """What a step knows about where its bytes come from, so that history need not guess.

    Attributes:
        file: The file that it brings back. By default it is the one that is there, or that is moved, or a new one.
        absorbs: The ids of other files, whose history is joined to that of `file`.
        touched: The only lines that may have changed.
        reverses: What it takes back, each as a file and a change.
    """

    file: int | None = None
    absorbs: Sequence[int] = ()
    touched: Sequence[Hunk] | None = None
    reverses: Sequence[tuple[int, int]] = ()


NO_LINEAGE = Lineage()


@dataclass(frozen=True, slots=True)
class CommitStep:
    """What a change does at one path.

    Attributes:
        data: The new bytes, or None to leave nothing there.
        expected: The version that is there now, or None if there is no file.
        other: In a move within a tree, which is two steps, the path of the other step.
        before: The bytes that are there now. Only a real folder needs them.
        mode: The permissions of a file that goes or comes back. Only a real folder needs them.
    """

    tree: str
    path: str
    action: Action
    data: bytes | None
    expected: str | None
    other: str | None = None
    before: bytes | None = None
    mode: int | None = None
    lineage: Lineage = NO_LINEAGE

    @property
    def key(self) -> str:
        return paths.fold(self.path)


@dataclass(frozen=True, slots=True)
class Stamp:
    """Who makes a change, through what, why and, if not now, when."""

    author: str
    client: str | None = None
    reason: str | None = None
    time: datetime | None = None


class OutdatedError(ShelfError):
    """A step was drafted on bytes that are no longer there."""

    def __init__(self) -> None:
        super().__init__("busy", "A file keeps changing while this change is being made. Try again in a moment.")


class _RevisionRow(NamedTuple):
    """The columns of `revisions` that follow the change, tree and key."""

    path: str
    action: Action
    blob: int | NewId | None = None
    size: int | None = None
    version: str | None = None
    other: str | None = None
    mode: int | None = None
    file: int | NewId | None = None
    displaced: int | None = None
    touched: str | None = None


class _RetiredBlob(NamedTuple):
    """Bytes that stop being current. They are kept as a delta on the blob `base`, or alone if that is None."""

    data: bytes
    base: NewId | None = None
    base_data: bytes | None = None


async def record_change(
    store: Store,
    transaction: Transaction,
    stamp: Stamp,
    steps: Sequence[CommitStep],
    already_read: Mapping[str, LockedTree] | None = None,
) -> int:
    """Write the steps to the transaction as one change, and return its number. The caller commits.

    Removals are made first, so their names are free.
    `already_read` has, by name, the trees that the steps were drafted from within this transaction.
    """
    now = from_time(datetime.now(UTC))
    time = from_time(stamp.time) if stamp.time else now
    imported = now if stamp.time else None
    batch = Batch()
    change = batch.insert(
        "INSERT INTO changes (time, imported, author, client, reason) VALUES (?, ?, ?, ?, ?)",
        *(time, imported, stamp.author, stamp.client, stamp.reason),
    )
    joined = [(step.lineage.file, absorbed) for step in steps for absorbed in step.lineage.absorbs]
    batch.add("INSERT INTO undos (file, change, undo) VALUES (?, ?, ?)", _undos(steps, joined, change))
    if joined:
        for table, column in (("files", "file"), ("revisions", "file"), ("revisions", "displaced"), ("undos", "file")):
            await transaction.execute_many(f"UPDATE {table} SET {column} = ? WHERE {column} = ?", joined)
        already_read = None
    for name in dict.fromkeys(step.tree for step in steps):
        tree = (already_read or {}).get(name) or LockedTree(transaction, name)
        writer = _TreeWriter(store, transaction, batch, tree, change)
        await writer.apply([step for step in steps if step.tree == name], time, stamp.author)
    await transaction.execute_batch(batch)
    return change.value


def _undos(steps: Sequence[CommitStep], joined: Sequence[tuple[int | None, int]], change: NewId) -> list[Row]:
    """The rows of `undos` for a change. `joined` pairs a file with each that it absorbs, whose rows become its own."""
    undos: set[Row] = {(file, undone, change) for step in steps for file, undone in step.lineage.reverses}
    for heir, absorbed in joined:
        undos = {(heir if file == absorbed else file, *rest) for file, *rest in undos}
    return list(undos)


class _TreeWriter:
    """Adds to a batch the statements for the steps of one change in one tree."""

    def __init__(self, store: Store, transaction: Transaction, batch: Batch, tree: LockedTree, change: NewId) -> None:
        self._store = store
        self._transaction = transaction
        self._batch = batch
        self._tree = tree
        self._change = change
        # By key, so that a move that changes only the spelling leaves one revision.
        self._revisions: dict[str, _RevisionRow] = {}
        self._retired: dict[int, _RetiredBlob] = {}

    async def apply(self, steps: list[CommitStep], time: int, author: str) -> None:
        keys = [step.key for step in steps]
        current = {key: file for key, file in zip(keys, await self._tree.files(keys), strict=True) if file}
        growth = sum(len(step.data or b"") for step in steps) - sum(len(old.data) for old in current.values())
        tree = self._grow(growth)
        removed = {step.key: self._remove(step, current.pop(step.key, None)) for step in steps if step.data is None}
        # Not in the batch, as the names that are looked up next must be without these.
        await self._transaction.execute_many(
            "DELETE FROM files WHERE tree = ? AND key = ?", [(self._tree.id, key) for key in removed]
        )

        puts = [(step, step.data) for step in steps if step.data is not None]
        spelt = await self._spell_new_paths([step.path for step, _ in puts if step.key not in current], bool(removed))
        files = []
        for step, data in puts:
            old = current.get(step.key)
            _check_expected(step, old)
            # A stored file keeps its spelling. On a disk, the step has the disk's.
            if old and not is_folder_tree(self._tree.name):
                path = old.path
            else:
                path = spelt.get(step.path, step.path)
            source = old or removed.get(paths.fold(step.other or ""))
            blob, version = await self._store_bytes(data, source)
            file = step.lineage.file or (source.file if source else blob)
            displaced = old.file if old and old.file != file else None
            touched = None if step.lineage.touched is None else json.dumps(step.lineage.touched, separators=(",", ":"))
            content = (blob, len(data), version)
            self._revisions[step.key] = _RevisionRow(
                path, step.action, *content, other=step.other, file=file, displaced=displaced, touched=touched
            )
            files.append((tree, step.key, path, *content, self._change, time, author, file))
        self._batch.add(
            "INSERT INTO files (tree, key, path, blob, size, version, change, time, author, file)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (tree, key) DO UPDATE SET"
            " path = excluded.path, blob = excluded.blob, size = excluded.size, version = excluded.version,"
            " change = excluded.change, time = excluded.time, author = excluded.author, file = excluded.file",
            files,
        )
        self._batch.add(
            "INSERT INTO revisions"
            " (change, tree, key, path, action, blob, size, version, other, mode, file, displaced, touched)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [(self._change, tree, key, *rest) for key, rest in self._revisions.items()],
        )
        await self._retire()

    def _grow(self, growth: int) -> int | NewId:
        """Count the bytes that the tree grows by, if it has room for them. Returns the tree's number."""
        tree, limit = self._tree, self._store.limits.tree_bytes
        if growth > 0 and tree.bytes + growth > limit and not is_folder_tree(tree.name):
            message = f"A tree may hold {size(limit)} (limits.tree_bytes). Delete files to make room."
            raise ShelfError("too_large", message)
        if tree.id is None:
            return self._batch.insert("INSERT INTO trees (name, bytes) VALUES (?, ?)", tree.name, growth)
        if growth:
            self._batch.add("UPDATE trees SET bytes = ? WHERE id = ?", [(tree.bytes + growth, tree.id)])
        return tree.id

    def _remove(self, step: CommitStep, old: CurrentFile | None) -> CurrentFile:
        _check_expected(step, old)
        assert old is not None
        self._revisions[step.key] = _RevisionRow(old.path, step.action, other=step.other, mode=step.mode, file=old.file)
        self._retired[old.blob] = _RetiredBlob(old.data)
        return old

    async def _spell_new_paths(self, new_paths: list[str], has_removals: bool) -> dict[str, str]:
        """The spelling that each new file takes from the folders that exist. On a disk, the disk decides."""
        if is_folder_tree(self._tree.name) or not new_paths:
            return {}
        if has_removals:
            names = await Names.around(self._transaction, self._tree.name, new_paths)
        else:
            names = await self._tree.names(new_paths)
        spelt: dict[str, str] = {}
        for path in new_paths:
            status = names.locate(path)
            if status.kind != "free":
                raise ShelfError("bad_path", "That would give a file and a folder the same name. Move one of them.")
            names.add(spelt.setdefault(path, status.path))
        return spelt

    async def _store_bytes(self, data: bytes, old: CurrentFile | None) -> tuple[int | NewId, str]:
        """The blob and version of `data`, which follows `old` in the life of a file."""
        if old and old.data == data:
            self._retired.pop(old.blob, None)
            return old.blob, old.version
        chain = 0
        if old and len(data) >= deltas.LEAST_BASE:
            chain = old.chain + 1
        blob = self._batch.insert("INSERT INTO contents (chain, data) VALUES (?, ?)", chain, data)
        if old and chain and not chains.is_checkpoint(chain):
            self._retired[old.blob] = _RetiredBlob(old.data, blob, data)
        elif old:
            self._retired[old.blob] = _RetiredBlob(old.data)
            if chain:
                await chains.join_checkpoints(self._transaction, old.file, chain, old.blob, old.data)
        return blob, await offload(len(data), self._store.version_of, data)

    async def _retire(self) -> None:
        """Move the bytes that are no longer current from `contents` to `deltas`."""

        def pack() -> list[Row]:
            return [(blob, old.base, deltas.pack(old.data, old.base_data)) for blob, old in self._retired.items()]

        work = sum(len(old.data) + len(old.base_data or b"") for old in self._retired.values())
        rows = await offload(work, pack)
        self._batch.add("INSERT INTO deltas (id, base, data) VALUES (?, ?, ?)", rows)
        self._batch.add("DELETE FROM contents WHERE id = ?", [(blob,) for blob in self._retired])


def _check_expected(step: CommitStep, old: CurrentFile | None) -> None:
    version = old.version if old else None
    if version != step.expected:
        raise OutdatedError
