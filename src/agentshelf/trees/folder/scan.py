"""Going through a real folder, straight from the disk."""

import os
import re
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from agentshelf import disk, paths
from agentshelf.errors import ShelfError
from agentshelf.trees import Keep
from agentshelf.trees.folder import ignore
from agentshelf.trees.folder.root import Root

# A name like this, in a folder this near the top, needs none of the slower checks.
_PLAIN_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9 _,.+()-]{0,200}")
_SHORT_PREFIX = 120


class Found(NamedTuple):
    """A plain file that may be read. `host_path` is no link."""

    path: str
    host_path: str


@dataclass(frozen=True, slots=True)
class _Folder:
    """Prefixes of a folder: as it was reached, folded, and with links followed. `ignores` are outermost first."""

    prefix: str = ""
    key: str = ""
    real: str = ""
    ignores: tuple[ignore.Rule, ...] = ()


@dataclass(frozen=True, slots=True)
class Scan:
    """The kept files under the folded prefix `under`, in key order.

    Attributes:
        may_read: Is asked about the keys that links lead to, and about those that are passed over.
        pass_over: Is told each path that should have been there and cannot be, with the reason.
        sample: Whether one file is enough from each subfolder of `under`.
    """

    root: Root
    under: str
    keep: Keep
    may_read: Keep
    pass_over: Callable[[str, str], None]
    sample: bool = False

    def __iter__(self) -> Iterator[Found]:
        return self._visit(_Folder())

    def _visit(self, folder: _Folder) -> Iterator[Found]:
        try:
            with os.scandir(self.root.host_path(folder.real)) as listing:
                entries = sorted((paths.fold(e.name) + "/" * _is_folder(e), e.name, e) for e in listing)
        except OSError as error:
            self._skip(folder.prefix, error)
            return
        if any(name == ".gitignore" for _, name, _ in entries):
            folder = replace(folder, ignores=folder.ignores + ignore.rules_in(self.root, folder.real, folder.prefix))
        for folded, name, entry in entries:
            key = folder.key + folded
            if not folded.endswith("/"):
                if key.startswith(self.under) and self.keep(key) and self._is_listed(folder, name, name):
                    yield from self._file(folder, entry)
            elif (key.startswith(self.under) or self.under.startswith(key)) and self._is_listed(
                folder, name, f"{name}/"
            ):
                yield from self._subfolder(folder, entry, key)

    def _subfolder(self, folder: _Folder, entry: os.DirEntry[str], key: str) -> Iterator[Found]:
        real, sampled = f"{folder.real}{entry.name}/", self.sample and folder.key == self.under
        try:
            if disk.is_link(entry.stat(follow_symlinks=False)):
                # Its files are listed under their own names. Going in unasked would list them twice, or for ever.
                if not (sampled or self.under.startswith(key)):
                    return
                real = f"{self.root.follow(real[:-1], '')}/".lstrip("/")
        except (OSError, ShelfError):
            return
        found = self._visit(_Folder(f"{folder.prefix}{entry.name}/", key, real, folder.ignores))
        yield from islice(found, 1) if sampled else found

    def _file(self, folder: _Folder, entry: os.DirEntry[str]) -> Iterator[Found]:
        path, real, host_path = folder.prefix + entry.name, folder.real + entry.name, entry.path
        try:
            # Nearly every file can be vouched for by what listing its folder told, which saves a search a system call.
            if entry.is_file(follow_symlinks=False) and not self.root.may_be_guarded(entry):
                if real == path or self.may_read(paths.fold(real)):
                    yield Found(path, host_path)
                return
            if entry.is_symlink():
                host_path = self.root.host_path(real := self.root.follow(real, path))
            found = os.stat(host_path)
        except (FileNotFoundError, ShelfError):
            return
        except OSError as error:
            self._skip(path, error)
            return
        readable = real == path or self.may_read(paths.fold(real))
        if readable and stat.S_ISREG(found.st_mode) and not self.root.is_guarded(found):
            yield Found(path, host_path)

    def _is_listed(self, folder: _Folder, name: str, marked: str) -> bool:
        """`marked` is the name, with a `/` after it if it is a folder's."""
        plain = _PLAIN_NAME.fullmatch(name) and len(folder.prefix) < _SHORT_PREFIX
        if name == ignore.ALWAYS_IGNORED or (not plain and (paths.is_git(name) or disk.is_temporary(name))):
            return False
        path = folder.prefix + marked
        if folder.ignores and ignore.is_named(folder.ignores, folder.prefix + name, is_folder=marked != name):
            return False
        if not plain and not paths.is_clean(self.root.prefix + folder.prefix + name):
            if self.may_read(paths.fold(path)):
                self.pass_over(path, "its name is not a valid path")
            return False
        return True

    def _skip(self, path: str, error: OSError) -> None:
        if not isinstance(error, FileNotFoundError) and self.may_read(paths.fold(path) + "\x01" * path.endswith("/")):
            self.pass_over(path, disk.explain(error))


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False
