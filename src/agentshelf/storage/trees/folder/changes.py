"""Committing a change that touches real folders.

A disk cannot take part in a transaction, so there are two, both under the folder's lock. The first records the bytes
that are about to be replaced, and what is pending. The second records the change, makes it on the disk, and commits.
After a crash between them, `_recover` records what the disk shows.
"""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from agentshelf import paths
from agentshelf.config.settings import folder_of_tree
from agentshelf.errors import ShelfError
from agentshelf.records import OUTSIDE
from agentshelf.storage import history, pending
from agentshelf.storage.commit import Action, CommitStep, OutdatedError, Stamp, record_change
from agentshelf.storage.database import Transaction, UnknownOutcomeError
from agentshelf.storage.store import Store
from agentshelf.storage.trees.folder import FolderTree
from agentshelf.storage.trees.folder.root import Root
from agentshelf.storage.trees.folder.writer import FolderWriter
from agentshelf.storage.trees.stored import StoredTree
from agentshelf.storage.trees.tree import File

T = TypeVar("T")

Plan = Callable[[Transaction], Awaitable[tuple[list[CommitStep], T]]]
"""Reads what it needs and decides on the steps. It is run again if another program saves a file meanwhile."""

_ATTEMPTS = 5


async def change_folders(
    store: Store, trees: Sequence[str], roots: Mapping[str, Root], stamp: Stamp, plan: Plan[T]
) -> tuple[int | None, T]:
    """Make a change that may touch real folders. Returns its number, if it had steps, and the plan's result.

    `roots` are those of the `trees` that are folders.
    """
    for _ in range(_ATTEMPTS - 1):
        with suppress(OutdatedError):
            return await _FolderChange(store, trees, roots, stamp).make(plan)
    return await _FolderChange(store, trees, roots, stamp).make(plan)


async def record_outside_changes(store: Store, tree: str, folder: FolderTree, wanted: Sequence[str]) -> None:
    """Record what other programs have done at these paths of a folder."""
    known = await history.as_of(store.database, tree, [paths.fold(path) for path in wanted], history.LATEST)

    async def differences() -> dict[str, bytes | None]:
        """The bytes at each path that differs from what history last saw there. None is a file that has gone."""
        seen: dict[str, bytes | None] = {}
        now = replace(folder, root=folder.root.for_many_paths())
        for path in wanted:
            last = known.get(paths.fold(path))
            last_version = last.version if last else None
            with suppress(ShelfError):
                (file,) = await now.read([path])
                if file is None:
                    if last_version is not None:
                        seen[path] = None
                elif file.version != last_version:
                    is_link = (await now.resolve(path)).target != file.path
                    if not is_link:
                        seen[file.path] = file.data
        return seen

    async def plan(transaction: Transaction) -> tuple[list[CommitStep], None]:
        await _record_outside(store, transaction, tree, await differences())
        return [], None

    # The first look takes no lock, as there is seldom any difference. It may have caught another writer half way.
    if await differences():
        await change_folders(store, [tree], {tree: folder.root}, Stamp(OUTSIDE), plan)


async def recover_folders(store: Store) -> None:
    """Clear up after crashes, in every folder that can be reached just now. The rest wait for their next change."""
    for tree in await pending.trees(store.database):
        root = Root(folder_of_tree(tree), "", store.limits.file_bytes, store.own_files)
        with suppress(ShelfError):
            async with store.folder_locks.held(Path(root.top), root.open, patience=0):
                await _recover(store, tree, root)


class _FolderChange:
    """One attempt at a change. It raises `OutdatedError` if another program saves one of its files meanwhile."""

    def __init__(self, store: Store, trees: Sequence[str], roots: Mapping[str, Root], stamp: Stamp) -> None:
        self._store = store
        self._trees = trees
        self._roots = roots
        self._stamp = stamp
        self._token = secrets.token_hex(6)
        self._writers = {tree: FolderWriter(root, self._token) for tree, root in roots.items()}
        self._in_store: list[CommitStep] = []
        self._on_disk: dict[str, list[CommitStep]] = {}

    async def make(self, plan: Plan[T]) -> tuple[int | None, T]:
        """Cancelling this calls the change off while it waits or is planned. Once it is pending, it is finished."""
        store = self._store
        async with AsyncExitStack() as locks:
            for tree, root in sorted(self._roots.items()):
                await locks.enter_async_context(store.folder_locks.held(Path(root.top), root.open))
                await _recover(store, tree, root)
            async with store.database.transaction(self._trees) as transaction:
                steps, result = await plan(transaction)
                await self._prepare(transaction, steps)
            if not steps:
                return None, result
            change = await store.database.shield.run(self._finish(locks.pop_all()))
            return change, result

    async def _prepare(self, transaction: Transaction, steps: list[CommitStep]) -> None:
        """Record the bytes that are about to be replaced, and the change as pending."""
        self._in_store = [step for step in steps if step.tree not in self._roots]
        for tree, writer in self._writers.items():
            tree_steps = await asyncio.to_thread(writer.spell, [step for step in steps if step.tree == tree])
            if tree_steps:
                self._on_disk[tree] = tree_steps
                await _record_outside(self._store, transaction, tree, _bytes_before(tree_steps))
                intents = [_intent(self._store, step) for step in tree_steps]
                await pending.begin(
                    transaction, tree, pending.Pending(self._stamp, self._token, bool(self._in_store), intents)
                )
        await _inherit_modes(transaction, self._on_disk)

    async def _finish(self, locks: AsyncExitStack) -> int:
        """Commit, or put the disk back as it was if that fails. Then let go of the locks."""
        async with locks:
            try:
                return await self._commit()
            except UnknownOutcomeError:
                # If it went through, the disk is right as it is. If not, it is pending, as after a crash.
                raise
            except Exception:
                for tree in self._on_disk:
                    writer = self._writers[tree]
                    await asyncio.to_thread(writer.revert)
                    with suppress(ShelfError):
                        await _recover(self._store, tree, self._roots[tree], trust_disk=writer.has_written)
                raise

    async def _commit(self) -> int:
        on_disk = self._on_disk
        steps = self._in_store + [step for tree_steps in on_disk.values() for step in tree_steps]
        async with self._store.database.transaction(self._trees) as transaction:
            change = await record_change(self._store, transaction, self._stamp, steps)
            # Asking for something runs all that was deferred, so that the store refuses before the disk is touched.
            await transaction.fetch("SELECT 1")
            # The folder that a file leaves comes last.
            for tree in sorted(on_disk, key=lambda tree: any(step.data is None for step in on_disk[tree])):
                await asyncio.to_thread(self._writers[tree].apply, on_disk[tree])
                await pending.end(transaction, tree)
        return change


async def _record_outside(store: Store, transaction: Transaction, tree: str, seen: Mapping[str, bytes | None]) -> None:
    """Commit, as another program's change, whatever in `seen` differs from what history last saw."""
    by_key = {paths.fold(path): path for path in seen}
    known = await history.as_of(transaction, tree, list(by_key), history.LATEST)
    steps = []
    for key, path in by_key.items():
        data, last = seen[path], known.get(key)
        expected = last.version if last else None
        if expected != _version_of(store, data):
            steps.append(CommitStep(tree, path, _outside_action(last, data), data, expected))
    if steps:
        await record_change(store, transaction, Stamp(OUTSIDE), steps)


def _outside_action(last: history.Revision | None, data: bytes | None) -> Action:
    if data is None:
        return "delete"
    if last is None:
        return "baseline"
    return "create" if last.version is None else "write"


async def _inherit_modes(transaction: Transaction, on_disk: dict[str, list[CommitStep]]) -> None:
    """Give new files their old permissions. A private file stays private when it moves or is brought back."""
    moved = {step.before: step.mode for steps in on_disk.values() for step in steps if step.data is None}
    for tree, steps in on_disk.items():
        returning = [step.key for step in steps if step.action == "undo" and step.expected is None]
        last = await history.as_of(transaction, tree, returning, history.LATEST)
        for index, step in enumerate(steps):
            if step.data is not None and step.expected is None:
                last_mode = last[step.key].mode if step.key in last else None
                steps[index] = replace(step, mode=moved.get(step.data, last_mode))


def _bytes_before(steps: Sequence[CommitStep]) -> dict[str, bytes | None]:
    """The bytes at each path before the steps.

    A change of spelling has two steps on one file, of which the removal knows its bytes.
    """
    removed = {step.key for step in steps if step.data is None}
    return {step.path: step.before for step in steps if step.data is None or step.key not in removed}


def _version_of(store: Store, data: bytes | None) -> str | None:
    return None if data is None else store.version_of(data)


def _intent(store: Store, step: CommitStep) -> pending.Intent:
    version = _version_of(store, step.data)
    return pending.Intent(step.path, step.action, step.expected, version, step.other, step.lineage)


async def _recover(store: Store, tree: str, root: Root, *, trust_disk: bool = True) -> None:
    """Record those steps of an unfinished change that the disk shows. The folder's lock is held.

    Without `trust_disk` it is known that none was made, so what looks like one is another program's doing.
    """
    unfinished = await pending.find(store.database, tree)
    if unfinished is None:
        return
    root = root.for_many_paths()
    writer = FolderWriter(root, unfinished.token)

    def step_if_made(intent: pending.Intent, old: File | None) -> CommitStep | None:
        writer.clear_up(intent.path)
        with suppress(ShelfError, OSError):
            found = root.resolve(intent.path)
            there = found.status.kind == "file" and found.status.path == intent.path
            data = root.read(found.target) if there else None
            if not trust_disk or _version_of(store, data) != intent.version:
                return None
            if data is None and old is not None and unfinished.feeds_store and not intent.other:
                # The stored half of the change was never committed, so this file is nowhere now.
                writer.put(intent.path, None, old.data)
                return None
            return CommitStep(
                tree, intent.path, intent.action, data, intent.expected, intent.other, lineage=intent.lineage
            )
        return None

    def steps_made(olds: list[File | None]) -> list[CommitStep]:
        steps = [step_if_made(intent, old) for intent, old in zip(unfinished.intents, olds, strict=True)]
        return [step for step in steps if step]

    async with store.database.transaction([tree]) as transaction:
        # The commit of a process that has died may have arrived since.
        if await pending.find(transaction, tree) != unfinished:
            return
        olds = await StoredTree(transaction, tree).read([intent.path for intent in unfinished.intents])
        made = await asyncio.to_thread(steps_made, olds)
        # After `forget`, history may no longer hold what a step was built on.
        known = {paths.fold(old.path): old.version for old in olds if old}
        made = [step for step in made if step.expected in (None, known.get(step.key))]
        keys = {step.key for step in made}
        made = [step if paths.fold(step.other or step.path) in keys else _half_of_move(step) for step in made]
        if made:
            await record_change(store, transaction, unfinished.stamp, made)
        await pending.end(transaction, tree)


def _half_of_move(step: CommitStep) -> CommitStep:
    """A step of a move whose other step was not made, as a plain deletion or creation."""
    return CommitStep(step.tree, step.path, "delete" if step.data is None else "create", step.data, step.expected)
