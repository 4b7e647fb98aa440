"""The files that git tracks, as the index of their repository lists them.

Only the names are read, and by hand: dulwich would add its slow import, and an object for each file, to a listing.
"""

import os
import re
import struct
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from agentshelf import disk, paths

_STAT_BYTES = 40
_HAS_MORE_FLAGS = 0x40
_SHA_256 = re.compile(rb"(?im)^\s*objectformat\s*=\s*sha256")


class Tracked:
    """Answers for one scan, in which it looks for each folder's repository once. All calls block."""

    def __init__(self) -> None:
        self._folders: dict[str, tuple[str, list[str]]] = {}

    def has(self, host_folder: str, name: str) -> bool:
        """Whether git tracks the file with this name in a folder, or any file under the folder with this name."""
        prefix, keys = self._repository_of(host_folder)
        key = prefix + paths.fold(name)
        at, under = bisect_left(keys, key), bisect_left(keys, f"{key}/")
        return keys[at : at + 1] == [key] or (under < len(keys) and keys[under].startswith(f"{key}/"))

    def _repository_of(self, host_folder: str) -> tuple[str, list[str]]:
        """The folder's prefix in the nearest repository, which may lie above the mount, and that one's sorted keys."""
        folder = os.path.normpath(host_folder)
        passed = []
        while folder not in self._folders:
            parent, name = os.path.split(folder)
            if os.path.lexists(os.path.join(folder, ".git")):
                self._folders[folder] = "", _keys_of(Path(folder, ".git"))
            elif parent == folder:
                self._folders[folder] = "", []
            else:
                passed.append((folder, name))
                folder = parent
        prefix, keys = self._folders[folder]
        for folder, name in reversed(passed):
            prefix += f"{paths.fold(name)}/"
            self._folders[folder] = prefix, keys
        return prefix, keys


def _keys_of(git: Path) -> list[str]:
    """What a repository tracks. One that cannot be read tracks nothing."""
    try:
        if git.is_file():
            # In a work tree or submodule, `.git` is a file that names the real folder.
            git = git.parent / os.fsdecode(git.read_bytes()).removeprefix("gitdir:").strip()
        index = git / "index"
        found = index.stat()
        return _read_index(index, (found.st_ino, found.st_size, found.st_mtime_ns))
    except (OSError, ValueError, IndexError, struct.error):
        return []


@lru_cache(maxsize=8)
def _read_index(index: Path, stamp: tuple[int, int, int]) -> list[str]:
    """`stamp` changes whenever the index does."""
    with open(disk.open_to_read(str(index)), "rb") as file:
        data = file.read()
    return sorted(paths.fold(os.fsdecode(name)) for name in _names(data, _hash_bytes(index.parent)))


def _hash_bytes(git: Path) -> int:
    # A work tree's folder is `worktrees/<name>` in that of its repository.
    config = (git.parent.parent if (git / "commondir").is_file() else git) / "config"
    return 32 if config.is_file() and _SHA_256.search(config.read_bytes()) else 20


def _names(data: bytes, hash_bytes: int) -> Iterator[bytes]:
    """The names in an index of version 2, 3 or 4. `git help gitformat-index` describes it."""
    signature, version, count = struct.unpack_from(">4sLL", data)
    if signature != b"DIRC" or version not in (2, 3, 4):
        raise ValueError
    entry, name = 12, b""
    for _ in range(count):
        flags = entry + _STAT_BYTES + hash_bytes
        start = flags + (4 if data[flags] & _HAS_MORE_FLAGS else 2)
        if version == 4:
            # A name is the one before, less some bytes at its end, and then its own.
            dropped, start = _variable_number(data, start)
            end = data.index(b"\0", start)
            name = name[: len(name) - dropped] + data[start:end]
            entry = end + 1
        else:
            end = data.index(b"\0", start)
            name = data[start:end]
            entry += (end - entry + 8) // 8 * 8
        yield name


def _variable_number(data: bytes, at: int) -> tuple[int, int]:
    """The number that starts at an index, seven bits to a byte, and the index after it."""
    number = data[at] & 0x7F
    while data[at] & 0x80:
        at += 1
        number = (number + 1) << 7 | data[at] & 0x7F
    return number, at + 1
