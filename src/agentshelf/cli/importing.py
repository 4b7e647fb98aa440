"""Importing many modules quickly."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing() -> Iterator[None]:
    """Pause the garbage collector, which takes up to a third of an import. It never looks at those modules again."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
