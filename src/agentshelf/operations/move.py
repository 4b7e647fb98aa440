"""Moving a file, or a folder with all that is in it."""

from functools import partial

from agentshelf import paths
from agentshelf.access.draft import Draft, make_change
from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.operations.advice import named_like_a_mount
from agentshelf.operations.checks import check_text, free_name
from agentshelf.operations.links import mending
from agentshelf.operations.links.mending import LinkReport, LinkWork, Move
from agentshelf.operations.missing import not_found
from agentshelf.records import MoveResult
from agentshelf.text.display import clip


class NothingToMoveError(Exception):
    """Leaves the transaction, so that names like the missing one are looked for while other writers go on."""


async def move_file(
    view: View, path: str, to: str, links: bool, reason: str | None, *, version: str | None = None
) -> tuple[MoveResult, LinkReport]:
    """Make a move as a change of its own. With `links`, that change also mends the links that it would break.

    With a `version`, the path must be that of a file which still has it.
    """
    check_text(reason=reason)
    # Rights are asked for each file, as a rule such as write_file(done/*) does not cover the folder itself.
    source, target = await view.place(path, None), await view.place(to, None)
    mounts = {source.mount, target.mount}
    if links:
        mounts |= {
            mount for mount in view.access.agent.mounts if view.access.may_write_in(mount) and not mount.is_missing
        }
    work = LinkWork(view)
    operation = partial(move, source=source, target=target, links=work if links else None, version=version)
    try:
        change, (moved, report) = await make_change(view, list(mounts), reason, operation, job=work.job)
    except NothingToMoveError:
        raise await not_found(view, source, or_folder=True) from None
    try:
        report = report or await mending.report_on(view, moved)
        await mending.add_other_mentions(view, moved, report)
    except ShelfError:
        # The move is made, so reporting a failure would be untrue.
        report = report or LinkReport()
        report.is_complete = False
    notes = await named_like_a_mount(view, moved.destination, len(moved.files))
    return MoveResult(path=moved.destination.path, change=change, moved=len(moved.files), notes=tuple(notes)), report


async def move(
    draft: Draft, source: Place, target: Place, *, links: LinkWork | None = None, version: str | None = None
) -> tuple[Move, LinkReport | None]:
    """Put a move in a draft. With `links` there is a report on them too."""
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
    olds = await draft.read_many(files)
    if version and (kind != "file" or not olds[0] or olds[0].version != version):
        raise ShelfError("conflict", f"{source.path} has changed since that version.")
    moved = Move(source, destination, kind == "folder", list(filter(None, olds)))
    mended, report = await mending.mend(draft, moved, links) if links else ({}, None)
    for place, old, ending in zip(files, olds, endings, strict=True):
        if old:
            paths.parse(destination.path + ending)
            draft.move(place, old, destination.below(ending), mended.get(old.path, old.data))
    return moved, report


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
