"""The command that writes a first config, and adds the starter files."""

import json
import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from agentshelf import disk
from agentshelf.cli.app import command
from agentshelf.cli.model import offer_model
from agentshelf.cli.output import show
from agentshelf.cli.setup import Setup, only_on_the_server
from agentshelf.config.address import has_password, store_address
from agentshelf.internal.context import add_starter_files
from agentshelf.text.display import series


@command("init")
async def init(
    setup: Setup,
    template: Annotated[
        Literal["agent"] | None, typer.Option(help="Also add starter files for a memory, journal, tasks and lessons.")
    ] = None,
) -> None:
    """Write a commented config, if there is none."""
    if template and setup.url:
        raise only_on_the_server("`init --template`")
    _write_config(setup, journal_append_only=bool(template))
    if template:
        async with setup.as_owner() as workspace:
            added, kept = await add_starter_files(workspace)
        if added:
            show(f"Added {series(added, most=20)} to the workspace of {setup.agent.name}.")
        if kept:
            show(f"There already, and left alone: {series(kept, most=20)}.")
    offer_model(setup)


def _write_config(setup: Setup, *, journal_append_only: bool) -> None:
    file = setup.config_file
    if os.path.lexists(file):
        show(f"{file} is there already, and is left as it is.")
        return
    text = (Path(__file__).parent.parent / "config" / "starter.yaml").read_text("utf-8")
    store = ""
    if setup.named_store:
        store = store_address(setup.named_store, Path())
        text = text.replace("# store: ~/agents/shelf.db", f"store: {json.dumps(store, ensure_ascii=False)}")
    if journal_append_only:
        text = text.replace("# policy:\n", "policy:\n").replace("#   append_only:", "  append_only:")
    file.parent.mkdir(parents=True, exist_ok=True)
    disk.write_atomically(file, text.encode(), mode=0o600 if has_password(store) else 0o666)
    show(f"Wrote {file}.")
