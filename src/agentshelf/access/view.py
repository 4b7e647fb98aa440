"""The workspace as one caller may see and change it.

Every name and byte, past or present, is read through a `View`, so that no feature can forget the policy.
Paths and keys here start at the top of the workspace.
"""

import asyncio
import heapq
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import islice
from typing import NamedTuple, Self, TypeVar

from agentshelf import paths
from agentshelf.access.draft import Draft
from agentshelf.access.past import Past
from agentshelf.access.rights import SHARED_PREFIX, Access, Operation, Place
from agentshelf.config.settings import Mount, folder_of_tree
from agentshelf.errors import ShelfError
from agentshelf.globs import EVERYTHING, Glob, compile_glob, has_magic
from agentshelf.records import OUTSIDE, Entry
from agentshelf.search.literals import RequiredLiterals
from agentshelf.storage.commit import Stamp, Step
from agentshelf.storage.database import Reader, Transaction
from agentshelf.storage.names import Location
from agentshelf.storage.store import Store
from agentshelf.storage.trees.changes import catch_up, make_change
from agentshelf.storage.trees.folder import FolderTree
from agentshelf.storage.trees.folder.root import Root
from agentshelf.storage.trees.stored import StoredTree
from agentshelf.storage.trees.tree import Content, File, Keep, Tree

T = TypeVar("T")

REASON_LENGTH = 1000


class FileTimes(NamedTuple):
    """A program can set `modified` to any time. `touched` is when it did so, or on Windows when it made the file."""

    modified: datetime
    touched: datetime


@dataclass(frozen=True, slots=True)
class View:
    """`passed_over`, if it is set, gathers what listings and walks had to leave out, each with the reason."""

    store: Store
    access: Access
    reader: Reader
    passed_over: dict[str, str] | None = None

    @classmethod
    def of(cls, store: Store, access: Access) -> Self:
        if access.agent.tools:
            store.indexer.work_when_idle()
        return cls(store, access, store.database)

    @asynccontextmanager
    async def frozen(self) -> AsyncIterator[Self]:
        """This view of the store as it is now, whatever is written meanwhile."""
        async with self.store.database.snapshot() as reader:
            yield replace(self, reader=reader)

    @property
    def past(self) -> Past:
        return Past(self)

    async def place(self, path: str, operation: Operation | None) -> Place:
        """The place that a caller names, if they may do this to it."""
        place = self.access.place(path, operation)
        if not place.mount.folder:
            return place
        found = await self.folder(place.mount).resolve(place.inner)
        if found.location.kind != "under a file":
            if not found.target:
                raise ShelfError("bad_path", f"{place.path} is a folder. List it, or name a file in it.")
            spelt = found.location.path if self.access.may(place, "read") else place.inner
            place = Place(place.mount, spelt, place.inner, found.entry, found.target)
        if operation:
            self.access.check(place, operation)
        return place

    def noting(self) -> Self:
        """This view, with a `passed_over` of its own."""
        return replace(self, passed_over={})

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
        """Record what other programs have done at those of these places that are in writable folders.

        A version that is handed out then has its bytes in history, for a conflict to be shown against. The caller
        can go on without that, so a failure is passed over.
        """
        for mount in {place.mount for place in places if place.mount.folder and place.mount.writable}:
            with suppress(ShelfError):
                wanted = [place.real for place in places if place.mount == mount]
                await catch_up(self.store, mount.tree, self.folder(mount), wanted)

    async def times_on_disk(self, place: Place) -> FileTimes | None:
        """The times of a file in a real folder, if it is there."""
        try:
            found = await asyncio.to_thread(os.stat, self.folder(place.mount).root.host_path(place.real))
            return FileTimes(*(datetime.fromtimestamp(time, UTC) for time in (found.st_mtime, found.st_ctime)))
        except (OSError, OverflowError, ValueError):
            return None

    async def with_authors(self, entries: Sequence[Entry]) -> list[Entry]:
        """Entries of real folders name `outside`. Where history holds the same bytes, name their author instead."""
        found = list(entries)
        for index, entry in enumerate(entries):
            place = self.access.mount_of(entry.path) if entry.author == OUTSIDE else None
            last = await self.past.latest(place) if place and place.mount.folder else None
            if place and last and last.author != OUTSIDE and last.size == entry.bytes:
                with suppress(ShelfError):
                    if (file := await self.read(place)) and file.version == last.version:
                        found[index] = replace(entry, author=last.author)
        return found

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
                with self.unless_missing(mount, prefix):
                    found += _in_mount(mount, await self._tree(mount).children(inner, keep, limit))
        return sorted(found, key=lambda entry: paths.fold(entry.path))[:limit]

    async def newest(self, glob: Glob, *, limit: int) -> list[Entry]:
        lists = []
        for mount, inner, keep in self.reach(glob):
            with self.unless_missing(mount, glob.prefix):
                lists.append(_in_mount(mount, await self._tree(mount).newest(inner, keep, limit, glob.needle)))
        return list(islice(heapq.merge(*lists, key=lambda entry: entry.time or 0, reverse=True), limit))

    async def walk(self, glob: Glob, required: RequiredLiterals | None = None) -> AsyncIterator[list[Content]]:
        """The files that match, in key order and in batches. Those without the `required` literals may be left out."""
        reach = sorted(self.reach(glob), key=lambda part: paths.fold(part[0].prefix))
        if len(reach) > 1 and not reach[0][0].name:
            # The mounts sort into the middle of the own tree.
            (own, top, wanted), *mounts = reach
            reach = [
                (own, top, lambda key: key < SHARED_PREFIX and wanted(key)),
                *mounts,
                (own, top, lambda key: key > SHARED_PREFIX and wanted(key)),
            ]
        among = {
            mount: await self.store.indexer.candidates(self.reader, mount.tree, required)
            for mount in {part[0] for part in reach}
            if required and not mount.folder
        }
        for mount, inner, keep in reach:
            with self.unless_missing(mount, glob.prefix):
                async for files in self._tree(mount, among.get(mount)).walk(inner, keep):
                    yield [Content(mount.prefix + path, data) for path, data in files] if mount.name else files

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
        Others wait for `work`, so it should leave whatever is slow for later. With a folder, it may run again.
        A `stamp` is for a change that someone else made, elsewhere.
        """
        if reason and len(reason) > REASON_LENGTH:
            raise ShelfError("bad_argument", f"reason may be {REASON_LENGTH:,} characters at most. Shorten it.")
        signed = stamp or Stamp(self.access.author, self.access.client, reason or None)

        async def plan(transaction: Transaction) -> tuple[list[Step], T]:
            draft = Draft(replace(self, reader=transaction))
            result = await work(draft)
            return draft.steps, result

        roots = {mount.tree: self.folder(mount).root for mount in mounts if mount.folder and mount.writable}
        return await make_change(self.store, [mount.tree for mount in mounts], roots, signed, plan)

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

    def _tree(self, mount: Mount, among: dict[str, int] | None = None) -> Tree:
        self.store.indexer.note_use()
        return self.folder(mount) if mount.folder else StoredTree(self.reader, mount.tree, among)

    def folder(self, mount: Mount) -> FolderTree:
        guarded = filter(None, (*self.store.own_files, self.access.agent.config_file))
        root = Root(folder_of_tree(mount.tree), mount.prefix, self.store.limits.file_bytes, guarded)
        may_read = self._keeper(paths.fold(mount.prefix), EVERYTHING)
        return FolderTree(
            root, self.store.version_of, may_read, lambda path, why: self._pass_over(mount.prefix + path, why)
        )

    def _pass_over(self, path: str, why: str) -> None:
        if self.passed_over is not None:
            self.passed_over[path] = why

    @contextmanager
    def unless_missing(self, mount: Mount, prefix: str) -> Iterator[None]:
        """A folder that is not there fails a call that is about it alone, and is passed over by a wider one."""
        try:
            yield
        except ShelfError as error:
            alone = prefix.startswith(paths.fold(mount.prefix)) and (prefix or not self.access.agent.shared)
            if error.code != "unavailable" or not mount.folder or alone:
                raise
            self._pass_over(mount.prefix or "your own tree", "its folder is not there just now")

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
