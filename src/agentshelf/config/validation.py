"""The kinds of value that a config can hold. A check takes text, a list or a mapping, and returns what it means.

pydantic could do this, but a hook reads the config at every prompt, and importing pydantic would add half to its
time. Values are checked in the order in which they were written, so of several mistakes the first is raised.
"""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, Self, TypeVar, get_type_hints

from agentshelf.config.source import SettingError, dotted
from agentshelf.errors import ShelfError
from agentshelf.text import yaml
from agentshelf.text.display import choices, counted

T = TypeVar("T")

Check = Callable[[yaml.Value, yaml.KeyPath], T]
"""Is given a value and its place. It raises `SettingError` if the value is wrong."""

_WHOLE_NUMBER = re.compile(r"([+-]?[0-9]+(?:_[0-9]+)*)(?:\.0+)?")
_SIZE = re.compile(r"(\+?\d+(?:_\d+)*\Z|\d*\.?\d+)\s*(\w*)")
_UNIT = re.compile(r"(?:(?P<prefix>[kmgtpe])(?P<binary>i(?=b))?)?(?:b(?P<bits>it)?)?")
_PREFIXES = "kmgtpe"


class Section:
    """A mapping with fixed keys, each of which is an attribute that is `Annotated` with its check.

    A key with no value counts as absent, and keeps the class's default.
    """

    @classmethod
    def read(cls, value: yaml.Value, place: yaml.KeyPath = ()) -> Self:
        with _mistakes_at(place):
            value = cls.from_shorthand(value)
            if not isinstance(value, dict):
                raise ValueError("This must be a mapping, written as `key: value`.")
        checks = cls.checks()
        for key in value:
            if key not in checks:
                raise SettingError((*place, key), f"Unknown key {key}. {choices(key, checks)}")
        section = cls()
        for key, item in value.items():
            if item is not None:
                setattr(section, key, checks[key](item, (*place, key)))
        with _mistakes_at(place):
            section.check_together()
        return section

    @classmethod
    @cache
    def checks(cls) -> dict[str, Check[object]]:
        return {key: hint.__metadata__[0] for key, hint in get_type_hints(cls, include_extras=True).items()}

    @classmethod
    def from_shorthand(cls, value: yaml.Value) -> yaml.Value:
        """The full form of a section that may be written in a shorter way."""
        return value

    def check_together(self) -> None:
        """Raise `ValueError` if values that are each right do not go together."""

    def given(self) -> dict[str, Any]:
        """The values that were written, by key."""
        return dict(vars(self))


def text_as(read: Callable[[str], T]) -> Check[T]:
    """One piece of text. `read` may raise `ValueError` or `ShelfError`, with the sentence to show."""
    fix = "This must be one piece of text. Put quotes round it if it starts with { or [, or holds a colon."
    return _scalar(read, fix)


def count() -> Check[int]:
    """A whole number above 0."""
    fix = "This must be a whole number."

    def read(written: str) -> int:
        found = _WHOLE_NUMBER.fullmatch(written.strip())
        if not found:
            raise ValueError(fix)
        return _positive(int(found[1]))

    return _scalar(read, fix)


def size(least: int | None = None, most: int | None = None) -> Check[int]:
    """A number of bytes above 0, which may be written with a unit."""
    fix = "This must be a size, such as 16384 or 4 MiB."

    def read(written: str) -> int:
        number = _bytes_in(written)
        if number is None:
            raise ValueError(fix)
        if least and number < least:
            raise ValueError(f"This must be {counted(least, 'byte')} at least.")
        if most and number > most:
            raise ValueError(f"This must be {counted(most, 'byte')} at most.")
        return _positive(number)

    return _scalar(read, fix)


def many(each: Check[T]) -> Check[list[T]]:
    """A list. One piece of text counts as a list of one."""

    def check(value: yaml.Value, place: yaml.KeyPath) -> list[T]:
        items = [value] if isinstance(value, str) else value
        if not isinstance(items, list):
            raise mistake(place, "This must be a list, written as [a, b].")
        return [each(item, (*place, index)) for index, item in enumerate(items)]

    return check


def by_name(read_name: Callable[[str], str], each: Check[T]) -> Check[dict[str, T]]:
    """A mapping whose keys the user chooses."""

    def check(value: yaml.Value, place: yaml.KeyPath) -> dict[str, T]:
        if not isinstance(value, dict):
            raise mistake(place, "This must be a mapping, written as `name: value`.")
        return {text_as(read_name)(name, (*place, name)): each(item, (*place, name)) for name, item in value.items()}

    return check


def not_empty(inner: Check[T]) -> Check[T]:
    def check(value: yaml.Value, place: yaml.KeyPath) -> T:
        checked = inner(value, place)
        if not checked:
            raise mistake(place, "This is empty. Fill it in, or take it out.")
        return checked

    return check


def mistake(place: yaml.KeyPath, problem: str) -> SettingError:
    return SettingError(place, f"{dotted(place) or 'the config'}: {problem}", named=True)


def _scalar(read: Callable[[str], T], if_not_text: str) -> Check[T]:
    def check(value: yaml.Value, place: yaml.KeyPath) -> T:
        if not isinstance(value, str):
            raise mistake(place, if_not_text)
        with _mistakes_at(place):
            return read(value)

    return check


@contextmanager
def _mistakes_at(place: yaml.KeyPath) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise mistake(place, str(error)) from None
    except ShelfError as error:
        raise mistake(place, error.message) from None


def _positive(number: int) -> int:
    if number <= 0:
        raise ValueError("This must be more than 0.")
    return number


def _bytes_in(written: str) -> int | None:
    """The bytes in a size such as `16384`, `4 MiB` or `1.5G`, or None if it is no size."""
    found = _SIZE.match(written.strip())
    unit = _UNIT.fullmatch(found[2].lower()) if found else None
    if not (found and unit):
        return None
    number = float(found[1])
    if unit["prefix"]:
        base = 1024 if unit["binary"] else 1000
        number *= base ** (_PREFIXES.index(unit["prefix"]) + 1)
    if unit["bits"]:
        number /= 8
    return int(number) if math.isfinite(number) else None
