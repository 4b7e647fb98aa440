"""Starting a command, and turning its outcome into an exit status."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Callable
from typing import NoReturn

from agentshelf import disk
from agentshelf.cli.fast_imports import collector_paused
from agentshelf.cli.output import say
from agentshelf.errors import ShelfError, UsageError

_INTERRUPTED = 130


def main() -> NoReturn:
    # Windows would use a legacy code page in a pipe, and turn each LF into CRLF.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    # As it ends, Python would otherwise look through all that was imported for garbage, several times.
    atexit.register(gc.freeze)
    sys.exit(run(sys.argv[1:]))


def run(arguments: list[str]) -> int:
    """Run a command, and return its exit status: 1 for a failure, 2 for a mistake in usage or config."""
    try:
        with collector_paused():
            command = _load(arguments)
        status = command()
        sys.stdout.flush()
    except ShelfError as error:
        say(f"agentshelf: {error.message}")
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        say(f"agentshelf: {error.filename or 'The output'} cannot be used ({disk.explain(error)}).")
        return 1
    return status


def _load(arguments: list[str]) -> Callable[[], int]:
    """Import what a command needs, and return a function that runs it.

    A person waits for a hook at every message, and typer would add half to that time. So a hook runs without it.
    """
    if arguments[:2] == ["context", "--hook"]:
        from agentshelf.cli.hook import usual_hook

        hook = usual_hook(arguments[1:])
        if hook:
            return hook.run
    from agentshelf.cli import commands

    return commands.load(arguments)
