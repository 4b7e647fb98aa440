"""The YAML between two `---` lines at the top of a Markdown file. It is read, and never reformatted."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from agentshelf.text import lines, plain_yaml
from agentshelf.text.display import printable

if TYPE_CHECKING:
    from agentshelf.text.yaml import Value

MOST_CHARACTERS = 16_384
_OPENING = re.compile(r"[\s\ufeff]*-{3,}[ \t\u00a0]*(?:\r\n?|\n)")
_CLOSING = re.compile(r"(?<=[\r\n])(?:-{3,}|\.\.\.)[ \t\u00a0]*(?:\r\n?|\n|\Z)")
_LINE_END = re.compile(r"\r\n?")
_TOP_KEY = re.compile(r"^([\w-]+)[ \t]*:(.*(?:\n(?![\w-]+[ \t]*:).*)*)", re.MULTILINE)
_MOST_SALVAGED = 50


@dataclass(frozen=True, slots=True)
class MarkdownFile:
    """A file's fields, under keys in lower case, and the text after them, with LF line ends.

    If the frontmatter is broken, `problem` names the line, and `fields` holds those that could still be read.
    """

    fields: "dict[str, Value]"
    body: str
    problem: str | None = None


def read(text: str) -> MarkdownFile:
    """Split a file into its fields and its body. Broken frontmatter raises no error."""
    if "\r" in text:
        text = _LINE_END.sub("\n", text)
    opening = _OPENING.match(text)
    if not opening:
        return MarkdownFile({}, text)
    opening_line = opening[0].count("\n")
    closing = _CLOSING.search(text, opening.end(), opening.end() + MOST_CHARACTERS)
    if not closing:
        source, _, body = text[opening.end() :].partition("\n\n")
        problem = f"No --- line ends this frontmatter within {MOST_CHARACTERS:,} characters. Add one."
        return MarkdownFile(_salvage(source[:MOST_CHARACTERS]), body, f"line {opening_line}: {problem}")
    source, body = text[opening.end() : closing.start()], text[closing.end() :]
    try:
        return MarkdownFile(_fields(source), body)
    except _ParseError as error:
        return MarkdownFile(_salvage(source), body, f"line {opening_line + error.line}: {error.problem}")


def words(value: "Value") -> list[str]:
    """The pieces of text in a field, which may hold one or a list of them."""
    items = value if isinstance(value, list) else [value]
    return [item.strip() for item in items if isinstance(item, str) and item.strip()]


def nests(value: "Value") -> bool:
    """Whether a field holds a mapping. That also happens when its text has a colon and no quotes."""
    return isinstance(value, dict) or (isinstance(value, list) and any(isinstance(item, dict) for item in value))


def with_field(text: str, key: str, word: str) -> str:
    """`text` with a top-level field set to a plain word. No other line changes, nor the comment on that one."""
    end = lines.ending_near(text, 0) or "\n"
    opening = _OPENING.match(text)
    if not opening:
        return f"---{end}{key}: {word}{end}---{end}{text}"
    closing = _CLOSING.search(text, opening.end())
    line = re.compile(rf"""(?i)(?<=[\r\n])(["']?{key}["']?[ \t]*:)([ \t\u00a0]*)(["']?)[^\r\n#]*""")
    found = line.search(text, opening.end(), closing.start() if closing else len(text))
    if not found:
        return f"{opening[0]}{key}: {word}{end}{text[opening.end() :]}"
    key_and_colon, space, quote = found[1], found[2] or " ", found[3]
    trailing_space = found[0][len(found[0].rstrip(" \t")) :]
    rest = text[found.end() :]
    if rest.startswith("#") and not trailing_space:
        trailing_space = " "
    return f"{text[: found.start()]}{key_and_colon}{space}{quote}{word}{quote}{trailing_space}{rest}"


class _ParseError(Exception):
    """Like `yaml.YamlError`, which cannot be named here without importing PyYAML for every file."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line
        self.problem = problem


def _fields(source: str) -> "dict[str, Value]":
    value: Any = plain_yaml.parse(source)
    if value is None:
        from agentshelf.text import yaml

        try:
            value = yaml.parse(source).value or {}
        except yaml.YamlError as error:
            raise _ParseError(error.line, printable(error.problem)) from None
    if not isinstance(value, dict):
        raise _ParseError(1, "Frontmatter is lines of `key: value`, with a space after the colon.")
    return {key.lower(): item for key, item in value.items()}


def _salvage(source: str) -> "dict[str, Value]":
    """The fields of broken frontmatter, each parsed alone. So a mistake in a title does not lose a task's state."""
    fields: dict[str, Value] = {}
    for key, rest in _TOP_KEY.findall(source)[:_MOST_SALVAGED]:
        try:
            value = _fields(f"key: {rest.expandtabs(2)}\n").get("key")
        except _ParseError:
            value = rest.partition("\n")[0].strip()
        fields.setdefault(key.lower(), value)
    return fields
