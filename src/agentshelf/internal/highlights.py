"""Which parts of a text made a search find it."""

import re
from collections.abc import Callable
from contextlib import suppress

from agentshelf.operations.recall import MOST_PASSAGES, QUERY_LENGTH
from agentshelf.operations.search import Query
from agentshelf.search import words
from agentshelf.search.scan import Pattern, PatternError
from agentshelf.workspace import Workspace

__all__ = ["MOST_PASSAGES"]

Spans = list[tuple[int, int]]
"""The start and the end of some parts of a text, in characters and in order."""

_WORD = re.compile(r"[^\W_]+")


def match_finder(query: Query) -> Callable[[str], Spans]:
    """A function that finds the matches of `search_files` in one of the lines that it gave."""
    patterns = []
    for literal in query.readings:
        with suppress(PatternError):
            pattern = Pattern(query.pattern, literal=literal, ignore_case=query.ignore_case)
            pattern.check()
            patterns.append(pattern)

    def find(line: str) -> Spans:
        for pattern in patterns:
            spans = pattern.spans(line)
            if spans:
                return spans
        return []

    return find


def word_finder(workspace: Workspace, query: str) -> Callable[[str], Spans]:
    """A function that finds the words of a `recall` query, in any of their forms, in a passage."""
    language = workspace._view.indexer.settings.language
    terms = set(words.terms_of_query(query[:QUERY_LENGTH], language))

    def find(passage: str) -> Spans:
        distinct = set(_WORD.findall(passage))
        wanted = {word for word in distinct if terms.intersection(words.terms_of_text(word, language))}
        return [match.span() for match in _WORD.finditer(passage) if match[0] in wanted]

    return find
