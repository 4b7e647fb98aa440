"""The command that copies a store."""

from pathlib import Path
from typing import Annotated

import typer

from agentshelf.cli.app import command
from agentshelf.cli.output import progress, show
from agentshelf.cli.setup import Setup
from agentshelf.config.address import MEMORY, is_missing_file, shown, store_address
from agentshelf.errors import ShelfError


@command("backup", only_reads=True)
async def back_up(
    setup: Setup,
    to: Annotated[
        str, typer.Argument(metavar="DEST", help="A new SQLite file, or an empty PostgreSQL database's URL.")
    ],
) -> None:
    """Copy the whole store, also while it is in use."""

    destination = store_address(to, Path())
    if setup.store == MEMORY or is_missing_file(setup.store):
        raise ShelfError("not_found", f"There is no store at {setup.store}. Name the one to copy with --store.")
    async with setup.open_shelf() as shelf:
        with progress("Copying"):
            await shelf.backup(destination)
    show(f"Copied the store to {shown(destination)}. The copy is a store: use it with --store.")
