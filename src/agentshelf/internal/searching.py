"""Searching for a person: what was found, and which parts of it made the search find it."""

import asyncio
import unicodedata
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from agentshelf import paths
from agentshelf.errors import ShelfError
from agentshelf.internal.activity import is_one_name
from agentshelf.operations import recall
from agentshelf.operations.recall import MOST_PASSAGES, QUERY_LENGTH
from agentshelf.operations.search import PATTERN_LENGTH, Query, Search
from agentshelf.records import FoundLine, Passage
from agentshelf.search import words
from agentshelf.search.marking import Span, word_spans
from agentshelf.search.scan import Pattern, PatternError
from agentshelf.text.display import clip
from agentshelf.workspace import Workspace

__all__ = ["MOST_PASSAGES", "Query"]

_LINE_CHARACTERS = 400

Found = TypeVar("Found", FoundLine, Passage)


@dataclass(frozen=True, slots=True)
class Hits(Generic[Found]):
    """Lines or passages, each with the spans of its text that matched, and whether there are or may be more."""

    found: list[tuple[Found, list[Span]]]
    has_more: bool
    notes: list[str]


async def glob_for(workspace: Workspace, typed: str) -> str | None:
    """The files that a person means. A bare name is looked for in every folder, unless a folder at the top has it."""
    view = workspace._view
    if not is_one_name(typed) or typed != paths.parse_pattern(typed) or await view.is_folder(typed):
        return typed or None
    for anywhere in (f"**/{typed}", f"**/{typed}/**"):
        if await view.newest(await view.glob(anywhere), limit=1):
            return anywhere
    return typed


async def matching_lines(workspace: Workspace, query: Query, skip: int, count: int) -> Hits[FoundLine]:
    """`count` lines after the first `skip`."""
    if len(query.pattern) > PATTERN_LENGTH:
        raise ShelfError("bad_pattern", f"That is over {PATTERN_LENGTH:,} characters long. Look for a part of it.")
    patterns, problem = [], None
    for literal in query.readings:
        try:
            pattern = Pattern(query.pattern, literal=literal, ignore_case=query.ignore_case)
            await asyncio.to_thread(pattern.check)
            patterns.append(pattern)
        except PatternError as error:
            problem = clip(str(error))
    # The search's own refusal would name an argument of the tool.
    to_run = replace(query, literal=True) if problem else query
    search = Search(workspace._view, to_run, skip, _LINE_CHARACTERS)
    lines: list[FoundLine] = []
    async with aclosing(search.matches()) as matches:
        async for group in matches:
            lines += group
            if len(lines) > count:
                break
    notes = [*search.notes, *search.passed_over.notes()]
    if problem and not lines and not search.skipped:
        fix = "Put a \\ before each special character. There is no look-around or backreference."
        raise ShelfError("bad_pattern", f"That is no regular expression ({problem}), nor found as exact text. {fix}")
    if problem:
        notes.append("That is no regular expression, so it was taken as exact text.")
    found = [(line, next(filter(None, (each.spans(line.text) for each in patterns)), [])) for line in lines[:count]]
    return Hits(found, len(lines) > count, notes)


async def best_passages(workspace: Workspace, query: str, glob: str | None, count: int) -> Hits[Passage]:
    """The best `count` passages. A Korean syllable is only known whole, so their text is in Unicode's composed form."""
    view = workspace._view
    recalled = await recall.recall(view, query, glob, min(count + 1, MOST_PASSAGES), advises_on_nothing=False)
    language = view.indexer.settings.language
    terms = set(words.terms_of_query(query[:QUERY_LENGTH], language))
    passages = [replace(each, text=unicodedata.normalize("NFC", each.text)) for each in recalled.passages[:count]]
    found = await asyncio.to_thread(lambda: [(each, word_spans(each.text, terms, language)) for each in passages])
    return Hits(found, len(recalled.passages) in (count + 1, MOST_PASSAGES), recalled.notes)
