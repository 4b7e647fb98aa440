"""A page of files, of matching lines, of passages or of tasks."""

from collections.abc import Iterable
from contextlib import aclosing
from datetime import datetime

from agentshelf.access.view import PassedOver, View
from agentshelf.context import tasks
from agentshelf.operations import listing, recall, search
from agentshelf.operations.checks import check_range
from agentshelf.paging import rows
from agentshelf.paging.pager import BODY_BYTES, Pager
from agentshelf.records import FoundLine, ListResult, RecallResult, SearchResult, TasksResult
from agentshelf.text.display import counted
from agentshelf.text.documents import is_notebook

PAGE_ITEMS = 200
LINE_CHARACTERS = 400
_TASK_NOTES = 5
_TASK_NOTE_BYTES = 3000


async def list_page(view: View, pattern: str | None, offset: int, tag: str | None) -> ListResult:
    check_range("offset", offset)
    found, notes = await listing.entries(view, pattern, min(offset + PAGE_ITEMS, listing.NO_LIMIT), tag)
    pager = Pager(rows.entry_row, PAGE_ITEMS)
    pager.fill(await view.with_authors(found[offset - 1 :]))
    if found and not pager.items:
        notes.append(_past_the_end(len(found)))
    return ListResult(
        entries=tuple(pager.items),
        count=len(pager.items),
        next_offset=pager.next_offset(offset),
        notes=tuple(notes),
        rows=tuple(pager.rows),
    )


async def search_page(view: View, query: search.Query, offset: int) -> SearchResult:
    check_range("offset", offset)
    found = search.Search(view, query, skip=offset - 1, line_characters=LINE_CHARACTERS)
    pager = Pager(_match_rows, PAGE_ITEMS)
    async with aclosing(found.matches()) as matches:
        async for match in matches:
            if pager.add(match):
                continue
            # The first match must always fit, or paging would never get past it. So it goes without its context.
            if pager.items or not pager.add([line for line in match if line.matched]):
                break
    notes = found.notes
    if found.skipped and not pager.items:
        notes.append(_past_the_end(found.skipped))
    notes += _notebook_note(match[0].path for match in pager.items)
    return SearchResult(
        lines=tuple(line for match in pager.items for line in match),
        count=len(pager.items),
        next_offset=pager.next_offset(offset),
        notes=(*notes, *found.passed_over.notes()),
        rows=tuple(pager.rows),
    )


async def recall_page(
    view: View, query: str, glob: str | None, limit: int, since: str | int | datetime | None, tag: str | None
) -> RecallResult:
    found, notes, pending = await recall.recall(view, query, glob, limit, since, tag)
    pager = Pager(rows.passage_rows, limit)
    pager.fill(found)
    count = len(pager.items)
    if pager.has_more:
        notes.append(f"Only the best {count} of {len(found)} passages fit in one answer. Narrow the query or glob.")
    notes += _notebook_note(passage.path for passage in pager.items)
    return RecallResult(
        passages=tuple(pager.items), count=count, pending=pending or None, notes=tuple(notes), rows=tuple(pager.rows)
    )


async def tasks_page(view: View, state: str | None, tag: str | None, assignee: str | None, offset: int) -> TasksResult:
    check_range("offset", offset)
    passed_over = PassedOver()
    board = await tasks.board(view, state, tag, passed_over, assignee=assignee)
    pager = Pager(rows.task_row, PAGE_ITEMS, BODY_BYTES - _TASK_NOTE_BYTES)
    pager.fill(board.record(*row) for row in board.rows[offset - 1 :])
    notes = board.notes[:_TASK_NOTES] + passed_over.notes()
    if len(board.notes) > _TASK_NOTES:
        notes.append(f"Mend those to see {counted(len(board.notes) - _TASK_NOTES, 'more fault')} in tasks.")
    if board.rows and not pager.items:
        notes.append(_past_the_end(len(board.rows)))
    return TasksResult(
        tasks=tuple(pager.items),
        count=len(pager.items),
        next_offset=pager.next_offset(offset),
        notes=tuple(notes),
        rows=tuple(pager.rows),
    )


def _notebook_note(paths: Iterable[str]) -> list[str]:
    if any(map(is_notebook, paths)):
        return ["In a notebook, line numbers count the text of its cells, and not the JSON that reading it shows."]
    return []


def _match_rows(match: list[FoundLine]) -> str:
    return "\n".join(map(rows.found_row, match))


def _past_the_end(count: int) -> str:
    return f"offset is past the end: the last one is {count}."
