"""The little of YAML that nearly all frontmatter keeps to, read some thirty times faster than PyYAML reads it.

A hook is a new process that reads every task or lesson while someone waits. What is in any doubt is left to
`text.yaml`, and a property test holds the two to the same result.
"""

import re
from typing import Any

_NULLS = ("null", "Null", "NULL")
_QUOTED = r"""'(?:[^']|'')*+'|"(?:[^"\\]|\\[\\"])*+\""""
_ITEM = re.compile(rf"{_QUOTED}|\w(?: *+[^ ,:#?\[\]{{}}])*+")
_PLAIN = r"\w(?:[^ :]++|:(?=[^ ])| ++(?=[^ #:]))*+"
_LIST = rf"\[ *+(?:(?:{_ITEM.pattern}) *+(?:, *+|(?=\])))*+\]"
_LINE = re.compile(rf"( *+)(?:-|([\w-]{{1,100}}+):)(?: ++({_PLAIN}|{_QUOTED}|{_LIST}))?(?: ++#.*| *+)")
_ESCAPE = re.compile(r"\\(.)")
_DEEPEST = 8


def parse(text: str) -> dict[str, Any] | None:
    """The mapping in text with LF line ends, or None if it takes a full parser to tell."""
    top: dict[str, Any] = {}
    nest: list[tuple[int, Any]] = [(0, top)]
    unfilled = None
    for line in text.split("\n"):
        if not line.isprintable():
            return None
        if not (found := _LINE.fullmatch(line)):
            if line.lstrip(" ")[:1] in ("", "#"):
                continue
            return None
        indent, key, value = len(found[1]), found[2], found[3]
        depth, inner = nest[-1]
        # A list may stand at the depth of its own key.
        if unfilled and indent >= depth + bool(key):
            inner[unfilled] = {} if key else []
            nest.append((indent, inner[unfilled]))
        while nest[-1][0] > indent or (key and isinstance(nest[-1][1], list)):
            nest.pop()
        depth, inner = nest[-1]
        if depth != indent or len(nest) > _DEEPEST:
            return None
        if key and key not in inner:
            inner[key] = value and _value(value)
        elif value and not key and isinstance(inner, list):
            inner.append(_value(value))
        else:
            return None
        unfilled = None if value else key
    return top


def _value(text: str) -> Any:
    if text[0] == "[":
        return [_value(item) for item in _ITEM.findall(text)]
    if text[0] == "'":
        return text[1:-1].replace("''", "'")
    if text[0] == '"':
        return _ESCAPE.sub(r"\1", text[1:-1])
    return None if text in _NULLS else text
