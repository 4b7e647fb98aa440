"""Commands that list and change tasks."""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from agentshelf.cli.app import AsJson, Reason, app, command
from agentshelf.cli.output import say, show, show_json
from agentshelf.cli.setup import Setup
from agentshelf.internal import tasks
from agentshelf.paging.rows import task_row


class _ListsByDefault(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        bare = not args or (args[0].startswith("-") and args[0] != "--help")
        return super().parse_args(ctx, ["list", *args] if bare else args)


group = typer.Typer(help="List, add and change tasks.", cls=_ListsByDefault, rich_markup_mode=None)
app.add_typer(group, name="tasks")

TaskId = Annotated[str, typer.Argument(metavar="ID", help="The task's id, or its path.")]
Shared = Annotated[str | None, typer.Option("--in", metavar="MOUNT", help="In shared/MOUNT/, and not the own tree.")]


@command("list", group, remote=True, only_reads=True)
async def list_tasks(
    setup: Setup,
    state: Annotated[str | None, typer.Option("--state", metavar="STATE", help="Or ready, blocked or all.")] = None,
    tag: Annotated[str | None, typer.Option("--tag", metavar="TAG", help="Only tasks with this tag.")] = None,
    assignee: Annotated[str | None, typer.Option(metavar="NAME", help="Only theirs. Or me or nobody.")] = None,
    as_json: AsJson = False,
) -> None:
    """List open tasks, the most pressing first. `tasks` alone does the same."""

    async with setup.workspace() as workspace:
        records, notes = await tasks.all_tasks(workspace, state, tag, assignee)
    if as_json:
        show_json(records)
    else:
        for record in records:
            show(task_row(record))
    say(*notes)


@command("add", group, remote=True)
async def add_task(
    setup: Setup,
    title: Annotated[str, typer.Argument(metavar="TITLE", help="What is to be done.")],
    task_id: Annotated[str | None, typer.Option("--id", metavar="ID", help="By default made from the title.")] = None,
    state: Annotated[str, typer.Option("--state", metavar="STATE", help="The state that it starts in.")] = "todo",
    priority: Annotated[str | None, typer.Option(metavar="LEVEL", help="high, medium or low.")] = None,
    tags: Annotated[list[str] | None, typer.Option("--tag", metavar="TAG", help="May be repeated.")] = None,
    requires: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A task to do first. May be repeated.")
    ] = None,
    mount: Shared = None,
    reason: Reason = None,
) -> None:
    """Add a task."""
    async with setup.workspace() as workspace:
        result = await tasks.add_task(
            workspace,
            title,
            task_id=task_id,
            mount=mount,
            state=state,
            priority=priority,
            tags=tags or (),
            requires=requires or (),
            reason=reason,
        )
    say(f"Added {result.path} as change {result.change}.", *result.notes)


@command("update", group, remote=True)
async def update_task(
    setup: Setup,
    task_id: TaskId,
    state: Annotated[str | None, typer.Option("--state", metavar="STATE", help="active claims it.")] = None,
    assignee: Annotated[str | None, typer.Option(metavar="NAME", help="Who is to do it. nobody releases it.")] = None,
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="To add at its end, with the date.")] = None,
    mount: Shared = None,
    reason: Reason = None,
) -> None:
    """Claim a task for the agent, hand it over, release it or add a note."""
    async with setup.workspace() as workspace:
        done = await tasks.change_task(
            workspace, task_id, state=state, assignee=assignee, note=note, mount=mount, reason=reason
        )
    if done.change:
        say(f"Updated {done.path} as change {done.change}: {done.state}, assigned to {done.assignee or 'nobody'}.")
    say(*done.notes)


@command("set", group, remote=True)
async def set_state(
    setup: Setup,
    task_id: TaskId,
    state: Annotated[str, typer.Argument(metavar="STATE", help="Such as todo, active or done.")],
    mount: Shared = None,
    reason: Reason = None,
) -> None:
    """Change a task's state, and no other line of its file."""
    async with setup.workspace() as workspace:
        done = await tasks.set_task_state(workspace, task_id, state, mount=mount, reason=reason)
    if done.change:
        say(f"Set {done.path} to {done.state} as change {done.change}.")
    else:
        say(f"{done.path} is {done.state} already.")
