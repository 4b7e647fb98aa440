"""Checking values against the schema, and putting pydantic's errors into plain words."""

from typing import TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from agentshelf.config.schema import Section
from agentshelf.config.source import SettingError, dotted
from agentshelf.text import yaml
from agentshelf.text.display import counted

S = TypeVar("S", bound=Section)

_FIXES = {
    "model_type": "This must be a mapping, written as `key: value`.",
    "dict_type": "This must be a mapping, written as `name: value`.",
    "list_type": "This must be a list, written as [a, b].",
    "string_type": "This must be one piece of text. Put quotes round it if it starts with { or [, or holds a colon.",
    "byte_size": "This must be a size, such as 16384 or 4 MiB.",
    "byte_size_unit": "This must be a size, such as 16384 or 4 MiB.",
    "int_parsing": "This must be a whole number.",
    "int_type": "This must be a whole number.",
    "greater_than": "This must be more than 0.",
    "missing": "This is missing. Add it.",
    "too_short": "This is empty. Fill it in, or take it out.",
}


def validate(section: type[S], values: yaml.Value) -> S:
    """The checked section. Of several mistakes, the one that was written first is raised."""
    try:
        return section.model_validate(values)
    except ValidationError as error:
        mistakes = [_explain(details) for details in error.errors()]
        raise min(mistakes, key=lambda mistake: _position(values, mistake.place)) from None


def _position(values: yaml.Value, place: yaml.KeyPath) -> list[int]:
    """The index of each step of `place` among its siblings. Steps that `values` does not have are passed over."""
    indexes = []
    for step in place:
        if isinstance(values, dict) and isinstance(step, str) and step in values:
            indexes.append(list(values).index(step))
            values = values[step]
        elif isinstance(values, list) and isinstance(step, int) and step < len(values):
            indexes.append(step)
            values = values[step]
    return indexes


def _explain(error: ErrorDetails) -> SettingError:
    place = error["loc"]
    if error["type"] == "unknown_key":
        return SettingError((*place, error["ctx"]["key"]), error["msg"])
    return SettingError(place, f"{dotted(place) or 'the config'}: {_problem(error)}", named=True)


def _problem(error: ErrorDetails) -> str:
    details = error.get("ctx", {})
    if error["type"] == "literal_error":
        return f"This must be {details['expected']}."
    if "ge" in details:
        return f"This must be {counted(details['ge'], 'byte')} at least."
    if "le" in details:
        return f"This must be {counted(details['le'], 'byte')} at most."
    if error["type"] in _FIXES:
        return _FIXES[error["type"]]
    if error["type"] == "value_error":
        return str(details["error"])
    return f"{error['msg']}."
