"""Commands that set a store up and look after it."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import typer

from agentshelf import disk, paths
from agentshelf.cli.app import command
from agentshelf.cli.output import progress, say, show
from agentshelf.cli.setup import Setup
from agentshelf.config.address import MEMORY, has_password, is_missing_file, shown, store_address
from agentshelf.config.settings import Agent
from agentshelf.errors import ShelfError, UsageError
from agentshelf.globs import has_magic
from agentshelf.text.display import counted, series

_DAMAGE_SHOWN = 50


@command("init")
async def init(
    setup: Setup,
    template: Annotated[
        Literal["agent"] | None, typer.Option(help="Also add starter files for a memory, journal, tasks and lessons.")
    ] = None,
) -> None:
    """Write a commented config, if there is none."""
    _write_config(setup, journal_append_only=bool(template))
    if template:
        from agentshelf.context.template import add_missing

        async with setup.as_owner() as view:
            added, kept = await add_missing(view)
        if added:
            show(f"Added {series(added, most=20)} to the workspace of {setup.agent.name}.")
        if kept:
            show(f"There already, and left alone: {series(kept, most=20)}.")


def _write_config(setup: Setup, *, journal_append_only: bool) -> None:
    file = setup.config_file
    if os.path.lexists(file):
        show(f"{file} is there already, and is left as it is.")
        return
    text = (Path(__file__).parent.parent / "config" / "starter.yaml").read_text("utf-8")
    if store := store_address(setup.named_store, Path()) if setup.named_store else "":
        text = text.replace("# store: ~/agents/shelf.db", f"store: {json.dumps(store, ensure_ascii=False)}")
    if journal_append_only:
        text = text.replace("# policy:\n", "policy:\n").replace("#   append_only:", "  append_only:")
    file.parent.mkdir(parents=True, exist_ok=True)
    disk.write_atomically(file, text.encode(), mode=0o600 if has_password(store) else 0o666)
    show(f"Wrote {file}.")


@command("backup")
async def back_up(
    setup: Setup,
    to: Annotated[
        str, typer.Argument(metavar="DEST", help="A new SQLite file, or an empty PostgreSQL database's URL.")
    ],
) -> None:
    """Copy the whole store, also while it is in use."""
    from agentshelf.transfer.backup import backup

    if (destination := store_address(to, Path())) == MEMORY:
        raise UsageError("A backup in memory would end with this command. Name a file.")
    if setup.store == MEMORY or is_missing_file(setup.store):
        raise ShelfError("not_found", f"There is no store at {setup.store}. Name the one to copy with --store.")
    async with setup.open_store() as store:
        with progress("Copying"):
            await backup(store, destination)
    show(f"Copied the store to {shown(destination)}. The copy is a store: use it with --store.")


@command("check")
async def check_store(setup: Setup) -> None:
    """Check the config, the mounts and every stored hash."""
    from agentshelf.store.check import check

    config = setup.config
    agents = config.agents.values() if config.agents and not setup.named_agent else [setup.agent]
    show(f"Config: {config.file or 'none'}")
    for agent in agents:
        show("\n  ".join([f"Agent {agent.name}:", *_describe(agent)]))
    show(f"Store: {shown(setup.store)}")
    if is_missing_file(setup.store):
        show("There is no store there yet. The first use makes it.")
        return
    async with setup.open_store() as store:
        with progress("Checking") as tell:
            report = await check(store, tell)
    say(*report.notes)
    if report.damage:
        say(*report.damage[:_DAMAGE_SHOWN])
        found = counted(len(report.damage), "fault")
        raise ShelfError("storage", f"The store is damaged: {found}. Keep a copy of it, and go back to a backup.")
    show(f"Sound: {counted(report.files, 'file')} and {counted(report.revisions, 'revision')}.")


def _describe(agent: Agent) -> Iterator[str]:
    for mount in agent.mounts:
        what = f"the folder {mount.folder}" if mount.folder else f"the tree {mount.tree}"
        missing = ", which is NOT THERE" if mount.folder and not mount.folder.is_dir() else ""
        yield f"{mount.prefix or 'The top'} is {what} ({mount.mode}){missing}"
    if run := agent.context.command:
        yield f"The context runs {run.program or f'{run.arguments[0]}, which is NOT ON THE PATH'}"
    rules = [(f"Allow {rule.right}", rule.glob) for rule in agent.rules.allow]
    rules += [(f"Deny {rule.right}", rule.glob) for rule in agent.rules.deny]
    mounted = {paths.fold(mount.name) for mount in agent.shared}
    for what, glob in rules + [("Append only", glob) for glob in agent.rules.append_only]:
        first, name, *_ = [*paths.fold(glob).split("/"), "*"]
        if first == paths.SHARED and not has_magic(name) and name not in mounted:
            yield f"{what}: {glob}, which is in NO MOUNT of this agent"
        elif has_magic(glob) and "/" not in glob and glob not in ("*", "**"):
            yield f"{what}: {glob}, at the top only (**/{glob} reaches every folder)"
        else:
            yield f"{what}: {glob}"
