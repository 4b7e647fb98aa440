"""A page of history, or of the diff of one change."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import TypeVar

from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.offload import Job
from agentshelf.operations import history, waiting
from agentshelf.operations.checks import check_range
from agentshelf.paging import rows
from agentshelf.paging.pager import Pager
from agentshelf.records import HistoryResult
from agentshelf.storage.history import ALL_CHANGES, Selection
from agentshelf.text.display import clip, moment, one_line, series

T = TypeVar("T")

PAGE_CHANGES = 50
_PAGE_DIFF_ROWS = 2000
_DIFF_ROW_BYTES = 10_000


async def history_page(
    view: View, path: str | None, change: int | None, offset: int, line: int | None, selection: Selection, wait: float
) -> HistoryResult:
    check_range("offset", offset)
    if change is not None:
        if line is not None or selection != ALL_CHANGES or wait:
            message = "change shows one diff, so it cannot go with line, by, since or wait. Leave it out."
            raise ShelfError("bad_argument", message)
        return await _diff_page(view, path, change, offset)
    if wait:
        await waiting.wait_for_change(view, path, line, selection, wait)
        revisions = waiting.awaited(view, path, line, selection)
    else:
        revisions = history.selected(view, path, line, selection)
    pager = Pager(rows.history_row, PAGE_CHANGES)
    pager.fill(await history.entries(view, await _window(revisions, offset, PAGE_CHANGES + 1)))
    undone = dict.fromkeys(f"{entry.change} (by {entry.undone_by})" for entry in pager.items if entry.undone_by)
    notes = []
    if undone:
        notes.append(f"Already undone: {series(list(undone), most=20)}.")
    if wait and offset == 1 and not pager.items:
        notes.append("No such change has come yet. To wait longer, call again with the same since.")
    return HistoryResult(
        entries=tuple(pager.items),
        count=len(pager.items),
        next_offset=pager.next_offset(offset),
        notes=tuple(notes),
        rows=tuple(pager.rows),
    )


async def _diff_page(view: View, path: str | None, change: int, offset: int) -> HistoryResult:
    effects = await history.effects(view, change, path)
    job = Job(view.access.author, history.DIFF_ADVICE)

    async def diff_rows() -> AsyncGenerator[str]:
        for effect in effects:
            for row in await history.effect_rows(view, effect, job):
                yield row

    pager = Pager[str](lambda row: clip(row, _DIFF_ROW_BYTES), _PAGE_DIFF_ROWS)
    pager.fill(await _window(diff_rows(), offset, _PAGE_DIFF_ROWS + 1))
    revision = effects[0].revision
    why = f": {rows.reason_column(revision.reason)}" if revision.reason else "."
    return HistoryResult(
        diff="\n".join(pager.rows),
        count=len(pager.rows),
        next_offset=pager.next_offset(offset),
        notes=(f"By {one_line(revision.author)} at {moment(revision.time)}{why}",),
        rows=tuple(pager.rows),
    )


async def _window(items: AsyncGenerator[T], offset: int, most: int) -> list[T]:
    """Up to `most` items, from the one at `offset`. The first is at 1."""
    found: list[T] = []
    async with aclosing(items):
        async for item in items:
            offset -= 1
            if offset <= 0:
                found.append(item)
            if len(found) == most:
                break
    return found
