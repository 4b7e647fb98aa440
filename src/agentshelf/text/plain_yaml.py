"""A quick parser for the simple YAML that nearly all frontmatter is: plain keys, short values and lists.

A hook is a new process that reads every task and lesson while the user waits. For 1,500 such files,
benchmarks/frontmatter.py measures 15 ms with this parser and 1,050 ms with `text.yaml`. PyYAML's C parser would take
60 ms, and this one also spares the hook from importing PyYAML.

Anything doubtful is left to `text.yaml`. A property test checks that the two agree.
"""

import re
from typing import Any

_NULLS = ("null", "Null", "NULL")
_QUOTED = r"""'(?:[^']|'')*+'|"(?:[^"\\]|\\[\\"])*+\""""
_ITEM = re.compile(rf"{_QUOTED}|\w(?: *+[^ ,:#?\[\]{{}}])*+")
_PLAIN = r"\w(?:[^ :]++|:(?=[^ ])| ++(?=[^ #:]))*+"
_LIST = rf"\[ *+(?:(?:{_ITEM.pattern}) *+(?:, *+|(?=\])))*+\]"
# The groups are the indent, the key (none for an item of a list) and the value (none if it is on later lines).
_LINE = re.compile(rf"( *+)(?:-|([\w-]{{1,100}}+):)(?: ++({_PLAIN}|{_QUOTED}|{_LIST}))?(?: ++#.*| *+)")
_ESCAPE = re.compile(r"\\(.)")
_DEEPEST = 8


def parse(text: str) -> dict[str, Any] | None:
    """The mapping in text with LF line ends, or None if it takes a full parser to tell."""
    top: dict[str, Any] = {}
    # The mappings and lists that are still open, each with its indent. The innermost is last.
    stack: list[tuple[int, Any]] = [(0, top)]
    key_without_value = None
    for line in text.split("\n"):
        if not line.isprintable():
            return None
        found = _LINE.fullmatch(line)
        if not found:
            if line.lstrip(" ")[:1] in ("", "#"):
                continue
            return None
        indent, key, value = len(found[1]), found[2], found[3]
        parent_indent, parent = stack[-1]
        # A mapping must be indented under its key. A list may also stand level with it.
        if key_without_value and (indent > parent_indent or (indent == parent_indent and not key)):
            parent[key_without_value] = {} if key else []
            stack.append((indent, parent[key_without_value]))
        while stack[-1][0] > indent or (key and isinstance(stack[-1][1], list)):
            stack.pop()
        parent_indent, parent = stack[-1]
        if parent_indent != indent or len(stack) > _DEEPEST:
            return None
        if key and key not in parent:
            parent[key] = _value(value) if value else None
        elif value and not key and isinstance(parent, list):
            parent.append(_value(value))
        else:
            return None
        key_without_value = None if value else key
    return top


def _value(text: str) -> Any:
    if text[0] == "[":
        return [_value(item) for item in _ITEM.findall(text)]
    if text[0] == "'":
        return text[1:-1].replace("''", "'")
    if text[0] == '"':
        return _ESCAPE.sub(r"\1", text[1:-1])
    return None if text in _NULLS else text
