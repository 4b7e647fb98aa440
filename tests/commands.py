"""Runs the command line inside the tests' own process, which saves starting Python for each command."""

import gc
import io
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from unittest.mock import patch

from agentshelf.cli import main


def run_in_this_process(arguments, env, cwd, stdin):
    """Like `subprocess.run` of `agentshelf`. Meanwhile the environment, folder and streams are the command's."""
    streams = {"stdin": _text_stream(stdin), "stdout": _text_stream(b""), "stderr": _text_stream(b"")}
    with (
        patch.dict(os.environ, env, clear=True),
        patch.multiple(sys, argv=["agentshelf", *arguments], **streams),
        # Python remembers the temporary folder that it once found in the environment.
        patch.object(tempfile, "tempdir", None),
        # This process goes on, and its garbage must still be collected.
        patch.object(gc, "freeze"),
        chdir(cwd),
        # The command starts an event loop, and this thread may have one already.
        ThreadPoolExecutor(1) as thread,
    ):
        status = thread.submit(_exit_status).result()
    return subprocess.CompletedProcess(arguments, status, _written(streams["stdout"]), _written(streams["stderr"]))


def _exit_status():
    try:
        main()
    except SystemExit as ended:
        return ended.code or 0


def _text_stream(data):
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8")


def _written(stream):
    stream.flush()
    return stream.buffer.getvalue()
