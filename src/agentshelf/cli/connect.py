"""Connecting a client."""

import os
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from agentshelf import clients
from agentshelf.cli.app import command
from agentshelf.cli.output import show
from agentshelf.cli.setup import CONFIG_FOLDER, DATA_FOLDER, Setup
from agentshelf.errors import ShelfError


@command("connect")
async def connect(
    setup: Setup,
    client: Annotated[Literal["claude-desktop"], typer.Argument(metavar="CLIENT", help="claude-desktop.")],
    name: Annotated[str, typer.Option(help="What the client calls this server.")] = "agentshelf",
    only_print: Annotated[bool, typer.Option("--print", help="Only print the entry.")] = False,
) -> None:
    """Add this server to an MCP client."""
    launch = _launch(setup)
    entry = clients.with_entry("", name, launch).rstrip()
    if only_print:
        show(entry)
        return
    file = clients.claude_desktop_file(os.environ, Path.home())
    try:
        clients.connect(file, name, launch)
    except ShelfError:
        show(entry)
        raise
    show(f"Added {name} to {file}. Restart the client to use it.")


def _launch(setup: Setup) -> clients.Launch:
    """A start that finds the same config and store from any folder and environment."""
    arguments = ["-P", "-m", "agentshelf", "serve", "--agent", setup.agent.name]
    arguments += ["--config", str(setup.config_file)] if setup.named_config else []
    arguments += ["--store", setup.store] if setup.named_store else []
    # Folders and not files, so that a config that is written later, and a store that it names, still count.
    folders = {CONFIG_FOLDER: str(setup.config_folder), DATA_FOLDER: str(Path(setup.default_store).parent)}
    return clients.Launch(sys.executable, arguments, {**setup.config.variables, **folders})
