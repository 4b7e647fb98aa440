"""Searching a workspace, for exact text or for the passages that best match some words."""

import re
from collections.abc import Callable
from contextlib import suppress
from itertools import groupby

import re2
from starlette.responses import Response

from agentshelf.errors import ShelfError
from agentshelf.operations import recall, search
from agentshelf.paging.lists import search_page
from agentshelf.search import words
from agentshelf.viewer import marks
from agentshelf.viewer.visit import Visit

PASSAGES = 20
_WORD = re.compile(r"[^\W_]+")


async def show(visit: Visit) -> Response:
    query, glob, found = visit.get("q"), visit.get("glob").strip() or None, {}
    try:
        if query.strip():
            found = await (_exact if visit.get("how") in ("exact", "regex") else _ranked)(visit, query, glob)
    except ShelfError as error:
        found = {"problem": error.message}
    empty: dict[str, object] = {"problem": None, "files": [], "passages": [], "notes": (), "later": None}
    return visit.page("search", 200, **empty | found)


async def _exact(visit: Visit, pattern: str, glob: str | None) -> dict[str, object]:
    query = search.Query(pattern, glob, literal=visit.get("how") == "exact", ignore_case=not visit.get("case"))
    result = await search_page(visit.view, query, visit.number("offset", 1))
    mark = _marker(query)
    files = [
        (path, [(line.line, mark(line.text)) for line in lines])
        for path, lines in groupby(result.lines, lambda line: line.path)
    ]
    return {
        "files": files,
        "notes": result.notes,
        "later": result.next_offset and visit.again(offset=result.next_offset),
    }


async def _ranked(visit: Visit, query: str, glob: str | None) -> dict[str, object]:
    count = recall.MOST_PASSAGES if visit.get("all") else PASSAGES
    passages, notes = await recall.recall(visit.view, query, glob, count)
    language = visit.view.indexer.settings.language
    terms = set(words.terms_of_query(query[: recall.QUERY_LENGTH], language))

    def mark(text: str) -> marks.Pieces:
        telling = {word for word in set(_WORD.findall(text)) if terms.intersection(words.terms_of_text(word, language))}
        return marks.marked(text, (found.span() for found in _WORD.finditer(text) if found[0] in telling))

    return {
        "passages": [(passage, mark(passage.text)) for passage in passages],
        "notes": notes,
        "later": len(passages) == count == PASSAGES and visit.again(all=1),
    }


def _marker(query: search.Query) -> Callable[[str], marks.Pieces]:
    """As in the search itself, an expression that finds nothing is taken as plain text."""
    patterns = []
    for literal in query.readings:
        options = re2.Options()
        options.log_errors, options.literal, options.case_sensitive = False, literal, not query.ignore_case
        with suppress(re2.error):
            patterns.append(re2.compile(query.pattern, options))

    def mark(text: str) -> marks.Pieces:
        spans = ([found.span() for found in pattern.finditer(text)] for pattern in patterns)
        return marks.marked(text, next(filter(None, spans), []))

    return mark
