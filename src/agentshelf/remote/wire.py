"""Arguments, results and errors as JSON. Their form follows from the annotations, so neither end lists any field.

A record is an object, bytes are Base64 text, and a time is ISO 8601 text.
"""

import base64
import dataclasses
import functools
import inspect
import json
import numbers
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from agentshelf.errors import ShelfError, UsageError
from agentshelf.text.display import clip, series

Function = Callable[..., Any]
"""A method of `Workspace`, or a function whose first parameter is one."""

_UNIONS = (typing.Union, types.UnionType)


def write_arguments(function: Function, positional: Sequence[object], named: Mapping[str, object]) -> bytes:
    """The body of a request. The arguments are those after the workspace."""
    given = inspect.signature(function).bind(None, *positional, **named).arguments
    try:
        return write(_fields({name: given[name] for name in _parameters(function) if name in given}))
    except (TypeError, ValueError, RecursionError):
        raise ShelfError("bad_argument", "An argument holds something other than text, numbers and lists.") from None


def read_arguments(function: Function, body: bytes) -> dict[str, Any]:
    """The arguments in the body of a request, each of the type that `function` takes."""
    try:
        given = json.loads(body.strip() or b"{}")
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, dict):
        raise ShelfError("bad_argument", "The body must be one JSON object, with a name for each argument.")
    parameters, annotations = _parameters(function), _annotations(function)
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name not in given:
            raise ShelfError("bad_argument", f"{name} is missing. Give it.")
    arguments = {}
    for name, value in given.items():
        if name not in parameters:
            right = f"Use {series(list(parameters), last='or')}." if parameters else "This call takes none."
            raise ShelfError("bad_argument", f"There is no argument {clip(json.dumps(name))}. {right}")
        try:
            arguments[name] = _typed(value, annotations[name])
        except ValueError:
            raise ShelfError("bad_argument", f"{name} must be {_described(annotations[name])}.") from None
    return arguments


def write(value: object) -> bytes:
    """A result or an error as the body of a response. It is ASCII, so that any Python text can be sent."""
    return json.dumps(value, default=_plain, separators=(",", ":")).encode()


def write_result(result: object) -> bytes:
    return write(_with_named_fields(result))


def read_result(function: Function, body: bytes) -> Any:
    """What `function` returned. Raises `ValueError` if the body is anything else."""
    return _typed(json.loads(body), _annotations(function)["return"])


def read_error(fields: Any) -> ShelfError:
    """The error that `write` has written. Raises `ValueError` for anything else."""
    match fields:
        case {"error": str(message), "usage": True}:
            return UsageError(message)
        case {"error": str(message), "code": str(), "body": str(body), "version": str() | None as version}:
            return ShelfError(fields["code"], message, body=body, version=version)
    raise ValueError


@functools.cache
def _parameters(function: Function) -> dict[str, inspect.Parameter]:
    _, *after_the_workspace = inspect.signature(function).parameters.values()
    return {parameter.name: parameter for parameter in after_the_workspace}


@functools.cache
def _annotations(function_or_record: Any) -> dict[str, Any]:
    return typing.get_type_hints(function_or_record)


def _plain(value: Any) -> object:
    """The form of a value that `json` does not know."""
    if isinstance(value, ShelfError):
        fields = {"error": value.message, "code": value.code, "body": value.body, "version": value.version}
        return {**fields, "usage": True} if isinstance(value, UsageError) else fields
    if isinstance(value, datetime):
        return value.isoformat()
    if dataclasses.is_dataclass(value):
        return _fields({field.name: getattr(value, field.name) for field in dataclasses.fields(value)})
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence) and not isinstance(value, bytes | bytearray | memoryview):
        return list(value)
    raise TypeError


def _fields(fields: Mapping[str, object]) -> dict[str, object]:
    """Only a field of its own may hold bytes. Among the items of a list they would pass for text."""
    plain = {}
    for name, value in fields.items():
        if isinstance(value, bytes | bytearray | memoryview):
            value = base64.b64encode(bytes(value)).decode()
        plain[name] = _with_named_fields(value)
    return plain


def _with_named_fields(value: Any) -> object:
    """A named tuple as an object. `json` would make a list of it."""
    return _fields(value._asdict()) if hasattr(value, "_asdict") else value


def _typed(value: Any, annotation: Any) -> Any:
    """Parsed JSON as the type that an annotation names. Raises `ValueError` if it is not of that form."""
    kind, parts = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if kind is type(value) and not parts:
        return value
    if kind in _UNIONS:
        if value is None and types.NoneType in parts:
            return None
        for part in parts:
            with suppress(ValueError):
                return _typed(value, part)
    elif isinstance(value, str) and kind is bytes:
        return base64.b64decode(value, validate=True)
    elif isinstance(value, str) and kind is datetime:
        return datetime.fromisoformat(value)
    elif isinstance(value, list) and kind is tuple and parts[-1] is not Ellipsis:
        return tuple(_typed(item, part) for item, part in zip(value, parts, strict=True))
    elif isinstance(value, list) and kind in (list, Sequence, tuple):
        items = [_typed(item, parts[0]) for item in value]
        return tuple(items) if kind is tuple else items
    elif isinstance(value, dict) and kind is Mapping:
        return value
    elif isinstance(value, dict) and kind is ShelfError:
        return read_error(value)
    elif isinstance(value, dict) and (dataclasses.is_dataclass(kind) or hasattr(kind, "_fields")):
        return _record(value, kind)
    # What the library's methods also take: a number or None for a truth value, and so on.
    elif kind is bool and (value is None or isinstance(value, int)):
        return bool(value)
    elif kind in (int, float) and isinstance(value, int):
        return int(value)
    raise ValueError


def _record(fields: dict[str, Any], record: Any) -> Any:
    """A later release may send more fields, which are passed over."""
    annotations = _annotations(record)
    try:
        return record(**{name: _typed(fields[name], kind) for name, kind in annotations.items() if name in fields})
    except TypeError:
        raise ValueError from None


def _described(annotation: Any) -> str:
    kind, parts = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if kind in _UNIONS:
        forms = [_described(part) for part in parts if part not in (types.NoneType, bytearray, memoryview, datetime)]
        return series(forms, last="or")
    if kind in (list, Sequence):
        return f"a list, each item {_described(parts[0])}"
    names = {str: "a string", int: "a whole number", float: "a number", bool: "true or false", bytes: "Base64 text"}
    return names.get(kind, "an object")
