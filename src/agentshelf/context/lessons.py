"""Lessons: advice that is shown when its topic comes up."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from agentshelf import paths
from agentshelf.access.view import View
from agentshelf.config.settings import MOST_CONTEXT_BYTES
from agentshelf.context.budget import Part
from agentshelf.context.digest import Digest, page_of
from agentshelf.context.parts import Passage, Sentence, notes_part
from agentshelf.globs import Glob
from agentshelf.offload import offload
from agentshelf.text.display import clip, head, one_line
from agentshelf.text.frontmatter import Page, nests, words

TOPIC_CHARACTERS = 20_000
_MOST_SHOWN = 5
_MOST_PATTERNS = 50
_PATTERN_MEMORY = 512 * 1024
_LESSON = re.compile(r"lessons/(?:.*/)?(?!readme\.md\Z|[^/]*template)[^/]*\.md\Z")

Search = Callable[[bytes], object]


@dataclass(frozen=True, slots=True)
class Lesson:
    """Each of `keywords` is the folded text between its stars. One that is not active has none, and no patterns."""

    path: str
    body: str
    keywords: tuple[tuple[str, ...], ...] = ()
    patterns: tuple[Search, ...] = ()
    problems: tuple[str, ...] = ()

    def hits(self, folded: str, exact: bytes) -> int:
        by_pattern = sum(1 for search in self.patterns if search(exact))
        return by_pattern + sum(1 for pieces in self.keywords if pieces[0] in folded and _holds(folded, pieces))


def is_lesson(key: str) -> bool:
    return _LESSON.match(key) is not None


async def matching(view: View, topic: str | None) -> tuple[list[Lesson], list[str]]:
    """The best few lessons for a topic, and what is wrong with any lesson."""
    if not topic:
        return [], []
    every = await _digest.of(view, Glob("lessons/", _LESSON.match))
    exact = topic[:TOPIC_CHARACTERS].encode(errors="replace")
    folded = _fold(exact.decode())

    def ranked() -> list[Lesson]:
        scored = [(-hits, lesson.path, lesson) for lesson in every if (hits := lesson.hits(folded, exact))]
        return [lesson for *_, lesson in sorted(scored, key=lambda row: row[:2])[:_MOST_SHOWN]]

    problems = sorted(problem for lesson in every for problem in lesson.problems)
    return await offload(len(every) * len(exact), ranked), problems


def parts(lessons: list[Lesson], problems: list[str]) -> list[Part]:
    shown: list[Part] = [Passage(f"### {lesson.path}", lesson.body) for lesson in lessons]
    return [*[Sentence("## Lessons")] * bool(shown), *shown, *notes_part("Lessons to mend:", problems)]


async def notes_on(view: View, path: str) -> list[str]:
    """What is wrong with the lesson at a path, for the one who has just written it."""
    file = await view.read(await view.place(path, "read"))
    return list(_read(file.path, page_of(file.data)).problems) if file else []


def _read(path: str, page: Page) -> Lesson:
    if [status.lower() for status in words(page.fields.get("status"))] not in ([], ["active"]):
        return Lesson(path, "")
    problems, patterns = [page.problem] if page.problem else [], []
    match = page.fields.get("match") or {}
    if not isinstance(match, dict) or (not match and {"keywords", "patterns"} & page.fields.keys()):
        problems.append("keywords and patterns go under match, as in `match: {keywords: [git push]}`.")
    given = {key.lower(): value for key, value in match.items()} if isinstance(match, dict) else {}
    lists = {key: words(given.get(key)) for key in ("keywords", "patterns")}
    problems += [f"{key} cannot hold `key: value`. Put quotes round it." for key in lists if nests(given.get(key))]
    problems += [f"match has no {key[:-1]}. Write {key}." for key in lists if key[:-1] in given]
    problems += [f"Only the first {_MOST_PATTERNS} patterns count."] * (len(lists["patterns"]) > _MOST_PATTERNS)
    for expression in lists["patterns"][:_MOST_PATTERNS]:
        try:
            patterns.append(_compile(expression))
        except ValueError as error:
            problems.append(f"The pattern {clip(one_line(expression), 80)} is not RE2 syntax ({error}). Rewrite it.")
    # Stars alone would match every topic.
    split = (tuple(filter(None, _fold(keyword).split("*"))) for keyword in lists["keywords"])
    notes = tuple(f"{clip(path, 200)}: {clip(one_line(problem), 300)}" for problem in problems)
    body = head(page.body.strip(), MOST_CONTEXT_BYTES)
    return Lesson(path, body, tuple(dict.fromkeys(filter(None, split))), tuple(patterns), notes)


def _fold(text: str) -> str:
    return " ".join(paths.fold(text).replace("\u2019", "'").split())


def _holds(folded: str, pieces: tuple[str, ...]) -> bool:
    # A class of all letters is slow to compile, so that waits until the keyword has a chance.
    return all(piece in folded for piece in pieces) and (len(pieces) == 1 or bool(_starred(pieces)(folded.encode())))


@lru_cache(maxsize=256)
def _starred(pieces: tuple[str, ...]) -> Search:
    import re2

    try:
        return _compile(r"[\pL\pN\pM_]*".join(map(re2.escape, pieces)))
    except ValueError:
        return lambda text: None


def _compile(expression: str) -> Search:
    import re2

    options = re2.Options()
    options.log_errors = options.case_sensitive = False
    options.never_capture = True
    # A hook compiles every pattern at each prompt, and the time that takes grows with the memory allowed.
    options.max_mem = _PATTERN_MEMORY
    try:
        search: Search = re2.compile(expression.encode(errors="replace"), options).search
    except re2.error as error:
        raise ValueError(clip(error.args[0].decode(errors="replace"), 80)) from None
    return search


_digest = Digest(_read)
