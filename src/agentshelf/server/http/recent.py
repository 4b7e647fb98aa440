"""What the server keeps for its recent callers. One that has gone quiet leaves nothing behind."""

import time
from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

Key = TypeVar("Key")
Value = TypeVar("Value")

MOST_KEPT = 256
LEAST_SECONDS = 1.0
"""A token earns back its whole allowance in this time, so that forgetting it afterwards gains it nothing."""


class Recent(Generic[Key, Value]):
    """Keeps the values that were asked for last, and every one that a request or a stream still holds."""

    def __init__(self) -> None:
        self._in_use: WeakValueDictionary[Key, Value] = WeakValueDictionary()
        # Each with the time of its last use, oldest first.
        self._kept: OrderedDict[Key, tuple[float, Value]] = OrderedDict()

    def get(self, key: Key, make: Callable[[], Value]) -> Value:
        """The value of a key. If there is none, `make` makes it."""
        value = self._in_use.get(key)
        if value is None:
            value = self._in_use[key] = make()
        now = time.monotonic()
        self._kept[key] = (now, value)
        self._kept.move_to_end(key)
        while len(self._kept) > MOST_KEPT:
            last_use, _ = next(iter(self._kept.values()))
            if now - last_use < LEAST_SECONDS:
                break
            self._kept.popitem(last=False)
        return value
