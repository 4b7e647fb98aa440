"""Reading a repository that anyone may have made."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dulwich.errors import NotGitRepository
from dulwich.ignore import IgnoreFilterManager
from dulwich.index import ConflictedIndexEntry, IndexEntry
from dulwich.objects import S_ISGITLINK, Commit, ObjectID
from dulwich.refs import HEADREF
from dulwich.repo import Repo, UnsupportedExtension, UnsupportedVersion

from agentshelf import disk
from agentshelf.errors import ShelfError
from agentshelf.text.display import counted, series
from agentshelf.transfer.git.objects import id_of, listing_of, name_of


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
    """The line of commits that leads to HEAD, oldest first."""
    name: ObjectID | None = repo.refs.follow(HEADREF)[1]
    if name is None:
        raise ShelfError("not_found", f"{repo.path} has no commits on its branch. Commit first, or drop --git.")
    line, shallow = [], repo.get_shallow()
    while name:
        commit = repo[name]
        if not isinstance(commit, Commit) or id_of(commit.as_raw_string(), Commit, like=name) != name:
            raise ValueError(name)
        line.append(commit)
        name = commit.parents[0] if commit.parents and name not in shallow else None
    return line[::-1]


def blob_bytes(repo: Repo, blob: ObjectID) -> bytes:
    data = repo.object_store.get_raw(blob)[1]
    if id_of(data, like=blob) != blob:
        raise ValueError(blob)
    return data


def work_files(root: Path, ignored: Callable[[str], object] = lambda name: False) -> Iterator[tuple[str, Path]]:
    """All that is in a work tree but folders. No link is followed. `ignored` sees a folder's name with a last `/`."""
    folders = [""]
    while folders:
        prefix = folders.pop()
        with os.scandir(root / prefix) as scan:
            for entry in scan:
                is_folder = entry.is_dir(follow_symlinks=False)
                name = prefix + entry.name + "/" * is_folder
                if name in (".git", ".git/") or ignored(name):
                    continue
                if is_folder:
                    folders.append(name)
                else:
                    yield name, Path(entry)


def left_behind(repo: Repo, line: list[Commit]) -> Iterator[str]:
    """Sentences on what the repository holds beside that line of commits."""
    if line[0].parents:
        yield "This is a shallow clone, so its oldest commit stands for all history before it."
    if merges := sum(len(commit.parents) > 1 for commit in line):
        yield f"Side branches of {counted(merges, 'merge')} are not imported commit by commit: a merge is one change."
    on_line = {id_of(commit.as_raw_string(), Commit, like=commit.tree) for commit in line}
    refs = {name_of(ref): tip for ref, tip in sorted(repo.get_refs().items())}
    kinds = {"Branches": ("refs/heads/", "refs/remotes/"), "Tags": ("refs/tags/",), "Notes": ("refs/notes/",)}
    for kind, prefixes in kinds.items():
        chosen = [ref for ref in refs if ref.startswith(prefixes) and (kind == "Tags" or refs[ref] not in on_line)]
        if chosen:
            yield f"{kind} are not imported: {series([ref.split('/', 2)[2] for ref in chosen])}."
    if "refs/stash" in refs:
        yield "Stashed work is not imported."
    try:
        if not repo.bare and (names := _uncommitted(repo)):
            yield f"Uncommitted work is not imported: {series(sorted(names))}."
    except Exception:
        # The commits are all that an import needs, so an index in a format unknown to dulwich must not stop it.
        yield "Uncommitted work is not imported, and could not be looked for."


def _uncommitted(repo: Repo) -> set[str]:
    root, committed = Path(repo.path), listing_of(repo.object_store, repo.head())
    index = {name_of(path): entry for path, entry in repo.open_index().items()}
    ignores = IgnoreFilterManager.from_repo(repo)
    new = {name for name, _ in work_files(root, lambda name: name.rstrip("/") in index or ignores.is_ignored(name))}
    changed = {name for name, entry in index.items() if _differs(root / name, entry, committed.get(name))}
    return new | changed | (committed.keys() - index.keys())


def _differs(file: Path, entry: IndexEntry | ConflictedIndexEntry, committed: ObjectID | None) -> bool:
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
    return entry.sha not in (id_of(form, like=entry.sha) for form in (data, data.replace(b"\r\n", b"\n")))
