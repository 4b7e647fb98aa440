"""The parts of the block, each of which knows how to shorten itself. Every part ends with a blank line."""

import html
import re
from collections.abc import Sequence

from agentshelf.config.settings import MOST_CONTEXT_BYTES
from agentshelf.context.budget import NOTHING, Amount, Shown
from agentshelf.records import Passage
from agentshelf.storage.trees.tree import File
from agentshelf.text import encoding, lines
from agentshelf.text.display import byte_length, counted, head, tail

_TAG = re.compile(r"<(?=[\s/]{0,40}file(?![\w-]))", re.IGNORECASE)
_ESCAPED_TAG = re.compile(_TAG.pattern.replace("<", "&lt;"), re.IGNORECASE)
_VERSION_OF_FILE_WITH_BRACKETS = re.compile(r'(<file path="[^"]*") version="\w+"(?=>\n[^<>]*+(?!</file>))')
_LEAST_TEXT = 80
_MOST_PROBLEMS = 5
# More than any block can show, so that text which is cut to this size is never taken for whole.
_MOST_TEXT = 2 * MOST_CONTEXT_BYTES


def _escape_file_tags(text: str) -> str:
    """`text`, changed so that it cannot open or close a <file> tag."""
    return _TAG.sub("&lt;", text)


def for_escaping(block: str) -> str:
    """A block for a client that escapes < and >. A file that holds either arrives altered, so it loses its version.

    The real tags arrive with `&lt;` too, so text that looks like one of those is told apart by a backslash.
    """
    return _VERSION_OF_FILE_WITH_BRACKETS.sub(r"\1", _ESCAPED_TAG.sub(r"<\\", block))


class Sentence:
    """Text that is shown whole or not at all."""

    amount = Amount(1, "remark")

    def __init__(self, text: str) -> None:
        self._text = f"{_escape_file_tags(text)}\n\n"
        self.size = self.min_size = byte_length(self._text)

    def fit(self, room: int) -> Shown:
        return Shown(self._text)


class Heading(Sentence):
    """A title over the parts that follow. Leaving it out loses nothing that should be counted."""

    amount = NOTHING


class LeftOut(Sentence):
    """A sentence that stands for what a cap has left out."""

    def __init__(self, text: str, amount: Amount) -> None:
        super().__init__(text)
        self.amount = amount

    def fit(self, room: int) -> Shown:
        return Shown(self._text, self.amount)


class Rows:
    """A list under a title. It is shortened from its end.

    Args:
        noun: What a row is, such as `task`.
        total: How many there are, if `rows` has only the first.
        is_total_known: False if there may be even more.
    """

    def __init__(
        self, title: str, rows: Sequence[str], noun: str, *, total: int = 0, is_total_known: bool = True
    ) -> None:
        self._title = _escape_file_tags(title)
        self._rows = [_escape_file_tags(row) for row in rows]
        self._and = "and" if is_total_known else "and at least"
        self.amount = Amount(max(total, len(rows)), noun)
        self.size = byte_length(self._first(len(rows)).text)
        self.min_size = min(self.size, byte_length(self._first(0).text))

    def fit(self, room: int) -> Shown:
        longest_first = (self._first(count) for count in range(len(self._rows), -1, -1))
        return next(shown for shown in longest_first if byte_length(shown.text) <= room)

    def _first(self, count: int) -> Shown:
        shown = [self._title, *(f"- {row}" for row in self._rows[:count])]
        more = self.amount.number - count
        if more:
            shown.append(f"- … {self._and} {more:,} more")
        return Shown("\n".join(shown) + "\n\n", Amount(more, self.amount.noun))


def problems_part(title: str, problems: Sequence[str]) -> list[Rows]:
    """A list of the first few things that are wrong, or no part at all if there are none."""
    return [Rows(title, problems[:_MOST_PROBLEMS], "fault", total=len(problems))] if problems else []


class TitledText:
    """Text under a title. It is shortened from its end. `noun` says what it is, such as `lesson`."""

    def __init__(self, title: str, text: str, noun: str) -> None:
        self._title = _escape_file_tags(title)
        self._lines = text.count("\n") + 1
        self.text = _escape_file_tags(head(text, _MOST_TEXT))
        self.amount = Amount(1, noun)
        self._whole = f"{self._title}\n{self.text}\n\n"
        self._overhead = byte_length(f"{self._title}\n\n{_cut(self._lines, 'more line')}\n")
        self.size = byte_length(self._whole)
        self.min_size = min(self.size, self._overhead + _LEAST_TEXT)

    def fit(self, room: int) -> Shown:
        if self.size <= room:
            return Shown(self._whole)
        start = _start_of(self.text, room - self._overhead)
        left_out = self._lines - start.count("\n")
        text = f"{self._title}\n{_with_line_end(start)}{_cut(left_out, 'more line')}\n"
        return Shown(text, Amount(left_out, "line"))


class Quote:
    """A passage of a note. If it is too long, it starts at the line that matches best."""

    amount = Amount(1, "passage")

    def __init__(self, passage: Passage) -> None:
        self._skipped = passage.line - passage.first
        from_best = passage.text.split("\n", self._skipped)[-1]
        self._whole = TitledText(f"### {passage.path}:{passage.first}", passage.text, "passage")
        self._from_best = TitledText(f"### {passage.path}:{passage.line}", from_best, "passage")
        self.size = self._whole.size
        self.min_size = min(self.size, self._from_best.min_size)

    def fit(self, room: int) -> Shown:
        if self.size <= room:
            return self._whole.fit(room)
        text, after = self._from_best.fit(room)
        return Shown(text, Amount(self._skipped + after.number, "line"))


class JournalDay:
    """The path and text of each of a day's files, oldest first. It is shortened from its start."""

    amount = Amount(1, "journal day")

    def __init__(self, entries: Sequence[tuple[str, str]]) -> None:
        self._lines = sum(text.count("\n") + 1 for _, text in entries)
        self._entries = [
            (_escape_file_tags(f"### {path}\n"), _escape_file_tags(f"{tail(text, _MOST_TEXT)}\n\n"))
            for path, text in entries
        ]
        self._overhead = len(_cut(self._lines, "earlier line"))
        self.size = sum(byte_length(title + text) for title, text in self._entries)
        last_title, _ = self._entries[-1]
        self.min_size = min(self.size, byte_length(last_title) + self._overhead + _LEAST_TEXT)

    def fit(self, room: int) -> Shown:
        if self.size <= room:
            return Shown("".join(title + text for title, text in self._entries))
        kept, cut_title, left_out = "", "", self._lines
        room -= self._overhead
        for title, text in reversed(self._entries):
            room -= byte_length(title)
            if byte_length(text) <= room:
                kept = title + text + kept
                room -= byte_length(text)
                left_out -= text.count("\n") - 1
                continue
            if room >= _LEAST_TEXT:
                end = _end_of(text, room)
                cut_title, kept = title, end + kept
                starts_a_line = text[-len(end) - 1] == "\n"
                left_out -= end.count("\n") - (1 if starts_a_line else 2)
            break
        return Shown(cut_title + _cut(left_out, "earlier line") + kept, Amount(left_out, "line"))


class FilePart:
    """A file in its tag. Over its share it keeps its start and its end, and loses its version."""

    def __init__(self, file: File, *, rewritable: bool, noun: str = "file") -> None:
        self.amount = Amount(1, noun)
        self.path = file.path
        self._rewritable = rewritable
        quoted_path = html.escape(file.path, quote=False).replace('"', "&quot;")
        self._open = f'<file path="{quoted_path}"'
        decoded = encoding.decode(file.data)
        text = decoded.text.replace("\r\n", "\n") if decoded else f"[Binary, {counted(len(file.data), 'byte')}.]"
        self._text = _escape_file_tags(text)
        # A version vouches that its holder has the file's text. One who wrote back the escapes would damage it.
        is_exact = decoded is not None and decoded.exact and self._text == text
        version = f' version="{file.version}"' if is_exact else ""
        self.whole = self._tagged(self._text, version)
        count = self._text.count("\n") + 1
        longest_gap = self._gap(count, count + 1)
        # The start and the end that are kept may each need a line end.
        self._overhead = byte_length(self._tagged(longest_gap, "")) + 2
        self.size = byte_length(self.whole)
        self.min_size = min(self.size, self._overhead + _LEAST_TEXT)

    def fit(self, room: int) -> Shown:
        if self.size <= room:
            return Shown(self.whole)
        room -= self._overhead
        start = _start_of(self._text, room // 2)
        end = tail(self._text[len(start) :], room - byte_length(start))
        starts_within_a_line = self._text[-len(end) - 1] != "\n"
        if starts_within_a_line:
            end = end.partition("\n")[2] or end
        first = start.count("\n") + 1
        last = self._text.count("\n", 0, len(self._text) - len(end) - 1) + 1
        text = self._tagged(_with_line_end(start) + self._gap(first, last) + end, "")
        return Shown(text, Amount(last - first + 1, "line"))

    def _gap(self, first: int, last: int) -> str:
        """The line that stands in place of lines `first` to `last`."""
        which = f"Lines {first}-{last} are" if first < last else f"Line {first} is"
        advice = " Read this file, and rewrite it shorter." if self._rewritable else ""
        return f"[{which} left out for lack of room.{advice}]\n"

    def _tagged(self, text: str, version: str) -> str:
        return f"{self._open}{version}>\n{_with_line_end(text)}</file>\n\n"


def _cut(number: int, noun: str) -> str:
    """The line that stands in place of some lines. One that is shown only in part counts among them."""
    return f"[{counted(number, noun)} left out for lack of room.]\n"


def _start_of(text: str, room: int) -> str:
    """The first whole lines that fit, or else a part of the first."""
    start = head(text, room)
    if "\n" in start:
        return start[: start.rfind("\n") + 1]
    # A cut can turn `<filed` into a tag.
    if _TAG.search(start[-50:]):
        return start[:-1]
    return start


def _end_of(text: str, room: int) -> str:
    """The last whole lines that fit, or else a part of the last that is not blank."""
    end = tail(text, room)
    whole_lines = end.partition("\n")[2]
    return whole_lines if whole_lines.strip() else end


def _with_line_end(text: str) -> str:
    return lines.finished(text, "\n")
