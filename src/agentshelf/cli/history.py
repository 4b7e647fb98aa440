"""Commands that show the past, and take it back."""

from collections.abc import AsyncIterator
from typing import Annotated

import typer

from agentshelf.cli.app import AsJson, FilePath, Reason, command
from agentshelf.cli.output import say, show, show_json
from agentshelf.cli.pager import Printer, paged
from agentshelf.cli.setup import Setup, only_on_the_server
from agentshelf.errors import UsageError
from agentshelf.internal import history
from agentshelf.records import Change, ChangedFile, Reversal
from agentshelf.text.display import clip, counted, moment, one_line

_MOMENT = "A change's number, a date, or an age such as 2h."

AnyPath = Annotated[str | None, typer.Argument(metavar="[PATH]", help="A file, folder or glob.")]
By = Annotated[str | None, typer.Option(metavar="AUTHOR", help="Only this author's changes.")]
Client = Annotated[str | None, typer.Option(metavar="NAME", help="Only changes made through this MCP client.")]
Since = Annotated[str | None, typer.Option(metavar="MOMENT", help=f"Only changes after this. {_MOMENT}")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show what would happen.")]


@command("log", remote=True, only_reads=True)
async def show_log(
    setup: Setup,
    path: AnyPath = None,
    by: By = None,
    client: Client = None,
    since: Since = None,
    limit: Annotated[int | None, typer.Option("--limit", "-n", min=1, help="Show this many changes at most.")] = None,
    patch: Annotated[bool, typer.Option("--patch", "-p", help="Show each change's diff.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show who changed what, when and why."""
    if setup.url:
        changes = history.log(await setup.remote(), path, by=by, client=client, since=since, limit=limit, patch=patch)
        await _show_changes(changes, as_json, of_whole_store=False)
        return
    agent = setup.named_agent
    async with setup.open_shelf() as shelf:
        changes = shelf.log(path, agent=agent, by=by, client=client, since=since, limit=limit, patch=patch)
        await _show_changes(changes, as_json, of_whole_store=not (path or agent))


@command("diff", only_reads=True)
async def show_diff(
    setup: Setup,
    since: Annotated[str, typer.Option(metavar="MOMENT", help=f"What to compare with. {_MOMENT}")],
    path: AnyPath = None,
) -> None:
    """Show how files differ from what they were."""
    async with setup.open_shelf() as shelf:
        result = await shelf.diff(path, since=since, agent=setup.named_agent)
    with paged() as printer:
        for file in result.files:
            printer.diff(file.diff())
    say(*result.notes)


@command("blame", remote=True, only_reads=True)
async def show_blame(setup: Setup, path: FilePath, as_json: AsJson = False) -> None:
    """Show who wrote each line of a file, when and why."""
    async with setup.workspace() as workspace:
        rows = await history.blame(workspace, path)
    if as_json:
        show_json(rows)
        return
    with paged() as printer:
        for row in rows:
            about = (row.line, row.change, moment(row.time), one_line(row.author), clip(one_line(row.reason or ""), 60))
            printer.line("\t".join([*map(str, about), row.text]))


@command("undo", remote=True)
async def undo_changes(
    setup: Setup,
    change: Annotated[int | None, typer.Argument(metavar="[CHANGE]", help="The number of one change.")] = None,
    by: By = None,
    client: Client = None,
    since: Since = None,
    until: Annotated[str | None, typer.Option(metavar="MOMENT", help="Only changes up to this.")] = None,
    path: Annotated[str | None, typer.Option("--path", metavar="PATH", help="Only this file, folder or glob.")] = None,
    skip_conflicts: Annotated[
        bool, typer.Option("--skip-conflicts", help="Leave files with later work in the way, and undo the rest.")
    ] = False,
    dry_run: DryRun = False,
    reason: Reason = None,
) -> None:
    """Reverse one change, or all of one author's."""
    is_one = change is not None and not (by or client or since or until)
    is_many = change is None and (by or client) and since
    if not (is_one or is_many):
        raise UsageError("Give either a change's number, or --by (or --client) with --since.")
    if setup.url:
        if change is None:
            raise only_on_the_server("Undoing all of an author's or client's changes")
        _report(await history.undo(await setup.remote(), change, path, skip_conflicts, dry_run, reason))
        return
    async with setup.open_shelf() as shelf:
        done = await shelf.undo(
            change,
            by=by,
            client=client,
            since=since or None,
            until=until or None,
            path=path,
            agent=setup.named_agent,
            skip_conflicts=skip_conflicts,
            dry_run=dry_run,
            reason=reason,
        )
    _report(done)


@command("restore")
async def restore_files(
    setup: Setup,
    at: Annotated[str, typer.Option(metavar="MOMENT", help=f"What to go back to. {_MOMENT}")],
    path: AnyPath = None,
    dry_run: DryRun = False,
    reason: Reason = None,
) -> None:
    """Make files, by default the own tree, as they were."""
    async with setup.open_shelf() as shelf:
        _report(await shelf.restore(path, at=at, agent=setup.named_agent, dry_run=dry_run, reason=reason))


async def _show_changes(changes: AsyncIterator[Change], as_json: bool, *, of_whole_store: bool) -> None:
    if as_json:
        show_json([_record(change, file, of_whole_store) async for change in changes for file in change.files])
        return
    with paged() as printer:
        async for change in changes:
            _show_change(printer, change)


def _show_change(printer: Printer, change: Change) -> None:
    through = f" (through {change.client})" if change.client else ""
    printer.line(f"change {change.number}", colour="yellow")
    printer.line(one_line(f"Author: {change.author}{through}"))
    printer.line(f"Date:   {moment(change.time)}")
    printer.line()
    if change.reason:
        for line in (*change.reason.splitlines(), ""):
            printer.line(f"    {one_line(line)}".rstrip())
    for file in change.files:
        names = " -> ".join(filter(None, (file.moved_from, file.path, file.moved_to)))
        undone = f" (undone by change {file.undone_by})" if file.undone_by else ""
        printer.line(f"{file.action:6} {names}{undone}")
    printer.line()
    diffs = [file.diff for file in change.files if file.diff is not None]
    for diff in diffs:
        printer.diff(diff)
    if diffs:
        printer.line()


def _record(change: Change, file: ChangedFile, of_whole_store: bool) -> dict[str, object]:
    return {
        "change": change.number,
        "time": change.time,
        "author": change.author,
        "action": file.action,
        "path": file.path_in_tree if of_whole_store else file.path,
        "reason": change.reason,
        "client": change.client,
        "undone_by": file.undone_by,
        "tree": file.tree or None,
        "diff": file.diff,
    }


def _report(done: Reversal) -> None:
    for file in done.files:
        names = f"{file.old_path} -> {file.path}" if file.action == "move" else file.path
        show(f"{file.action:6} {names}")
    say(*(f"Skipped: {conflict.message}" for conflict in done.conflicts))
    if done.change:
        say(f"Done as change {done.change}. `agentshelf undo {done.change}` takes it back.")
    elif done.files:
        say(f"That is {counted(len(done.files), 'file')}. Nothing was changed, as this is a dry run.")
    elif done.conflicts:
        say("Nothing was changed, as there is nothing else to undo.")
    else:
        say("Nothing to do: the files are already as they were.")
