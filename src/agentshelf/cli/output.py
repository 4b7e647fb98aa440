"""Printing. Users' text never reaches a terminal with its control characters, and reaches a pipe as it is."""

import dataclasses
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from agentshelf.config.address import without_passwords
from agentshelf.text.display import moment, printable


def show(text: str) -> None:
    """Print a line of what the command was asked for, on standard output."""
    sys.stdout.write(f"{printable(text) if sys.stdout.isatty() else text}\n")


def say(*sentences: str) -> None:
    """Print remarks and errors, a line each, on standard error."""
    sys.stdout.flush()
    for sentence in sentences:
        sys.stderr.write(f"{printable(without_passwords(sentence))}\n")


def show_json(records: Iterable[Any]) -> None:
    """Print records as a JSON array of objects, without the fields that are None."""
    objects = [_json_object(record) for record in records]
    show(json.dumps(objects, indent=2, ensure_ascii=sys.stdout.isatty()))


def _json_object(record: Any) -> dict[str, object]:
    fields = record if isinstance(record, dict) else dataclasses.asdict(record)
    plain: dict[str, object] = {}
    for name, value in fields.items():
        if isinstance(value, datetime):
            plain[name] = moment(value)
        elif value is not None:
            plain[name] = value
    return plain


@contextmanager
def progress(doing: str) -> Iterator[Callable[[int], None]]:
    """Show a running count while the block runs, if standard error is a terminal. Yields the function to tell it."""
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich.console import Console

    with Console(stderr=True).status(doing) as status:
        yield lambda done: status.update(f"{doing}: {done:,}")
