"""JSON with comments and trailing commas, changed in place so that what is not changed keeps its characters."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from agentshelf.text import lines

_GAP = re.compile(r"(?:[ \t\r\n]+|//[^\r\n]*|/\*.*?\*/)*", re.DOTALL)
_SCALAR = re.compile(r'"(?:[^"\\]++|\\.)*+"|-?[0-9][0-9.eE+-]*|true|false|null')
_LINE_END = re.compile(r"\r?\n|\r")
_SPACES = re.compile(r"[ \t]*")

# The text from one offset up to another, and what takes its place.
_Splice = tuple[int, int, str]


@dataclass(slots=True)
class _Node:
    """A value, and its offsets in the text.

    `lead` is where its key starts, or `start` if it has no key. `comma` is where the comma after it is, if any.
    """

    value: Any
    start: int
    end: int
    lead: int
    key: str | int = 0
    comma: int | None = None
    members: list["_Node"] = field(default_factory=list)


def read(text: str) -> Any:
    """The value in `text`, where no value at all counts as `{}`. A ValueError names the line of a mistake."""
    if _skip(text, 0) == len(text):
        return {}
    return _parse(text).value


def rewrite(text: str, wanted: Any) -> str:
    """`text`, changed only where its value differs from `wanted`. New parts follow its layout."""
    if _skip(text, 0) == len(text):
        text = lines.append(text, "{}\n")
    root = _parse(text)
    pieces, done = [], 0
    for start, end, new in sorted(_Editor(text, root).splices(root, wanted), key=lambda splice: splice[:2]):
        pieces += [text[done:start], new]
        done = end
    return "".join([*pieces, text[done:]])


def _parse(text: str) -> _Node:
    root = _value(text, _skip(text, 0))
    rest = _skip(text, root.end)
    if rest < len(text):
        raise _mistake(text, rest, "the end of the file")
    return root


def _value(text: str, start: int) -> _Node:
    if text.startswith(("{", "["), start):
        return _container(text, start)
    end = _skip(text, start, _SCALAR)
    try:
        return _Node(json.loads(text[start:end]), start, end, start)
    except ValueError:
        raise _mistake(text, start, "a valid value") from None


def _container(text: str, start: int) -> _Node:
    keyed = text[start] == "{"
    closer = "}" if keyed else "]"
    members: list[_Node] = []
    at = _skip(text, start + 1)
    while not text.startswith(closer, at):
        if members and members[-1].comma is None:
            raise _mistake(text, at, f"a comma or {closer}")
        key, value_start = _key(text, at) if keyed else (len(members), at)
        member = _value(text, value_start)
        member.key, member.lead = key, at
        members.append(member)
        at = _skip(text, member.end)
        if text.startswith(",", at):
            member.comma, at = at, _skip(text, at + 1)
    value: Any = [member.value for member in members]
    if keyed:
        value = {member.key: member.value for member in members}
    return _Node(value, start, at + 1, start, members=members)


def _key(text: str, start: int) -> tuple[str, int]:
    """The key at `start`, and where its value starts."""
    if not text.startswith('"', start):
        raise _mistake(text, start, "a name in double quotes")
    key = _value(text, start)
    colon = _skip(text, key.end)
    if not text.startswith(":", colon):
        raise _mistake(text, colon, "a colon")
    return key.value, _skip(text, colon + 1)


def _skip(text: str, at: int, what: re.Pattern[str] = _GAP) -> int:
    """The offset after `what`, by default spaces and comments, if that stands at `at`."""
    found = what.match(text, at)
    return found.end() if found else at


def _mistake(text: str, at: int, expected: str) -> ValueError:
    line = text.count("\n", 0, at) + 1
    return ValueError(f"line {line} should have {expected}")


def _by_old_index(old: list[Any], new: list[Any]) -> dict[int, Any]:
    """The items of `new`, each under the index of the item of `old` whose text it takes.

    Items that were removed are passed over, so that those after them keep their own text and comments.
    """
    to_remove = len(old) - len(new)
    items = {}
    index = 0
    for item in new:
        while to_remove > 0 and old[index] != item:
            to_remove -= 1
            index += 1
        items[index] = item
        index += 1
    return items


class _Editor:
    """Works out the splices that give a text another value, in the layout that the text has."""

    def __init__(self, text: str, root: _Node) -> None:
        self._text = text
        self._line_end = lines.ending_near(text, root.start) or "\n"
        # A file that is all on one line stays so, unless it is empty and has no layout to follow.
        self._one_line = bool(root.members) and "\n" not in text[root.start : root.end]
        self._step = next((self._indent(member.lead) for member in root.members if self._opens_line(member.lead)), "  ")

    def splices(self, node: _Node, wanted: Any) -> Iterator[_Splice]:
        same_kind = type(wanted) is type(node.value)
        if same_kind and isinstance(wanted, dict):
            yield from self._members(node, wanted)
        elif same_kind and isinstance(wanted, list):
            yield from self._members(node, _by_old_index(node.value, wanted))
        elif not same_kind or wanted != node.value:
            yield node.start, node.end, self._spell(wanted, None if self._one_line else self._indent(node.start))

    def _members(self, node: _Node, wanted: dict[Any, Any]) -> Iterator[_Splice]:
        kept = [member for member in node.members if member.key in wanted]
        # Of two members with one key, the last counts.
        present = {member.key: member for member in kept}
        for key, member in present.items():
            yield from self.splices(member, wanted[key])
        for member in node.members:
            if member.key not in wanted:
                yield from self._remove(member)
        added = {key: value for key, value in wanted.items() if key not in present}
        trailing_comma = bool(node.members) and node.members[-1].comma is not None
        if kept:
            last = kept[-1]
            if last.comma is None and added:
                yield last.end, last.end, ","
            elif last.comma is not None and not added and not trailing_comma:
                yield last.comma, last.comma + 1, ""
        if added:
            yield self._add(node, added, "," if trailing_comma else "")

    def _remove(self, member: _Node) -> Iterator[_Splice]:
        start, end = member.lead, member.end
        if member.comma == end:
            end += 1
        elif member.comma is not None:
            yield member.comma, member.comma + 1, ""
        after = _skip(self._text, end, _SPACES)
        if self._opens_line(start) and self._text.startswith(("\n", "\r\n"), after):
            start, end = self._line_start(start) - 1, after
            if self._text[start - 1] == "\r":
                start -= 1
        elif not self._opens_line(start):
            start = len(self._text[:start].rstrip(" \t"))
        yield start, end, ""

    def _add(self, node: _Node, added: dict[Any, Any], last_comma: str) -> _Splice:
        """New members go last, below any comment on the member before."""
        closer = node.end - 1
        at = len(self._text[:closer].rstrip(" \t\r\n"))
        line_end = _LINE_END.search(self._text, at, closer)
        if not line_end and (node.members or self._one_line):
            members = ", ".join(self._member(key, value, None) for key, value in added.items())
            return at, at, f"{' ' if node.members else ''}{members}{last_comma}"
        outer = self._indent(node.start)
        starts = (member.lead for member in reversed(node.members) if self._opens_line(member.lead))
        indent = next(map(self._indent, starts), outer + self._step)
        members = f",{self._line_end}{indent}".join(self._member(key, value, indent) for key, value in added.items())
        if line_end:
            return line_end.end(), line_end.end(), indent + members + last_comma + line_end[0]
        return at, at, self._line_end + indent + members + self._line_end + outer

    def _member(self, key: str | int, value: Any, indent: str | None) -> str:
        if isinstance(key, int):
            return self._spell(value, indent)
        return f"{self._spell(key, None)}: {self._spell(value, indent)}"

    def _spell(self, value: Any, indent: str | None) -> str:
        """`value` on one line or, given the `indent` of its first, on several."""
        if indent is None:
            return json.dumps(value, ensure_ascii=False)
        return json.dumps(value, ensure_ascii=False, indent=self._step).replace("\n", self._line_end + indent)

    def _line_start(self, at: int) -> int:
        return self._text.rfind("\n", 0, at) + 1

    def _indent(self, at: int) -> str:
        start = self._line_start(at)
        return self._text[start : _skip(self._text, start, _SPACES)]

    def _opens_line(self, at: int) -> bool:
        """Whether only spaces come before `at` on its line."""
        return _skip(self._text, self._line_start(at), _SPACES) == at
