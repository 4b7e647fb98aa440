"""Finding a path in a real folder: its spelling there, where its links lead, and whether it may be reached at all."""

import errno
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from agentshelf import disk, paths
from agentshelf.errors import Code, ShelfError
from agentshelf.store.names import Location
from agentshelf.text.display import series, size

_CODES: dict[int | None, Code] = {
    errno.EACCES: "denied",
    errno.EPERM: "denied",
    errno.EROFS: "read_only",
    errno.ELOOP: "bad_path",
    errno.ENAMETOOLONG: "bad_path",
}
# Should a pipe or a link take a file's place between the look and the opening, neither wait for it nor follow it.
_READING = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_BINARY", 0)
_SHORT_FILE = 64 * 1024


@dataclass(frozen=True, slots=True)
class Resolved:
    """`entry` is the path with the links among its folders followed, and `target` with its last name followed too."""

    location: Location
    entry: str
    target: str


class Root:
    """A real folder. All calls block. Paths start at its top, and messages give them as the workspace does."""

    def __init__(self, folder: Path, prefix: str, file_bytes: int, guarded: Iterable[Path]) -> None:
        self.top, self.prefix, self.file_bytes = str(folder), prefix, file_bytes
        self._guarded = tuple(guarded)
        self._guarded_names: set[str] = set()
        self._guarded_files: set[tuple[int, int]] = set()
        self._guarded_hints: set[str | int] = set()

    def open(self) -> None:
        """Check that the folder is there, and learn which files are not to be touched. This comes before the rest."""
        if not os.path.isdir(self.top):
            name = self.prefix or "Your own tree"
            raise ShelfError(
                "unavailable", f"{name} is a folder that is not there just now. Try again once it is back."
            )
        for file in self._guarded:
            # By name, so that one which does not exist yet cannot be made; by identity, for hard links.
            for name in (os.path.join(os.path.realpath(file.parent), file.name), os.path.realpath(file)):
                self._guarded_names.add(paths.fold(name))
                self._guarded_hints.add(os.path.basename(name))
            with suppress(OSError):
                found = file.stat()
                self._guarded_files.add((found.st_dev, found.st_ino))
                self._guarded_hints.add(found.st_ino)

    def host_path(self, path: str) -> str:
        return os.path.join(self.top, *path.split("/"))

    def is_guarded(self, found: os.stat_result) -> bool:
        return (found.st_dev, found.st_ino) in self._guarded_files

    def may_be_guarded(self, entry: os.DirEntry[str]) -> bool:
        # By name too, as on some layered file systems a listing gives another number than `stat` does.
        return entry.name in self._guarded_hints or entry.inode() in self._guarded_hints

    def resolve(self, path: str) -> Resolved:
        names = path.split("/")
        entry = target = ""
        kind: Literal["file", "folder", "free"] = "folder"
        found = None
        try:
            for index, name in enumerate(names):
                if kind == "file":
                    return Resolved(Location("under a file", "/".join(names[:index])), path, path)
                real = self._spelling(target, name, path) if kind == "folder" else None
                names[index] = real or name
                entry = target = f"{target}/{names[index]}" if target else names[index]
                found = os.lstat(self.host_path(entry)) if real else None
                if found and disk.is_link(found):
                    target = self.follow(entry, path)
                    found = os.stat(self.host_path(target)) if os.path.lexists(self.host_path(target)) else None
                kind = "free" if found is None else "folder" if stat.S_ISDIR(found.st_mode) else "file"
        except OSError as error:
            raise self.failure(path, "reached", error) from None
        spelt = "/".join(names)
        self._check(spelt, entry, target, found if kind == "file" else None)
        return Resolved(Location(kind, spelt), entry, target)

    def follow(self, link: str, asked: str) -> str:
        """Where a link leads, which must be inside the folder."""
        real = Path(os.path.realpath(self.host_path(link)))
        if not real.is_relative_to(self.top) or any(map(paths.is_git, real.relative_to(self.top).parts)):
            raise ShelfError("bad_path", f"{self.prefix}{asked} leads out of the folder, by a link. Use another path.")
        return "/".join(real.relative_to(self.top).parts)

    def read(self, target: str, asked: str | None = None) -> bytes | None:
        """The bytes of a file that is no link, or None if it is not there."""
        try:
            return self.read_host(self.host_path(target), asked or target)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise self.failure(asked or target, "read", error) from None

    def read_host(self, file: str, asked: str, *, known_plain: bool = False) -> bytes:
        descriptor = os.open(file, _READING)
        try:
            # Most files are short, and asking their size first would cost a search a fifth of its time.
            data = os.read(descriptor, _SHORT_FILE) if known_plain else None
            if data is not None and len(data) < min(_SHORT_FILE, self.file_bytes):
                return data
            found = os.fstat(descriptor)
            if not stat.S_ISREG(found.st_mode):
                raise FileNotFoundError
            data = data or b""
            # One read nearly always brings the whole file, and saves asking again only to hear of its end.
            while max(len(data), found.st_size) <= self.file_bytes and (
                more := os.read(descriptor, found.st_size + 4096)
            ):
                data += more
                if len(data) == found.st_size:
                    break
        finally:
            os.close(descriptor)
        if max(len(data), found.st_size) > self.file_bytes:
            limit = f"over {size(self.file_bytes)}, the most for a file (limits.file_bytes)"
            raise ShelfError("too_large", f"{self.prefix}{asked} is {limit}, so it can be neither read nor changed.")
        return data

    def failure(self, path: str, deed: str, error: OSError) -> ShelfError:
        fix = "Free some space on its disk." if error.errno == errno.ENOSPC else "The user has to see to that."
        message = f"{self.prefix}{path} cannot be {deed} ({disk.explain(error)}). {fix}"
        return ShelfError(_CODES.get(error.errno, "storage"), message)

    def _spelling(self, folder: str, name: str, asked: str) -> str | None:
        """The name in a folder that `name` means, if there is one."""
        within = self.host_path(folder)
        if os.name == "nt" and not disk.is_windows_name(name):
            raise ShelfError("bad_path", f"Windows has no such name as {self.prefix}{asked}. Use another.")
        exists = os.path.lexists(os.path.join(within, name))
        # Listing a large folder is slow, and needless where the disk tells this spelling from another.
        if exists and name.isascii() and not os.path.lexists(os.path.join(within, name.swapcase())):
            return name
        key = paths.fold(name)
        same = sorted(other for other in os.listdir(within) if paths.fold(other) == key)
        if name in same:
            return name
        if len(same) > 1:
            raise ShelfError("ambiguous", f"The folder holds {series(same)}. Spell the one that you mean exactly.")
        if exists and not same:
            raise ShelfError("bad_path", f"{self.prefix}{asked} is the disk's alias for another name. Use that one.")
        return same[0] if same else None

    def _check(self, path: str, entry: str, target: str, file: os.stat_result | None) -> None:
        names = {paths.fold(self.host_path(name)) for name in (entry, target)}
        if not names.isdisjoint(self._guarded_names) or (file and self.is_guarded(file)):
            raise ShelfError("bad_path", f"{self.prefix}{path} is kept for agentshelf's own files. Use another path.")
        if disk.is_temporary(target.rpartition("/")[2]) or (file and not stat.S_ISREG(file.st_mode)):
            raise ShelfError("bad_path", f"{self.prefix}{path} is not a plain file. Use another path.")
