"""Slips that models make when they write a file back."""

import re
from collections import Counter

from agentshelf.text import lines

_NUMBERED = re.compile(r"^ *(\d{1,9})\t(.*?)\r?$", re.MULTILINE)


def carries_line_numbers(content: str, text: str) -> bool:
    """Whether `content` is lines of `text` with the `N<TAB>` that a read puts before them.

    A table whose first column counts is not: what follows its numbers is not the file's own lines.
    """
    if "\t" not in content:
        return False
    numbered = _NUMBERED.findall(content)
    if 2 * len(numbered) <= content.rstrip("\r\n").count("\n"):
        return False
    have = [lines.bare(line) for line in lines.split(text)]
    known = set(have)
    rows = [(int(number), rest) for number, rest in numbered if rest.strip() and f"{number}\t{rest}" not in known]
    in_place = sum(0 < number <= len(have) and have[number - 1] == rest for number, rest in rows)
    anywhere = sum(rest in known for _, rest in rows)
    filled = min(sum(bool(rest.strip()) for _, rest in numbered), sum(bool(line.strip()) for line in have))
    return in_place > 0 and 2 * anywhere >= filled


def dropped_lines(old: list[str], new: list[str]) -> list[int]:
    """The indexes of the `old` lines that `new` does not hold. Of equal lines, the first ones count as kept."""
    left = Counter(map(lines.bare, new))
    dropped = []
    for index, line in enumerate(map(lines.bare, old)):
        left[line] -= 1
        if left[line] < 0:
            dropped.append(index)
    return dropped
