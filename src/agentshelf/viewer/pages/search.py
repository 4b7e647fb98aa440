"""Searching a workspace, for exact text or for the passages that best match some words."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from starlette.responses import Response

from agentshelf.errors import ShelfError
from agentshelf.internal import searching
from agentshelf.records import Passage
from agentshelf.text.display import clip
from agentshelf.text.documents import is_document
from agentshelf.viewer.marks import Pieces, lines_of, mark_spans
from agentshelf.viewer.visit import Visit

FIRST_PASSAGES = 20
PAGE_LINES = 200
LINES_ROUND_THE_BEST = 3


@dataclass(frozen=True, slots=True, kw_only=True)
class _Results:
    """What was found: `files` with their numbered lines, or `passages` with theirs.

    `extent` is a sentence on how much of it is shown, if not all. `later` is the address of more.
    """

    files: Sequence[tuple[str, list[tuple[int, Pieces]]]] = ()
    passages: Sequence[tuple[Passage, list[tuple[int, Pieces]]]] = ()
    notes: Sequence[str] = ()
    extent: str | None = None
    later: str | None = None


async def show(visit: Visit) -> Response:
    def line_address(path: str, number: int) -> str:
        route = "/text" if is_document(path) else "/files"
        return f"{visit.link(route, path=path, line=number)}#L{number}"

    query = _query(visit)
    try:
        results, problem = await _search(visit, query), None
    except ShelfError as error:
        results, problem = _Results(), error.message
    is_pasted = "\n" in query
    return visit.page(
        "search",
        results=results,
        problem=problem,
        line_address=line_address,
        typed=" ".join(query.split()) if is_pasted else query,
        pasted=query if is_pasted else "",
    )


def _query(visit: Visit) -> str:
    """The text to look for. A browser takes the line ends out of a pasted one, so the script sends that too."""
    typed, pasted = visit.get("q"), visit.get("pasted")
    if "".join(typed.split()) == "".join(pasted.split()):
        typed = pasted
    return typed.replace("\r\n", "\n").strip("\n")


async def _search(visit: Visit, query: str) -> _Results:
    rows = [row.strip() for row in query.split("\n") if row.strip()]
    if not rows:
        return _Results()
    glob = await searching.glob_for(visit.as_owner, visit.get("glob").strip())
    if visit.get("how") in ("exact", "regex"):
        pattern = max(rows, key=len) if "\n" in query else query
        results = await _matching_lines(visit, pattern, glob)
        said = f"Each line is matched alone, so only the longest was looked for: {clip(pattern)}"
    else:
        results = await _best_passages(visit, query, glob)
        said = "Their words were looked for together, in any order."
    if len(rows) > 1:
        return replace(results, notes=[f"The text has {len(rows):,} lines. {said}", *results.notes])
    return results


async def _matching_lines(visit: Visit, pattern: str, glob: str | None) -> _Results:
    query = searching.Query(pattern, glob, literal=visit.get("how") == "exact", ignore_case=not visit.get("case"))
    first = visit.number("offset", 1)
    hits = await searching.matching_lines(visit.as_owner, query, first - 1, PAGE_LINES)
    files = []
    for path, found in groupby(hits.found, lambda hit: hit[0].path):
        files.append((path, [(line.line, mark_spans(line.text, spans)) for line, spans in found]))
    results = _Results(files=files, notes=hits.notes)
    shown = f"These are matches {first:,} to {first + len(hits.found) - 1:,}"
    if hits.has_more:
        return replace(results, extent=f"{shown}. There are more.", later=visit.link_here(offset=first + PAGE_LINES))
    if first > 1:
        return replace(results, extent=f"{shown}, the last." if files else "There are no more matches.")
    return results


async def _best_passages(visit: Visit, query: str, glob: str | None) -> _Results:
    count = searching.MOST_PASSAGES if visit.get("all") else FIRST_PASSAGES
    hits = await searching.best_passages(visit.as_owner, query, glob, count)
    passages = [(passage, _excerpt(passage, mark_spans(passage.text, spans))) for passage, spans in hits.found]
    results = _Results(passages=passages, notes=hits.notes)
    if not hits.has_more:
        return results
    if count == FIRST_PASSAGES:
        extent = f"These are the best {count} passages. There are more."
        return replace(results, extent=extent, later=visit.link_here(all=1))
    fix = "To see others, add words, name a folder under In, or choose Exact text."
    return replace(results, extent=f"Only the best {count} passages can be shown. {fix}")


def _excerpt(passage: Passage, pieces: Pieces) -> list[tuple[int, Pieces]]:
    """The numbered lines of a passage that have a marked word, or are near its best line and not empty."""
    shown = []
    for number, line in enumerate(lines_of(pieces), passage.first):
        is_near = abs(number - passage.line) <= LINES_ROUND_THE_BEST
        if any(is_marked or (is_near and text.strip()) for text, is_marked in line):
            shown.append((number, line))
    return shown
