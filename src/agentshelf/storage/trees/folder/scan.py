"""Going through a real folder, straight from the disk."""

import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

from agentshelf import disk, paths
from agentshelf.errors import ShelfError
from agentshelf.storage.trees.folder.ignore import ANY_FILE, AS_USUAL, Ignores, Wanted
from agentshelf.storage.trees.folder.root import Root
from agentshelf.storage.trees.folder.tracked import Tracked
from agentshelf.storage.trees.tree import Keep

# A name like this, in a folder this near the top, needs none of the slower checks.
_PLAIN_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9 _,.+()-]{0,200}")
_SHORT_PREFIX = 120
# Nor is a file like this a program's own, so it is listed unless a rule says otherwise.
_USUAL_FILE = re.compile(rf"{_PLAIN_NAME.pattern}\.(?:md|txt|rst|html|py|png|jpg|pdf)")

_Entry = os.DirEntry[str]

Found = tuple[str, str]
"""The path of a plain file that may be read, and its host path, which is no link. It is a plain tuple, for speed."""


@dataclass(frozen=True, slots=True)
class _Folder:
    """A folder that the scan is in.

    Attributes:
        prefix: The path by which it was reached, with a `/` at the end.
        key: That prefix, folded.
        real: That prefix, with links followed.
        is_named: Whether the caller asked for it by name.
        one_is_enough: Whether to leave it once a file has been found in it, or further down.
    """

    ignores: Ignores
    prefix: str = ""
    key: str = ""
    real: str = ""
    is_named: bool = False
    one_is_enough: bool = False


@dataclass(frozen=True, slots=True)
class Scan:
    """The kept files under the folded prefix `under`, in key order.

    Attributes:
        may_read: Is asked about the keys that links lead to, and about those that are passed over.
        pass_over: Is told each path that should have been there and cannot be, with the reason.
        sample: Whether one file is enough from each subfolder of `under`.
        wanted: What to ignore, and what not to. The folders of `under` are never ignored.
        most_names: How many names to take from the folders under `under`, after which no more are entered.
        sampled: Says of a folder's folded prefix whether one file is enough from it. No link is followed for it.
    """

    root: Root
    under: str
    keep: Keep
    may_read: Keep
    pass_over: Callable[[str, str], None]
    sample: bool = False
    wanted: Wanted = AS_USUAL
    most_names: int = sys.maxsize
    sampled: Keep | None = None
    tracked: Tracked = field(default_factory=Tracked)

    def __iter__(self) -> Iterator[Found]:
        names_left = self.most_names
        entering: _Folder | None = _Folder(Ignores.at_top(self.wanted))
        # The folders that the scan is in, each with the rest of what it holds. Recursion would fail on a deep path.
        trail: list[Iterator[Found | _Folder]] = []
        sample_depth = None
        while entering or trail:
            if entering:
                is_on_the_way = len(entering.key) < len(self.under)
                entries = self._list(entering, None if is_on_the_way else names_left)
                if not is_on_the_way:
                    names_left -= len(entries)
                if entering.one_is_enough:
                    sample_depth = len(trail)
                trail.append(self._visit(entering, entries, in_order=sample_depth is None))
                entering = None
            for found in trail[-1]:
                if isinstance(found, _Folder):
                    if names_left:
                        entering = found
                        break
                    continue
                yield found
                if sample_depth is not None and len(trail) > sample_depth:
                    del trail[sample_depth:]
                    break
            else:
                trail.pop()
            if sample_depth is not None and len(trail) <= sample_depth:
                sample_depth = None

    def _list(self, folder: _Folder, most: int | None) -> list[_Entry]:
        try:
            with os.scandir(self.root.host_path(folder.real)) as listing:
                return list(islice(listing, most))
        except OSError as error:
            self._report_unreadable(folder.prefix, error)
            return []

    def _visit(self, folder: _Folder, entries: list[_Entry], *, in_order: bool) -> Iterator[Found | _Folder]:
        """The files to give and the subfolders to enter.

        Where any one file will do, they need not be `in_order` of their keys. That of their names is quicker to get.
        """
        names = [entry.name for entry in entries]
        inherited = folder.ignores.with_those_in(self.root, folder.real, folder.prefix, names)
        if folder.is_named:
            inherited = inherited.for_named_folder(folder.prefix)
        ignores = inherited.for_names(folder.prefix, names)
        if ignores is not folder.ignores:
            folder = replace(folder, ignores=ignores)
        needs_checks = disk.ON_WINDOWS or ignores.of_mount or ignores.of_vault or len(folder.prefix) >= _SHORT_PREFIX
        asks_git = ignores.of_git or ignores.in_ignored_folder
        if in_order:
            keyed: Iterable[tuple[str, str, _Entry]] = sorted(zip(map(_sort_key, entries), names, entries, strict=True))
        else:
            keyed = ((_sort_key(entry), name, entry) for name, entry in sorted(zip(names, entries, strict=True)))
        for sort_key, name, entry in keyed:
            key = folder.key + sort_key
            found: Found | _Folder | None = None
            if key.endswith("/"):
                may_hold_wanted = key.startswith(self.under) or self.under.startswith(key)
                if may_hold_wanted and self._is_listed(folder, name, key, is_folder=True):
                    found = self._subfolder(folder, inherited, entry, key)
            elif key.startswith(self.under) and self.keep(key):
                is_usual = not needs_checks and _USUAL_FILE.fullmatch(name)
                is_surely_listed = is_usual and not (asks_git and ignores.by_git(folder.prefix + name, is_folder=False))
                if is_surely_listed or self._is_listed(folder, name, key, is_folder=False):
                    found = self._file(folder, entry)
            if found:
                yield found

    def _subfolder(self, folder: _Folder, inherited: Ignores, entry: os.DirEntry[str], key: str) -> _Folder | None:
        prefix, real = f"{folder.prefix}{entry.name}/", f"{folder.real}{entry.name}/"
        one_is_enough = self.sample and folder.key == self.under
        try:
            if disk.is_link(entry.stat(follow_symlinks=False)):
                real = f"{self.root.follow(real[:-1], '')}/".lstrip("/")
                # Its files are listed under their own names. Going in unasked would list them twice, or for ever.
                if not (one_is_enough or self.under.startswith(key)):
                    return None
        except OSError:
            return None
        except ShelfError:
            if self.may_read(key + ANY_FILE):
                self.pass_over(prefix, "a link that leads out of the folder")
            return None
        if folder.ignores.by_git(prefix[:-1], is_folder=True):
            # It was entered for the files that git tracks, unless it is wanted whatever git says.
            is_ignored = folder.ignores.by_setting(key[:-1], is_folder=True) is None
            inherited = replace(inherited, in_ignored_folder=is_ignored)
        if self.sampled and self.sampled(key):
            one_is_enough = True
        return _Folder(inherited, prefix, key, real, self._is_named(folder, key), one_is_enough)

    def _file(self, folder: _Folder, entry: os.DirEntry[str]) -> Found | None:
        path, real, host_path = folder.prefix + entry.name, folder.real + entry.name, entry.path
        try:
            # Nearly every file can be vouched for by what listing its folder told, which saves a search a system call.
            if entry.is_file(follow_symlinks=False) and not self.root.may_be_guarded(entry):
                if real == path or self.may_read(paths.fold(real)):
                    return path, host_path
                return None
            if entry.is_symlink():
                real = self.root.follow(real, path)
                host_path = self.root.host_path(real)
            found = os.stat(host_path)
        except (FileNotFoundError, ShelfError):
            return None
        except OSError as error:
            self._report_unreadable(path, error)
            return None
        readable = real == path or self.may_read(paths.fold(real))
        if readable and stat.S_ISREG(found.st_mode) and not self.root.is_guarded(found):
            return path, host_path
        return None

    def _is_listed(self, folder: _Folder, name: str, key: str, *, is_folder: bool) -> bool:
        """Whether a name belongs in a listing. One that no caller could spell is reported."""
        if self._is_ignored(folder, name, key, is_folder) and not self._is_named(folder, key):
            return False
        path = folder.prefix + name
        # Windows' disks can be made to hold names that its programs cannot open.
        fits_the_disk = not (disk.ON_WINDOWS and disk.name_problem(name))
        if fits_the_disk and _PLAIN_NAME.fullmatch(name) and len(folder.prefix) < _SHORT_PREFIX:
            return True
        if paths.is_git(name) or disk.is_temporary(name):
            return False
        if fits_the_disk and paths.is_clean(self.root.prefix + path):
            return True
        if is_folder:
            path += "/"
        if self.may_read(paths.fold(path)):
            self.pass_over(path, "its name is not a valid path")
        return False

    def _is_ignored(self, folder: _Folder, name: str, key: str, is_folder: bool) -> bool:
        ignores = folder.ignores
        verdict = ignores.by_setting(key.removesuffix("/"), is_folder=is_folder) if ignores.of_mount else None
        if verdict is not None:
            return verdict
        if ignores.is_no_note(folder.prefix, name, is_folder=is_folder):
            return True
        if not ignores.by_git(folder.prefix + name, is_folder=is_folder):
            return False
        return not self.tracked.has(self.root.host_path(folder.real), name)

    def _is_named(self, folder: _Folder, key: str) -> bool:
        is_on_the_way = key.endswith("/") and self.under.startswith(key)
        return is_on_the_way or key[len(folder.key) :].removesuffix("/") in self.wanted.names

    def _report_unreadable(self, path: str, error: OSError) -> None:
        key = paths.fold(path)
        if key.endswith("/"):
            key += ANY_FILE
        if not isinstance(error, FileNotFoundError) and self.may_read(key):
            self.pass_over(path, disk.explain(error))


def _sort_key(entry: os.DirEntry[str]) -> str:
    """The folded name. A folder's ends in `/`, so that it sorts where the keys of its files do."""
    try:
        is_folder = entry.is_dir()
    except OSError:
        is_folder = False
    key = paths.fold(entry.name)
    return f"{key}/" if is_folder else key
