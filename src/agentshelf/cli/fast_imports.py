"""Importing many modules quickly."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the garbage collector, which takes up to a third of an import's time.

    Afterwards it passes over all that was imported.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def models_built_late() -> Iterator[None]:
    """Have pydantic build each model that is imported meanwhile only when it is first used.

    The SDK has over 500, and a server uses few of them.
    """
    from pydantic import BaseModel

    BaseModel.model_config["defer_build"] = True
    try:
        yield
    finally:
        del BaseModel.model_config["defer_build"]
