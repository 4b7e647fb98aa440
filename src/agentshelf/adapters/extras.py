"""Saying which extra to install, when a framework is missing."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """A block that imports the framework of an extra."""
    try:
        yield
    except ImportError as error:
        message = (
            f"agentshelf.adapters.{extra} needs a recent {extra} package ({error})."
            f" Install agentshelf with its extra, as in pip install '.[{extra}]'."
        )
        raise type(error)(message, name=error.name) from error
