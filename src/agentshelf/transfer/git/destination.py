"""The repository that an export writes to, and its work tree.

A record in `.git` says whose export this is and how far it got. It names the next commit before the first file is
touched, so that an export that was cut short can be told from a person's edits, and finished.
"""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import filelock
from dulwich.index import Index, IndexEntry, index_entry_from_stat
from dulwich.objects import ObjectID
from dulwich.refs import HEADREF, Ref
from dulwich.repo import Repo

from agentshelf import disk, paths
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.text.display import series
from agentshelf.transfer.git.objects import FILE_MODE, Listing, blob_id, decode_path, listing_of
from agentshelf.transfer.git.repository import reading, work_files

_BRANCH = Ref(b"refs/heads/main")
_RECORD = "agentshelf/export.json"
_OR_ELSEWHERE = "or export to an empty folder"
_FINDER_FILE = ".DS_Store"
# These outrank the user's config and any .gitattributes that an agent wrote, so git too leaves the bytes alone.
_INITIAL_FILES = {
    "HEAD": b"ref: %s\n" % _BRANCH,
    "config": b"[core]\n\trepositoryformatversion = 0\n\tbare = false\n\tfilemode = false\n\tautocrlf = false\n",
    "info/attributes": b"* -text -filter -ident !eol !working-tree-encoding\n",
}


@dataclass(frozen=True, slots=True)
class _Record:
    """The content of `.git/agentshelf/export.json`. Earlier exports have these field names on disk.

    Attributes:
        origin: A hash that names the store and the tree which were exported.
        change: The last change that `head` holds.
        head: The newest commit.
        settled: The last commit that was fully checked out. It differs from `head` while files are being written.
    """

    origin: str
    change: int = 0
    head: str = ""
    settled: str = ""


class Destination:
    """An export whose work tree is clean, and holds the `files` of the commit `head`."""

    def __init__(self, root: Path, repo: Repo, record: _Record) -> None:
        self._root = root
        self._repo = repo
        self._record = record
        self.objects = repo.object_store
        self.files: Listing = {}
        self.was_cut_short = record.settled != record.head

    @property
    def change(self) -> int:
        return self._record.change

    @property
    def head(self) -> ObjectID | None:
        return _commit_id(self._record.head)

    def resume(self) -> None:
        """Refuse if anyone else has changed the repository. Else finish what an earlier export left undone."""
        ours = (_commit_id(self._record.settled), self.head)
        with reading(self._root):
            names, tip = self._repo.refs.follow(HEADREF)
            if names[-1] != _BRANCH or tip not in ours:
                last = f"branch main at {self._record.head[:12]}" if self.head else "a branch main with no commits"
                message = (
                    f"{self._root} has other commits than the last export left. Go back to {last}, {_OR_ELSEWHERE}."
                )
                raise ShelfError("conflict", message)
            before, after = (listing_of(self.objects, commit) for commit in ours)
            index = Index(self._repo.index_path())
            staged = {decode_path(path): isinstance(entry, IndexEntry) and entry.sha for path, entry in index.items()}
        self.files = {}
        for name, file in work_files(self._root):
            is_finders_own = file.name == _FINDER_FILE and name not in before and name not in after
            if not is_finders_own:
                self.files[name] = _blob_id_on_disk(file)
        # An export that was cut short leaves each file as it was before, or as it will be after.
        changed = {
            path
            for found in (self.files, staged)
            for path in {*found, *before, *after}
            if found.get(path) not in (before.get(path), after.get(path))
        }
        if changed:
            listed = series(sorted(changed), most=3)
            message = f"{self._root} was changed since the last export: {listed}. Take that back, {_OR_ELSEWHERE}."
            raise ShelfError("conflict", message)
        if self.was_cut_short:
            self._check_out(after)

    def advance(self, head: ObjectID, change: int) -> None:
        """Move on to a commit whose objects are all in the repository."""
        self._save(replace(self._record, head=head.decode(), change=change))
        self._check_out(listing_of(self.objects, head))

    def _check_out(self, wanted: Listing) -> None:
        """Make the work tree and the index hold `wanted`, and move the branch to `head`."""
        # Removals come first, as a new name may be an old one in another case, or an old file's or folder's.
        for path in self.files.keys() - wanted.keys():
            disk.retry_while_in_use((self._root / path).unlink)
            with suppress(OSError):
                for folder in reversed(paths.parents(path)):
                    (self._root / folder).rmdir()
        index = Index(self._repo.index_path(), read=False)
        partial = self._root / ".git/agentshelf/partial"
        for path, blob in wanted.items():
            file = self._root / path
            if self.files.get(path) != blob:
                file.parent.mkdir(parents=True, exist_ok=True)
                if file.is_dir():
                    file.rmdir()
                partial.write_bytes(self.objects.get_raw(blob)[1])
                disk.replace(partial, file)
            index[path.encode()] = index_entry_from_stat(file.stat(), blob, FILE_MODE)
        index.write()
        assert self.head
        self._repo.refs[_BRANCH] = self.head
        self.files = wanted
        self._save(replace(self._record, settled=self._record.head))

    def _save(self, record: _Record) -> None:
        _write_record(self._root, record)
        self._record = record


@contextmanager
def open_destination(view: View, root: Path) -> Iterator[Destination]:
    """An earlier export of this store and tree, or a new one in an empty folder. Anything else is left untouched."""
    # The store's secret cannot be worked out from this hash, and nor can a file's version.
    origin = hashlib.sha256(b"git export\0" + view.store.secret + view.access.agent.own.tree.encode()).hexdigest()
    git_folder = root / ".git"
    _read_record(root, origin)
    (git_folder / _RECORD).parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(git_folder / "agentshelf/lock").acquire(timeout=0)
    except filelock.Timeout:
        raise ShelfError("busy", f"Another export is writing to {root}. Try again when it is done.") from None
    with lock:
        record = _read_record(root, origin)
        if not record.head:
            _write_record(root, record)
            for folder in ("info", "objects/info", "objects/pack", "refs/heads", "refs/tags"):
                (git_folder / folder).mkdir(parents=True, exist_ok=True)
            for name, data in _INITIAL_FILES.items():
                if not (git_folder / name).exists():
                    disk.write_atomically(git_folder / name, data)
        with reading(root):
            repo = Repo(root)
        with repo:
            destination = Destination(root, repo, record)
            destination.resume()
            yield destination


def _read_record(root: Path, origin: str) -> _Record:
    """The record of the last export, or a new one if the folder is empty. Raises for any other folder."""
    git_folder = root / ".git"
    if not (git_folder / _RECORD).is_file():
        # An export that was stopped at its very start leaves only the record's folder.
        has_other_files = _names_in(root) - {".git", _FINDER_FILE} or _names_in(git_folder) - {"agentshelf"}
        if has_other_files or git_folder.is_file():
            raise ShelfError("exists", f"{root} is not empty, and is no earlier export. Name a new or empty folder.")
        return _Record(origin)
    with reading(root):
        record = _Record(**json.loads((git_folder / _RECORD).read_bytes()))
    if record.origin != origin:
        raise ShelfError("exists", f"{root} is an export of another store or tree. Check --agent, {_OR_ELSEWHERE}.")
    return record


def _write_record(root: Path, record: _Record) -> None:
    disk.write_atomically(root / ".git" / _RECORD, json.dumps(asdict(record)).encode())


def _blob_id_on_disk(file: Path) -> ObjectID:
    """For a link or any other special file, this is an id that no blob has."""
    if file.is_symlink() or not file.is_file():
        return ObjectID(b"")
    return blob_id(file.read_bytes())


def _names_in(folder: Path) -> set[str]:
    return set(os.listdir(folder)) if folder.is_dir() else set()


def _commit_id(text: str) -> ObjectID | None:
    return ObjectID(text.encode()) if text else None
