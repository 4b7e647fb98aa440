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
    """A line of what the command was asked for."""
    sys.stdout.write(f"{printable(text) if sys.stdout.isatty() else text}\n")


def say(*sentences: str) -> None:
    """Remarks and errors, a line each, on standard error."""
    sys.stdout.flush()
    for sentence in sentences:
        sys.stderr.write(f"{printable(without_passwords(sentence))}\n")


def show_json(records: Iterable[Any]) -> None:
    """An array of objects, without the fields that do not apply."""
    objects = (record if isinstance(record, dict) else dataclasses.asdict(record) for record in records)
    plain = [
        {
            name: moment(item) if isinstance(item, datetime) else item
            for name, item in fields.items()
            if item is not None
        }
        for fields in objects
    ]
    show(json.dumps(plain, indent=2, ensure_ascii=sys.stdout.isatty()))


@contextmanager
def progress(doing: str) -> Iterator[Callable[[int], None]]:
    """A running count, if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich.console import Console

    with Console(stderr=True).status(doing) as status:
        yield lambda done: status.update(f"{doing}: {done:,}")
