"""Searching the lines of files."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from dataclasses import dataclass, field
from itertools import islice

from agentshelf.errors import ShelfError
from agentshelf.globs import Glob
from agentshelf.operations.checks import check_range, check_text
from agentshelf.operations.listing import clean_pattern, depth_note, passed_over_note
from agentshelf.records import BODY_BYTES, FoundLine, SearchResult
from agentshelf.search.scan import Hit, Pattern, PatternError, line_end, searchable
from agentshelf.text.display import byte_length, clip
from agentshelf.trees import Content
from agentshelf.view import View

PAGE_MATCHES = 200
MOST_CONTEXT = 5
PATTERN_LENGTH = 2000
LINE_CHARACTERS = 400
_SPECIAL = frozenset("\\.+*?()|[]{}^$")
_AS_TEXT = "The pattern found nothing as a regular expression, so it was taken as plain text."


@dataclass(frozen=True, slots=True)
class Query:
    pattern: str
    glob: str | None = None
    context: int = 0
    literal: bool = False
    ignore_case: bool = False


@dataclass(slots=True)
class Search:
    """One run of a query. `notes` and `passed`, the number of matches skipped, are complete once it has ended."""

    view: View
    query: Query
    skip: int = 0
    clipped: bool = True
    passed: int = 0
    notes: list[str] = field(default_factory=list)

    async def matches(self) -> AsyncGenerator[list[FoundLine]]:
        """Each match, with those lines round it that no earlier match has shown."""
        query = self.query
        _check(query)
        glob = await self._glob()
        problem, found = None, False
        for literal in (True,) if query.literal else (False, True) if _SPECIAL & set(query.pattern) else (False,):
            try:
                pattern = Pattern(query.pattern, literal=literal, ignore_case=query.ignore_case)
            except PatternError as error:
                problem = clip(str(error))
                continue
            async for files in self.view.walk(glob):
                groups = self._scan(pattern, files)
                while batch := await asyncio.to_thread(list, islice(groups, PAGE_MATCHES + 1)):
                    if not found and literal and not query.literal:
                        self.notes.append(_AS_TEXT)
                    found = True
                    for group in batch:
                        yield group
                    if len(batch) <= PAGE_MATCHES:
                        break
            if found or self.passed:
                return
        if problem:
            fix = "Escape special characters with \\, or set literal. There is no look-around or backreference."
            raise ShelfError("bad_pattern", f"The pattern is not RE2 syntax ({problem}), nor found as text. {fix}")
        if "\n" in query.pattern or "\\n" in query.pattern:
            self.notes.append("Each line is matched alone, so a line end in the pattern matches nothing.")

    async def _glob(self) -> Glob:
        clean = clean_pattern(self.view, self.query.glob or "**")
        if clean != "**" and await self.view.is_folder(clean):
            return await self.view.glob(f"{clean}/**" if clean else "**")
        glob = await self.view.glob(clean)
        self.notes += await depth_note(self.view, clean, glob)
        if clean != "**" and not self.notes and not await self.view.newest(glob, limit=1):
            self.notes.append(f"No file matches the glob {clip(clean)}.")
        return glob

    def _scan(self, pattern: Pattern, files: list[Content]) -> Iterator[list[FoundLine]]:
        for path, text in _candidates(pattern, files):
            hits = pattern.hits(text)
            shown, hit = 0, next(hits, None)
            while hit:
                following = next(hits, None)
                if self.passed < self.skip:
                    self.passed += 1
                    shown = hit.number
                else:
                    group = self._around(path, text, hit, shown, following)
                    shown = group[-1].line
                    yield group
                hit = following

    def _around(self, path: str, text: bytes, hit: Hit, shown: int, following: Hit | None) -> list[FoundLine]:
        def line(number: int, start: int, end: int, at: int) -> FoundLine:
            whole = text[start:end].decode()
            if self.clipped and len(whole) > LINE_CHARACTERS:
                whole = _clip_around(whole, len(text[start:at].decode(errors="ignore")))
            return FoundLine(path, number, whole, matched=number == hit.number)

        group = [line(hit.number, hit.start, hit.end, hit.at)]
        start, end = hit.start, hit.end
        for number in range(hit.number - 1, max(shown, hit.number - self.query.context - 1), -1):
            stop, start = start - 1, text.rfind(b"\n", 0, start - 1) + 1
            group.insert(0, line(number, start, stop, start))
        for number in range(hit.number + 1, hit.number + self.query.context + 1):
            if end + 1 >= len(text) or (following and number == following.number):
                break
            start, end = end + 1, line_end(text, end + 1)
            group.append(line(number, start, end, start))
        return group


async def search_files(view: View, query: Query, offset: int) -> SearchResult:
    check_range("offset", offset)
    search = Search(view.noting(), query, skip=offset - 1)
    lines: list[FoundLine] = []
    count, room, next_offset = 0, BODY_BYTES, None
    async with aclosing(search.matches()) as matches:
        async for group in matches:
            room -= sum(byte_length(found_row(line)) + 1 for line in group)
            if count == PAGE_MATCHES or (count and room < 0):
                next_offset = offset + count
                break
            # The first match must always fit, or paging would never get past it.
            lines += group if room >= 0 else [line for line in group if line.matched]
            count += 1
    if search.passed and not count:
        search.notes.append(f"offset is past the end: the last one is {search.passed}.")
    search.notes += passed_over_note(search.view)
    return SearchResult(lines=tuple(lines), count=count, next_offset=next_offset, notes=tuple(search.notes))


async def files_that_match(view: View, glob: Glob, pattern: Pattern) -> AsyncGenerator[str]:
    def scan(files: list[Content]) -> list[str]:
        return [path for path, text in _candidates(pattern, files) if next(pattern.hits(text), None)]

    async for files in view.walk(glob):
        for path in await asyncio.to_thread(scan, files):
            yield path


def found_row(line: FoundLine) -> str:
    mark = ":" if line.matched else "-"
    return f"{line.path}{mark}{line.line}{mark}{line.text}"


def _candidates(pattern: Pattern, files: list[Content]) -> Iterator[tuple[str, bytes]]:
    texts = [searchable(file.data) or b"" for file in files]
    return ((files[index].path, texts[index]) for index in pattern.candidates(texts))


def _check(query: Query) -> None:
    check_text(pattern=query.pattern)
    check_range("context", query.context, 0, MOST_CONTEXT)
    if not query.pattern:
        raise ShelfError("bad_argument", "pattern is empty. Give the text or regular expression to look for.")
    if len(query.pattern) > PATTERN_LENGTH:
        raise ShelfError("bad_pattern", f"A pattern may be {PATTERN_LENGTH:,} characters at most. Use a part of it.")


def _clip_around(line: str, column: int) -> str:
    start = max(0, min(column - LINE_CHARACTERS // 4, len(line) - LINE_CHARACTERS))
    end = start + LINE_CHARACTERS
    return "…" * (start > 0) + line[start:end] + "…" * (end < len(line))
