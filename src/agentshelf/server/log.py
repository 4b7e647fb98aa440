"""The log: a line for each call, which never holds a file's content or a token."""

import json
import logging
import os
import queue
import re
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Self

from agentshelf.text.display import moment, one_line

_NEEDS_NO_QUOTES = re.compile(r"[\w./:@+-]+")
_VALUE_LENGTH = 200
_MOST_WAITING_LINES = 10_000
_GATHER_SECONDS = 0.05
_FLUSH_SECONDS = 0.3
_END = ""

logger = logging.getLogger(__name__)


def record(**fields: object) -> None:
    """Log a line of `name=value`. Values are quoted, so that a caller's text cannot pass for a field or a line."""
    logger.info(" ".join(f"{name}={_quoted(str(value))}" for name, value in fields.items() if value is not None))


class Call:
    """Logs a call when its `with` block ends. Set `outcome` before then, or it counts as interrupted."""

    def __init__(self, agent: str, tool: str, path: object) -> None:
        self._fields = {"agent": agent, "tool": tool, "path": path if isinstance(path, str) else None}
        self._start = time.perf_counter()
        self.outcome = "interrupted"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        record(**self._fields, outcome=self.outcome, ms=f"{(time.perf_counter() - self._start) * 1000:.1f}")


@contextmanager
def to_standard_error() -> Iterator[None]:
    """During the `with` block, write our own lines and the libraries' warnings to standard error."""
    handler = _Writer()
    logging.getLogger("agentshelf").setLevel(logging.INFO)
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
        handler.finish()


class _Writer(logging.Handler):
    """Writes from a thread, and drops lines that pile up. A client that never reads the log must not stall calls."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._dropped = 0
        self._finishing = threading.Event()
        self._thread = threading.Thread(target=self._write, name="log", daemon=True)
        self._thread.start()

    def emit(self, record: logging.LogRecord) -> None:
        if self._lines.qsize() >= _MOST_WAITING_LINES:
            self._dropped += 1
            return
        stamp = _stamp(int(record.created))
        if self._dropped:
            self._lines.put(f"{stamp} {self._dropped:,} lines were dropped, as standard error was not being read.\n")
            self._dropped = 0
        line = f"{stamp} {one_line(record.getMessage().strip())}\n"
        if record.exc_info and record.exc_info[1]:
            line += _trace(record.exc_info[1])
        self._lines.put(line)

    def finish(self) -> None:
        """Give the thread a moment to write what is left."""
        self._lines.put(_END)
        self._finishing.set()
        self._thread.join(_FLUSH_SECONDS)

    def _write(self) -> None:
        while True:
            lines = [self._lines.get()]
            # Gather several lines. Waking for each one would make every call a tenth slower.
            self._finishing.wait(_GATHER_SECONDS)
            lines += [self._lines.get() for _ in range(self._lines.qsize())]
            data = "".join(lines).encode()
            # Not through sys.stderr, whose lock this thread could still hold when the interpreter ends.
            with suppress(OSError):
                while data:
                    data = data[os.write(2, data) :]
            if _END in lines:
                return


@lru_cache(maxsize=1)
def _stamp(second: int) -> str:
    return moment(datetime.fromtimestamp(second, UTC))


def _trace(error: BaseException) -> str:
    """Where an exception came from, and its type. Its message is left out, as it may quote a file."""
    lines = [*traceback.format_tb(error.__traceback__), f"  {type(error).__name__}\n"]
    if isinstance(error, BaseExceptionGroup):
        lines += [_trace(inner) for inner in error.exceptions]
    return "".join(lines)


def _quoted(value: str) -> str:
    if len(value) > _VALUE_LENGTH:
        value = f"{value[:_VALUE_LENGTH]}…"
    if _NEEDS_NO_QUOTES.fullmatch(value):
        return value
    return one_line(json.dumps(value, ensure_ascii=False))
