"""Sections of a Markdown text: a heading, and all down to the next of its level or higher."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

from agentshelf import paths
from agentshelf.text import headings, lines
from agentshelf.text.diff import Hunk
from agentshelf.text.headings import Heading

INSIDE = " > "
"""Stands between a heading and one under it, as in `2.0 > Fixed`."""

_HASHES = re.compile(r"(#{1,6})\s*(.*?)(?:\s#+)?", re.DOTALL)
_MARKUP = re.compile(r"[*_`\\\[\]]|\{#[^{}]*\}|(?<=\])\([^()]*\)")


@dataclass(frozen=True, slots=True)
class Section:
    """The lines from `heading.start` to `end`, as indexes. Those from `text_end` on are blank.

    `following` is the heading that ends it, if the end of the text does not.
    """

    heading: Heading
    text_end: int
    end: int
    following: Heading | None


@dataclass(frozen=True, slots=True)
class Sectioned:
    """A text, as its lines and its headings."""

    lines: list[str]
    headings: list[Heading]

    @classmethod
    def of(cls, text: str) -> Self:
        return cls(lines.split(text), headings.find(text))

    def named(self, name: str) -> list[Heading]:
        """The headings that a caller may mean by `name`."""
        found = _matching(self.headings, name)
        if found or INSIDE not in name:
            return found
        outer, *inner = name.split(INSIDE)
        found = _matching(self.headings, outer)
        for part in inner:
            found = _matching(_under(self.headings, set(found)), part)
        return found

    def section(self, heading: Heading) -> Section:
        later = (other for other in self.headings if other.start > heading.start)
        following = next((other for other in later if other.level <= heading.level), None)
        end = text_end = following.start if following else len(self.lines)
        while not self.lines[text_end - 1].strip():
            text_end -= 1
        return Section(heading, text_end, end, following)

    def parent(self, heading: Heading) -> Heading | None:
        above = (other for other in reversed(self.headings) if other.start < heading.start)
        return next((other for other in above if other.level < heading.level), None)

    def text(self, section: Section) -> str:
        """A section's text, without the blank lines after it. Those change when a section is added below."""
        return lines.finished("".join(self.lines[section.heading.start : section.text_end]), self._ending(section))

    def lacks_heading(self, section: Section, content: str) -> bool:
        """Whether `content` is only a body, which in a section's place would become part of the section above."""
        heading = section.heading
        for other in headings.find(content):
            if other.level <= heading.level or _plain(other.title) == _plain(heading.title):
                return False
        return bool(content.strip())

    def replaced(self, section: Section, content: str) -> tuple[str, Hunk]:
        """The text with `content` in a section's place, and the lines in which the two differ.

        The blank lines after the section stay, unless `content` is empty or ends with its own.
        """
        new = lines.split(content)
        end = section.text_end if new and new[-1].strip() else section.end
        return self._spliced(section, section.heading.start, end, content)

    def appended(self, section: Section, content: str) -> tuple[str, Hunk]:
        """The text with `content` after a section's last line of text, and the lines in which the two differ."""
        return self._spliced(section, section.text_end, section.text_end, content)

    def _spliced(self, section: Section, start: int, end: int, content: str) -> tuple[str, Hunk]:
        above, below = "".join(self.lines[:start]), "".join(self.lines[end:])
        ending = self._ending(section)
        content = lines.with_endings(content, ending)
        if content:
            above = lines.finished(above, ending)
        if below:
            content = lines.finished(content, ending)
        following = section.following
        is_underlined = following and following.start == end and following.end - following.start > 1
        if is_underlined and content and lines.split(content)[-1].strip():
            # Text directly above an underlined heading would become part of its title.
            content += ending
        return above + content + below, Hunk(start, end, start, start + lines.count(content))

    def _ending(self, section: Section) -> str:
        return lines.ending(self.lines[section.heading.start]) or lines.ending(self.lines[0]) or "\n"


def _matching(candidates: Sequence[Heading], name: str) -> list[Heading]:
    """Those with this title. If none has it as written, emphasis, code marks and links are set aside."""
    name = " ".join(name.split())
    marked = _HASHES.fullmatch(name)
    for spelling in (_plain, _without_markup):
        # A title can start with a `#` of its own, as `#1 fan` does.
        found = _titled(candidates, name, spelling)
        if marked and not found:
            found = _titled(candidates, marked[2], spelling)
            found = [heading for heading in found if heading.level == len(marked[1])] or found
        if found:
            return found
    return []


def _titled(candidates: Sequence[Heading], title: str, spelling: Callable[[str], str]) -> list[Heading]:
    wanted = spelling(title)
    return [heading for heading in candidates if spelling(heading.title) == wanted]


def _under(every: Sequence[Heading], outer: set[Heading]) -> list[Heading]:
    """The headings in the sections of the `outer` ones."""
    found = []
    level = None
    for heading in every:
        if level is not None and heading.level > level:
            found.append(heading)
        else:
            level = heading.level if heading in outer else None
    return found


def _plain(title: str) -> str:
    return " ".join(paths.fold(title).split())


def _without_markup(title: str) -> str:
    return _plain(_MARKUP.sub("", title))
