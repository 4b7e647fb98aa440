"""Reading a repository that anyone may have made."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dulwich.errors import NotGitRepository
from dulwich.ignore import IgnoreFilterManager
from dulwich.index import ConflictedIndexEntry, IndexEntry
from dulwich.object_format import ObjectFormat
from dulwich.objects import S_ISGITLINK, Commit, ObjectID
from dulwich.refs import HEADREF
from dulwich.repo import Repo, UnsupportedExtension, UnsupportedVersion

from agentshelf import disk, paths
from agentshelf.errors import ShelfError
from agentshelf.text.display import counted, series
from agentshelf.transfer.git.objects import blob_id, decode_path, listing_of


@contextmanager
def reading(root: Path) -> Iterator[None]:
    """Explain a failure to read a repository. On damaged bytes, dulwich raises errors of almost any type."""
    try:
        yield
    except ShelfError:
        raise
    except NotGitRepository:
        raise ShelfError("not_found", f"{root} is not the top of a git repository. Name one, or drop --git.") from None
    except (UnsupportedExtension, UnsupportedVersion):
        message = f"{root} uses a feature of git that cannot be read here. Use a plain `git clone` of it."
        raise ShelfError("storage", message) from None
    except PermissionError as error:
        raise ShelfError("storage", f"{root} cannot be read ({disk.explain(error)}).") from None
    except Exception as error:
        raise ShelfError("storage", f"{root} is damaged, or lacks some objects. Run `git fsck` there.") from error


def first_parents(repo: Repo) -> list[Commit]:
    """The commits that lead to HEAD, oldest first. At a merge, only the first parent is followed."""
    commit_id: ObjectID | None = repo.refs.follow(HEADREF)[1]
    if commit_id is None:
        raise ShelfError("not_found", f"{repo.path} has no commits on its branch. Commit first, or drop --git.")
    commits = []
    shallow = repo.get_shallow()
    while True:
        commit = repo[commit_id]
        if not isinstance(commit, Commit) or commit.get_id(repo.object_format) != commit_id:
            raise ValueError(commit_id)
        commits.append(commit)
        if not commit.parents or commit_id in shallow:
            return commits[::-1]
        commit_id = commit.parents[0]


def blob_bytes(repo: Repo, blob: ObjectID) -> bytes:
    """The bytes of a blob, checked against its id."""
    data = repo.object_store.get_raw(blob)[1]
    if blob_id(data, repo.object_format) != blob:
        raise ValueError(blob)
    return data


def work_files(root: Path, ignored: Callable[[str], object] = lambda name: False) -> Iterator[tuple[str, Path]]:
    """The name and path of each file and link in a work tree. No link is followed.

    `ignored` says which names to leave out. The name of a folder ends in `/`.
    """
    folders = [""]
    while folders:
        prefix = folders.pop()
        with os.scandir(root / prefix) as scan:
            for entry in scan:
                is_folder = entry.is_dir(follow_symlinks=False)
                name = prefix + entry.name
                if is_folder:
                    name += "/"
                if name in (".git", ".git/") or ignored(name):
                    continue
                if is_folder:
                    folders.append(name)
                else:
                    yield name, Path(entry)


def not_imported(repo: Repo, commits: list[Commit]) -> Iterator[str]:
    """Sentences for the user about what the repository holds beside these commits."""
    if commits[0].parents:
        yield "This is a shallow clone, so its oldest commit stands for all history before it."
    merges = sum(len(commit.parents) > 1 for commit in commits)
    if merges:
        yield f"Side branches of {counted(merges, 'merge')} are not imported commit by commit: a merge is one change."
    imported = {commit.get_id(repo.object_format) for commit in commits}
    refs = {decode_path(ref): tip for ref, tip in sorted(repo.get_refs().items())}
    kinds = {"Branches": ("refs/heads/", "refs/remotes/"), "Tags": ("refs/tags/",), "Notes": ("refs/notes/",)}
    for kind, prefixes in kinds.items():
        left = [ref for ref in refs if ref.startswith(prefixes) and (kind == "Tags" or refs[ref] not in imported)]
        if left:
            yield f"{kind} are not imported: {series([ref.split('/', 2)[2] for ref in left])}."
    if "refs/stash" in refs:
        yield "Stashed work is not imported."
    if repo.bare:
        return
    try:
        names = _uncommitted(repo)
    except Exception:
        # The commits are all that an import needs, so an index in a format unknown to dulwich must not stop it.
        yield "Uncommitted work is not imported, and could not be looked for."
        return
    if names:
        yield f"Uncommitted work is not imported: {series(sorted(names))}."


def _uncommitted(repo: Repo) -> set[str]:
    """The names that `git status` would list."""
    root = Path(repo.path)
    committed = listing_of(repo.object_store, repo.head())
    index = {decode_path(path): entry for path, entry in repo.open_index().items()}
    ignores = IgnoreFilterManager.from_repo(repo)
    tracked_folders = {f"{folder}/" for name in index for folder in paths.parents(name)}

    def is_known(name: str) -> bool:
        # Asking dulwich about every folder of a deep path would take minutes.
        return name not in tracked_folders and (name.rstrip("/") in index or bool(ignores.is_ignored(name)))

    new = {name for name, _ in work_files(root, is_known)}
    changed = {
        name for name, entry in index.items() if _differs(root / name, entry, committed.get(name), repo.object_format)
    }
    return new | changed | (committed.keys() - index.keys())


def _differs(
    file: Path, entry: IndexEntry | ConflictedIndexEntry, committed: ObjectID | None, object_format: ObjectFormat
) -> bool:
    """Whether a file differs from the last commit, in the index or on disk. CRLF for LF is no difference."""
    if isinstance(entry, ConflictedIndexEntry) or entry.sha != committed:
        return True
    if entry.skip_worktree or S_ISGITLINK(entry.mode) or file.is_symlink():
        return False
    if not file.is_file():
        return True
    found = file.stat()
    if (found.st_size, divmod(found.st_mtime_ns, 10**9)) == (entry.size, entry.mtime):
        return False
    data = file.read_bytes()
    return entry.sha not in (blob_id(form, object_format) for form in (data, data.replace(b"\r\n", b"\n")))
