"""How much one token may ask of the server."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.exceptions import HTTPException

from agentshelf.config.settings import Limits
from agentshelf.server.http.delivery import Reads
from agentshelf.server.http.responses import RETRY_SOON


class Allowance:
    """What is left of one token's limits on requests, on open streams and on `reads`."""

    def __init__(self, limits: Limits) -> None:
        self.reads = Reads()
        self._limits = limits
        self._requests_left = float(limits.requests_per_second)
        self._counted_at = time.monotonic()
        self._open_streams = 0

    def spend_request(self) -> None:
        """Count a request, or refuse it. A second's worth may come at once, and is earned back evenly."""
        rate = self._limits.requests_per_second
        now = time.monotonic()
        self._requests_left = min(rate, self._requests_left + rate * (now - self._counted_at))
        self._counted_at = now
        if self._requests_left < 1:
            message = f"A token may make {rate:,} requests a second (limits.requests_per_second). Slow down."
            raise HTTPException(429, message, RETRY_SOON)
        self._requests_left -= 1

    @contextmanager
    def stream(self) -> Iterator[None]:
        """Count a stream as open during the `with` block, or refuse it."""
        if self._open_streams >= self._limits.open_streams:
            message = f"A token may keep {self._limits.open_streams:,} streams open (limits.open_streams). Close one."
            raise HTTPException(429, message, RETRY_SOON)
        self._open_streams += 1
        try:
            yield
        finally:
            self._open_streams -= 1
