"""Commands that move files in and out."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from agentshelf import disk
from agentshelf.cli.app import command
from agentshelf.cli.import_hints import claude_code_folder
from agentshelf.cli.output import progress, say, show
from agentshelf.cli.setup import Setup, only_on_the_server
from agentshelf.errors import ShelfError, UsageError
from agentshelf.reports import ExportReport, ImportReport
from agentshelf.text.display import counted, one_line

Folder = Annotated[Path, typer.Argument(metavar="DIR")]
Program = Literal["claude-code", "memory-server"]


@command("import", remote=True)
async def import_files(
    setup: Setup,
    source: Annotated[Path | None, typer.Argument(metavar="[SOURCE]", help="A folder or a file.")] = None,
    to: Annotated[str, typer.Option(metavar="PATH", help="The folder of the workspace to import into.")] = "",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace files that hold other bytes.")] = False,
    git: Annotated[bool, typer.Option("--git", help="Bring a git repository's history, a change a commit.")] = False,
    program: Annotated[Program | None, typer.Option("--from", help="Bring in this program's memory.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list the files that would be written.")] = False,
) -> None:
    """Bring in a folder or a file, byte for byte, or another program's memory."""
    if program and (overwrite or git):
        raise UsageError("--from replaces nothing and reads no repository. Leave out --overwrite and --git.")
    if setup.url and (overwrite or git):
        raise only_on_the_server("An import with --overwrite or --git")
    if program == "claude-code":
        source = source or claude_code_folder()
    if source is None:
        raise UsageError("Name the folder or file to import. Only --from claude-code needs none.")
    if program:
        report = await _import_memory(setup, program, source.expanduser(), to, dry_run)
    elif setup.url:
        report = await _send_files(setup, source, to, dry_run)
    else:
        agent = setup.agent.name
        async with setup.open_shelf() as shelf:
            with progress("Importing") as tell:
                report = await shelf.import_files(
                    source, agent=agent, to=to, overwrite=overwrite, git=git, dry_run=dry_run, progress=tell
                )
    if dry_run or program == "claude-code":
        for path in report.paths:
            show(path)
    _show_report(report, "Would import" if dry_run else "Imported")


@command("export", remote=True, only_reads=True)
async def export_files(
    setup: Setup,
    folder: Folder,
    git: Annotated[bool, typer.Option("--git", help="Write a git repository, a commit a change.")] = False,
) -> None:
    """Write the agent's own tree to a folder, byte for byte."""
    if folder.parts[:1] in (("postgresql:",), ("postgres:",)):
        raise UsageError("That is a database and no folder. To copy the store there, use `agentshelf backup`.")
    if setup.url and git:
        raise only_on_the_server("An export with --git")
    if setup.url:
        report = await _fetch_files(setup, folder)
    else:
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


async def _send_files(setup: Setup, source: Path, to: str, dry_run: bool) -> ImportReport:
    # Slow to import, and the other commands never need it.
    from agentshelf.internal import copying

    workspace = await setup.remote()
    with progress("Importing") as tell:
        return await copying.send_files(workspace, source, to, dry_run=dry_run, progress=tell)


async def _fetch_files(setup: Setup, folder: Path) -> ExportReport:
    from agentshelf.internal import copying

    workspace = await setup.remote()
    with progress("Exporting") as tell:
        return await copying.fetch_files(workspace, folder, progress=tell)


async def _import_memory(setup: Setup, program: Program, source: Path, to: str, dry_run: bool) -> ImportReport:
    # Slow to import, and the other commands never need it.
    from agentshelf.internal import imports

    bring = imports.from_claude_code if program == "claude-code" else imports.from_memory_server
    async with setup.workspace() as workspace:
        return await bring(workspace, source, to=to, dry_run=dry_run)


def _show_report(report: ImportReport, verb: str) -> None:
    _say_each("Skipped", report.skipped)
    _say_each("Clash", report.clashed)
    say(*map(one_line, report.notes))
    counts = {"already there": report.unchanged, "skipped": len(report.skipped), "clashed": len(report.clashed)}
    rest = "".join(f", {count:,} {what}" for what, count in counts.items() if count)
    show(f"{verb} {counted(report.written, 'file')}{_which_changes(report.changes)}{rest}.")
    if report.stopped:
        raise report.stopped
    if report.clashed:
        raise typer.Exit(1)


def _say_each(heading: str, rows: list[tuple[str, str]]) -> None:
    say(*(one_line(f"{heading}: {path}: {why}") for path, why in rows))


def _which_changes(changes: list[int]) -> str:
    if len(changes) > 1:
        return f" in changes {changes[0]} to {changes[-1]}"
    return f" as change {changes[0]}" if changes else ""
