"""The YAML between two `---` lines at the top of a Markdown file. It is read, and never reformatted."""

import json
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
_HEADING_OR_FENCE = re.compile(r"^ {0,3}(?:(```|~~~)|#{1,6}[^\S\n]+(\S.*))", re.MULTILINE)
_MOST_SALVAGED = 50
_TAGS = re.compile(r"^tags[ \t]*:.*(?:\n[ \t]*-.*)*", re.MULTILINE | re.IGNORECASE)
# Hashtags that are a whole value or item.
_HASHTAGS = re.compile(
    r"(?:(?<=[\[,])|(?<=[:-] ))[ \t]*+(#[\w/-]++(?:[ \t]++#[\w/-]++)*+)(?=[ \t]*+(?:[,\]]|$))", re.MULTILINE
)
_PLAIN_VALUE = re.compile(r"(?!null\Z)\w(?:[\w./@ -]*\w)?", re.IGNORECASE)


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


def first_heading(body: str) -> str:
    """The first heading that is not in a block of code."""
    open_fence = None
    for found in _HEADING_OR_FENCE.finditer(body):
        fence, heading = found.groups("")
        if open_fence:
            if fence == open_fence:
                open_fence = None
        elif fence:
            open_fence = fence
        else:
            return heading
    return ""


def length(text: str) -> int:
    """How many characters the frontmatter takes, with its two `---` lines. 0 if there is none, or it is not closed."""
    opening = _OPENING.match(text)
    closing = opening and _CLOSING.search(text, opening.end(), opening.end() + MOST_CHARACTERS)
    return closing.end() if closing else 0


def words(value: "Value") -> list[str]:
    """The pieces of text in a field, which may hold one or a list of them."""
    items = value if isinstance(value, list) else [value]
    return [item.strip() for item in items if isinstance(item, str) and item.strip()]


def nests(value: "Value") -> bool:
    """Whether a field holds a mapping. That also happens when its text has a colon and no quotes."""
    return isinstance(value, dict) or (isinstance(value, list) and any(isinstance(item, dict) for item in value))


def with_field(text: str, key: str, value: str, *, after: str | None = None) -> str:
    """`text` with a top-level field set to one line of text. No other field changes, nor the comment on that one.

    A new field goes below the field `after`, or else first.
    """
    end = lines.ending_near(text, 0) or "\n"
    is_plain = _PLAIN_VALUE.fullmatch(value) is not None
    written = value if is_plain else json.dumps(value, ensure_ascii=False)
    opening = _OPENING.match(text)
    if not opening:
        return f"---{end}{key}: {written}{end}---{end}{text}"
    found = _find_field(text, key)
    if not found:
        above = _find_field(text, after) if after else None
        start = above.end() if above and above["end"] else opening.end()
        return f"{text[:start]}{key}: {written}{end}{text[start:]}"
    old, comment = found["value"], found["comment"]
    if is_plain and old.startswith(("'", '"')):
        written = f"{old[0]}{value}{old[0]}"
    if comment.startswith("#"):
        comment = f" {comment}"
    line = f"{found['key']}{found['space'] or ' '}{written}{comment}{found['end']}"
    return text[: found.start()] + line + text[found.end() :]


def without_field(text: str, key: str) -> str:
    """`text` without the lines of a top-level field."""
    found = _find_field(text, key)
    return text[: found.start()] + text[found.end() :] if found else text


def _find_field(text: str, key: str) -> re.Match[str] | None:
    """The line of a top-level field. If that has no value, the match takes in the items of a list below it."""
    opening = _OPENING.match(text)
    if not opening:
        return None
    closing = _CLOSING.search(text, opening.end())
    field = re.compile(
        rf"""(?<=[\r\n])(?P<key>["']?{key}["']?[ \t]*:)(?P<space>[ \t\u00a0]*)
        (?P<value>(?P<given>"(?:[^"\\\r\n]|\\.)*+"|'(?:[^'\r\n]|'')*+'|[^\s#](?:[ \t]*+[^ \t\r\n#]|\#)*+)?)
        (?P<comment>[^\r\n]*)
        (?(given)|(?:(?:\r\n?|\n)[ \t]*-[ \t][^\r\n]*)*)
        (?P<end>\r\n?|\n|)""",
        re.IGNORECASE | re.VERBOSE,
    )
    return field.search(text, opening.end(), closing.start() if closing else len(text))


class _ParseError(Exception):
    """Like `yaml.YamlError`, which cannot be named here without importing PyYAML for every file."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line
        self.problem = problem


def _fields(source: str) -> "dict[str, Value]":
    if "#" in source:
        source = _TAGS.sub(_without_hashes, source)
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


def _without_hashes(tags: re.Match[str]) -> str:
    """The `tags` field with `#garden` as `garden`. People leave out the quotes, and YAML would see a comment."""
    first_line, line_end, items = tags[0].partition("\n")
    kept, field = (first_line + line_end, items) if items else ("", first_line)
    return kept + _HASHTAGS.sub(lambda found: ", ".join(tag[1:] for tag in found[1].split()), field)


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
