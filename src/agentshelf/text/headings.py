"""The headings of a Markdown text, by CommonMark's rules. None is in frontmatter, code, a comment or a formula.

The first page of every long note needs them, and a parser takes seconds over a large file. So this looks only at the
few lines that can start or end such a block.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from agentshelf.text import frontmatter
from agentshelf.text.display import clip, one_line, whole_lines

_MARKDOWN = (".md", ".markdown", ".mdown", ".mkd", ".mdx", ".qmd", ".rmd")
_ROW_BYTES = 160
_LAST_ROW_BYTES = 40

# It starts with the line end before its line, which is several times quicker to look for than `^`. The two
# tests after the indent only save time.
_MARKED_LINE = re.compile(
    r"""\n(?P<indent>\ {0,3})(?=[-#=`~<$%*+_0-9])(?![-*+]\ [^-*`~\s])(?:
        (?P<hashes>\#{1,6})(?P<title>[ \t].*)?
      | (?P<underline>=+|-+)[ \t]*
      | (?P<rule>[-*_])[ \t]*(?:(?P=rule)[ \t]*){2,}
      | (?P<bullet>(?:[-*+]|[0-9]{1,9}[.)])\ {1,4})?(?P<fence>`{3,}+(?!.*`)|~{3,}+).*
      | (?P<opening><!--|\$\$|%%|<(?i:pre|script|style|textarea)\b).*
    )(?=\n)""",
    re.VERBOSE,
)
_NOT_A_PARAGRAPH = re.compile(r" {0,3}(?:[>|]|(?:[-*+]|[0-9]{1,9}[.)])(?:[ \t]|$)|</?[A-Za-z][^>]*>\s*$)")


class Heading(NamedTuple):
    """A heading, whose text is on the lines with the indexes `start:end`. An underlined one has two or more."""

    level: int
    title: str
    start: int
    end: int

    def __str__(self) -> str:
        return clip(one_line(f"{'#' * self.level} {self.title}".rstrip()), _ROW_BYTES)


def is_markdown(path: str) -> bool:
    return path.lower().endswith(_MARKDOWN)


def find(text: str) -> list[Heading]:
    """The headings of a text, in order."""
    return list(_scan("\n" + text.replace("\r\n", "\n") + "\n"))


def first_title(text: str) -> str:
    """The title of the first heading that has one, in a text with LF line ends. It is empty if there is none."""
    return next((heading.title for heading in _scan(f"\n{text}\n") if heading.title), "")


def outline(headings: Sequence[Heading], room: int) -> list[str]:
    """A row for each heading, as a read shows a line, within `room` bytes. The deepest levels are left out first."""

    def row(heading: Heading) -> str:
        return f"{heading.start + 1}\t{heading}"

    def fits(chosen: Sequence[Heading]) -> bool:
        return len(whole_lines(map(row, chosen), room - _LAST_ROW_BYTES)) == len(chosen)

    shown = headings
    while not fits(shown):
        deepest = max(heading.level for heading in shown)
        higher = [heading for heading in shown if heading.level < deepest]
        # A title alone is no outline.
        if len(higher) < 2:
            break
        shown = higher
    rows = whole_lines(map(row, shown), room - _LAST_ROW_BYTES)
    if rows and len(rows) < len(headings):
        rows.append(f"… and {len(headings) - len(rows):,} more headings")
    return rows


def _scan(text: str) -> Iterator[Heading]:
    """`text` has LF line ends, and one more before its first line and after its last."""
    # Where the last block that is known ends. No paragraph starts before that.
    done = max(frontmatter.length(text) - 1, 0)
    counted_to = index = 0
    unclosed: set[str] = set()
    while found := _MARKED_LINE.search(text, done):
        index += text.count("\n", counted_to, found.start())
        counted_to = found.start()
        end = found.end()
        if found["hashes"]:
            yield Heading(len(found["hashes"]), _without_closing_hashes(found["title"] or ""), index, index + 1)
        elif found["underline"]:
            title = _paragraph_at_end(text[done : found.start()], len(found["indent"]))
            if title:
                level = 1 if found["underline"].startswith("=") else 2
                yield Heading(level, " ".join(title), index - len(title), index + 1)
        elif found["fence"]:
            end = _end_of_code(text, found)
        elif found["opening"]:
            end = _end_of_raw_block(text, found, unclosed)
        done = end


def _without_closing_hashes(title: str) -> str:
    title = title.strip(" \t")
    bare = title.rstrip("#")
    return bare.rstrip(" \t") if not bare or bare.endswith((" ", "\t")) else title


def _paragraph_at_end(text: str, underline_indent: int) -> list[str]:
    """The lines of the paragraph that `text` ends with. There are none if it ends in a list, quote or table."""
    paragraph: list[str] = []
    for line in reversed(text.split("\n")):
        if not line.strip():
            break
        if _NOT_A_PARAGRAPH.match(line):
            return []
        paragraph.append(line)
    # An indented paragraph is code, or belongs to a list item.
    if paragraph and paragraph[-1].expandtabs(4).startswith(" " * min(underline_indent + 2, 4)):
        return []
    return [line.strip() for line in reversed(paragraph)]


def _end_of_code(text: str, opening: re.Match[str]) -> int:
    fence = opening["fence"]
    indent = len(opening["indent"]) + len(opening["bullet"] or "")
    closing = rf"\n {{0,{indent + 3}}}{fence}+[ \t]*(?=\n)"
    if opening["bullet"]:
        # Code in a list item also ends where the item does.
        closing += rf"|(?=\n {{0,{indent - 1}}}\S)"
    found = re.compile(closing).search(text, opening.end())
    return found.end() if found else len(text)


def _end_of_raw_block(text: str, opening: re.Match[str], unclosed: set[str]) -> int:
    """Where a comment, formula or script ends. One that is never closed is only a line, and is noted in `unclosed`."""
    mark = opening["opening"].lower()
    closing = mark
    if mark == "<!--":
        closing = "-->"
    elif mark.startswith("<"):
        closing = f"</{mark[1:]}>"
    found = None
    if closing not in unclosed:
        found = re.compile(re.escape(closing), re.IGNORECASE).search(text, opening.end("opening"))
    if found is None:
        unclosed.add(closing)
        return opening.end()
    return text.index("\n", found.end())
