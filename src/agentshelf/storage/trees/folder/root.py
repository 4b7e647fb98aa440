"""Finding a path in a real folder: its spelling there, where its links lead, and whether it may be reached at all."""

import copy
import errno
import os
import posixpath
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, Self

from agentshelf import disk, paths
from agentshelf.errors import Code, MissingFolderError, ShelfError
from agentshelf.storage.names import PathStatus
from agentshelf.storage.trees.folder.spellings import Spellings, settled_names, spellings_now, tells_case_apart
from agentshelf.storage.trees.tree import Resolved
from agentshelf.text.display import series, size

_CODES: dict[int | None, Code] = {
    errno.EACCES: "denied",
    errno.EPERM: "denied",
    errno.EROFS: "read_only",
    errno.ELOOP: "bad_path",
    errno.ENAMETOOLONG: "bad_path",
}
_SHORT_FILE = 64 * 1024

_Kind = Literal["file", "folder", "free"]


class Root:
    """A real folder. All calls block.

    Paths start at the folder's top. Messages put `prefix` before them, to give them as the workspace does.
    A *host path* is the system's own name for a file. The `guarded` files, the store and the config, cannot be reached.
    """

    def __init__(self, folder: Path, prefix: str, file_bytes: int, guarded: Iterable[Path]) -> None:
        self.top = str(folder)
        self.prefix = prefix
        self.file_bytes = file_bytes
        self._host_prefix = os.path.join(self.top, "")
        self._spellings: Spellings | None = None
        self._guarded = tuple(guarded)
        self._knows_guarded = False
        self._guarded_names: set[str] = set()
        self._guarded_files: set[tuple[int, int]] = set()
        self._guarded_hints: set[str | int] = set()

    def for_many_paths(self) -> Self:
        """A copy for one piece of work, which lists each folder once. Tell it what the work makes, by `note_made`."""
        root = copy.copy(self)
        root._spellings = Spellings()
        return root

    def note_made(self, path: str) -> None:
        """Take note of a new file or folder, and of the folders that it is in."""
        if self._spellings:
            for made in (*paths.parents(path), path):
                folder, _, name = made.rpartition("/")
                self._spellings.add(self.host_path(folder), name)

    def open(self) -> None:
        """Check that the folder is there, and learn which files are not to be touched. This comes before the rest."""
        if not os.path.isdir(self.top):
            raise MissingFolderError(self.prefix or "Your own tree")
        if not self._knows_guarded:
            try:
                self._learn_guarded()
            except OSError as error:
                raise ShelfError("storage", f"The store's files cannot be looked at ({disk.explain(error)}).") from None
            self._knows_guarded = True

    def _learn_guarded(self) -> None:
        """Note each by name, so that one which does not exist yet cannot be made, and by identity, for hard links."""
        # Every call on the folder does this, and it takes three times as long with pathlib.
        real_folders: dict[str, str] = {}
        for file in map(os.fspath, self._guarded):
            folder, name = os.path.split(file)
            if folder not in real_folders:
                real_folders[folder] = os.path.join(os.path.realpath(folder), "")
            self._guarded_names.add(paths.fold(real_folders[folder] + name))
            self._guarded_hints.add(name)
            try:
                found = os.lstat(file)
                if disk.is_link(found):
                    target = os.path.realpath(file)
                    self._guarded_names.add(paths.fold(target))
                    self._guarded_hints.add(os.path.basename(target))
                    found = os.stat(file)
            except OSError:
                continue
            self._guarded_files.add((found.st_dev, found.st_ino))
            self._guarded_hints.add(found.st_ino)

    def host_path(self, path: str) -> str:
        return self._host_prefix + path.replace("/", os.sep)

    def is_guarded(self, found: os.stat_result) -> bool:
        return (found.st_dev, found.st_ino) in self._guarded_files

    def may_be_guarded(self, entry: os.DirEntry[str]) -> bool:
        """A quick test that needs no `stat`. If it is true, ask `is_guarded`."""
        # By name too, as on some layered file systems a listing gives another number than `stat` does.
        return entry.name in self._guarded_hints or entry.inode() in self._guarded_hints

    def resolve(self, path: str) -> Resolved:
        """Find a path, name by name. It raises `bad_path` if the path leads to what may not be reached."""
        names = path.split("/")
        entry = target = ""
        found = None
        kind: _Kind = "folder"
        try:
            for index, name in enumerate(names):
                if kind == "file":
                    return Resolved(PathStatus("under a file", "/".join(names[:index])), path, path)
                on_disk = self._name_on_disk(target, name, path) if kind == "folder" else None
                names[index] = on_disk or name
                entry = target = posixpath.join(target, names[index])
                found = None
                if on_disk:
                    target, found = self._stat_target(entry, path)
                kind = _kind_of(found)
        except OSError as error:
            raise self.failure(path, "reached", error) from None
        spelling = "/".join(names)
        self._check_reachable(spelling, entry, target, found if kind == "file" else None)
        return Resolved(PathStatus(kind, spelling), entry, target)

    def follow(self, link: str, asked: str) -> str:
        """Where a link leads, which must be inside the folder."""
        real = Path(os.path.realpath(self.host_path(link)))
        if not real.is_relative_to(self.top) or any(map(paths.is_git, real.relative_to(self.top).parts)):
            raise ShelfError("bad_path", f"{self.prefix}{asked} leads out of the folder, by a link. Use another path.")
        return "/".join(real.relative_to(self.top).parts)

    def read(self, target: str, asked: str | None = None) -> bytes | None:
        """The bytes of a file that is no link, or None if it is not there. Errors call it `asked`."""
        try:
            return disk.retry_while_in_use(lambda: self.read_host(self.host_path(target), asked or target))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise self.failure(asked or target, "read", error) from None

    def read_host(self, file: str, asked: str, *, known_plain: bool = False) -> bytes:
        """The bytes at a host path. `known_plain` says that a scan has just seen a plain file there."""
        descriptor = disk.open_to_read(file)
        try:
            data = b""
            # Most files are short, and asking their size first would cost a search a fifth of its time.
            if known_plain:
                data = os.read(descriptor, _SHORT_FILE)
                if len(data) < _SHORT_FILE and len(data) < self.file_bytes:
                    return data
            found = os.fstat(descriptor)
            if not stat.S_ISREG(found.st_mode):
                raise FileNotFoundError
            while max(len(data), found.st_size) <= self.file_bytes:
                more = os.read(descriptor, found.st_size + 4096)
                data += more
                # One read nearly always brings the whole file, so do not ask again only to hear of its end.
                if not more or len(data) == found.st_size:
                    return data
        finally:
            os.close(descriptor)
        limit = f"over {size(self.file_bytes)}, the most for a file (limits.file_bytes)"
        raise ShelfError("too_large", f"{self.prefix}{asked} is {limit}, so it can be neither read nor changed.")

    def failure(self, path: str, verb: str, error: OSError) -> ShelfError:
        """The error to raise when the system refuses. `verb` is such as "read" or "written"."""
        code, advice = _CODES.get(error.errno, "storage"), "The user has to see to that."
        if isinstance(error, disk.InUseError):
            code, advice = "busy", "Try again in a moment. If it goes on, ask the user to close the file."
        elif disk.is_too_long_for_windows(error):
            code, advice = "bad_path", "Use a shorter path."
        elif error.errno == errno.ENOSPC:
            advice = "Free some space on its disk."
        return ShelfError(code, f"{self.prefix}{path} cannot be {verb} ({disk.explain(error)}). {advice}")

    def _stat_target(self, entry: str, asked: str) -> tuple[str, os.stat_result | None]:
        """Where an entry leads, and what is there. Nothing is, if a link is broken or the file has just gone."""
        target = entry
        try:
            found = os.lstat(self.host_path(entry))
            if disk.is_link(found):
                target = self.follow(entry, asked)
                found = os.stat(self.host_path(target))
        except (FileNotFoundError, NotADirectoryError):
            return target, None
        return target, found

    def _name_on_disk(self, folder: str, name: str, asked: str) -> str | None:
        """The name in a folder that `name` means, if there is one."""
        # Windows must not be asked about such a name: it would answer for a device, a stream or another file.
        if disk.name_problem(name):
            return None
        within = self.host_path(folder)
        exists = os.path.lexists(os.path.join(within, name))
        names_in = self._spellings.settled_names if self._spellings else settled_names
        if exists and (tells_case_apart(within, name) or name in names_in(within)):
            return name
        same = self._spellings.of(within, name, exists=exists) if self._spellings else spellings_now(within, name)
        if name in same:
            return name
        if len(same) > 1:
            message = f"The folder holds {series(sorted(same))}. Spell the one that you mean exactly."
            raise ShelfError("ambiguous", message)
        # Such as Windows' short names. Look again, as the file may only have been moved since the first look.
        if exists and not same and os.path.lexists(os.path.join(within, name)):
            raise ShelfError("bad_path", f"{self.prefix}{asked} is the disk's alias for another name. Use that one.")
        return same[0] if same else None

    def _check_reachable(self, path: str, entry: str, target: str, file: os.stat_result | None) -> None:
        names = {paths.fold(self.host_path(name)) for name in (entry, target)}
        if not names.isdisjoint(self._guarded_names) or (file and self.is_guarded(file)):
            raise ShelfError("bad_path", f"{self.prefix}{path} is kept for agentshelf's own files. Use another path.")
        if disk.is_temporary(target.rpartition("/")[2]) or (file and not stat.S_ISREG(file.st_mode)):
            raise ShelfError("bad_path", f"{self.prefix}{path} is not a plain file. Use another path.")


def _kind_of(found: os.stat_result | None) -> _Kind:
    if found is None:
        return "free"
    return "folder" if stat.S_ISDIR(found.st_mode) else "file"
