"""Lessons: advice that is shown when its topic comes up."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from agentshelf import paths
from agentshelf.access.view import View
from agentshelf.config import projects
from agentshelf.context import gptme, project
from agentshelf.context.budget import Amount, Part
from agentshelf.context.parse_cache import ParseCache, read_markdown
from agentshelf.context.parts import Heading, LeftOut, TitledText, problems_part
from agentshelf.errors import MissingFolderError
from agentshelf.globs import Glob
from agentshelf.offload import offload
from agentshelf.text.display import clip, counted, one_line
from agentshelf.text.frontmatter import MarkdownFile, nests, words
from agentshelf.text.side_files import is_conflict_copy, is_side_file

TOPIC_CHARACTERS = 20_000
_MOST_SHOWN = 5
_MOST_PATTERNS = 50
_PATTERN_MEMORY = 512 * 1024
_FOLDER = "lessons/"
_IN_FOLDER = re.compile(project.TOP + _FOLDER)
_NAME = re.compile(r"(?!readme\.md\Z|.*template).*\.md\Z")
_NEVER_MATCHES = (
    "This is never shown, as it has no keywords or patterns. Add `match: {keywords: [...]}` to its frontmatter."
)

Matcher = Callable[[bytes], object]


@dataclass(frozen=True, slots=True)
class Lesson:
    """A lesson's advice, and the keywords and patterns that call it up. One that is not active has neither.

    A keyword is kept as the folded pieces of text between its stars.
    """

    path: str
    body: str
    keywords: tuple[tuple[str, ...], ...] = ()
    patterns: tuple[Matcher, ...] = ()
    problems: tuple[str, ...] = ()

    def count_matches(self, folded: str, exact: bytes) -> int:
        """How many patterns match a topic's `exact` bytes, plus how many keywords are in its `folded` text."""
        by_pattern = sum(1 for search in self.patterns if search(exact))
        by_keyword = sum(1 for pieces in self.keywords if pieces[0] in folded and _has_keyword(folded, pieces))
        return by_pattern + by_keyword


class Matches(NamedTuple):
    """The best few lessons for a topic, how many more match it, and what is wrong with any lesson."""

    best: Sequence[Lesson] = ()
    more: int = 0
    problems: Sequence[str] = ()


NONE = Matches()


@lru_cache(maxsize=8192)
def is_lesson(key: str, more_folders: tuple[str, ...] = ()) -> bool:
    """Whether a file is a lesson. `more_folders` are the `lesson_folders` of the workspace's gptme.toml."""
    if not (_IN_FOLDER.match(key) or key.startswith(more_folders)):
        return False
    return _NAME.match(key.rpartition("/")[2]) is not None and not (is_side_file(key) or is_conflict_copy(key))


async def matching(view: View, topic: str | None) -> Matches:
    """The lessons with the most matches come first, and among equals the project's."""
    if not topic:
        return NONE
    every = await _load(view)
    exact = topic[:TOPIC_CHARACTERS].encode(errors="replace")
    folded = _normalize(exact.decode())

    def ranked() -> list[Lesson]:
        counts = {lesson.path: lesson.count_matches(folded, exact) for lesson in every}
        matched = [lesson for lesson in every if counts[lesson.path]]
        matched.sort(key=lambda lesson: (-counts[lesson.path], projects.of_path(lesson.path) is None, lesson.path))
        return matched

    problems = sorted(problem for lesson in every for problem in lesson.problems)
    found = await offload(len(every) * len(exact), ranked)
    return Matches(found[:_MOST_SHOWN], len(found[_MOST_SHOWN:]), problems)


def parts(matches: Matches) -> list[Part]:
    """The block's section on lessons."""
    section: list[Part] = []
    if matches.best:
        section.append(Heading("## Lessons"))
    section += [TitledText(f"### {lesson.path}", lesson.body, "lesson") for lesson in matches.best]
    if matches.more:
        text = f"The topic also matches {counted(matches.more, 'more lesson')}."
        section.append(LeftOut(text, Amount(matches.more, "lesson")))
    section += problems_part("Lessons to mend:", matches.problems)
    return section


async def notes_on(view: View, path: str) -> list[str]:
    """What is wrong with the lesson at a path, for the one who has just written it."""
    file = await view.read_path(path)
    return list(_read(file.path, read_markdown(file.data)).problems) if file else []


async def _load(view: View) -> list[Lesson]:
    """Every lesson, once, even where folders overlap. The block says elsewhere which real folders are missing."""
    named = (await gptme.read(view)).lesson_folders
    found: dict[str, Lesson] = {}
    for folder in dict.fromkeys([*(top + _FOLDER for top in project.tops(view.access)), *named]):
        with suppress(MissingFolderError):
            for lesson in await _cache.load(view, Glob(folder, lambda key: is_lesson(key, named))):
                found[lesson.path] = lesson
    return list(found.values())


def _read(path: str, file: MarkdownFile) -> Lesson:
    status = [word.lower() for word in words(file.fields.get("status"))]
    if status and status != ["active"]:
        return Lesson(path, "")
    problems = [file.problem] if file.problem else []
    keywords, expressions = _read_match(file, problems)
    if len(expressions) > _MOST_PATTERNS:
        problems.append(f"Only the first {_MOST_PATTERNS} patterns count.")
    patterns = []
    for expression in expressions[:_MOST_PATTERNS]:
        try:
            patterns.append(_compile(expression))
        except ValueError as error:
            problems.append(f"The pattern {clip(one_line(expression), 80)} is not RE2 syntax ({error}). Rewrite it.")
    pieces = _split_at_stars(keywords)
    if not (pieces or patterns or problems):
        problems.append(_NEVER_MATCHES)
    return Lesson(
        path,
        body=file.body.strip(),
        keywords=pieces,
        patterns=tuple(patterns),
        problems=tuple(f"{clip(path, 200)}: {clip(one_line(problem), 300)}" for problem in problems),
    )


def _read_match(file: MarkdownFile, problems: list[str]) -> tuple[list[str], list[str]]:
    """The keywords and the patterns in the `match` field. What is wrong with it is added to `problems`."""
    match = file.fields.get("match") or {}
    given_at_the_top = not match and ("keywords" in file.fields or "patterns" in file.fields)
    if given_at_the_top or not isinstance(match, dict):
        problems.append("keywords and patterns go under match, as in `match: {keywords: [git push]}`.")
        return [], []
    given = {key.lower(): value for key, value in match.items()}
    for key in ("keywords", "patterns"):
        if nests(given.get(key)):
            problems.append(f"{key} cannot hold `key: value`. Put quotes round it.")
    for singular in ("keyword", "pattern"):
        if singular in given:
            problems.append(f"match has no {singular}. Write {singular}s.")
    return words(given.get("keywords")), words(given.get("patterns"))


def _split_at_stars(keywords: list[str]) -> tuple[tuple[str, ...], ...]:
    """The pieces of each different keyword."""
    split = []
    for keyword in keywords:
        pieces = tuple(filter(None, _normalize(keyword).split("*")))
        # Stars alone would match every topic.
        if pieces:
            split.append(pieces)
    return tuple(dict.fromkeys(split))


def _normalize(text: str) -> str:
    return " ".join(paths.fold(text).replace("\u2019", "'").split())


def _has_keyword(folded: str, pieces: tuple[str, ...]) -> bool:
    # A class of all letters is slow to compile, so that waits until the keyword has a chance.
    if not all(piece in folded for piece in pieces):
        return False
    return len(pieces) == 1 or bool(_compile_keyword(pieces)(folded.encode()))


@lru_cache(maxsize=256)
def _compile_keyword(pieces: tuple[str, ...]) -> Matcher:
    """A matcher for a keyword with stars, each of which stands for any part of one word."""
    import re2

    try:
        return _compile(r"[\pL\pN\pM_]*".join(map(re2.escape, pieces)))
    except ValueError:
        return lambda text: None


def _compile(expression: str) -> Matcher:
    import re2

    options = re2.Options()
    options.log_errors = False
    options.case_sensitive = False
    options.never_capture = True
    # A hook compiles every pattern at each prompt, and the time that takes grows with the memory allowed.
    options.max_mem = _PATTERN_MEMORY
    try:
        search: Matcher = re2.compile(expression.encode(errors="replace"), options).search
    except re2.error as error:
        raise ValueError(clip(error.args[0].decode(errors="replace"), 80)) from None
    return search


_cache = ParseCache(_read)
