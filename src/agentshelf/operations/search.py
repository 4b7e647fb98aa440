"""Searching the lines of files."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import NamedTuple

from agentshelf.access.documents import walk_texts
from agentshelf.access.view import PassedOver, View
from agentshelf.errors import ShelfError
from agentshelf.globs import EVERYTHING, Glob, all_under
from agentshelf.offload import Job
from agentshelf.operations.checks import check_range, check_text
from agentshelf.operations.listing import clean_pattern, depth_note
from agentshelf.records import FoundLine
from agentshelf.search.scan import LineMatch, Pattern, PatternError, is_plain_text, line_end, searchable, sift
from agentshelf.storage.trees.tree import Content
from agentshelf.text.display import clip

MOST_CONTEXT = 5
PATTERN_LENGTH = 2000
_FIRST_MATCHES = 201
_MOST_MATCHES = 4000
_MATCH_SECONDS = 1e-5
_SHOWING_SECONDS = 0.05
_BATCHES_AHEAD = 2
_SIMPLIFY = "Use a simpler pattern, with no long repeat such as {1000}, or search fewer files with a glob."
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
        return (False,) if is_plain_text(self.pattern) else (False, True)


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
        job = Job(self.view.access.author, _SIMPLIFY)
        problem = None
        found = False
        for literal in query.readings:
            try:
                pattern = Pattern(query.pattern, literal=literal, ignore_case=query.ignore_case)
                if pattern.is_large:
                    await job.scan(pattern.cost(0), pattern.check)
                else:
                    pattern.check()
            except PatternError as error:
                problem = clip(str(error))
                continue
            batches = walk_texts(self.view, glob, pattern.required_literals, self.passed_over, deadline)
            async with aclosing(self._groups(job, pattern, batches)) as found_groups:
                async for groups in found_groups:
                    if groups and not found and literal and not query.literal:
                        self.notes.append(_AS_TEXT)
                    for group in groups:
                        found = True
                        yield group
            if found or self.skipped:
                return
        if problem:
            # The owner's commands and pages have no argument of that name.
            as_text = "search for the exact text" if self.view.access.is_owner else "set literal"
            fix = f"Escape special characters with \\, or {as_text}. There is no look-around or backreference."
            raise ShelfError("bad_pattern", f"The pattern is not RE2 syntax ({problem}), nor found as text. {fix}")
        if "\n" in query.pattern or "\\n" in query.pattern:
            self.notes.append("Each line is matched alone, so a line end in the pattern matches nothing.")
        if not query.literal and "\\|" in query.pattern.replace("\\\\", ""):
            self.notes.append(
                'Here \\| is the character |, and not "or" as in grep. For "or", write | with no backslash.'
            )

    async def _groups(
        self, job: Job, pattern: Pattern, batches: AsyncIterator[list[Content]]
    ) -> AsyncGenerator[list[list[FoundLine]]]:
        """The matches in some batches of files, a list at a time."""
        scanner = _Scanner(pattern, self.query.context, self.line_characters)
        most = _FIRST_MATCHES
        async with aclosing(_candidates(job, pattern, batches)) as candidates:
            async for files, is_sifted in candidates:
                position: _Position | None = _Position()
                while position:
                    skip = self.skip - self.skipped
                    matching, showing = scanner.costs(files[position.file :], skip + most)
                    # Many matches are work for Python, and not for RE2.
                    run = job.run if showing > _SHOWING_SECONDS else job.scan
                    part = await run(matching + showing, scanner.scan, files, is_sifted, position, skip, most)
                    self.skipped += part.skipped
                    yield part.groups
                    position = part.rest
                    if position:
                        most = min(2 * most, _MOST_MATCHES)


class _Position(NamedTuple):
    """Where a scan goes on: at line `number`, which is at `start` in the file with the index `file`."""

    file: int = 0
    start: int = 0
    number: int = 1
    last_shown: int = 0


class _Part(NamedTuple):
    """What one scan found. `rest` is where the next match is, if it did not come to the end."""

    groups: list[list[FoundLine]]
    skipped: int
    rest: _Position | None


@dataclass(frozen=True, slots=True)
class _Scanner:
    """Finds matches and the lines round them. It knows of no store, so that it can go to a worker process."""

    pattern: Pattern
    context: int
    line_characters: int | None

    def costs(self, files: list[Content], matches: int) -> tuple[float, float]:
        """The seconds that a scan for so many matches takes at worst: in RE2, and in Python."""
        size = sum(len(file.data) for file in files)
        return self.pattern.cost(size), min(matches, size) * _MATCH_SECONDS

    def scan(self, files: list[Content], is_sifted: bool, position: _Position, skip: int, most: int) -> _Part:
        """Leave out `skip` matches from `position` on, and give up to `most`."""
        groups: list[list[FoundLine]] = []
        skipped = 0
        rest = files[position.file :]
        texts = [file.data for file in rest] if is_sifted else _texts(rest)
        for index in range(len(rest)) if is_sifted else self.pattern.candidates(texts):
            _, start, number, last_shown = position if index == 0 else _Position()
            matches = self.pattern.matching_lines(texts[index], start, number)
            match = next(matches, None)
            while match:
                if len(groups) == most:
                    return _Part(
                        groups, skipped, _Position(position.file + index, match.start, match.number, last_shown)
                    )
                following = next(matches, None)
                if skipped < skip:
                    skipped += 1
                    last_shown = match.number
                else:
                    groups.append(self._around(rest[index].path, texts[index], match, last_shown, following))
                    last_shown = groups[-1][-1].line
                match = following
        return _Part(groups, skipped, None)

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
        for number in range(match.number - 1, max(last_shown, match.number - self.context - 1), -1):
            stop = start - 1
            start = text.rfind(b"\n", 0, stop) + 1
            group.insert(0, line(number, start, stop, start))
        for number in range(match.number + 1, match.number + self.context + 1):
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
        return all_under(clean), []
    glob = await view.glob(clean)
    notes = await depth_note(view, clean, glob)
    if not notes and not await view.newest(glob, limit=1):
        notes.append(f"No file matches the glob {clip(clean)}.")
    return glob, notes


async def _candidates(
    job: Job, pattern: Pattern, batches: AsyncIterator[list[Content]]
) -> AsyncGenerator[tuple[list[Content], bool]]:
    """The files that may have a match, in order, and whether they went through `sift`."""
    # The first batch is often the only one, or fills the page.
    first = await anext(batches, None)
    if first:
        yield first, False
    # RE2 lets go of the GIL, so the others are sifted while more are read.
    sifting: deque[asyncio.Task[list[Content]]] = deque()
    try:
        async for files in batches:
            cost = pattern.cost(sum(len(file.data) for file in files))
            sifting.append(asyncio.create_task(job.scan(cost, sift, pattern, files)))
            while sifting and (sifting[0].done() or len(sifting) > _BATCHES_AHEAD):
                sifted = await sifting.popleft()
                if sifted:
                    yield sifted, True
        while sifting:
            sifted = await sifting.popleft()
            if sifted:
                yield sifted, True
    finally:
        for unwanted in sifting:
            unwanted.cancel()
        await asyncio.gather(*sifting, return_exceptions=True)


def _texts(files: list[Content]) -> list[bytes]:
    return [searchable(file.data) or b"" for file in files]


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
