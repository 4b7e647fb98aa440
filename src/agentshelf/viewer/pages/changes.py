"""A change's diff, and undoing one change or all of an author's."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from starlette.responses import Response

from agentshelf.access.past import Effect
from agentshelf.errors import ShelfError
from agentshelf.operations import history
from agentshelf.operations.undo import changes as undo
from agentshelf.records import FileChange
from agentshelf.storage.history import Selection
from agentshelf.text import diff
from agentshelf.viewer import marks
from agentshelf.viewer.visit import Visit
from agentshelf.viewer.workspaces import Spot

PAGE_FILES = 20
PAGE_ROWS = 1000


class _File(NamedTuple):
    """`source` is where it moved from, and `rows` works out its unified diff."""

    verb: str
    spot: Spot
    source: Spot | None
    rows: Callable[[], Awaitable[list[str]]]


@dataclass(frozen=True, slots=True)
class _Diffs:
    """One page of diffs, out of those of `count` files. `following` is the address of the next."""

    shown: list[tuple[_File, list[marks.Row]]]
    count: int
    following: str | None


async def show(visit: Visit) -> Response:
    view, spot = visit.workspaces.whole_store, visit.workspaces.spot
    await view.past.check_exists(number := visit.number("number"))
    effects = await view.past.effects(number)

    def file_of(effect: Effect) -> _File:
        revision = effect.revision
        source = spot(revision.tree, revision.other) if revision.other else None
        rows = partial(history.effect_rows, view, effect)
        return _File(revision.action, spot(revision.tree, revision.path), source, rows)

    return visit.page(
        "change",
        change=effects[0].revision,
        undoable=any(effect.revision.action != "baseline" for effect in effects),
        diffs=await _page_of(visit, [file_of(effect) for effect in effects]),
    )


async def undo_one(visit: Visit) -> Response:
    done = await undo.undo_one(visit.workspaces.whole_store, visit.number("number"), None)
    return visit.go("/change", number=done.change, done="undo")


async def preview(visit: Visit) -> Response:
    spot_of, since = visit.workspaces.spot_of, visit.moment("since")

    def file_of(file: FileChange) -> _File:
        source = spot_of(file.old_path) if file.action == "move" else None
        rows = partial(asyncio.to_thread, diff.of_files, file.old_path, file.old, file.path, file.new)
        return _File(file.action, spot_of(file.path), source, rows)

    diffs = problem = None
    selection = visit.tally.narrowed(Selection(visit.get("by"), since=since))
    if visit.get("by") and visit.get("since").strip():
        try:
            plan = await undo.undo_all(visit.workspaces.whole_store, selection, None, undo.Options(dry_run=True))
            diffs = await _page_of(visit, [file_of(file) for file in plan.files])
        except ShelfError as error:
            problem = error.message
    # The form names these very changes, though an age moves on and the author may make more.
    fixed = {"since": since if isinstance(since, int) else since.isoformat(), "before": selection.before}
    return visit.page("undo_all", diffs=diffs, problem=problem, fixed=fixed)


async def undo_all(visit: Visit) -> Response:
    if not all(map(visit.get, ("by", "since", "before"))):
        raise ShelfError("bad_argument", "Choose an author and a moment, and look at what would be undone first.")
    selection = Selection(visit.get("by"), since=visit.moment("since"), before=visit.number("before"))
    done = await undo.undo_all(visit.workspaces.whole_store, selection, None)
    if done.change is None:
        raise ShelfError("conflict", "There is nothing to undo: the files are already as they were.")
    return visit.go("/change", number=done.change, done="undo")


async def _page_of(visit: Visit, files: Sequence[_File]) -> _Diffs:
    first, start, room = visit.number("file"), visit.number("row"), PAGE_ROWS
    shown: list[tuple[_File, list[marks.Row]]] = []
    for index, file in enumerate(files[first:], first):
        if len(shown) == PAGE_FILES or not room:
            return _Diffs(shown, len(files), visit.again(file=index, row=None))
        rows, more = await asyncio.to_thread(marks.diff_rows, await file.rows(), start, room)
        shown.append((file, rows))
        if more:
            return _Diffs(shown, len(files), visit.again(file=index, row=start + room))
        start, room = 0, room - len(rows)
    return _Diffs(shown, len(files), None)
