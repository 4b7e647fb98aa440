"""Tasks in the block: a line for each open one, and the text of those that the agent is working on."""

from collections.abc import Container
from contextlib import suppress
from datetime import datetime

from agentshelf import paths
from agentshelf.access.rights import SHARED_PREFIX
from agentshelf.access.view import PassedOver, View
from agentshelf.config import projects
from agentshelf.context import tasks
from agentshelf.context.budget import Amount, Part
from agentshelf.context.parts import FilePart, Heading, LeftOut, Rows, problems_part
from agentshelf.context.task_file import TaskFile
from agentshelf.context.tasks import Board, Readiness
from agentshelf.errors import ShelfError
from agentshelf.offload import offload
from agentshelf.text.display import counted, one_line

_MOST_LISTED = 30
_MOST_IN_FULL = 5


async def parts(view: View, now: datetime, shown: Container[str]) -> tuple[list[Part], list[Part]]:
    """The list of open tasks, and the text of the active ones. `shown` has the keys of the context files."""
    passed_over = PassedOver()
    # The block stays the same all day, so a `wait` that ends later today is shown as it is.
    start_of_day = now.replace(hour=0, minute=0, second=0, microsecond=0)
    board = await tasks.board(view, None, None, passed_over, now=start_of_day)
    listed: list[Part] = []
    if board.rows:
        rows = [_line(board, task, readiness) for task, readiness in board.rows[:_MOST_LISTED]]
        listed.append(Rows(f"## Open tasks ({len(board.rows):,})", rows, "task", total=len(board.rows)))
    unread = [
        f"{one_line(path)} was passed over: {why}."
        for path, why in passed_over.items()
        if tasks.is_task(paths.fold(path))
    ]
    listed += problems_part("Tasks to mend:", [*board.notes, *unread])
    agent = view.access.agent.name
    active = [task for task, _ in board.rows if _is_working_on(agent, task) and paths.fold(task.path) not in shown]
    return listed, await _in_full(view, active)


def _is_working_on(agent: str, task: TaskFile) -> bool:
    return task.state == "active" and (not task.key.startswith(SHARED_PREFIX) or task.is_assigned_to(agent))


async def _in_full(view: View, active: list[TaskFile]) -> list[Part]:
    """The project's come first. A long one keeps its end as well as its start, since that is where the next step is."""
    if not active:
        return []
    active = sorted(active, key=lambda task: projects.of_path(task.path) is None)
    section: list[Part] = [Heading("## Your active tasks")]
    for task in active[:_MOST_IN_FULL]:
        # It was read a moment ago, and is in the list. So if it has gone since, little is lost.
        with suppress(ShelfError):
            section += await _text_of(view, task)
    more = len(active) - _MOST_IN_FULL
    if more > 0:
        text = f"The text of {counted(more, 'more active task')} is left out."
        section.append(LeftOut(text, Amount(more, "active task")))
    return section


async def _text_of(view: View, task: TaskFile) -> list[FilePart]:
    file = await view.read_path(task.path)
    if file is None:
        return []
    return [await offload(len(file.data), lambda: FilePart(file, rewritable=False, noun="active task"))]


def _line(board: Board, task: TaskFile, readiness: Readiness) -> str:
    traits = [task.state]
    if task.priority:
        traits.append(task.priority)
    if readiness != "not workable":
        traits.append(board.describe(task, readiness))
    return f"{task.path} ({', '.join(traits)}): {task.title}"
