"""Deleting a file, or a folder with all that is in it."""

from dataclasses import dataclass
from functools import partial

from agentshelf import paths
from agentshelf.access.draft import Draft, make_change
from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.operations import conflict
from agentshelf.operations.advice import way_back
from agentshelf.operations.checks import check_free, check_text
from agentshelf.operations.conflict import StaleError, check_version
from agentshelf.records import OUTSIDE, DeleteResult
from agentshelf.storage.history import LATEST, Revision
from agentshelf.storage.trees.tree import File
from agentshelf.text.display import one_line, series


@dataclass(frozen=True, slots=True)
class Deleted:
    """`authors` last changed what was deleted. `files` is how many a folder held, or None if it was no folder."""

    path: str
    authors: tuple[str, ...] = ()
    files: int | None = None


async def delete_file(
    view: View, path: str, version: str | None, reason: str | None, *, recursive: bool = False
) -> DeleteResult:
    """Make a deletion as a change of its own."""
    check_text(reason=reason)
    # A folder's rights are asked for each file, as a rule such as delete_file(tmp/*) does not cover the folder itself.
    place = await view.place(path, None if recursive else "delete")
    operation = partial(_delete_with_contents if recursive else delete, place=place, version=version)
    try:
        change, deleted = await make_change(view, [place.mount], reason, operation)
    except StaleError as stale:
        raise await conflict.explain(view, place, version or "", stale) from None
    if change is None:
        return DeleteResult(path=deleted.path, deleted=False)
    notes = []
    others = series([one_line(author) for author in deleted.authors if author != view.access.author])
    if others and deleted.files:
        notes.append(f"It held files that were last changed by {others}.")
    elif others:
        notes.append(f"It was last changed by {others}.")
    notes.append(way_back(view, change))
    return DeleteResult(path=deleted.path, deleted=True, change=change, files=deleted.files, notes=tuple(notes))


async def delete_all(view: View, doomed: list[str]) -> bool:
    """Delete some files and folders as one change. Says whether there was anything to delete."""
    places = [await view.place(path, None) for path in doomed]

    async def delete_each(draft: Draft) -> None:
        for place in places:
            await _delete_with_contents(draft, place, None)

    change, _ = await make_change(view, [place.mount for place in places], None, delete_each)
    return change is not None


async def delete(draft: Draft, place: Place, version: str | None = None) -> Deleted:
    """Put a deletion in a draft."""
    old = await draft.read(place)
    if old is None:
        (found,) = await draft.locate([place])
        if found.kind == "folder":
            message = f"{found.path} is a folder. Name a file in it, or set recursive to delete all that it holds."
            raise ShelfError("bad_path", message)
        return Deleted(check_free(draft.view, place, found))
    check_version(old, version)
    draft.remove(place, old)
    last = await draft.view.past.latest(place)
    return Deleted(old.path, (_author_of(old, last),))


async def _delete_with_contents(draft: Draft, place: Place, version: str | None) -> Deleted:
    """Put in a draft the deletion of a file, or of every file in a folder."""
    access = draft.view.access
    kind, files = await draft.files_at(place)
    if kind != "folder" or not all(access.may(file, "read") for file in files):
        # So that the answer tells nothing of what is at a path that may not be read.
        access.check(place, "delete")
    if kind != "folder":
        return await delete(draft, place, version)
    if version:
        raise ShelfError("bad_argument", f"{place.path} is a folder, which has no version. Leave version out.")
    if not all(access.may(file, "read") for file in files):
        raise ShelfError("denied", f"The policy does not let you delete all of {place.path}. Delete its files singly.")
    for file in files:
        access.check(file, "delete")
    latest = await draft.view.past.as_of(place.mount, [paths.fold(file.real) for file in files], LATEST)
    authors = []
    for file, old in zip(files, await draft.read_many(files), strict=True):
        if old:
            draft.remove(file, old)
            authors.append(_author_of(old, latest.get(paths.fold(file.real))))
    (found,) = await draft.view.locate([place])
    return Deleted(found.path, tuple(dict.fromkeys(authors)), len(authors))


def _author_of(file: File, last: Revision | None) -> str:
    return last.author if last and last.version == file.version else OUTSIDE
