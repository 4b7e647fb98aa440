"""Stopping on SIGTERM or Ctrl-C, within a few seconds."""

import asyncio
import logging
import os
import signal
import threading
import time

from agentshelf import offload

GRACE_SECONDS = 3
"""How long the calls in flight have to finish."""

_COSTLY_WORK_SECONDS = 2
_EXIT_SECONDS = 4.5
_LOG_SECONDS = 0.1

logger = logging.getLogger(__name__)


def on_signal() -> asyncio.Event:
    """An event that SIGTERM and Ctrl-C set. If the process still runs a few seconds later, it is ended."""
    stopping, loop = asyncio.Event(), asyncio.get_running_loop()
    # A write can wait longer than this for another program's lock. Dying then loses nothing that was acknowledged.
    deadline = threading.Timer(_EXIT_SECONDS - _LOG_SECONDS, _exit_now)
    deadline.daemon = True

    def stop() -> None:
        if not stopping.is_set():
            logger.info("Stopping once the calls in flight have their answers.")
            stopping.set()
            deadline.start()
            loop.call_later(_COSTLY_WORK_SECONDS, offload.stop_jobs)

    for number in (signal.SIGINT, signal.SIGTERM):
        try:
            loop.add_signal_handler(number, stop)
        except NotImplementedError:  # Windows
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop))
    return stopping


def _exit_now() -> None:
    logger.warning("Stopping without waiting longer. Another program may hold the store. No answered write is lost.")
    # The log is written by another thread, which may be stuck on a pipe that nobody reads.
    time.sleep(_LOG_SECONDS)
    os._exit(1)
