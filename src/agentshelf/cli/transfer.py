"""Commands that move files in and out."""

from pathlib import Path
from typing import Annotated

import typer

from agentshelf.cli.app import command
from agentshelf.cli.output import progress, say, show
from agentshelf.cli.setup import Setup
from agentshelf.errors import ShelfError
from agentshelf.text.display import counted, one_line

Folder = Annotated[Path, typer.Argument(metavar="DIR")]


@command("import")
async def import_files(
    setup: Setup,
    folder: Folder,
    to: Annotated[str, typer.Option(metavar="PATH", help="The folder of the workspace to import into.")] = "",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files that hold other bytes.")] = False,
) -> None:
    """Bring a folder's files in, byte for byte."""
    from agentshelf.transfer.importing import import_folder

    async with setup.as_owner() as view:
        with progress("Importing") as tell:
            report = await import_folder(view, folder, to, overwrite=overwrite, progress=tell)
    _report("Skipped", report.skipped)
    _report("Clash", report.clashed)
    counts = {"already there": report.unchanged, "skipped": len(report.skipped), "clashed": len(report.clashed)}
    rest = "".join(f", {count:,} {what}" for what, count in counts.items() if count)
    show(f"Imported {counted(report.written, 'file')}{_span(report.changes)}{rest}.")
    if report.stopped:
        raise report.stopped
    if report.clashed:
        raise typer.Exit(1)


@command("export")
async def export_files(setup: Setup, folder: Folder) -> None:
    """Write the agent's own tree to a folder, byte for byte."""
    from agentshelf.transfer.exporting import export_folder

    async with setup.as_owner() as view:
        with progress("Exporting") as tell:
            report = await export_folder(view, folder, progress=tell)
    _report("Clash", report.clashed)
    if report.clashed:
        raise ShelfError("exists", "Nothing was written. Move those files away, or export to an empty folder.")
    rest = f", {report.unchanged:,} already there" if report.unchanged else ""
    show(f"Exported {counted(report.written, 'file')}{rest}.")


def _report(heading: str, rows: list[tuple[str, str]]) -> None:
    say(*(one_line(f"{heading}: {path}: {why}") for path, why in rows))


def _span(changes: list[int]) -> str:
    if len(changes) > 1:
        return f" in changes {changes[0]} to {changes[-1]}"
    return f" as change {changes[0]}" if changes else ""
