"""TOML, changed in place so that what is not changed keeps its characters."""

import json
import tomllib
from collections.abc import MutableMapping
from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable, Table

from agentshelf.text import lines

# Tables down to `[mcp_servers.NAME]` get a heading. Those inside them are written on one line.
_HEADED_LEVELS = 2


def read(text: str) -> dict[str, Any]:
    """The tables in `text`. A ValueError names the line of a mistake."""
    return tomllib.loads(text)


def rewrite(text: str, wanted: dict[str, Any]) -> str:
    """`text`, changed only where it differs from `wanted`. ValueError if no way of doing so reads back right."""
    if _same(read(text), wanted):
        return text
    for way in (_append, _edit):
        with suppress(ValueError, TOMLKitError):
            after = lines.in_style_of(text, way(text, wanted))
            if _same(read(after), wanted):
                return after
    raise ValueError("its tables are laid out in a way that cannot be changed safely")


def _append(text: str, wanted: dict[str, Any]) -> str:
    """New tables go at the end: beside their siblings, tomlkit would part the next table from its comment."""
    document = tomlkit.document()
    _update(document, {}, _additions(read(text), wanted))
    if not text:
        return document.as_string()
    return text.removesuffix("\n") + "\n\n" + document.as_string()


def _edit(text: str, wanted: dict[str, Any]) -> str:
    """Change the tables where they stand."""
    text = _cut_tables(text, wanted)
    document = tomlkit.parse(text)
    if document.as_string() != text:
        raise ValueError("tomlkit would move something")
    _update(document, read(text), wanted)
    return document.as_string()


def _cut_tables(text: str, wanted: dict[str, Any]) -> str:
    """`text` without the tables that have a heading and are not wanted.

    Lines of comment stay. tomlkit would delete the comment above the next heading along with a table.
    """
    present = read(text)
    kept = []
    cutting = False
    for line in lines.split(text):
        heading = _heading(line)
        # A line such as [1] inside a list looks like a heading too.
        if heading and heading[0] in present:
            cutting = _has(present, heading) and not _has(wanted, heading)
        if not cutting or line.strip()[:1] in ("", "#"):
            kept.append(line)
    return "".join(kept)


def _heading(line: str) -> list[str]:
    """The keys of a heading such as `[a.b]`. Any other line has none."""
    keys: list[str] = []
    if not line.lstrip().startswith("["):
        return keys
    with suppress(ValueError):
        table = read(line)
        while isinstance(table, dict) and table:
            ((key, table),) = table.items()
            keys.append(key)
    return keys


def _has(table: Any, keys: list[str]) -> bool:
    for key in keys:
        if not isinstance(table, dict) or key not in table:
            return False
        table = table[key]
    return True


def _additions(present: dict[str, Any], wanted: dict[str, Any]) -> dict[str, Any]:
    """The keys of `wanted`, at any depth, that `present` lacks."""
    added = {key: value for key, value in wanted.items() if key not in present}
    for key, old in present.items():
        if isinstance(old, dict) and isinstance(wanted.get(key), dict):
            inner = _additions(old, wanted[key])
            if inner:
                added[key] = inner
    return added


def _update(table: MutableMapping[str, Any], present: dict[str, Any], wanted: dict[str, Any], level: int = 1) -> None:
    for key in present.keys() - wanted.keys():
        del table[key]
    for key, value in wanted.items():
        if key in present and _same(present[key], value):
            continue
        if isinstance(value, dict) and isinstance(present.get(key), dict):
            _update(table[key], present[key], value, level + 1)
        elif isinstance(value, dict):
            headed = level <= _HEADED_LEVELS and not isinstance(table, InlineTable)
            inner = tomlkit.table() if headed else tomlkit.inline_table()
            _update(inner, {}, value, level + 1)
            _set(table, key, inner)
        else:
            _set(table, key, value)


def _set(table: MutableMapping[str, Any], key: str, value: Any) -> None:
    # To tomlkit, the comment above the next heading ends this table, and a new key would come between the two.
    body = table.value.body if isinstance(table, Table) and key not in table else []
    comments = []
    while body and body[-1][0] is None:
        comments.append(body.pop())
    table[key] = value
    body.extend(reversed(comments))


def _same(one: Any, other: Any) -> bool:
    # To `==`, true is 1 and nan is not nan.
    return json.dumps(one, sort_keys=True, default=repr) == json.dumps(other, sort_keys=True, default=repr)
