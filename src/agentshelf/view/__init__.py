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
from agentshelf.store import Store
from agentshelf.store.commit import Stamp, commit
from agentshelf.store.database import Reader, Transaction
from agentshelf.store.names import Location
from agentshelf.trees import File, Keep, Tree
from agentshelf.trees.stored import StoredTree
from agentshelf.view.access import SHARED_PREFIX, Access, Deed, Place
from agentshelf.view.draft import Draft
from agentshelf.view.past import Past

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

    @property
    def past(self) -> Past:
        return Past(self)

    async def place(self, path: str, deed: Deed | None) -> Place:
        """The place that a caller names, if they may do this to it."""
        return self.access.place(path, deed)

    async def read(self, place: Place) -> File | None:
        self.access.check(place, "read")
        return (await self.read_unchecked([place]))[0]

    async def read_unchecked(self, places: Sequence[Place]) -> list[File | None]:
        """For a `Draft`, whose steps are checked."""
        files = await self._ask(places, lambda tree, inner: tree.read(inner))
        return [f and f._replace(path=place.mount.prefix + f.path) for place, f in zip(places, files, strict=True)]

    async def locate(self, places: Sequence[Place]) -> list[Location]:
        """What is at each place. Of one that may not be read, this is only for deciding, never for showing."""
        found = await self._ask(places, lambda tree, inner: tree.locate(inner))
        return [Location(at.kind, place.mount.prefix + at.path) for place, at in zip(places, found, strict=True)]

    async def all_at(self, place: Place) -> tuple[str, list[Place]]:
        """The kind of thing at a place, and each file that it is or holds, readable or not. Only for deciding."""
        (found,) = await self.locate([place])
        if found.kind != "folder":
            return found.kind, [place.spelt(found.path)] * (found.kind == "file")
        return found.kind, [
            Place(place.mount, inner) for inner in await self._tree(place.mount).paths_under(place.inner)
        ]

    async def catch_up(self, places: Sequence[Place]) -> None:
        """Bring history up to date with these places."""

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
        for mount, inner, keep in self.reach(Glob(prefix, lambda key: True)):
            if prefix.startswith(paths.fold(mount.prefix)):
                found += _in_mount(mount, await self._tree(mount).children(inner, keep, limit))
        return sorted(found, key=lambda entry: paths.fold(entry.path))[:limit]

    async def newest(self, glob: Glob, *, limit: int) -> list[Entry]:
        lists = [_in_mount(m, await self._tree(m).newest(inner, keep, limit)) for m, inner, keep in self.reach(glob)]
        return list(islice(heapq.merge(*lists, key=lambda entry: entry.time or 0, reverse=True), limit))

    async def walk(self, glob: Glob) -> AsyncIterator[list[File]]:
        """The files that match, in key order and in batches."""
        reach = sorted(self.reach(glob), key=lambda part: paths.fold(part[0].prefix))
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

    async def change(
        self,
        mounts: Sequence[Mount],
        reason: str | None,
        work: Callable[[Draft], Awaitable[T]],
        *,
        stamp: Stamp | None = None,
    ) -> tuple[int | None, T]:
        """Let `work` read and draft a change while no one else can write to `mounts`, then commit it.

        Returns the change's number, or None if the draft was empty, and what `work` returned.
        Others wait for `work`, so it should leave whatever is slow for later.
        A `stamp` is for a change that someone else made, elsewhere.
        """
        if reason and len(reason) > REASON_LENGTH:
            raise ShelfError("bad_argument", f"reason may be {REASON_LENGTH:,} characters at most. Shorten it.")
        signed = stamp or Stamp(self.access.author, self.access.client, reason or None)

        async def transact(transaction: Transaction) -> tuple[int | None, T]:
            draft = Draft(replace(self, reader=transaction))
            result = await work(draft)
            return await commit(self.store, transaction, signed, draft.steps) if draft.steps else None, result

        return await self.store.database.write([mount.tree for mount in mounts], transact)

    async def _ask(self, places: Sequence[Place], ask: Callable[[Tree, list[str]], Awaitable[list[T]]]) -> list[T]:
        """Put one question to each mount about all of its places, and give the answers in the places' order."""
        answers = {}
        for mount in {place.mount for place in places}:
            answers[mount] = iter(await ask(self._tree(mount), [p.inner for p in places if p.mount == mount]))
        return [next(answers[place.mount]) for place in places]

    async def _exists(self, path: str) -> bool:
        place = self.access.mount_of(path)
        if place and place.inner and self.access.may(place, "read") and (await self.locate([place]))[0].kind == "file":
            return True
        return await self.is_folder(path)

    def _tree(self, mount: Mount) -> Tree:
        return StoredTree(self.reader, mount.tree)

    def reach(self, glob: Glob) -> Iterator[tuple[Mount, str, Keep]]:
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


def _in_mount(mount: Mount, entries: list[Entry]) -> list[Entry]:
    return [replace(entry, path=mount.prefix + entry.path) for entry in entries] if mount.name else entries
