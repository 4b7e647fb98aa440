"""What a writer has read of a tree. No one else can change the tree meanwhile, so nothing is fetched twice."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from agentshelf import paths
from agentshelf.storage.database import TREE, Reader, in_chunks, placeholders
from agentshelf.storage.names import Names

# The parts of one query. The first column says which part a row is from.
_FILES = (
    "SELECT 'file', key, path, version, blob, chain, file, data FROM files JOIN contents ON contents.id = blob"
    f" WHERE tree = {TREE} AND key IN ({{}})"
)
_NAMES = (
    f"SELECT 'name', coalesce((SELECT path FROM files WHERE tree = {TREE} AND key = column1), (SELECT path FROM files"
    f" WHERE tree = {TREE} AND key > column1 || '/' AND key < column1 || '0' LIMIT 1)),"
    " NULL, NULL, NULL, NULL, NULL, NULL FROM (VALUES {}) AS wanted"
)
_TREE = "SELECT 'tree', NULL, NULL, NULL, id, bytes, NULL, NULL FROM trees WHERE name = ?"
_PROBE = f"SELECT 'probe', NULL, NULL, NULL, NULL, NULL, NULL, NULL FROM files WHERE tree = {TREE} AND key = ?"


class CurrentFile(NamedTuple):
    """A file as it is before a change. `chain` counts the blobs that came before its own in their chain."""

    path: str
    version: str
    blob: int
    chain: int
    file: int
    data: bytes


@dataclass(slots=True)
class Probe:
    """Asks whether there is a file, of any stored tree, as a part of a query that a change makes anyway.

    `is_missing` stays False if the change makes no such query.
    """

    tree: str
    key: str
    is_missing: bool = False


class LockedTree:
    """A tree as it is before one change. All that a change to one file needs to know comes in one query.

    Attributes:
        id: The tree's number, or None if it was never written. This and `bytes` are known once `files` has been asked.
        bytes: The size of its current files.
    """

    def __init__(self, transaction: Reader, name: str, probe: Probe | None = None) -> None:
        self.name = name
        self.id: int | None = None
        self.bytes = 0
        self._transaction = transaction
        self._probe = probe
        self._files: dict[str, CurrentFile | None] = {}
        self._names: dict[str, Names] = {}

    async def files(self, keys: Sequence[str]) -> list[CurrentFile | None]:
        """The file at each key."""
        for chunk in in_chunks([key for key in keys if key not in self._files]):
            await self._fetch(chunk)
        return [self._files[key] for key in keys]

    async def size_of(self, keys: Sequence[str]) -> int:
        """The size of the files at these keys, which are not fetched."""
        total = 0
        for chunk in in_chunks(keys):
            query = f"SELECT size FROM files WHERE tree = {TREE} AND key IN ({placeholders(chunk)})"
            total += sum(size for (size,) in await self._transaction.fetch(query, self.name, *chunk))
        return total

    async def names(self, wanted: Sequence[str]) -> Names:
        """What is at each of these paths, and at the folders above them."""
        if len(wanted) == 1 and paths.fold(wanted[0]) in self._names:
            return self._names[paths.fold(wanted[0])]
        return await Names.around(self._transaction, self.name, wanted)

    async def _fetch(self, keys: Sequence[str]) -> None:
        parts, values = [_FILES.format(placeholders(keys)), _TREE], [self.name, *keys, self.name]
        names = Names()
        if len(keys) == 1:
            around = [*paths.parents(keys[0]), keys[0]]
            parts.append(_NAMES.format(placeholders(around, "(?)")))
            values += [self.name, self.name, *around]
        if self._probe:
            parts.append(_PROBE)
            values += [self._probe.tree, self._probe.key]
        rows = await self._transaction.fetch(" UNION ALL ".join(parts), *values)

        self._files.update(dict.fromkeys(keys))
        for kind, name, *rest in rows:
            if kind == "file":
                self._files[name] = CurrentFile(*rest)
            elif kind == "name" and name:
                names.add(name)
            elif kind == "tree":
                _, _, self.id, self.bytes, _, _ = rest
        if len(keys) == 1:
            self._names[keys[0]] = names
        if self._probe:
            self._probe.is_missing = all(kind != "probe" for kind, *_ in rows)
