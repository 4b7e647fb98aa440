"""Keeping an index's connection open between reads that follow each other closely.

Opening it and reading its schema would otherwise take a fifth of the time of a search for a rare word.
"""

import asyncio
import os
import sqlite3
import threading

from agentshelf import disk

KEPT_SECONDS = 1.0
"""Another process may delete the file to erase text. While it is open here, its blocks are not freed."""


class SpareConnection:
    """At most one idle connection. It is used again only if its file is still the same one, and unchanged."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: tuple[sqlite3.Connection, os.stat_result] | None = None
        self._closing: asyncio.TimerHandle | None = None

    def keep_for_a_moment(self) -> None:
        """Let `put_back` keep a connection, for a short time from now. This must be called on the event loop."""
        # Windows could not delete a file that is open.
        if not disk.ON_WINDOWS:
            if self._closing:
                self._closing.cancel()
            self._closing = asyncio.get_running_loop().call_later(KEPT_SECONDS, self.close)

    def take(self, file: os.stat_result) -> sqlite3.Connection | None:
        with self._lock:
            kept, self._kept = self._kept, None
        if kept is None:
            return None
        connection, file_before = kept
        if _state_of(file) == _state_of(file_before):
            return connection
        connection.close()
        return None

    def put_back(self, connection: sqlite3.Connection, file: os.stat_result) -> None:
        """Keep a connection, or close it. `file` must be from before it was opened."""
        with self._lock:
            if self._closing and not self._kept:
                self._kept = connection, file
                return
        connection.close()

    def drop(self) -> None:
        """Close the connection that is kept, if there is one."""
        with self._lock:
            kept, self._kept = self._kept, None
        if kept:
            kept[0].close()

    def close(self) -> None:
        """Also keep none that a read still has in use."""
        self._closing = None
        self.drop()


def _state_of(file: os.stat_result) -> tuple[int, ...]:
    return file.st_ino, file.st_size, file.st_mtime_ns, file.st_ctime_ns
