"""What came of a step, in a form that can be kept for later or sent to another process."""

import copy
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar, cast

from agentshelf.errors import ShelfError

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Outcome(Generic[T]):
    """What a step returned or raised, and how many seconds it took.

    The `error` never has a traceback. That would make a cycle with the call's frames, and so keep their files in
    memory until the garbage is collected.
    """

    value: T | None
    error: Exception | None
    seconds: float

    @staticmethod
    def of(step: Callable[[], T]) -> "Outcome[T]":
        start = time.perf_counter()
        try:
            return Outcome(step(), None, time.perf_counter() - start)
        except Exception as error:
            return Outcome(None, _without_frames(error), time.perf_counter() - start)

    def get(self) -> T:
        if self.error:
            raise copy.copy(self.error)
        return cast("T", self.value)


def _without_frames(error: Exception) -> Exception:
    """A copy of an error without its traceback. One that may be a bug gets a note on where it was raised."""
    bare = copy.copy(error)
    if not isinstance(error, ShelfError):
        *_, (frame, line) = traceback.walk_tb(error.__traceback__)
        bare.add_note(f"Raised at line {line} of {frame.f_code.co_filename}.")
    return bare
