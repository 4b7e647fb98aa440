"""A YAML parser that reads every value as text, and records the line of each.

A general loader would turn `no` into false and `1.10` into a float, and raise on a date that does not exist.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

import yaml

Value: TypeAlias = "str | list[Value] | dict[str, Value] | None"
KeyPath: TypeAlias = tuple[str | int, ...]
"""The keys and list indexes that lead to a value, such as `("context", "files", 0)`."""

_DEPTH_LIMIT = 20
_PASTED_SPACES = re.compile("(?m)^[ \u00a0-]+|:[ \u00a0]+")
_ESCAPE = "A backslash inside double quotes starts an escape. Use single quotes, or / in a path."
_NULLS = ("", "~", "null", "Null", "NULL")
_QUOTE = "Put quotes round a value that starts with * & ! % @ `, or holds braces, brackets or a colon and a space."


class YamlError(Exception):
    """A mistake in the text: its line, counted from 1, and what to do about it."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line
        self.problem = problem


@dataclass(frozen=True, slots=True)
class Document:
    """A parsed text. `lines` has the line of each key and list item, by the keys and indexes that lead to it."""

    value: Value
    lines: dict[KeyPath, int]

    def line_of(self, key_path: Iterable[str | int]) -> int:
        """The line of the key or item at `key_path`, passing over steps that the document does not have."""
        known: KeyPath = ()
        for step in key_path:
            if (*known, step) in self.lines:
                known = (*known, step)
        return self.lines.get(known, 1)


def parse(text: str) -> Document:
    """Read one document. Aliases and duplicate keys are refused."""
    # Text pasted from a web page has no-break spaces, which YAML does not take for spaces.
    text = _PASTED_SPACES.sub(lambda found: found[0].replace("\u00a0", " "), text)
    try:
        _refuse_aliases_and_depth(text)
        root = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        raise _explain(error, text) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise YamlError(line, "This line holds a control character. Take it out.") from None
    except (ValueError, OverflowError):
        # PyYAML hands the number of a \U escape to chr() unchecked.
        raise YamlError(text.count("\n", 0, max(text.find("\\U"), 0)) + 1, _ESCAPE) from None
    lines: dict[KeyPath, int] = {}
    return Document(None if root is None else _convert(root, (), lines), lines)


def _refuse_aliases_and_depth(text: str) -> None:
    depth = 0
    for event in yaml.parse(text, yaml.BaseLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        line = event.start_mark.line + 1 if event.start_mark else 1
        if isinstance(event, yaml.AliasEvent):
            raise YamlError(line, f"Aliases are not supported. {_QUOTE}")
        if depth > _DEPTH_LIMIT:
            raise YamlError(line, f"This is nested over {_DEPTH_LIMIT} deep. Flatten it.")


def _convert(node: yaml.Node, key_path: KeyPath, lines: dict[KeyPath, int]) -> Value:
    """The value of the node at `key_path`. The lines of its keys and items are added to `lines`."""
    if isinstance(node, yaml.ScalarNode):
        return None if not node.style and node.value in _NULLS else str(node.value)
    if isinstance(node, yaml.SequenceNode):
        lines.update({(*key_path, index): item.start_mark.line + 1 for index, item in enumerate(node.value)})
        return [_convert(item, (*key_path, index), lines) for index, item in enumerate(node.value)]
    mapping: dict[str, Value] = {}
    for key, item in node.value:
        line = key.start_mark.line + 1
        if not isinstance(key, yaml.ScalarNode):
            raise YamlError(line, "A key must be plain text. Put quotes round a value that starts with { or [.")
        if key.value in mapping:
            first_line = lines[*key_path, key.value]
            raise YamlError(line, f"Duplicate key {key.value}: it is on line {first_line} too. Keep one.")
        lines[*key_path, key.value] = line
        mapping[key.value] = _convert(item, (*key_path, key.value), lines)
    return mapping


def _explain(error: yaml.MarkedYAMLError, text: str) -> YamlError:
    """PyYAML's error, put in words that say what to do."""
    said = f"{error.context or ''} {error.problem or ''}".strip()
    # Where something was left open, the place where it began is the one to look at.
    left_open = "stream end" in said or "end of stream" in said or "simple key" in said
    mark = error.problem_mark
    if left_open and error.context_mark:
        mark = error.context_mark
    line = min(mark.line + 1, text.rstrip().count("\n") + 1) if mark else 1
    if "'\\t'" in said:
        return YamlError(line, "YAML takes no tab here. Use spaces.")
    if "escape" in said:
        return YamlError(line, _ESCAPE)
    if "alias" in said or "anchor" in said:
        return YamlError(line, "A value that starts with * or & needs quotes, as in '*.md'.")
    if "single document" in said:
        return YamlError(line, "A second document starts here. Take out the --- line.")
    if left_open:
        return YamlError(line, "This line is unfinished. Close its quotes or brackets, or write it as `key: value`.")
    return YamlError(line, f"This is not valid YAML ({error.problem}). Check its indentation and brackets. {_QUOTE}")
