"""Commands that show the past, and take it back."""

import dataclasses
from datetime import UTC, datetime
from typing import Annotated

import typer

from agentshelf.access.view import View
from agentshelf.cli.app import AsJson, FilePath, Reason, command
from agentshelf.cli.output import say, show, show_json
from agentshelf.cli.pager import Pages, paged
from agentshelf.cli.setup import Setup
from agentshelf.errors import UsageError
from agentshelf.operations import blame, history, restore
from agentshelf.operations.listing import passed_over_note
from agentshelf.operations.undo import changes as undo
from agentshelf.records import Reversal
from agentshelf.storage.history import Moment, Revision, Selection
from agentshelf.text import diff
from agentshelf.text.display import clip, counted, moment, one_line
from agentshelf.text.moments import parse_moment

_MOMENT = "A change's number, a date, or an age such as 2h."

AnyPath = Annotated[str | None, typer.Argument(metavar="[PATH]", help="A file, folder or glob.")]
By = Annotated[str | None, typer.Option(metavar="AUTHOR", help="Only this author's changes.")]
Client = Annotated[str | None, typer.Option(metavar="NAME", help="Only changes made through this MCP client.")]
Since = Annotated[str | None, typer.Option(metavar="MOMENT", help=f"Only changes after this. {_MOMENT}")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show what would happen.")]


def read_moment(setup: Setup, text: str) -> Moment:
    return parse_moment(text, datetime.now(UTC), setup.config.common.timezone)


@command("log")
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
    selection = Selection(by, client, read_moment(setup, since) if since else 0)
    async with setup.as_owner_of(path) as view:
        changes = history.by_change(view, path, selection, limit)
        if as_json:
            show_json([await _record(view, revision, patch) async for change in changes for revision in change])
            return
        with paged() as pages:
            async for change in changes:
                await _show_change(pages, view, change, patch)


@command("diff")
async def show_diff(
    setup: Setup,
    since: Annotated[str, typer.Option(metavar="MOMENT", help=f"What to compare with. {_MOMENT}")],
    path: AnyPath = None,
) -> None:
    """Show how files differ from what they were."""
    then = read_moment(setup, since)
    async with setup.as_owner_of(path) as view:
        noting = view.noting()
        with paged() as pages:
            async for file in restore.changed_since(noting, path, then):
                pages.diff(diff.of_files(file.old_path, file.old, file.path, file.new))
    say(*passed_over_note(noting))


@command("blame")
async def show_blame(setup: Setup, path: FilePath, as_json: AsJson = False) -> None:
    """Show who wrote each line of a file, when and why."""
    async with setup.as_owner() as view:
        rows = await blame.blame(view, path)
    if as_json:
        show_json(rows)
        return
    with paged() as pages:
        for row in rows:
            about = (row.line, row.change, moment(row.time), one_line(row.author), clip(one_line(row.reason or ""), 60))
            pages.line("\t".join([*map(str, about), row.text]))


@command("undo")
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
    if not ((by or client) and since if change is None else not (by or client or since or until)):
        raise UsageError("Give either a change's number, or --by (or --client) with --since.")
    selection = Selection(by, client, read_moment(setup, since) if since else 0)
    if until:
        selection = selection.up_to(read_moment(setup, until))
    async with setup.as_owner_of(None) as view:
        if change is None:
            done = await undo.undo_all(
                view, selection, reason, path=path, skip_conflicts=skip_conflicts, dry_run=dry_run
            )
        else:
            done = await undo.undo_one(view, change, reason, path=path, skip_conflicts=skip_conflicts, dry_run=dry_run)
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
    then = read_moment(setup, at)
    async with setup.as_owner() as view:
        _report(await restore.restore(view, path, then, reason, dry_run=dry_run))


async def _show_change(pages: Pages, view: View, change: list[Revision], patch: bool) -> None:
    first = change[0]
    pages.line(f"change {first.change}", colour="yellow")
    pages.line(one_line(f"Author: {first.author}" + (f" (through {first.client})" if first.client else "")))
    pages.line(f"Date:   {moment(first.time)}")
    pages.line()
    if first.reason:
        for line in (*first.reason.splitlines(), ""):
            pages.line(f"    {one_line(line)}".rstrip())
    for revision, entry in zip(change, await history.entries(view, change), strict=True):
        names = [entry.path]
        if revision.other:
            names.insert(not revision.moved_in, view.past.place(revision, revision.other).path)
        undone = f" (undone by change {entry.undone_by})" if entry.undone_by else ""
        pages.line(f"{entry.action:6} {' -> '.join(names)}{undone}")
    pages.line()
    if patch:
        for revision in change:
            pages.diff(await history.revision_rows(view, revision))
        pages.line()


async def _record(view: View, revision: Revision, patch: bool) -> dict[str, object]:
    (entry,) = await history.entries(view, [revision])
    fields = dataclasses.asdict(entry) | {"tree": revision.tree}
    if view.access.sees_all_trees:
        fields["path"] = revision.path
    return fields | ({"diff": "\n".join(await history.revision_rows(view, revision))} if patch else {})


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
