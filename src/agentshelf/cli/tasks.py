"""Commands that list and change tasks."""

import unicodedata
from datetime import datetime
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from agentshelf import paths
from agentshelf.access.draft import Draft
from agentshelf.cli.app import AsJson, Reason, app, command
from agentshelf.cli.output import say, show, show_json
from agentshelf.cli.setup import Setup
from agentshelf.errors import ShelfError, UsageError
from agentshelf.operations.checks import check_text, exact_text
from agentshelf.operations.listing import passed_over_note
from agentshelf.operations.missing import not_found
from agentshelf.operations.write import write_file
from agentshelf.text.display import choices, head

_ID_BYTES = 60


class _ListsByDefault(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        bare = not args or (args[0].startswith("-") and args[0] != "--help")
        return super().parse_args(ctx, ["list", *args] if bare else args)


group = typer.Typer(help="List, add and change tasks.", cls=_ListsByDefault, rich_markup_mode=None)
app.add_typer(group, name="tasks")

Shared = Annotated[str | None, typer.Option("--in", metavar="MOUNT", help="In shared/MOUNT/, and not the own tree.")]


@command("list", group)
async def list_tasks(
    setup: Setup,
    state: Annotated[str | None, typer.Option("--state", metavar="STATE", help="Or ready, blocked or all.")] = None,
    tag: Annotated[str | None, typer.Option("--tag", metavar="TAG", help="Only tasks with this tag.")] = None,
    as_json: AsJson = False,
) -> None:
    """List open tasks, the most pressing first. `tasks` alone does the same."""
    from agentshelf.context import tasks

    async with setup.as_owner() as view:
        view = view.noting()
        board = await tasks.board(view, state, tag)
    records = [tasks.record(*row) for row in board.rows]
    if as_json:
        show_json(records)
    else:
        for record in records:
            show(tasks.task_row(record))
    say(*board.notes, *passed_over_note(view))


@command("add", group)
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
    from agentshelf.context import task_file, tasks

    check_text(title=title)
    task_id = task_id or _id_from(title)
    if not task_id:
        raise UsageError("No id can be made from that title. Give one with --id.")
    path, now = _path(task_id, mount), datetime.now(setup.agent.timezone).astimezone(setup.agent.timezone)
    priority = priority and _one_of("priority", priority.lower(), task_file.PRIORITIES)
    state = _one_of("state", task_file.state_of(state), task_file.STATES)
    text = task_file.new_text(title, state, now, priority, tags or (), requires or ())
    async with setup.as_owner() as view:
        try:
            result = await write_file(view, path, text, None, False, False, reason)
        except ShelfError as error:
            if error.code != "exists":
                raise
            raise ShelfError("exists", f"{path} already exists. Give this task another id, with --id.") from None
        say(f"Added {result.path} as change {result.change}.", *await tasks.notes_on(view.noting(), result.path))


@command("set", group)
async def set_state(
    setup: Setup,
    task_id: Annotated[str, typer.Argument(metavar="ID", help="The task's id, or its path.")],
    state: Annotated[str, typer.Argument(metavar="STATE", help="Such as todo, active or done.")],
    mount: Shared = None,
    reason: Reason = None,
) -> None:
    """Change a task's state, and no other line of its file."""
    from agentshelf.context import task_file, tasks
    from agentshelf.text import frontmatter

    check_text(reason=reason)
    state = _one_of("state", task_file.state_of(state), task_file.STATES)
    async with setup.as_owner() as view:
        path = _path(task_id, mount)
        if not mount and "/" not in task_id:
            path = _the_one(task_id, [task.path for task, _ in (await tasks.board(view.noting(), "all")).rows]) or path
        place = await view.place(path, "change")

        async def work(draft: Draft) -> None:
            if not (old := await draft.read(place)):
                raise await not_found(draft.view, place)
            decoded = exact_text(path, old.data)
            text = frontmatter.with_field(decoded.text, "state", state)
            before, after = frontmatter.read(decoded.text), frontmatter.read(text)
            if after.fields != before.fields | {"state": state} or (after.problem and not before.problem):
                raise ShelfError("bad_argument", f"The state in {path} has no line to itself. Use `agentshelf edit`.")
            draft.put(place, old, decoded.encode(text), "edit")

        change, _ = await view.change([place.mount], reason, work)
    say(f"Set {path} to {state} as change {change}." if change else f"{path} is {state} already.")


def _id_from(title: str) -> str:
    # Not \w, which would break words at the vowel signs of Hindi or Thai, and at an accent that is typed apart.
    kept = (each if each == "_" or unicodedata.category(each)[0] in "LMN" else " " for each in title.lower())
    return head("-".join("".join(kept).split()), _ID_BYTES).strip("-")


def _one_of(what: str, given: str, known: tuple[str, ...]) -> str:
    if given not in known:
        raise UsageError(f"There is no {what} {given}. {choices(given, known)}")
    return given


def _path(task_id: str, mount: str | None) -> str:
    from agentshelf.context.tasks import FOLDER, is_task

    name = paths.parse(task_id).removesuffix(".md") + ".md"
    path = name if "/" in name else f"{paths.SHARED}/{mount}/{FOLDER}{name}" if mount else FOLDER + name
    if not is_task(paths.fold(path)):
        raise UsageError(f"{path} would not be a task. Give an id such as fix-gate.")
    return path


def _the_one(task_id: str, every: list[str]) -> str | None:
    """The task with this id, in whichever tree it is."""
    ending = paths.fold(f"/{task_id.removesuffix('.md')}.md")
    found = sorted(path for path in every if paths.fold(path).endswith(ending))
    if len(found) > 1:
        raise ShelfError("ambiguous", f"{task_id} is the id of {' and of '.join(found)}. Give the path.")
    return found[0] if found else None
