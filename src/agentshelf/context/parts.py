"""The parts of the block, each of which knows how to shorten itself. Every part ends with a blank line."""

import html
import re
from collections.abc import Sequence

from agentshelf.storage.trees.tree import File
from agentshelf.text import encoding, lines
from agentshelf.text.display import byte_length, counted, head, tail

_TAG = re.compile(r"<(?=[\s/]{0,40}file(?![\w-]))", re.IGNORECASE)
_ESCAPED_TAG = re.compile(_TAG.pattern.replace("<", "&lt;"), re.IGNORECASE)
_VERSION_OF_ANGLED = re.compile(r'(<file path="[^"]*") version="\w+"(?=>\n[^<>]*+(?!</file>))')
_LEAST_TEXT = 80
_MOST_NOTES = 5
_REST_CUT = "[The rest is left out for lack of room.]"
_START_CUT = "[Earlier lines are left out for lack of room.]\n"


def defuse(text: str) -> str:
    """`text`, unable to open or close a <file> tag."""
    return _TAG.sub("&lt;", text)


def for_escaping(block: str) -> str:
    """A block for a client that escapes < and >. A file that holds either arrives altered, so it loses its version.

    The real tags arrive with `&lt;` too, so text that looks like one of those is told apart by a backslash.
    """
    return _VERSION_OF_ANGLED.sub(r"\1", _ESCAPED_TAG.sub(r"<\\", block))


class Sentence:
    """Text that is shown whole or not at all."""

    def __init__(self, text: str) -> None:
        self._text = f"{defuse(text)}\n\n"
        self.size = self.floor = byte_length(self._text)

    def fit(self, room: int) -> str:
        return self._text


class Rows:
    """A lead and the rows under it, of which the last go first. `more` is whether rows were already left out."""

    def __init__(self, lead: str, rows: Sequence[str], *, more: bool = False) -> None:
        self._lead, self._rows, self._more = defuse(lead), [defuse(row) for row in rows], more
        self.size = byte_length(self._text(len(rows)))
        self.floor = min(self.size, byte_length(self._text(0)))

    def fit(self, room: int) -> str:
        texts = map(self._text, range(len(self._rows), -1, -1))
        return next(text for text in texts if byte_length(text) <= room)

    def _text(self, count: int) -> str:
        rest = ["- … and more"] if self._more or count < len(self._rows) else []
        return "\n".join([self._lead, *(f"- {row}" for row in self._rows[:count]), *rest]) + "\n\n"


def notes_part(lead: str, notes: Sequence[str]) -> list[Rows]:
    return [Rows(lead, notes[:_MOST_NOTES], more=len(notes) > _MOST_NOTES)] if notes else []


class Passage:
    """A lead and some text, of which the end goes first."""

    def __init__(self, lead: str, text: str) -> None:
        self._lead, self.text = defuse(lead), defuse(text)
        self._whole = f"{self._lead}\n{self.text}\n\n"
        self._overhead = byte_length(f"{self._lead}\n\n{_REST_CUT}\n\n")
        self.size = byte_length(self._whole)
        self.floor = min(self.size, self._overhead + _LEAST_TEXT)

    def fit(self, room: int) -> str:
        if self.size <= room:
            return self._whole
        return f"{self._lead}\n{_finished(_start_of(self.text, room - self._overhead))}{_REST_CUT}\n\n"


class Entries:
    """Texts under their paths, oldest first, of which the oldest lines go first."""

    def __init__(self, entries: Sequence[tuple[str, str]]) -> None:
        self._entries = [(defuse(f"### {path}\n"), defuse(f"{text}\n\n")) for path, text in entries]
        self.size = sum(byte_length(lead + text) for lead, text in self._entries)
        self.floor = min(self.size, byte_length(self._entries[-1][0] + _START_CUT) + _LEAST_TEXT)

    def fit(self, room: int) -> str:
        if self.size <= room:
            return "".join(lead + text for lead, text in self._entries)
        kept, room = "", room - len(_START_CUT)
        for lead, text in reversed(self._entries):
            room -= byte_length(lead)
            if byte_length(text) > room:
                end = tail(text, room) if room >= _LEAST_TEXT else ""
                after_break = end.partition("\n")[2]
                return (lead if end else "") + _START_CUT + (after_break if after_break.strip() else end) + kept
            kept, room = lead + text + kept, room - byte_length(text)
        return kept


class FilePart:
    """A file in its tag. Over its share it keeps its start and its end, and loses its version."""

    def __init__(self, file: File, *, rewritable: bool) -> None:
        self.path = file.path
        self._rewritable = rewritable
        self._open = f'<file path="{html.escape(file.path, quote=False).replace(chr(34), "&quot;")}"'
        decoded = encoding.decode(file.data)
        text = decoded.text.replace("\r\n", "\n") if decoded else f"[Binary, {counted(len(file.data), 'byte')}.]"
        self._text = defuse(text)
        # A version vouches that its holder has the file's text. One who wrote back the escapes would damage it.
        version = f' version="{file.version}"' if decoded and decoded.exact and self._text == text else ""
        self.whole = self._tagged(self._text, version)
        count = self._text.count("\n") + 1
        self._overhead = byte_length(self._tagged(self._gap(count, count + 1), "")) + 2
        self.size = byte_length(self.whole)
        self.floor = min(self.size, self._overhead + _LEAST_TEXT)

    def fit(self, room: int) -> str:
        if self.size <= room:
            return self.whole
        room -= self._overhead
        start = _start_of(self._text, room // 2)
        end = tail(self._text[len(start) :], room - byte_length(start))
        if self._text[-len(end) - 1] != "\n":
            end = end.partition("\n")[2] or end
        first = start.count("\n") + 1
        last = self._text.count("\n", 0, len(self._text) - len(end) - 1) + 1
        return self._tagged(_finished(start) + self._gap(first, last) + end, "")

    def _gap(self, first: int, last: int) -> str:
        which = f"Lines {first}-{last} are" if first < last else f"Line {first} is"
        return f"[{which} left out for lack of room.{' Read this file, and rewrite it shorter.' * self._rewritable}]\n"

    def _tagged(self, text: str, version: str) -> str:
        return f"{self._open}{version}>\n{_finished(text)}</file>\n\n"


def _start_of(text: str, room: int) -> str:
    """The whole lines that fit, or a part of the first. A cut can turn `<filed` into a tag, so that end is dropped."""
    start = head(text, room)
    return start[: start.rfind("\n") + 1] or (start[:-1] if _TAG.search(start[-50:]) else start)


def _finished(text: str) -> str:
    return text if not text or lines.ending(text) else f"{text}\n"
