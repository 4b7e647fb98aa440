"""Commands that move files in and out."""

from pathlib import Path
from typing import Annotated

import typer

from agentshelf.access.view import View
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
    if git:
        from agentshelf.transfer.git.importing import import_repository as bring
    else:
        from agentshelf.transfer.importing import import_folder as bring

    async with setup.as_owner() as view:
        with progress("Importing") as tell:
            report = await bring(view, folder, to, overwrite=overwrite, progress=tell)
    _report("Skipped", report.skipped)
    _report("Clash", report.clashed)
    say(*report.notes)
    counts = {"already there": report.unchanged, "skipped": len(report.skipped), "clashed": len(report.clashed)}
    rest = "".join(f", {count:,} {what}" for what, count in counts.items() if count)
    show(f"Imported {counted(report.written, 'file')}{_span(report.changes)}{rest}.")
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
    await (_export_history if git else _export_tree)(setup, folder)


async def _export_history(setup: Setup, folder: Path) -> None:
    from agentshelf.transfer.git.exporting import export_repository

    async with setup.as_owner() as view:
        with progress("Exporting") as tell:
            report = await export_repository(view := view.noting(), folder, progress=tell)
    _report_left_out(view)
    _report("Skipped", list(report.skipped.items()))
    say(*report.notes)
    rest = f", {counted(len(report.skipped), 'file')} skipped" if report.skipped else ""
    show(f"Exported {counted(report.commits, 'commit')}{rest}.")


async def _export_tree(setup: Setup, folder: Path) -> None:
    from agentshelf.transfer.exporting import export_folder

    async with setup.as_owner() as view:
        with progress("Exporting") as tell:
            report = await export_folder(view := view.noting(), folder, progress=tell)
    _report_left_out(view)
    _report("Clash", report.clashed)
    if report.has_unfit_names:
        raise ShelfError("bad_path", "Nothing was written. Mend what is listed above, and export again.")
    if report.clashed:
        raise ShelfError("exists", "Nothing was written. Move those files away, or export to an empty folder.")
    rest = f", {report.unchanged:,} already there" if report.unchanged else ""
    show(f"Exported {counted(report.written, 'file')}{rest}.")


def _report_left_out(view: View) -> None:
    _report("Skipped", list((view.passed_over or {}).items()))
    if view.access.agent.own.folder:
        say("The own tree is a real folder, so what git ignores there is left out.")


def _report(heading: str, rows: list[tuple[str, str]]) -> None:
    say(*(one_line(f"{heading}: {path}: {why}") for path, why in rows))


def _span(changes: list[int]) -> str:
    if len(changes) > 1:
        return f" in changes {changes[0]} to {changes[-1]}"
    return f" as change {changes[0]}" if changes else ""
