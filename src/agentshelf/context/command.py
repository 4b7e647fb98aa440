"""Running the command that the config names, whose output goes in the block."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO

from agentshelf import disk
from agentshelf.config.settings import MOST_CONTEXT_BYTES, Command
from agentshelf.context.parts import TitledText
from agentshelf.text.display import clip, one_line, printable

SECONDS = 5
_POLL_SECONDS = 0.1


@dataclass(slots=True)
class _Run:
    """A run of a command, in a thread of its own. It is stopped once it is `unwanted`."""

    result: Future[tuple[bytes, str | None]] = field(default_factory=Future)
    unwanted: threading.Event = field(default_factory=threading.Event)
    callers: int = 0


_latest: dict[Command, TitledText] = {}
_running: dict[tuple[asyncio.AbstractEventLoop, Command], _Run] = {}


async def parts(command: Command | None) -> list[TitledText]:
    """Run the command, and return its part of the block. A failure is a line above what it printed."""
    if command is None:
        return []
    output, failure = await _shared_run(command)
    text = printable(output.decode(errors="replace").replace("\r\n", "\n")).rstrip()
    # The arguments are not shown, as they may hold the value of a secret variable.
    title = f"## Output of {clip(one_line(os.path.basename(command.arguments[0])))}"
    if failure:
        text = f"[The command {failure}.]\n{text}".rstrip()
    _latest[command] = TitledText(title, text, "command output")
    return latest_parts(command)


def latest_parts(command: Command | None) -> list[TitledText]:
    """The command's part of the block from its last run in this process. It tells the size without a new run."""
    if command is None or command not in _latest or not _latest[command].text:
        return []
    return [_latest[command]]


async def _shared_run(command: Command) -> tuple[bytes, str | None]:
    """Start the command, or join the run that is under way. So however many ask, it runs once at a time."""
    key = asyncio.get_running_loop(), command
    run = _running.get(key)
    if run is None or run.result.done():
        run = _running[key] = _start(command)
    run.callers += 1
    try:
        return await asyncio.wrap_future(run.result)
    finally:
        run.callers -= 1
        if not run.callers:
            run.unwanted.set()
            if _running.get(key) is run:
                del _running[key]


def _start(command: Command) -> _Run:
    run = _Run()
    # From now on, a caller that is cancelled cannot cancel it for the others.
    run.result.set_running_or_notify_cancel()

    def finish() -> None:
        try:
            run.result.set_result(_run(command, run.unwanted))
        except Exception as error:
            run.result.set_exception(error)

    threading.Thread(target=finish, name="context-command").start()
    return run


def _run(command: Command, unwanted: threading.Event) -> tuple[bytes, str | None]:
    """What the command printed, and how it failed if it did."""
    if command.program is None:
        return b"", "was not found on the PATH"
    deadline = time.monotonic() + SECONDS
    output = bytearray()
    try:
        process = subprocess.Popen(
            [command.program, *command.arguments[1:]],
            cwd=command.folder,
            env=_environment(command),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,
        )
    except OSError as error:
        return b"", f"could not be started ({disk.explain(error)})"
    # A thread that can be left behind, as a child of the command may keep the pipe open for ever.
    reader = threading.Thread(target=_drain, args=(process.stdout, output), daemon=True)
    reader.start()
    while time.monotonic() < deadline and not unwanted.is_set():
        reader.join(_POLL_SECONDS)
        if len(output) > MOST_CONTEXT_BYTES:
            break
        if reader.is_alive():
            continue
        with suppress(subprocess.TimeoutExpired):
            status = process.wait(_POLL_SECONDS)
            failure = f"failed with exit status {status}" if status else None
            return bytes(output), failure
    _stop(process)
    why = "as it printed too much" if len(output) > MOST_CONTEXT_BYTES else f"after {SECONDS} seconds"
    return bytes(output[:MOST_CONTEXT_BYTES]), f"was stopped {why}"


def _drain(pipe: IO[bytes], output: bytearray) -> None:
    with pipe:
        while len(output) <= MOST_CONTEXT_BYTES:
            more = pipe.read(MOST_CONTEXT_BYTES)
            if not more:
                break
            output += more


def _stop(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
    with suppress(subprocess.TimeoutExpired):
        process.wait(1)


def _environment(command: Command) -> dict[str, str]:
    """The command's environment, which the config has cleared of secrets, with settings that make git safe."""
    given = command.env.get("GIT_CONFIG_COUNT", "")
    count = int(given) if given.isdecimal() else 0
    return {
        **command.env,
        # An agent cannot write a `.git`, but it can write a bare repository, whose config would name programs to run.
        "GIT_CONFIG_COUNT": str(count + 1),
        f"GIT_CONFIG_KEY_{count}": "safe.bareRepository",
        f"GIT_CONFIG_VALUE_{count}": "explicit",
        # Else `git status` rewrites the index, which runs a hook, and leaves index.lock behind if it is stopped.
        "GIT_OPTIONAL_LOCKS": "0",
    }
