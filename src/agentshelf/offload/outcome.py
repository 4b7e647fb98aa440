"""What came of a step, in a form that can be kept for later or sent to another process."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar, cast

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Outcome(Generic[T]):
    """What a step returned or raised, and how many seconds it took."""

    value: T | None
    error: Exception | None
    seconds: float

    @staticmethod
    def of(step: Callable[[], T]) -> "Outcome[T]":
        start = time.perf_counter()
        try:
            return Outcome(step(), None, time.perf_counter() - start)
        except Exception as error:
            return Outcome(None, error, time.perf_counter() - start)

    def get(self) -> T:
        if self.error:
            raise self.error
        return cast("T", self.value)
