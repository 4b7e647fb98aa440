"""Commands that move files in and out."""

from pathlib import Path
from typing import Annotated

import typer

from agentshelf import disk
from agentshelf.cli.app import command
from agentshelf.cli.output import progress, say, show
from agentshelf.cli.setup import Setup
from agentshelf.errors import ShelfError, UsageError
from agentshelf.text.display import counted, one_line

Folder = Annotated[Path, typer.Argument(metavar="DIR")]


@command("import")
async def import_files(
    setup: Setup,
    folder: Folder,
    to: Annotated[str, typer.Option(metavar="PATH", help="The folder of the workspace to import into.")] = "",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files that hold other bytes.")] = False,
    git: Annotated[bool, typer.Option("--git", help="Bring a git repository's history, a change a commit.")] = False,
) -> None:
    """Bring a folder's files in, byte for byte."""
    agent = setup.agent.name
    async with setup.open_shelf() as shelf:
        with progress("Importing") as tell:
            report = await shelf.import_files(folder, agent=agent, to=to, overwrite=overwrite, git=git, progress=tell)
    _say_each("Skipped", report.skipped)
    _say_each("Clash", report.clashed)
    say(*report.notes)
    counts = {"already there": report.unchanged, "skipped": len(report.skipped), "clashed": len(report.clashed)}
    rest = "".join(f", {count:,} {what}" for what, count in counts.items() if count)
    show(f"Imported {counted(report.written, 'file')}{_which_changes(report.changes)}{rest}.")
    if report.stopped:
        raise report.stopped
    if report.clashed:
        raise typer.Exit(1)


@command("export")
async def export_files(
    setup: Setup,
    folder: Folder,
    git: Annotated[bool, typer.Option("--git", help="Write a git repository, a commit a change.")] = False,
) -> None:
    """Write the agent's own tree to a folder, byte for byte."""
    if folder.parts[:1] in (("postgresql:",), ("postgres:",)):
        raise UsageError("That is a database and no folder. To copy the store there, use `agentshelf backup`.")
    agent = setup.agent.name
    async with setup.open_shelf() as shelf:
        with progress("Exporting") as tell:
            report = await shelf.export_files(folder, agent=agent, git=git, progress=tell)
    _say_each("Skipped", report.skipped)
    say(*report.notes)
    _say_each("Clash", report.clashed)
    if any(disk.name_problem(path) for path, _ in report.clashed):
        raise ShelfError("bad_path", "Nothing was written. Mend what is listed above, and export again.")
    if report.clashed:
        raise ShelfError("exists", "Nothing was written. Move those files away, or export to an empty folder.")
    if git:
        rest = f", {counted(len(report.skipped), 'file')} skipped" if report.skipped else ""
        show(f"Exported {counted(report.written, 'commit')}{rest}.")
    else:
        rest = f", {report.unchanged:,} already there" if report.unchanged else ""
        show(f"Exported {counted(report.written, 'file')}{rest}.")


def _say_each(heading: str, rows: list[tuple[str, str]]) -> None:
    say(*(one_line(f"{heading}: {path}: {why}") for path, why in rows))


def _which_changes(changes: list[int]) -> str:
    if len(changes) > 1:
        return f" in changes {changes[0]} to {changes[-1]}"
    return f" as change {changes[0]}" if changes else ""
