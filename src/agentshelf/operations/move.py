"""Moving a file, or a folder with all that is in it."""

from contextlib import aclosing
from dataclasses import dataclass
from functools import partial

from agentshelf import paths
from agentshelf.access.draft import Draft, make_change
from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.globs import EVERYTHING
from agentshelf.operations.checks import check_text, free_name
from agentshelf.operations.missing import not_found
from agentshelf.operations.search import files_that_match
from agentshelf.records import MoveResult
from agentshelf.search.scan import mention_of
from agentshelf.text.display import clip, series

_MENTIONS_NAMED = 10


class NothingToMoveError(Exception):
    """Leaves the transaction, so that names like the missing one are looked for while other writers go on."""


@dataclass(frozen=True, slots=True)
class Moved:
    """`path` is the new path in its real spelling, and `count` is the number of files."""

    path: str
    is_folder: bool
    count: int


async def move_file(view: View, path: str, to: str, reason: str | None) -> MoveResult:
    """Make a move as a change of its own."""
    check_text(reason=reason)
    # Rights are asked for each file, as a rule such as write_file(done/*) does not cover the folder itself.
    source, target = await view.place(path, None), await view.place(to, None)
    mounts = [source.mount, target.mount]
    try:
        change, moved = await make_change(view, mounts, reason, partial(move, source=source, target=target))
    except NothingToMoveError:
        raise await not_found(view, source, or_folder=True) from None
    notes = await _mentions(view, source, moved.is_folder) if source.key != target.key else ()
    return MoveResult(path=moved.path, change=change, moved=moved.count, notes=notes)


async def move(draft: Draft, source: Place, target: Place) -> Moved:
    """Put a move in a draft."""
    access = draft.view.access
    if target.key.startswith(f"{source.key}/"):
        raise ShelfError("bad_path", f"{source.path} cannot be moved into itself. Name a place outside it.")
    kind, files = await draft.files_at(source)
    if not files:
        access.check(source, "delete")
        raise NothingToMoveError
    if not all(access.may(place, "read") for place in files):
        access.check(source, "delete")
        raise ShelfError("denied", f"The policy does not let you move all of {source.path}. Move its files singly.")
    # What follows the source in each file's path: nothing for a file, and else a slash and the rest.
    depth = source.inner.count("/") + 1
    endings = ["".join(f"/{name}" for name in place.inner.split("/")[depth:]) for place in files]
    for ending in endings:
        access.check(target.below(ending), "add")
    destination = await _destination(draft, source, files[0].inner.removesuffix(endings[0]), target)
    for place, old, ending in zip(files, await draft.read_many(files), endings, strict=True):
        if old:
            paths.parse(destination.path + ending)
            draft.move(place, old, destination.below(ending), old.data)
    return Moved(destination.path, kind == "folder", len(files))


async def _destination(draft: Draft, source: Place, spelt: str, target: Place) -> Place:
    """The real spelling of the new path, which must be free, or the old path with its last name spelt anew."""
    if source.key == target.key:
        respelt = spelt[: spelt.rfind("/") + 1] + target.asked.rpartition("/")[2]
        if respelt != spelt:
            return Place(target.mount, respelt)
    (found,) = await draft.locate([target])
    if found.kind in ("file", "folder"):
        taken = found.path if draft.view.access.may(target, "read") else target.path
        hint = f", such as {clip(taken)}/{clip(spelt.rpartition('/')[2])}" if found.kind == "folder" else ""
        raise ShelfError("exists", f"{taken} already exists. Give a full new path that is free{hint}.")
    return target.spelt(await free_name(draft, target))


async def _mentions(view: View, source: Place, is_folder: bool) -> tuple[str, ...]:
    """A note on the files whose links the move has broken. The move is made, so this must not fail."""
    found: list[str] = []
    try:
        async with aclosing(files_that_match(view, EVERYTHING, mention_of(source.inner, is_folder))) as files:
            async for path in files:
                if len(found) == _MENTIONS_NAMED:
                    found.append("others")
                    break
                found.append(clip(path, 300))
    except ShelfError:
        return ("Files that mention the old path could not be looked for.",)
    if not found:
        return ()
    return (f"The old path is still mentioned in {series(found, most=len(found))}.",)
