"""The command whose output goes in the context block. No agent may be able to choose what it runs."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from agentshelf import paths
from agentshelf.config.settings import Command, Config

_INTERPRETER = re.compile(
    r"((ba|da|z|k|fi|pw)?sh|python[\d.]*|py|uv|node|deno|bun|ruby|perl|php|powershell|cmd|env|timeout|nice|nohup|xargs)"
)
_SCRIPT = re.compile(r"[^\s]*\.(sh|bash|py|[cm]?js|ts|rb|pl|php|ps1|bat|cmd)", re.IGNORECASE)


def command_of(written: Sequence[str], folder: Path, env: Mapping[str, str]) -> Command:
    """The program is looked up now, so that the one that is checked is the one that runs."""
    arguments = tuple(map(os.path.expanduser, written))
    if os.path.dirname(arguments[0]):
        return Command(arguments, str(folder / arguments[0]), folder, dict(env))
    found = shutil.which(arguments[0], path=env.get("PATH", os.defpath))
    return Command(arguments, found and os.path.abspath(found), folder, dict(env))


def exposed(config: Config) -> tuple[str, str] | None:
    """An agent whose command some agent could rewrite, with a sentence on that. The name is empty for all agents."""
    agents = config.agents or {"": config.common}
    folders = [mount.folder for agent in agents.values() for mount in agent.mounts if mount.folder and mount.writable]
    for name, agent in agents.items():
        for file in _programs(agent.context.command) if agent.context.command else ():
            for folder in folders:
                if _passes_through(file, folder):
                    problem = f"context.command runs {os.path.normpath(file)}, and an agent may write in {folder}."
                    return name, f"{problem} Move the program out of that folder, or mount it read-only."
    return None


def _programs(command: Command) -> Iterator[Path]:
    """The program, and what a well-known interpreter in the command, also behind a wrapper, would load."""
    if command.program:
        yield Path(command.program)
    names = [Path(argument).name.lower().removesuffix(".exe") for argument in command.arguments]
    first = next((index for index, name in enumerate(names) if _INTERPRETER.fullmatch(name)), len(names))
    for argument in command.arguments[first + 1 :]:
        if _SCRIPT.fullmatch(argument) or os.path.isfile(command.folder / argument):
            yield command.folder / argument
        elif argument in ("-m", "-c") and any(name.startswith("py") for name in names):
            # Python then imports from the folder that it runs in.
            yield command.folder / "*.py"


def _passes_through(file: Path, folder: Path) -> bool:
    """Whether the file is in the folder, or is reached by a link that is."""
    steps = (Path(os.path.realpath(step.parent), step.name) for step in (file, *file.parents))
    links = [step for step in steps if os.path.islink(step)]
    inside = paths.fold(os.path.join(folder, ""))
    return any(paths.fold(str(place)).startswith(inside) for place in (os.path.realpath(file), *links))
