"""Searching the lines of files."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Iterable, Iterator
from contextlib import aclosing
from dataclasses import dataclass, field
from itertools import islice

from agentshelf.access.documents import walk_texts
from agentshelf.access.view import PassedOver, View
from agentshelf.errors import ShelfError
from agentshelf.globs import EVERYTHING, Glob
from agentshelf.operations.checks import check_range, check_text
from agentshelf.operations.listing import clean_pattern, depth_note
from agentshelf.records import FoundLine
from agentshelf.search.scan import LineMatch, Pattern, PatternError, line_end, searchable
from agentshelf.storage.trees.tree import Content
from agentshelf.text.display import clip

MOST_CONTEXT = 5
PATTERN_LENGTH = 2000
_BATCH_MATCHES = 201
_BATCHES_AHEAD = 2
_SPECIAL = frozenset("\\.+*?()|[]{}^$")
_AS_TEXT = "The pattern found nothing as a regular expression, so it was taken as plain text."


@dataclass(frozen=True, slots=True)
class Query:
    """What to search for. `context` is the number of lines to show before and after each match."""

    pattern: str
    glob: str | None = None
    context: int = 0
    literal: bool = False
    ignore_case: bool = False

    @property
    def readings(self) -> tuple[bool, ...]:
        """For each try, whether the pattern is plain text. An expression that finds nothing is tried as text."""
        if self.literal:
            return (True,)
        return (False,) if _SPECIAL.isdisjoint(self.pattern) else (False, True)


@dataclass(slots=True)
class Search:
    """One run of a query. The last three attributes are its results, and are complete once it has ended.

    Attributes:
        skip: How many matches to leave out at the start.
        line_characters: The length to which a line is cut round its match, if any.
        skipped: How many matches were left out.
    """

    view: View
    query: Query
    skip: int = 0
    line_characters: int | None = None
    skipped: int = 0
    notes: list[str] = field(default_factory=list)
    passed_over: PassedOver = field(default_factory=PassedOver)

    async def matches(self) -> AsyncGenerator[list[FoundLine]]:
        """Each match, with those lines round it that no earlier match has shown."""
        query = self.query
        _check(query)
        glob, notes = await glob_to_search(self.view, query.glob)
        self.notes += notes
        deadline = self.view.indexer.documents.deadline()
        problem = None
        found = False
        for literal in query.readings:
            try:
                pattern = Pattern(query.pattern, literal=literal, ignore_case=query.ignore_case)
            except PatternError as error:
                problem = clip(str(error))
                continue
            async with aclosing(_candidates(self.view, glob, pattern, self.passed_over, deadline)) as batches:
                async for files in batches:
                    groups = self._scan(pattern, files)
                    while batch := await asyncio.to_thread(list, islice(groups, _BATCH_MATCHES)):
                        if not found and literal and not query.literal:
                            self.notes.append(_AS_TEXT)
                        found = True
                        for group in batch:
                            yield group
                        if len(batch) < _BATCH_MATCHES:
                            break
            if found or self.skipped:
                return
        if problem:
            fix = "Escape special characters with \\, or set literal. There is no look-around or backreference."
            raise ShelfError("bad_pattern", f"The pattern is not RE2 syntax ({problem}), nor found as text. {fix}")
        if "\n" in query.pattern or "\\n" in query.pattern:
            self.notes.append("Each line is matched alone, so a line end in the pattern matches nothing.")
        if not query.literal and "\\|" in query.pattern.replace("\\\\", ""):
            self.notes.append(
                'Here \\| is the character |, and not "or" as in grep. For "or", write | with no backslash.'
            )

    def _scan(self, pattern: Pattern, files: Iterable[Content]) -> Iterator[list[FoundLine]]:
        for path, text in files:
            matches_in_file = pattern.matching_lines(text)
            last_shown = 0
            match = next(matches_in_file, None)
            while match:
                following = next(matches_in_file, None)
                if self.skipped < self.skip:
                    self.skipped += 1
                    last_shown = match.number
                else:
                    group = self._around(path, text, match, last_shown, following)
                    last_shown = group[-1].line
                    yield group
                match = following

    def _around(
        self, path: str, text: bytes, match: LineMatch, last_shown: int, following: LineMatch | None
    ) -> list[FoundLine]:
        """A match with its lines of context, which stop short of line `last_shown` and of the `following` match."""

        def line(number: int, start: int, end: int, at: int) -> FoundLine:
            whole = text[start:end].decode()
            if self.line_characters and len(whole) > self.line_characters:
                column = len(text[start:at].decode(errors="ignore"))
                whole = _clip_around(whole, column, self.line_characters)
            return FoundLine(path, number, whole, matched=number == match.number)

        group = [line(match.number, match.start, match.end, match.at)]
        start, end = match.start, match.end
        for number in range(match.number - 1, max(last_shown, match.number - self.query.context - 1), -1):
            stop = start - 1
            start = text.rfind(b"\n", 0, stop) + 1
            group.insert(0, line(number, start, stop, start))
        for number in range(match.number + 1, match.number + self.query.context + 1):
            if end + 1 >= len(text) or (following and number == following.number):
                break
            start = end + 1
            end = line_end(text, start)
            group.append(line(number, start, end, start))
        return group


async def glob_to_search(view: View, pattern: str | None) -> tuple[Glob, list[str]]:
    """A glob in which a folder means all that is under it, and notes on what the caller may have meant."""
    clean = clean_pattern(view, pattern or "**")
    if clean == "**":
        return EVERYTHING, []
    if await view.is_folder(clean):
        return await view.glob(f"{clean}/**" if clean else "**"), []
    glob = await view.glob(clean)
    notes = await depth_note(view, clean, glob)
    if not notes and not await view.newest(glob, limit=1):
        notes.append(f"No file matches the glob {clip(clean)}.")
    return glob, notes


async def _candidates(
    view: View, glob: Glob, pattern: Pattern, passed_over: PassedOver, deadline: float
) -> AsyncGenerator[Iterable[Content]]:
    """The files that may have a match, as searchable text and in order. Go through each batch in a thread."""

    def sift(files: list[Content]) -> Iterator[Content]:
        texts = [searchable(file.data) or b"" for file in files]
        for index in pattern.candidates(texts):
            yield Content(files[index].path, texts[index])

    batches = walk_texts(view, glob, pattern.required_literals, passed_over, deadline)
    # The first batch is often the only one, or fills the page.
    first = await anext(batches, None)
    if first:
        yield sift(first)
    # RE2 lets go of the GIL, so the others are sifted while more are read.
    sifting: deque[asyncio.Future[list[Content]]] = deque()
    try:
        async for files in batches:
            sifting.append(asyncio.get_running_loop().run_in_executor(None, list, sift(files)))
            while sifting and (sifting[0].done() or len(sifting) > _BATCHES_AHEAD):
                sifted = await sifting.popleft()
                if sifted:
                    yield sifted
        while sifting:
            sifted = await sifting.popleft()
            if sifted:
                yield sifted
    finally:
        for unwanted in sifting:
            unwanted.cancel()


def _check(query: Query) -> None:
    check_text(pattern=query.pattern)
    check_range("context", query.context, 0, MOST_CONTEXT)
    if not query.pattern:
        raise ShelfError("bad_argument", "pattern is empty. Give the text or regular expression to look for.")
    if len(query.pattern) > PATTERN_LENGTH:
        raise ShelfError("bad_pattern", f"A pattern may be {PATTERN_LENGTH:,} characters at most. Use a part of it.")


def _clip_around(line: str, column: int, length: int) -> str:
    start = max(0, min(column - length // 4, len(line) - length))
    before = "…" if start > 0 else ""
    after = "…" if start + length < len(line) else ""
    return before + line[start : start + length] + after
