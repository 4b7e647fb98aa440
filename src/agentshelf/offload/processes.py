"""Starting one of our own programs, for work that only a process can be stopped in."""

import os
import subprocess
import sys
from contextlib import suppress

_NICENESS = 10


def start(*arguments: str) -> "subprocess.Popen[bytes]":
    """Run this Python with pipes to it, at a low priority, so that the server and its clients come first."""
    if getattr(sys, "frozen", False) or not sys.executable:
        raise OSError("This program has no Python to start.")
    flags = getattr(subprocess, "CREATE_NO_WINDOW", 0) | getattr(subprocess, "BELOW_NORMAL_PRIORITY_CLASS", 0)
    # Not asyncio's own processes, which need one kind of event loop on Windows. -P keeps folders out of the path.
    process = subprocess.Popen(
        [sys.executable, "-P", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(os.path.isabs, sys.path))},
        creationflags=flags,
    )
    if sys.platform != "win32":
        with suppress(OSError):
            own = os.getpriority(os.PRIO_PROCESS, 0)
            os.setpriority(os.PRIO_PROCESS, process.pid, max(own, _NICENESS))
    return process
