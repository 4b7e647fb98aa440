"""Searching a workspace, for exact text or for the passages that best match some words."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from starlette.responses import Response

from agentshelf.errors import ShelfError
from agentshelf.internal import highlights
from agentshelf.internal.files import Query, all_passages
from agentshelf.records import Passage
from agentshelf.viewer.marks import Pieces, mark_spans
from agentshelf.viewer.visit import Visit

FIRST_PASSAGES = 20


@dataclass(frozen=True, slots=True, kw_only=True)
class _Results:
    """What was found: `files` with their numbered lines, or `passages`. `later` is the address of more."""

    files: Sequence[tuple[str, list[tuple[int, Pieces]]]] = ()
    passages: Sequence[tuple[Passage, Pieces]] = ()
    notes: Sequence[str] = ()
    later: str | None = None


async def show(visit: Visit) -> Response:
    query, glob = visit.get("q"), visit.get("glob").strip() or None
    try:
        if not query.strip():
            results = _Results()
        elif visit.get("how") in ("exact", "regex"):
            results = await _matching_lines(visit, query, glob)
        else:
            results = await _best_passages(visit, query, glob)
    except ShelfError as error:
        return visit.page("search", results=_Results(), problem=error.message)
    return visit.page("search", results=results, problem=None)


async def _matching_lines(visit: Visit, pattern: str, glob: str | None) -> _Results:
    literal, ignore_case = visit.get("how") == "exact", not visit.get("case")
    found = await visit.as_owner.search_files(
        pattern, glob=glob, literal=literal, ignore_case=ignore_case, offset=visit.number("offset", 1)
    )
    find_matches = highlights.match_finder(Query(pattern, literal=literal, ignore_case=ignore_case))
    files = []
    for path, lines in groupby(found.lines, lambda line: line.path):
        files.append((path, [(line.line, mark_spans(line.text, find_matches(line.text))) for line in lines]))
    later = visit.link_here(offset=found.next_offset) if found.next_offset else None
    return _Results(files=files, notes=found.notes, later=later)


async def _best_passages(visit: Visit, query: str, glob: str | None) -> _Results:
    limit = highlights.MOST_PASSAGES if visit.get("all") else FIRST_PASSAGES
    found, notes = await all_passages(visit.as_owner, query, glob, limit, since=None)
    find_words = highlights.word_finder(visit.as_owner, query)
    passages = [(passage, mark_spans(passage.text, find_words(passage.text))) for passage in found]
    may_have_more = limit == FIRST_PASSAGES and len(found) == limit
    return _Results(passages=passages, notes=notes, later=visit.link_here(all=1) if may_have_more else None)
