"""Mistakes that models make when they write a file back."""

import json
import re
from collections import Counter

from agentshelf.text import lines

_FOOTER_LINES = 10
_END_LINES = 5
_END_CHARACTERS = 100
_NUMBERED = re.compile(r"^ *(\d{1,9})\t(.*?)\r?$", re.MULTILINE)
# A backslash before it escapes the backslash, and after a drive it starts the name of a folder.
_ESCAPED_LINE_END = re.compile(r"(?<!\\)\\n")
_WINDOWS_PATH = re.compile(r"\b[A-Za-z]:\\(?!n\\n)\S*")


def has_escaped_line_ends(content: str) -> bool:
    """Whether `content` has a backslash and an `n` where it seems to mean a line end, and has no real line end."""
    if "\n" in content or "\\n" not in content or not _ESCAPED_LINE_END.search(_WINDOWS_PATH.sub("", content)):
        return False
    # In JSON that is how a line end is written.
    try:
        json.loads(content)
    except (ValueError, RecursionError):
        return True
    return False


def carries_line_numbers(content: str, text: str) -> bool:
    """Whether `content` is lines of `text` with the `N<TAB>` that a read puts before them.

    A table whose first column counts is not: what follows its numbers is not the file's own lines.
    """
    if "\t" not in content:
        return False
    numbered = [(int(number), rest) for number, rest in _NUMBERED.findall(content) if rest.strip()]
    if not numbered:
        return False
    have = [lines.bare(line) for line in lines.split(text)]
    known = set(have)
    own = [(number, rest) for number, rest in numbered if rest in known and f"{number}\t{rest}" not in known]
    in_place = sum(0 < number <= len(have) and have[number - 1] == rest for number, rest in own)
    most_of_them = 2 * len(own) >= min(len(numbered), sum(bool(line.strip()) for line in have))
    # One line proves little, unless it has its own number and is most of what was sent. More may be renumbered.
    return most_of_them and (len(own) > 1 or (in_place > 0 and 2 * len(numbered) > content.strip().count("\n")))


def dropped_lines(old: list[str], new: list[str]) -> list[int]:
    """The indexes of the `old` lines that `new` does not hold. Of equal lines, the first ones count as kept."""
    left = Counter(map(lines.bare, new))
    dropped = []
    for index, line in enumerate(map(lines.bare, old)):
        left[line] -= 1
        if left[line] < 0:
            dropped.append(index)
    return dropped


def is_first_page_only(old: list[str], first_page: str, content: str) -> bool:
    """Whether `content` keeps the end of the first page of a longer text, and nothing that comes after that."""
    new, shown = lines.split(content), lines.split(first_page)
    if lines.is_unfinished(first_page):
        # The page is the start of one long line.
        unread = sum(map(len, old)) - len(first_page)
        return (
            first_page[-_END_CHARACTERS:] in content
            and -len(first_page) < 2 * (len(content) - len(first_page)) < unread
        )
    dropped = set(dropped_lines(old, new))
    with_text = [index for index, line in enumerate(shown) if line.strip()]
    # Dropping a `status: todo` anywhere counts as dropping the last one, so lines that stand once are asked too.
    counts = Counter(shown)
    distinctive = [index for index in with_text if counts[shown[index]] == 1 and 2 * index > len(shown)]
    page_ends = (with_text[-_END_LINES:], distinctive[-_END_LINES:])
    if all(2 * len(dropped.intersection(end)) >= len(end) for end in page_ends):
        return False
    rest = [index for index in range(len(shown), len(old)) if old[index].strip()]
    seen = set(shown)
    if not rest or any(index not in dropped and old[index] not in seen for index in rest):
        return False
    # A few last lines may all have been changed, and not dropped.
    return 2 * len(dropped.intersection(rest)) > len(rest) and (len(new) < len(old) or len(rest) > _FOOTER_LINES)


def lost_the_end(old: list[str], new: list[str], dropped: list[int], unread: int, cut_at: int | None) -> bool:
    """Whether `new` lacks the end of `old`, whose lines from the index `unread` on a first page does not show.

    `cut_at` is the column at which that line was cut, if the page showed its start.
    """
    if cut_at and unread in dropped and len("".join(new)) < len("".join(old)) - (len(old[unread]) - cut_at) // 2:
        return True
    gone = [index for index in dropped if index >= unread]
    # The last few lines may be a footer or closing brackets, which are written again from memory.
    in_the_end = sum(index >= len(old) - 2 * _FOOTER_LINES for index in gone)
    shorter_by_the_last = len(new) < len(old) and gone[-1:] == [len(old) - 1]
    return shorter_by_the_last or in_the_end >= _FOOTER_LINES or (len(gone) > 1 and 2 * len(gone) > len(old) - unread)
