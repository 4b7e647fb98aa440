"""How much one token may ask of the server."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from agentshelf.config.settings import Limits
from agentshelf.server.http.exchange import Refusal

_RETRY = {"Retry-After": "1"}


def body_bytes(limits: Limits) -> int:
    # JSON spells a byte in six at worst (\u0001). The rest is for the other arguments.
    return limits.body_bytes or 6 * limits.file_bytes + 2**20


class Allowance:
    """A second's worth of requests may come at once, and is earned back evenly."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._requests = float(limits.requests_per_second)
        self._counted = time.monotonic()
        self._streams = 0

    def spend_request(self) -> None:
        rate, now = self._limits.requests_per_second, time.monotonic()
        self._requests = min(rate, self._requests + rate * (now - self._counted))
        self._counted = now
        if self._requests < 1:
            message = f"A token may make {rate:,} requests a second (limits.requests_per_second). Slow down."
            raise Refusal(429, message, _RETRY)
        self._requests -= 1

    @contextmanager
    def stream(self) -> Iterator[None]:
        if self._streams >= (most := self._limits.open_streams):
            raise Refusal(429, f"A token may keep {most:,} streams open (limits.open_streams). Close one.", _RETRY)
        self._streams += 1
        try:
            yield
        finally:
            self._streams -= 1
