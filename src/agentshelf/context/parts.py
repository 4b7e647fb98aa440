"""The parts of the block, each of which knows how to shorten itself. Every part ends with a blank line."""

import html
import re
from collections.abc import Sequence

from agentshelf.storage.trees.tree import File
from agentshelf.text import encoding, lines
from agentshelf.text.display import byte_length, counted, head, tail

_TAG = re.compile(r"<(?=[\s/]{0,40}file(?![\w-]))", re.IGNORECASE)
_ESCAPED_TAG = re.compile(_TAG.pattern.replace("<", "&lt;"), re.IGNORECASE)
_VERSION_OF_FILE_WITH_BRACKETS = re.compile(r'(<file path="[^"]*") version="\w+"(?=>\n[^<>]*+(?!</file>))')
_LEAST_TEXT = 80
_MOST_NOTES = 5
_REST_CUT = "[The rest is left out for lack of room.]"
_START_CUT = "[Earlier lines are left out for lack of room.]\n"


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

    def __init__(self, text: str) -> None:
        self._text = f"{_escape_file_tags(text)}\n\n"
        self.size = self.min_size = byte_length(self._text)

    def fit(self, room: int) -> str:
        return self._text


class Rows:
    """A list under a title. It is shortened from its end. `more` is whether rows were already left out."""

    def __init__(self, title: str, rows: Sequence[str], *, more: bool = False) -> None:
        self._title = _escape_file_tags(title)
        self._rows = [_escape_file_tags(row) for row in rows]
        self._more = more
        self.size = byte_length(self._text(len(rows)))
        self.min_size = min(self.size, byte_length(self._text(0)))

    def fit(self, room: int) -> str:
        longest_first = (self._text(count) for count in range(len(self._rows), -1, -1))
        return next(text for text in longest_first if byte_length(text) <= room)

    def _text(self, count: int) -> str:
        shown = [self._title, *(f"- {row}" for row in self._rows[:count])]
        if self._more or count < len(self._rows):
            shown.append("- … and more")
        return "\n".join(shown) + "\n\n"


def notes_part(title: str, notes: Sequence[str]) -> list[Rows]:
    """A list of the first few notes, or no part at all if there are none."""
    return [Rows(title, notes[:_MOST_NOTES], more=len(notes) > _MOST_NOTES)] if notes else []


class TitledText:
    """Text under a title. It is shortened from its end."""

    def __init__(self, title: str, text: str) -> None:
        self._title = _escape_file_tags(title)
        self.text = _escape_file_tags(text)
        self._whole = f"{self._title}\n{self.text}\n\n"
        self._overhead = byte_length(f"{self._title}\n\n{_REST_CUT}\n\n")
        self.size = byte_length(self._whole)
        self.min_size = min(self.size, self._overhead + _LEAST_TEXT)

    def fit(self, room: int) -> str:
        if self.size <= room:
            return self._whole
        start = _start_of(self.text, room - self._overhead)
        return f"{self._title}\n{_with_line_end(start)}{_REST_CUT}\n\n"


class JournalDay:
    """The path and text of each of a day's files, oldest first. It is shortened from its start."""

    def __init__(self, entries: Sequence[tuple[str, str]]) -> None:
        self._entries = [
            (_escape_file_tags(f"### {path}\n"), _escape_file_tags(f"{text}\n\n")) for path, text in entries
        ]
        self.size = sum(byte_length(title + text) for title, text in self._entries)
        last_title, _ = self._entries[-1]
        self.min_size = min(self.size, byte_length(last_title + _START_CUT) + _LEAST_TEXT)

    def fit(self, room: int) -> str:
        if self.size <= room:
            return "".join(title + text for title, text in self._entries)
        kept = ""
        room -= len(_START_CUT)
        for title, text in reversed(self._entries):
            room -= byte_length(title)
            if byte_length(text) > room:
                if room < _LEAST_TEXT:
                    return _START_CUT + kept
                return title + _START_CUT + _end_of(text, room) + kept
            kept = title + text + kept
            room -= byte_length(text)
        return kept


class FilePart:
    """A file in its tag. Over its share it keeps its start and its end, and loses its version."""

    def __init__(self, file: File, *, rewritable: bool) -> None:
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

    def fit(self, room: int) -> str:
        if self.size <= room:
            return self.whole
        room -= self._overhead
        start = _start_of(self._text, room // 2)
        end = tail(self._text[len(start) :], room - byte_length(start))
        starts_within_a_line = self._text[-len(end) - 1] != "\n"
        if starts_within_a_line:
            end = end.partition("\n")[2] or end
        first = start.count("\n") + 1
        last = self._text.count("\n", 0, len(self._text) - len(end) - 1) + 1
        return self._tagged(_with_line_end(start) + self._gap(first, last) + end, "")

    def _gap(self, first: int, last: int) -> str:
        """The line that stands in place of lines `first` to `last`."""
        which = f"Lines {first}-{last} are" if first < last else f"Line {first} is"
        advice = " Read this file, and rewrite it shorter." if self._rewritable else ""
        return f"[{which} left out for lack of room.{advice}]\n"

    def _tagged(self, text: str, version: str) -> str:
        return f"{self._open}{version}>\n{_with_line_end(text)}</file>\n\n"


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
