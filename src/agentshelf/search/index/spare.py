"""Keeping an index's connection open between reads that follow each other closely.

Opening it and reading its schema would otherwise add about 0.3 ms to each search, and twice that to a recall.
"""

import os
import sqlite3
import threading
from typing import NamedTuple

from agentshelf import disk

KEPT_SECONDS = 1.0
"""Another process may delete the file to erase text. While it is open here, its blocks are not freed."""


class _Kept(NamedTuple):
    connection: sqlite3.Connection
    file: os.stat_result


class SpareConnection:
    """At most one idle connection. It is used again only if its file is still the same one, and unchanged."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: _Kept | None = None
        # Not the event loop's, which a program may leave idle for as long as it likes.
        self._timer: threading.Timer | None = None

    def take(self, file: os.stat_result) -> sqlite3.Connection | None:
        with self._lock:
            kept, self._kept = self._kept, None
        if kept and _state_of(kept.file) == _state_of(file):
            return kept.connection
        if kept:
            kept.connection.close()
        return None

    def put_back(self, connection: sqlite3.Connection, file: os.stat_result) -> None:
        """Keep a connection for `KEPT_SECONDS` at most, or close it. `file` must be from before it was opened."""
        with self._lock:
            # Windows could not delete a file that is open.
            if self._kept or disk.ON_WINDOWS:
                connection.close()
                return
            self._kept = _Kept(connection, file)
            if self._timer is None:
                self._timer = threading.Timer(KEPT_SECONDS, self.drop)
                self._timer.daemon = True
                self._timer.start()

    def drop(self) -> None:
        """Close the connection that is kept, if there is one."""
        with self._lock:
            if self._timer:
                self._timer.cancel()
            if self._kept:
                self._kept.connection.close()
            self._kept = self._timer = None


def _state_of(file: os.stat_result) -> tuple[int, ...]:
    return file.st_ino, file.st_size, file.st_mtime_ns, file.st_ctime_ns
