"""The workspace as one caller may see it.

Every name and byte, past or present, is read through a `View`, so that no feature can forget the policy.
Paths and keys here start at the top of the workspace.

A method that is "only for deciding" also finds files that the caller may not read. An operation may act on its answer,
as when it refuses to create a file that exists, but must never show that answer.
"""

import heapq
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple, Self, TypeVar

from agentshelf import paths
from agentshelf.access.past import Past
from agentshelf.access.place import Place
from agentshelf.access.rights import SHARED_PREFIX, Access, Operation
from agentshelf.config import projects
from agentshelf.config.settings import Mount, folder_of_tree
from agentshelf.errors import MissingFolderError, ShelfError
from agentshelf.globs import EVERYTHING, Glob, compile_in_pieces, has_magic
from agentshelf.records import OUTSIDE, Entry
from agentshelf.search.index.indexer import Indexer
from agentshelf.search.literals import RequiredLiterals
from agentshelf.storage import lock
from agentshelf.storage.database import Reader
from agentshelf.storage.locked_tree import Probe
from agentshelf.storage.names import PathStatus
from agentshelf.storage.store import Store
from agentshelf.storage.trees.folder.changes import record_outside_changes
from agentshelf.storage.trees.folder.ignore import Wanted
from agentshelf.storage.trees.folder.root import Root
from agentshelf.storage.trees.folder.tree import FolderTree
from agentshelf.storage.trees.stored import StoredTree
from agentshelf.storage.trees.tree import Content, File, Keep, Name, Resolved, Tree
from agentshelf.text.display import clip, one_line, series

T = TypeVar("T")


class PassedOver(dict[str, str]):
    """The paths that a listing or walk had to leave out, each with the reason. Pass one in to have it filled."""

    def notes(self) -> list[str]:
        things = [f"{clip(one_line(path), 150)} ({why})" for path, why in self.items()]
        return [f"Passed over: {series(things, most=3)}."] if things else []


class MountPart(NamedTuple):
    """The files of a mount whose keys start with `prefix` and pass the test `keep`. Both take the tree's own keys."""

    mount: Mount
    prefix: str
    keep: Keep


@dataclass(frozen=True, slots=True)
class View:
    """Leads each path to its mount's tree, and holds back what `access` does not allow.

    Attributes:
        reader: What it asks the store through: the database, a snapshot of it, or a transaction.
        probe: A file that a change through this view is to look for in passing.
        roots: The real folders that it has opened, if it is for one call.
    """

    store: Store
    indexer: Indexer
    access: Access
    reader: Reader
    probe: Probe | None = None
    roots: dict[Mount, Root] | None = None

    def reading_from(self, reader: Reader) -> Self:
        """The same view, which reads through a transaction or a snapshot."""
        return type(self)(self.store, self.indexer, self.access, reader, self.probe, self.roots)

    def probing(self, key: str) -> Self:
        """The same view for one change, with a `probe` for this file of the own tree if that is no real folder."""
        own = self.access.agent.own
        if own.folder:
            return self
        return type(self)(self.store, self.indexer, self.access, self.reader, Probe(own.tree, key), self.roots)

    def for_one_call(self) -> Self:
        """The same view, for a call that reads real folders many times. It keeps each folder's `Root`.

        A `Root` looks up the store's own files once, so one that outlived the call would miss new ones.
        """
        return replace(self, roots={})

    def in_project(self, name: str | None) -> Self:
        """The same view, in the project that a caller names. `none` is no project, and no name changes nothing."""
        if name is None or not name.strip():
            return self
        return replace(self, access=replace(self.access, project=projects.read_name(name)))

    @asynccontextmanager
    async def frozen(self) -> AsyncIterator[Self]:
        """This view of the store as it is now, whatever is written meanwhile."""
        async with self.store.database.snapshot() as snapshot:
            yield self.reading_from(snapshot)

    @property
    def past(self) -> Past:
        return Past(self)

    async def place(self, path: str, operation: Operation | None) -> Place:
        """The place that a caller names, if they may do this to it."""
        place = self.access.place(path, operation)
        return self._on_disk(place, await self._tree(place.mount).resolve(place.inner), operation)

    async def read_path(self, path: str) -> File | None:
        """The file that a caller names, if there is one."""
        place = self.access.place(path, "read")
        found = await self._tree(place.mount).resolve(place.inner)
        place = self._on_disk(place, found, "read")
        if found and found.status.kind != "file":
            return None
        return await self.read(place)

    async def read(self, place: Place) -> File | None:
        self.access.check(place, "read")
        return (await self.read_unchecked([place]))[0]

    async def read_unchecked(self, places: Sequence[Place]) -> list[File | None]:
        """The file at each place, whether or not it may be read. Only for deciding, never for showing."""
        files = await self._ask(places, lambda tree, inner: tree.read(inner))
        return [
            file._replace(path=place.mount.prefix + file.path) if file else None
            for place, file in zip(places, files, strict=True)
        ]

    async def locate(self, places: Sequence[Place]) -> list[PathStatus]:
        """What is at each place. Of one that may not be read, this is only for deciding, never for showing."""
        found = await self._ask(places, lambda tree, inner: tree.locate(inner))
        return [PathStatus(at.kind, place.mount.prefix + at.path) for place, at in zip(places, found, strict=True)]

    async def files_at(self, place: Place) -> tuple[str, list[Place]]:
        """The kind of thing at a place, and each file that it is or holds, readable or not. Only for deciding."""
        (found,) = await self.locate([place])
        if found.kind == "file":
            return found.kind, [place.spelt(found.path)]
        if found.kind == "folder":
            inside = await self._tree(place.mount).paths_under(place.inner)
            return found.kind, [Place(place.mount, inner) for inner in inside]
        return found.kind, []

    async def is_folder(self, path: str) -> bool:
        """Whether this clean path is the top, a mount, or a folder with something readable in it."""
        prefix = paths.fold(f"{path}/")
        at_or_above_mount = (paths.fold(mount.prefix).startswith(prefix) for mount in self.access.visible_mounts())
        return not path or any(at_or_above_mount) or bool(await self.children(prefix, limit=1))

    async def glob(self, pattern: str, *, covering: bool = False) -> Glob:
        """Compile a clean pattern. A name such as `[id]` is no wildcard if a file or folder is really called that."""
        literal, segments = 0, pattern.split("/")
        for count, segment in enumerate(segments, 1):
            if has_magic(segment):
                if not await self._exists("/".join(segments[:count])):
                    break
                literal = count
        return await compile_in_pieces(pattern, literal=literal, covering=covering)

    async def children(self, prefix: str, *, limit: int, passed_over: PassedOver | None = None) -> list[Entry]:
        """What is directly in the folder with this folded prefix, in key order."""
        mounts = [Entry(mount.prefix) for mount in self.access.visible_mounts() if mount.name]
        found = []
        if prefix == SHARED_PREFIX:
            found = mounts
        elif mounts and not prefix:
            found = [Entry(SHARED_PREFIX)]
        for mount, inner, keep in self.reach(Glob(prefix, lambda key: True)):
            if prefix.startswith(paths.fold(mount.prefix)):
                with self.unless_missing(mount, prefix, passed_over):
                    found += _in_mount(mount, await self._tree(mount, passed_over).children(inner, keep, limit))
        return sorted(found, key=lambda entry: paths.fold(entry.path))[:limit]

    async def names(self, mount: Mount, most_on_disk: int, sampled: Keep | None = None) -> list[Name]:
        """The readable files of a mount, in key order. Their keys and paths start at the top of that mount.

        One file may stand for all those of a folder whose folded prefix passes the test `sampled`.
        """
        names = await self._tree(mount).names(most_on_disk, sampled)
        if mount.folder:
            return names
        keep = self._key_test(paths.fold(mount.prefix), EVERYTHING)
        return [name for name in names if keep(name[0])]

    async def last_names(self, folder: str) -> AsyncIterator[str]:
        """The folded names directly in a folder, readable or not, last first. Only for deciding."""
        place = self.access.place(folder, None)
        async for name in self._tree(place.mount).last_names(place.inner):
            yield name

    async def newest(self, glob: Glob, *, limit: int, passed_over: PassedOver | None = None) -> list[Entry]:
        """The files that match and changed last, newest first."""
        lists = []
        for mount, inner, keep in self.reach(glob):
            with self.unless_missing(mount, glob.prefix, passed_over):
                sketch = glob.sketch._replace(top="/" + paths.fold(mount.prefix))
                entries = await self._tree(mount, passed_over, glob).newest(inner, keep, limit, sketch)
                lists.append(_in_mount(mount, entries))
        return list(islice(heapq.merge(*lists, key=lambda entry: entry.time or 0, reverse=True), limit))

    async def some_paths(self, mount: Mount, folder: str, most: int) -> list[str]:
        """Readable files in or under a folder of a mount, from a look at about `most` of its names.

        `folder` is a folded prefix from the top of the mount. A real folder that is missing has no files.
        """
        keep = self._key_test(paths.fold(mount.prefix), EVERYTHING)
        with suppress(MissingFolderError):
            return [mount.prefix + path for path in await self._tree(mount).some_paths(folder, keep, most)]
        return []

    async def versions(self, glob: Glob) -> dict[str, tuple[str, str]] | None:
        """The path and version of each match, by key, if they can be had without reading the files."""
        found: dict[str, tuple[str, str]] = {}
        for mount, inner, keep in self.reach(glob):
            versions = await self._tree(mount).versions(inner, keep)
            if versions is None:
                return None
            top = paths.fold(mount.prefix)
            found |= {top + key: (mount.prefix + path, version) for key, path, version in versions}
        return found

    async def walk(
        self,
        glob: Glob,
        required: RequiredLiterals | None = None,
        passed_over: PassedOver | None = None,
        *,
        reads_documents: bool = True,
    ) -> AsyncIterator[list[Content]]:
        """The files that match, in key order and in batches. Those that lack the `required` text may be left out.

        Without `reads_documents`, the PDFs and notebooks of real folders come with no bytes.
        """
        parts = sorted(self.reach(glob), key=lambda part: paths.fold(part.mount.prefix))
        trees = {
            part.mount: await self._tree_to_walk(part, glob, required, passed_over, reads_documents) for part in parts
        }
        if len(parts) > 1 and not parts[0].mount.name:
            # The mounts sort into the middle of the own tree.
            own, *shared = parts
            parts = [
                own._replace(keep=lambda key: key < SHARED_PREFIX and own.keep(key)),
                *shared,
                own._replace(keep=lambda key: key > SHARED_PREFIX and own.keep(key)),
            ]
        for mount, inner, keep in parts:
            with self.unless_missing(mount, glob.prefix, passed_over):
                async for files in trees[mount].walk(inner, keep):
                    yield [Content(mount.prefix + path, data) for path, data in files] if mount.name else files

    async def with_authors(self, entries: Sequence[Entry]) -> list[Entry]:
        """Entries of real folders name `outside`. Where history holds the same bytes, name their author instead."""
        return [await self._with_author(entry) if entry.author == OUTSIDE else entry for entry in entries]

    async def record_outside_changes(self, places: Sequence[Place], *, waits: bool = False) -> None:
        """Put in history what other programs have done at those of these places that are in writable real folders.

        The caller can go on without that, so a failure is passed over. So is a writer that holds the lock for long,
        unless the caller is about to write too, and `waits`.
        """
        for mount in {place.mount for place in places if place.mount.folder and place.mount.writable}:
            wanted = [place.real for place in places if place.mount == mount]
            with suppress(ShelfError), nullcontext() if waits else lock.briefly():
                await record_outside_changes(self.store, mount.tree, self.folder(mount), wanted)

    def writable_folders(self, mounts: Sequence[Mount]) -> dict[str, Root]:
        """Those of these mounts that are real folders and may be written, by the name of their tree."""
        return {mount.tree: self.folder(mount).root for mount in mounts if mount.folder and mount.writable}

    def folder(self, mount: Mount, passed_over: PassedOver | None = None, glob: Glob = EVERYTHING) -> FolderTree:
        """The tree of a mount that is a real folder. Its listings reach the ignored files that `glob` asks for."""
        self.store.check_open()

        def pass_over(path: str, why: str) -> None:
            if passed_over is not None:
                passed_over[mount.prefix + path] = why

        may_read = self._key_test(paths.fold(mount.prefix), EVERYTHING)
        wanted = Wanted(mount.ignore, glob.names, glob.with_excluded, glob.for_links)
        return FolderTree(self._root(mount), self.store.version_of, may_read, pass_over, wanted)

    @contextmanager
    def unless_missing(self, mount: Mount, prefix: str, passed_over: PassedOver | None) -> Iterator[None]:
        """A real folder that is not there fails a call that is about it alone. A wider call passes over it."""
        try:
            yield
        except MissingFolderError:
            covers_other_mounts = not prefix and self.access.agent.shared
            if prefix.startswith(paths.fold(mount.prefix)) and not covers_other_mounts:
                raise
            if passed_over is not None:
                passed_over[mount.prefix or "your own tree"] = "its folder is not there just now"

    def reach(self, glob: Glob) -> Iterator[MountPart]:
        """Where to look for a glob's matches, in each mount that may hold one."""
        for mount in self.access.visible_mounts():
            top = paths.fold(mount.prefix)
            if not mount.name and glob.prefix.startswith(SHARED_PREFIX):
                continue
            if glob.prefix.startswith(top) or top.startswith(glob.prefix):
                yield MountPart(mount, glob.prefix[len(top) :], self._key_test(top, glob))

    def _tree(self, mount: Mount, passed_over: PassedOver | None = None, glob: Glob = EVERYTHING) -> Tree:
        self.indexer.note_use()
        return self.folder(mount, passed_over, glob) if mount.folder else StoredTree(self.reader, mount.tree)

    def _root(self, mount: Mount) -> Root:
        roots = {} if self.roots is None else self.roots
        if mount not in roots:
            guarded = filter(None, (*self.store.own_files, self.access.agent.config_file))
            roots[mount] = Root(folder_of_tree(mount.tree), mount.prefix, self.store.limits.file_bytes, guarded)
        return roots[mount]

    def _on_disk(self, place: Place, found: Resolved | None, operation: Operation | None) -> Place:
        """A place with what a real folder has `found` there: its spelling, and where its links lead."""
        if found is None or found.status.kind == "under a file":
            return place
        if not found.target:
            raise ShelfError("bad_path", f"{place.path} is a folder. List it, or name a file in it.")
        spelt = found.status.path if self.access.may(place, "read") else place.inner
        place = Place(place.mount, spelt, place.inner, found.entry, found.target)
        # A link may have led to a path that the policy treats otherwise.
        if operation:
            self.access.check(place, operation)
        return place

    async def _tree_to_walk(
        self,
        part: MountPart,
        glob: Glob,
        required: RequiredLiterals | None,
        passed_over: PassedOver | None,
        reads_documents: bool,
    ) -> Tree:
        tree = self._tree(part.mount, passed_over, glob)
        if isinstance(tree, FolderTree):
            return replace(tree, reads_documents=reads_documents)
        if required and isinstance(tree, StoredTree):
            return replace(tree, among=await self.indexer.candidates(self.reader, tree.name, required, part.prefix))
        return tree

    async def _ask(self, places: Sequence[Place], ask: Callable[[Tree, list[str]], Awaitable[list[T]]]) -> list[T]:
        """Put one question to each mount about all of its places, and give the answers in the places' order."""
        answers = {}
        for mount in {place.mount for place in places}:
            inner = [place.inner for place in places if place.mount == mount]
            answers[mount] = iter(await ask(self._tree(mount), inner))
        return [next(answers[place.mount]) for place in places]

    async def _exists(self, path: str) -> bool:
        place = self.access.mount_of(path)
        if place and place.inner and self.access.may(place, "read"):
            (found,) = await self.locate([place])
            if found.kind != "folder":
                return found.kind == "file"
        return await self.is_folder(path)

    async def _with_author(self, entry: Entry) -> Entry:
        place = self.access.mount_of(entry.path)
        last = await self.past.latest(place) if place else None
        if place and last and last.author != OUTSIDE and last.size == entry.bytes:
            with suppress(ShelfError):
                file = await self.read(place)
                if file and file.version == last.version:
                    return replace(entry, author=last.author)
        return entry

    def _key_test(self, top: str, glob: Glob) -> Keep:
        """A test of the keys in the mount with the folded prefix `top`: whether they match, and may be read."""
        matches, policy = glob.matches, self.access.policy

        def wanted(key: str) -> object:
            if top:
                return matches(top + key)
            # Another agent can mount this tree and put a `shared` in it, which the mounts then cover.
            return matches(key) and not key.startswith(SHARED_PREFIX) and key != paths.SHARED

        if policy.restricts("read"):
            return lambda key: wanted(key) and policy.allows("read", top + key)
        return wanted


def _in_mount(mount: Mount, entries: list[Entry]) -> list[Entry]:
    """Entries of a tree, with their paths in the workspace."""
    if not mount.name:
        return entries
    return [replace(entry, path=mount.prefix + entry.path) for entry in entries]
