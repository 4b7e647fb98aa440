"""What paths mean in a stored tree, whose folders exist only as the starts of its files' keys."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self

from agentshelf import paths
from agentshelf.storage.database import TREE, Reader, in_chunks, placeholders


@dataclass(frozen=True, slots=True)
class PathStatus:
    """What is at a path, and its real spelling. For `under a file`, the path is that file's."""

    kind: Literal["file", "folder", "under a file", "free"]
    path: str


class Names:
    """Those files and folders of a tree that bear on some paths."""

    def __init__(self) -> None:
        self._known: dict[str, PathStatus] = {}

    @classmethod
    async def around(cls, reader: Reader, tree: str, wanted: Iterable[str]) -> Self:
        """Load what is at each of the `wanted` paths of a tree, and at the folders above them."""
        names = cls()
        keys: set[str] = set()
        for key in map(paths.fold, wanted):
            keys.update(paths.parents(key), [key])
        for chunk in in_chunks(list(keys)):
            rows = await reader.fetch(
                f"SELECT (SELECT path FROM files WHERE tree = {TREE} AND key = column1), (SELECT path FROM files"
                f" WHERE tree = {TREE} AND key > column1 || '/' AND key < column1 || '0' LIMIT 1)"
                f" FROM (VALUES {placeholders(chunk, '(?)')}) AS wanted",
                *(tree, tree, *chunk),
            )
            for path in dict.fromkeys(path for row in rows for path in row if path):
                names.add(path)
        return names

    def add(self, path: str) -> None:
        """Take note of a file, and so of the folders that it is in."""
        self._known[paths.fold(path)] = PathStatus("file", path)
        for folder in reversed(paths.parents(path)):
            key = paths.fold(folder)
            if key in self._known:
                # So are all those above it.
                break
            self._known[key] = PathStatus("folder", folder)

    def locate(self, path: str) -> PathStatus:
        """What is at a path. A free one takes the spelling of the folders that exist."""
        found = self._known.get(paths.fold(path))
        if found:
            return found
        for folder in reversed(paths.parents(path)):
            found = self._known.get(paths.fold(folder))
            if found is None:
                continue
            if found.kind == "file":
                return PathStatus("under a file", found.path)
            return PathStatus("free", found.path + path[len(folder) :])
        return PathStatus("free", path)
