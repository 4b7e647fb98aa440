"""Refusing an argument of the wrong type at the library's door, with the error that its callers already handle."""

import functools
import inspect
import numbers
import types
import typing
from collections.abc import Callable
from typing import Any, TypeVar, cast

from agentshelf.errors import ShelfError

Function = TypeVar("Function", bound=Callable[..., Any])

# What Python programs pass in good faith where the annotation says one of these.
_ALSO_ACCEPTED: dict[object, tuple[type, ...]] = {bool: (int, types.NoneType), int: (numbers.Integral,)}


def checks_types(function: Function) -> Function:
    """Make a function check its arguments against their annotations. What a collection holds is not looked at."""

    @functools.cache
    def accepted() -> dict[str, tuple[type, ...]]:
        hints = typing.get_type_hints(function)
        return {name: _classes(hints.get(name, object)) for name in inspect.signature(function).parameters}

    def check(arguments: tuple[object, ...], named: dict[str, object]) -> None:
        classes = accepted()
        for name, value in (*zip(classes, arguments, strict=False), *named.items()):
            if name in classes and not isinstance(value, classes[name]):
                wanted = classes[name][0].__name__
                raise ShelfError("bad_argument", f"{name} must be {wanted}, not {type(value).__name__}.")

    async def checked_coroutine(*arguments: object, **named: object) -> object:
        check(arguments, named)
        return await function(*arguments, **named)

    def checked(*arguments: object, **named: object) -> object:
        check(arguments, named)
        return function(*arguments, **named)

    wrapper = checked_coroutine if inspect.iscoroutinefunction(function) else checked
    return cast("Function", functools.wraps(function)(wrapper))


def _classes(annotation: Any) -> tuple[type, ...]:
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        return tuple(each for part in typing.get_args(annotation) for each in _classes(part))
    return typing.get_origin(annotation) or annotation, *_ALSO_ACCEPTED.get(annotation, ())
