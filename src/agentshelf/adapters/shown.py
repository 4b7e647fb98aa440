"""What a model has been shown of each file. It stands in for the versions that other frameworks' tools lack."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import NamedTuple

from agentshelf import paths

MOST_FILES = 10_000
"""Past this many, the file that was shown longest ago has to be read again before it is replaced."""


class _Showing(NamedTuple):
    """A version of a file, and the indexes of its lines that have not been shown."""

    version: str
    unshown: list[range]


class Shown:
    """For each reader and file, the version that was last shown. A `reader` tells conversations apart."""

    def __init__(self) -> None:
        self._files: OrderedDict[tuple[Hashable, str], _Showing] = OrderedDict()

    def add_whole(self, reader: Hashable, path: str, version: str) -> None:
        self._keep(reader, path, _Showing(version, []))

    def add_lines(self, reader: Hashable, path: str, version: str, lines: range, total: int) -> None:
        """Note that some of a version's `total` lines were shown."""
        earlier = self._files.get((reader, _key(path)))
        unshown = [range(total)]
        if earlier and earlier.version == version:
            unshown = earlier.unshown
        if lines:
            above = [range(gap.start, min(gap.stop, lines.start)) for gap in unshown]
            below = [range(max(gap.start, lines.stop), gap.stop) for gap in unshown]
            unshown = above + below
        self._keep(reader, path, _Showing(version, [gap for gap in unshown if gap]))

    def move(self, reader: Hashable, path: str, to: str) -> None:
        """Follow a file, or the files of a folder, to a new path."""
        old, new = _key(path), _key(to)
        for who, key in list(self._files):
            if who == reader and f"{key}/".startswith(f"{old}/"):
                self._files[reader, new + key.removeprefix(old)] = self._files.pop((reader, key))

    def lack(self, reader: Hashable, path: str, version: str) -> str | None:
        """What the reader does not know of this version, as a sentence for a model. None if it knows all."""
        showing = self._files.get((reader, _key(path)))
        if showing is None:
            return "You have not read it."
        if showing.version != version:
            return "It has changed since you read it."
        if showing.unshown:
            gap = showing.unshown[0]
            return f"You have not read its lines {gap.start + 1} to {gap.stop}."
        return None

    def _keep(self, reader: Hashable, path: str, showing: _Showing) -> None:
        key = reader, _key(path)
        self._files[key] = showing
        self._files.move_to_end(key)
        if len(self._files) > MOST_FILES:
            self._files.popitem(last=False)


def _key(path: str) -> str:
    return paths.fold(paths.parse_pattern(path))
