"""Sizes, times, names and users' text, as messages and rows show them."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from difflib import get_close_matches

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_BREAKS = re.compile("[\t\r\n]+")


def byte_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())


def head(text: str, limit: int) -> str:
    """The longest start of `text` within `limit` bytes."""
    return text[: max(limit, 0)].encode()[:limit].decode(errors="ignore")


def tail(text: str, limit: int) -> str:
    """The longest end of `text` within `limit` bytes."""
    return text[-limit:].encode()[-limit:].decode(errors="ignore") if limit > 0 else ""


def clip(text: str, limit: int = 120) -> str:
    """`text` within `limit` bytes, ending in `…` if it was cut."""
    if len(text) <= limit and byte_length(text) <= limit:
        return text
    return head(text, limit - 3) + "…"


def whole_lines(rows: Iterable[str], limit: int) -> list[str]:
    """As many leading rows as fit in `limit` bytes, counting a line end for each."""
    kept = []
    for row in rows:
        limit -= byte_length(row) + 1
        if limit < 0:
            break
        kept.append(row)
    return kept


def printable(text: str) -> str:
    """`text` with all that could steer a terminal written as an escape. Tabs and LF stay."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    """`text` as one column of a row."""
    if text.isprintable():
        return text
    return printable(_BREAKS.sub(" ", text))


def counted(number: int, noun: str) -> str:
    """`1 file`, or `1,200 files`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size(number: int) -> str:
    """A size as the config spells it where that is exact, else in bytes."""
    for unit, power in (("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if number and number % 2**power == 0:
            return f"{number >> power} {unit}"
    return counted(number, "byte")


def moment(time: datetime) -> str:
    """A time in UTC, as `2026-03-01T09:30:00Z`."""
    return time.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def series(items: Sequence[object], *, last: str = "and", most: int = 8) -> str:
    """`a, b and c`, or past `most` items `a, b and 3 more`."""
    words = [str(item) for item in items[:most]]
    if len(items) > most:
        words.append(f"{len(items) - most:,} more")
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {last} {words[-1]}"


def line_ranges(ranges: Sequence[range]) -> str:
    """`line 2`, or `lines 3-4 and 6`."""
    names = [str(each.start) if len(each) == 1 else f"{each.start}-{each[-1]}" for each in dict.fromkeys(ranges)]
    noun = "line" if len(names) == len(ranges[0]) == 1 else "lines"
    return f"{noun} {series(names, most=5)}"


def choices(wrong: str, right: Iterable[str]) -> str:
    """A sentence that offers the likeliest of the `right` words in place of a wrong one, or else all of them."""
    words = list(right)
    close = get_close_matches(wrong[:100].lower(), words, n=1)
    return f"Did you mean {close[0]}?" if close else f"Use {series(words, last='or', most=20)}."
