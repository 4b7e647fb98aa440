"""Checking the types of the arguments of the library's methods. A wrong one raises `ShelfError`, as `bad_argument`."""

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
    def parameters() -> dict[str, _Parameter]:
        hints = typing.get_type_hints(function)
        return {name: _Parameter(name, hints.get(name, object)) for name in inspect.signature(function).parameters}

    def check(arguments: tuple[object, ...], named: dict[str, object]) -> None:
        known = parameters()
        for parameter, value in zip(known.values(), arguments, strict=False):
            parameter.check(value)
        for name, value in named.items():
            # For an unknown name, Python raises its usual TypeError.
            if name in known:
                known[name].check(value)

    async def checked_coroutine(*arguments: object, **named: object) -> object:
        check(arguments, named)
        return await function(*arguments, **named)

    def checked(*arguments: object, **named: object) -> object:
        check(arguments, named)
        return function(*arguments, **named)

    wrapper = checked_coroutine if inspect.iscoroutinefunction(function) else checked
    return cast("Function", functools.wraps(function)(wrapper))


class _Parameter:
    """One parameter of a function, and the classes that its annotation names."""

    def __init__(self, name: str, annotation: Any) -> None:
        self._name = name
        self._named = _classes(annotation)
        also = [other for named in self._named for other in _ALSO_ACCEPTED.get(named, ())]
        self._accepted = (*self._named, *also)

    def check(self, value: object) -> None:
        if not isinstance(value, self._accepted):
            wanted = " or ".join(named.__name__ for named in self._named if named is not types.NoneType)
            raise ShelfError("bad_argument", f"{self._name} must be {wanted}, not {type(value).__name__}.")
        # No callback is awaited, so an async one would never run.
        if callable(value) and inspect.iscoroutinefunction(value):
            raise ShelfError("bad_argument", f"{self._name} must be a plain function, not an async one.")


def _classes(annotation: Any) -> list[type]:
    """The classes in an annotation: `list[str] | None` has `list` and `NoneType`."""
    origin = typing.get_origin(annotation)
    if origin in (typing.Union, types.UnionType):
        return [each for part in typing.get_args(annotation) for each in _classes(part)]
    return [origin or annotation]
