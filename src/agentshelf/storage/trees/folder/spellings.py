"""How a folder on disk spells a name. Only a listing tells, so each is used for as long as that is safe."""

import os
import time
from collections import defaultdict
from functools import lru_cache

from agentshelf import paths
from agentshelf.storage.trees.folder.clock import is_settled


class Spellings:
    """Lists each folder once, for one piece of work on many paths. Folders are given by their host paths.

    Whether a name is there is still asked of the disk each time. So all that it can miss is another spelling of the
    name, which another program makes while the work goes on.
    """

    def __init__(self) -> None:
        self._folders: dict[str, dict[str, list[str]]] = {}
        self._settled: dict[str, frozenset[str]] = {}

    def settled_names(self, folder: str) -> frozenset[str]:
        """Those that a folder had when the work first asked. Or each change that it makes would cost a listing."""
        if folder not in self._settled:
            self._settled[folder] = settled_names(folder)
        return self._settled[folder]

    def of(self, folder: str, name: str, *, exists: bool) -> list[str]:
        """The names in a folder that have the key of `name`. `exists` is whether the disk finds that very one."""
        key = paths.fold(name)
        if folder in self._folders:
            listed = self._folders[folder].get(key, [])
            same = [other for other in listed if os.path.lexists(os.path.join(folder, other))]
            if name in same or not exists:
                return same
        names = os.listdir(folder)
        by_key = self._folders[folder] = defaultdict(list)
        if names:
            # Folding them as one text takes a fraction of the time.
            for other_key, other in zip(paths.fold("/".join(names)).split("/"), names, strict=True):
                by_key[other_key].append(other)
        return list(by_key.get(key, []))

    def add(self, folder: str, name: str) -> None:
        """Take note of a name that the work itself has made."""
        if folder in self._folders:
            same = self._folders[folder].setdefault(paths.fold(name), [])
            if name not in same:
                same.append(name)


def spellings_now(folder: str, name: str) -> list[str]:
    """The names in a folder that have the key of `name`, by a listing of its own."""
    key = paths.fold(name)
    names = os.listdir(folder)
    if key not in paths.fold("/".join(names)):
        return []
    return [other for other in names if paths.fold(other) == key]


def tells_case_apart(folder: str, name: str) -> bool:
    """Whether a name that the disk finds in a folder is sure to be spelt just so, as its other case is not found."""
    return name.isascii() and not os.path.lexists(os.path.join(folder, name.swapcase()))


def settled_names(folder: str) -> frozenset[str]:
    """The names in a folder, from a listing that is kept. There are none if it has changed too lately to be sure."""
    found = os.stat(folder)
    now = time.time_ns()
    if not (is_settled(found.st_mtime_ns, now) and is_settled(found.st_ctime_ns, now)):
        return frozenset()
    return _names_in(folder, (found.st_ino, found.st_mtime_ns, found.st_ctime_ns))


@lru_cache(maxsize=32)
def _names_in(folder: str, stamp: tuple[int, int, int]) -> frozenset[str]:
    """`stamp` changes whenever a name in the folder does."""
    return frozenset(os.listdir(folder))
