"""A note's frontmatter, to be read by a person. It is not parsed as YAML, which would drop comments and mistakes."""

import re
import textwrap

from agentshelf.text import frontmatter

_KEY = re.compile(r"^(?![\s#]|- )([^:\n]{1,200}):(?=\s|\Z)", re.MULTILINE)
_ITEM = r"(?:[^\[\]\n]|\[\[[^\[\]\n]*+\]\])"
_LIST_IN_BRACKETS = re.compile(rf"\[({_ITEM}++)\]")
_QUOTED = re.compile(r""""([^"]+)"|'([^']+)'""")


def split(text: str) -> tuple[list[tuple[str, str]], str]:
    """Each key with its value, and the rest of the note. Comments above the first key have an empty key.

    If no key comes first, the two `---` lines are rules, and all is the rest.
    """
    length = frontmatter.length(text)
    between_rules = "\n".join(re.split(r"\r\n?|\n", text[:length].strip())[1:-1])
    above, *keys_and_values = _KEY.split(between_rules)
    has_only_comments_above = all(line.startswith("#") for line in above.split("\n") if line.strip())
    if not keys_and_values or not has_only_comments_above:
        return [], text
    properties = [("", above.strip())] if above.strip() else []
    for key, value in zip(keys_and_values[::2], keys_and_values[1::2], strict=True):
        properties.append((key, _tidied(value)))
    return properties, text[length:]


def _tidied(value: str) -> str:
    """A value without the signs that only say that it is a list or a text."""
    first_line, _, below = value.partition("\n")
    rows = [first_line.strip(), *textwrap.dedent(below).split("\n")]
    rows = [row.rstrip() for row in rows if row.strip()]
    if rows and all(row.startswith("- ") for row in rows):
        return ", ".join(_unquoted(row.removeprefix("- ").strip()) for row in rows)
    text = "\n".join(rows)
    in_brackets = _LIST_IN_BRACKETS.fullmatch(text)
    if in_brackets:
        return ", ".join(_unquoted(item) for item in in_brackets[1].split(", "))
    return _unquoted(text)


def _unquoted(text: str) -> str:
    return text[1:-1] if _QUOTED.fullmatch(text) else text
