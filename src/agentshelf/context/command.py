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
from agentshelf.config.settings import Command
from agentshelf.context.parts import Passage
from agentshelf.records import BODY_BYTES
from agentshelf.text.display import clip, one_line, printable

SECONDS = 5

_latest: dict[Command, Passage] = {}


async def parts(command: Command | None) -> list[Passage]:
    """Run it. Whatever goes wrong is a line above what it printed."""
    if command is None:
        return []
    output, failure = await asyncio.to_thread(_run, command)
    text = printable(output.decode(errors="replace").replace("\r\n", "\n")).rstrip()
    # The arguments are not shown, as they may hold the value of a secret variable.
    lead = f"## Output of {clip(one_line(os.path.basename(command.arguments[0])))}"
    _latest[command] = Passage(lead, f"[The command {failure}.]\n{text}".rstrip() if failure else text)
    return latest_parts(command)


def latest_parts(command: Command | None) -> list[Passage]:
    """What it printed when this process last ran it, for judging how much room it takes without running it."""
    return [part] if command and (part := _latest.get(command)) and part.text else []


def _run(command: Command) -> tuple[bytes, str | None]:
    if command.program is None:
        return b"", "was not found on the PATH"
    deadline, output = time.monotonic() + SECONDS, bytearray()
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
    if not reader.is_alive() and len(output) <= BODY_BYTES:
        with suppress(subprocess.TimeoutExpired):
            status = process.wait(max(0, deadline - time.monotonic()))
            return bytes(output), f"failed with exit status {status}" if status else None
    _stop(process)
    why = "as it printed too much" if len(output) > BODY_BYTES else f"after {SECONDS} seconds"
    return bytes(output[:BODY_BYTES]), f"was stopped {why}"


def _drain(pipe: IO[bytes], output: bytearray) -> None:
    with pipe:
        while len(output) <= BODY_BYTES and (more := pipe.read(BODY_BYTES)):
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
    """An agent cannot write a `.git`, but it can write a bare repository, whose config would name programs to run."""
    env = {name: value for name, value in command.env.items() if name != "AGENTSHELF_TOKEN"}
    count = int(given) if (given := env.get("GIT_CONFIG_COUNT", "")).isdecimal() else 0
    return env | {
        "GIT_CONFIG_COUNT": str(count + 1),
        f"GIT_CONFIG_KEY_{count}": "safe.bareRepository",
        f"GIT_CONFIG_VALUE_{count}": "explicit",
        # Else `git status` rewrites the index, which runs a hook, and leaves index.lock behind if it is stopped.
        "GIT_OPTIONAL_LOCKS": "0",
    }
