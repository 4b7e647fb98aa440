"""Running the command that the config names, whose output goes in the block."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import IO

from agentshelf import disk
from agentshelf.config.settings import MOST_CONTEXT_BYTES, Command
from agentshelf.context.parts import TitledText
from agentshelf.text.display import clip, one_line, printable

SECONDS = 5

_latest: dict[Command, TitledText] = {}


async def parts(command: Command | None) -> list[TitledText]:
    """Run the command, and return its part of the block. A failure is a line above what it printed."""
    if command is None:
        return []
    output, failure = await asyncio.to_thread(_run, command)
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


def _run(command: Command) -> tuple[bytes, str | None]:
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
    reader.join(SECONDS)
    if not reader.is_alive() and len(output) <= MOST_CONTEXT_BYTES:
        with suppress(subprocess.TimeoutExpired):
            status = process.wait(max(0, deadline - time.monotonic()))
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
