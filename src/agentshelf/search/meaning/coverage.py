"""Which files of a tree have their vectors, as one process knows it."""

import asyncio
from collections.abc import Iterable
from operator import attrgetter
from typing import NamedTuple

from agentshelf.search.index.interface import IndexedFile
from agentshelf.search.meaning.vectors import Layout
from agentshelf.storage.database import TREE, Database

_STATE = f"SELECT erased, (SELECT max(change) FROM revisions WHERE tree = {TREE}) FROM shelf"
_FILES = f"SELECT key, version, size, time FROM files WHERE tree = {TREE} AND key > ? ORDER BY key LIMIT ?"
_CHANGED = (
    "SELECT r.key, f.version, f.size, f.time FROM revisions AS r"
    f" LEFT JOIN files AS f ON (f.tree, f.key) = (r.tree, r.key)"
    f" WHERE r.tree = {TREE} AND r.change > ? ORDER BY r.change"
)
_PAGE = 2000


class CoveredFile(NamedTuple):
    file: IndexedFile
    layout: Layout


class Coverage:
    """Each file of one tree is either `covered` or `waiting`, under the name that the word index has for it.

    Attributes:
        waiting: Oldest first.
        unasked: The names of the waiting files whose layouts have not yet been looked for among the stored ones.
        changed: The names that were put into `covered` or taken out of it, since its reader last emptied this.
    """

    def __init__(self, tree: str) -> None:
        self.tree = tree
        self.covered: dict[str, CoveredFile] = {}
        self.waiting: dict[str, IndexedFile] = {}
        self.unasked: set[str] = set()
        self.changed: set[str] = set()
        self._erased: int | None = None
        self._change = 0
        self._following = asyncio.Lock()

    async def follow(self, database: Database) -> None:
        """Take in the changes to a stored tree."""
        async with self._following:
            # Read first, so that what changes meanwhile is taken in again the next time.
            ((erased, change),) = await database.fetch(_STATE, self.tree)
            erased, change = erased or 0, change or 0
            if erased != self._erased or change < self._change:
                files = await self._all_files(database)
                self.uncover_all()
                self.set_files(files)
            elif change > self._change:
                for name, version, size, time in await database.fetch(_CHANGED, self.tree, self._change):
                    if version is None:
                        self.drop(name)
                    else:
                        self._put(IndexedFile(name, version, size, time))
            self._erased, self._change = erased, change

    def set_files(self, files: Iterable[IndexedFile]) -> None:
        """Make these all the files that there are."""
        oldest_first = sorted(files, key=attrgetter("time"))
        for name in (self.covered.keys() | self.waiting.keys()) - {file.name for file in oldest_first}:
            self.drop(name)
        for file in oldest_first:
            self._put(file)

    def cover(self, file: IndexedFile, layout: Layout) -> None:
        """Record a file's layout, unless the file has changed meanwhile."""
        if self.waiting.get(file.name) == file:
            self.drop(file.name)
            self.covered[file.name] = CoveredFile(file, layout)
            self.changed.add(file.name)

    def drop(self, name: str) -> None:
        self.waiting.pop(name, None)
        self.unasked.discard(name)
        if self.covered.pop(name, None):
            self.changed.add(name)

    def uncover_all(self) -> None:
        """Trust no layout any longer, as stored vectors have gone."""
        files = [each.file for each in self.covered.values()] + list(self.waiting.values())
        self.changed.update(self.covered)
        self.covered, self.waiting = {}, {}
        self.set_files(files)

    def _put(self, file: IndexedFile) -> None:
        covered = self.covered.get(file.name)
        if file != (covered.file if covered else self.waiting.get(file.name)):
            self.drop(file.name)
            self.waiting[file.name] = file
            self.unasked.add(file.name)

    async def _all_files(self, database: Database) -> list[IndexedFile]:
        files: list[IndexedFile] = []
        while rows := await database.fetch(_FILES, self.tree, files[-1].name if files else "", _PAGE):
            files += [IndexedFile(*row) for row in rows]
        return files
