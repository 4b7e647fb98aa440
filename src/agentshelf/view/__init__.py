"""The workspace as one caller may see and change it.

Every name and byte, past or present, is read through a `View`, so that no feature can forget the policy.
Paths and keys here start at the top of the workspace.
"""

import heapq
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self, TypeVar

from agentshelf import paths
from agentshelf.config.settings import Mount
from agentshelf.errors import ShelfError
from agentshelf.globs import Glob, compile_glob, has_magic
from agentshelf.records import Entry
from agentshelf.store import Store, history
from agentshelf.store.commit import Action, Stamp, Step, commit
from agentshelf.store.database import Reader, Transaction
from agentshelf.store.history import Revision
from agentshelf.store.names import Location
from agentshelf.text.display import size
from agentshelf.trees import File, Keep, Tree
from agentshelf.trees.stored import StoredTree
from agentshelf.view.access import SHARED_PREFIX, Access, Place

T = TypeVar("T")

REASON_LENGTH = 1000


@dataclass(frozen=True, slots=True)
class View:
    store: Store
    access: Access
    reader: Reader

    @classmethod
    def of(cls, store: Store, access: Access) -> Self:
        return cls(store, access, store.database)

    @asynccontextmanager
    async def frozen(self) -> AsyncIterator[Self]:
        """This view of the store as it is now, whatever is written meanwhile."""
        async with self.store.database.snapshot() as reader:
            yield replace(self, reader=reader)

    async def read(self, place: Place) -> File | None:
        if refusal := self.access.refusal(place, "read"):
            raise refusal
        return await self._read(place)

    async def locate(self, place: Place) -> Location:
        """What is at a place. Of a place that may not be read, this is only for deciding, never for showing."""
        found = await self._tree(place.mount).locate(place.inner)
        return Location(found.kind, place.mount.prefix + found.path)

    async def is_folder(self, path: str) -> bool:
        """Whether this clean path is the top, a mount, or a folder with something readable in it."""
        prefix = paths.fold(f"{path}/")
        at_or_above_mount = (paths.fold(mount.prefix).startswith(prefix) for mount in self.access.visible_mounts())
        return not path or any(at_or_above_mount) or bool(await self.children(prefix, limit=1))

    async def glob(self, pattern: str, *, covering: bool = False) -> Glob:
        """Compile a clean pattern, taking those of its leading names that exist as they are written."""
        literal, segments = 0, pattern.split("/")
        for count, segment in enumerate(segments, 1):
            if has_magic(segment):
                if not await self._exists("/".join(segments[:count])):
                    break
                literal = count
        return compile_glob(pattern, literal=literal, covering=covering)

    async def children(self, prefix: str, *, limit: int) -> list[Entry]:
        """What is directly in the folder with this folded prefix, in key order."""
        mounts = [Entry(mount.prefix) for mount in self.access.visible_mounts() if mount.name]
        found = mounts if prefix == SHARED_PREFIX else [Entry(SHARED_PREFIX)] if mounts and not prefix else []
        for mount, inner, keep in self._reach(Glob(prefix, lambda key: True)):
            if prefix.startswith(paths.fold(mount.prefix)):
                found += _in_mount(mount, await self._tree(mount).children(inner, keep, limit))
        return sorted(found, key=lambda entry: paths.fold(entry.path))[:limit]

    async def newest(self, glob: Glob, *, limit: int) -> list[Entry]:
        lists = [_in_mount(m, await self._tree(m).newest(inner, keep, limit)) for m, inner, keep in self._reach(glob)]
        return list(islice(heapq.merge(*lists, key=lambda entry: entry.time or 0, reverse=True), limit))

    async def walk(self, glob: Glob) -> AsyncIterator[list[File]]:
        """The files that match, in key order and in batches."""
        reach = sorted(self._reach(glob), key=lambda part: paths.fold(part[0].prefix))
        if len(reach) > 1 and not reach[0][0].name:
            # The mounts sort into the middle of the own tree.
            (own, top, wanted), *mounts = reach
            reach = [
                (own, top, lambda key: key < SHARED_PREFIX and wanted(key)),
                *mounts,
                (own, top, lambda key: key > SHARED_PREFIX and wanted(key)),
            ]
        for mount, inner, keep in reach:
            async for files in self._tree(mount).walk(inner, keep):
                yield [file._replace(path=mount.prefix + file.path) for file in files] if mount.name else files

    async def revisions(self, place: Place) -> AsyncIterator[Revision]:
        """The past of the file at a place, newest first."""
        if self.access.may(place, "read"):
            async for revision in history.of_file(self.reader, place.mount.tree, paths.fold(place.inner)):
                yield revision

    async def bytes_of(self, revision: Revision) -> bytes | None:
        """The bytes that a revision left. Only this view hands out revisions, so it may be read."""
        return await history.bytes_of(self.store, self.reader, revision)

    async def change(
        self, mounts: Sequence[Mount], reason: str | None, work: Callable[["Draft"], Awaitable[T]]
    ) -> tuple[int | None, T]:
        """Let `work` read and draft a change while no one else can write to `mounts`, then commit it.

        Returns the change's number, or None if the draft was empty, and what `work` returned.
        Others wait for `work`, so it should leave whatever is slow for later.
        """
        if reason and len(reason) > REASON_LENGTH:
            raise ShelfError("bad_argument", f"reason may be {REASON_LENGTH:,} characters at most. Shorten it.")
        stamp = Stamp(self.access.author, self.access.client, reason or None)

        async def transact(transaction: Transaction) -> tuple[int | None, T]:
            draft = Draft(replace(self, reader=transaction))
            result = await work(draft)
            return await commit(self.store, transaction, stamp, draft.steps) if draft.steps else None, result

        return await self.store.database.write([mount.tree for mount in mounts], transact)

    async def _read(self, place: Place) -> File | None:
        file = await self._tree(place.mount).read(place.inner)
        return file and file._replace(path=place.mount.prefix + file.path)

    async def _exists(self, path: str) -> bool:
        place = self.access.mount_of(path)
        if place and place.inner and self.access.may(place, "read") and (await self.locate(place)).kind == "file":
            return True
        return await self.is_folder(path)

    def _tree(self, mount: Mount) -> Tree:
        return StoredTree(self.reader, mount.tree)

    def _reach(self, glob: Glob) -> Iterator[tuple[Mount, str, Keep]]:
        """Each mount that may hold a match, the prefix to look under, and a test of its own keys."""
        for mount in self.access.visible_mounts():
            top = paths.fold(mount.prefix)
            if not mount.name and glob.prefix.startswith(SHARED_PREFIX):
                continue
            if glob.prefix.startswith(top) or top.startswith(glob.prefix):
                yield mount, glob.prefix[len(top) :], self._keeper(top, glob)

    def _keeper(self, top: str, glob: Glob) -> Keep:
        matches, policy = glob.matches, self.access.policy

        def wanted(key: str) -> object:
            if top:
                return matches(top + key)
            # Another agent can mount this tree and put a `shared` in it, which the mounts then cover.
            return matches(key) and not key.startswith(SHARED_PREFIX) and key != paths.SHARED

        return (lambda key: wanted(key) and policy.allows("read", top + key)) if policy.limits("read") else wanted


class Draft:
    """A change in the making. Each step is checked against the policy and the limit on a file's size."""

    def __init__(self, view: View) -> None:
        self.view = view
        self.steps: list[Step] = []

    async def read(self, place: Place) -> File | None:
        """The file to build on, even one that may only be added to. The caller must not show such a file."""
        return await self.view._read(place)

    def put(self, place: Place, old: File | None, data: bytes, action: Action) -> None:
        """Leave `data` in place of `old`, which is no step at all if they are the same."""
        self.check_size(place, old, len(data))
        if refusal := self.view.access.refusal(place, "add" if old is None or action == "append" else "change"):
            raise refusal
        if old is None or old.data != data:
            self.steps.append(Step(place.mount.tree, place.inner, action, data, old.version if old else None))

    def remove(self, place: Place, old: File) -> None:
        if refusal := self.view.access.refusal(place, "delete"):
            raise refusal
        self.steps.append(Step(place.mount.tree, place.inner, "delete", None, old.version))

    def check_size(self, place: Place, old: File | None, length: int) -> None:
        """A file that is over a limit that was lowered may still shrink."""
        limit = self.view.store.limits.file_bytes
        if length > max(limit, len(old.data) if old else 0):
            raise too_large(place.path, limit)


def too_large(path: str, limit: int) -> ShelfError:
    return ShelfError(
        "too_large", f"{path} would be over {size(limit)}, the most for a file (limits.file_bytes). Split it."
    )


def _in_mount(mount: Mount, entries: list[Entry]) -> list[Entry]:
    return [replace(entry, path=mount.prefix + entry.path) for entry in entries] if mount.name else entries
