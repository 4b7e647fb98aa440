"""The command whose output goes in the context block. No agent may be able to choose what it runs."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from agentshelf import paths
from agentshelf.config.settings import Agent, Command

_INTERPRETER = re.compile(
    r"((ba|da|z|k|fi|pw)?sh|python[\d.]*|py|uv|node|deno|bun|ruby|perl|php|powershell|cmd|env|timeout|nice|nohup|xargs)"
)
_SCRIPT = re.compile(r"[^\s]*\.(sh|bash|py|[cm]?js|ts|rb|pl|php|ps1|bat|cmd)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class UnsafeCommand:
    """An agent whose command runs a file that some agent may write, and a message that says so."""

    agent: Agent
    problem: str


def find_command(written: Sequence[str], folder: Path, env: Mapping[str, str]) -> Command:
    """The command, with its program looked up now, so that the one that is checked is the one that runs."""
    arguments = tuple(map(os.path.expanduser, written))
    if os.path.dirname(arguments[0]):
        return Command(arguments, str(folder / arguments[0]), folder, env)
    found = shutil.which(arguments[0], path=env.get("PATH", os.defpath))
    return Command(arguments, found and os.path.abspath(found), folder, env)


def find_unsafe_command(agents: Sequence[Agent]) -> UnsafeCommand | None:
    writable = [mount.folder for agent in agents for mount in agent.mounts if mount.folder and mount.writable]
    for agent in agents:
        if agent.context.command is None:
            continue
        for file in _files_run_by(agent.context.command):
            for folder in writable:
                if _is_reached_through(file, folder):
                    problem = f"context.command runs {os.path.normpath(file)}, and an agent may write in {folder}."
                    fix = "Move the program out of that folder, or mount it read-only."
                    return UnsafeCommand(agent, f"{problem} {fix}")
    return None


def _files_run_by(command: Command) -> Iterator[Path]:
    """The program, and the scripts that a well-known interpreter anywhere in the command would load."""
    if command.program:
        yield Path(command.program)
    names = [Path(argument).name.lower().removesuffix(".exe") for argument in command.arguments]
    interpreters = [index for index, name in enumerate(names) if _INTERPRETER.fullmatch(name)]
    if not interpreters:
        return
    for argument in command.arguments[interpreters[0] + 1 :]:
        if _SCRIPT.fullmatch(argument) or os.path.isfile(command.folder / argument):
            yield command.folder / argument
        elif argument in ("-m", "-c") and any(name.startswith("py") for name in names):
            # Python then imports from the folder that it runs in.
            yield command.folder / "*.py"


def _is_reached_through(file: Path, folder: Path) -> bool:
    """Whether the file is in the folder, or its path follows a link that is."""
    steps = (Path(os.path.realpath(step.parent), step.name) for step in (file, *file.parents))
    links = [step for step in steps if os.path.islink(step)]
    inside = paths.fold(os.path.join(folder, ""))
    return any(paths.fold(str(place)).startswith(inside) for place in (os.path.realpath(file), *links))
