"""A workspace's tasks as the command lists them, with what is in the way of each, and changing one from a form."""

from collections import Counter
from dataclasses import dataclass

from agentshelf.access.view import PassedOver, View
from agentshelf.context import task_updates, tasks
from agentshelf.context.task_file import CLOSED, NOBODY, STATES, TaskFile
from agentshelf.workspace import Workspace

__all__ = ["STATES"]

_FIRST_STATES = ("active", "ready_for_review", "todo", "new", "waiting", "paused")
_OVERVIEWS = ("", "ready", "blocked")


@dataclass(frozen=True, slots=True)
class Blocker:
    """A requirement that is not met: its id as it was written, and the task with that id if there is one."""

    id: str
    task: TaskFile | None


@dataclass(frozen=True, slots=True)
class BoardRow:
    """A task, and whether work on it can start. Nothing blocks a closed task, and it waits for nothing.

    `in_words` is its readiness as the command prints it.
    """

    task: TaskFile
    readiness: tasks.Readiness
    in_words: str
    blockers: list[Blocker]
    waiting_for: str
    is_writable: bool

    @property
    def is_held(self) -> bool:
        """Whether its assignees are working on it, or keep it from this agent."""
        return self.task.state == "active" or self.readiness == "held"


@dataclass(frozen=True, slots=True)
class BoardPage:
    """Some tasks, the most pressing first.

    Attributes:
        state: The filter that chose them, in its usual spelling. It is empty for the open tasks.
        counts: How many tasks each filter would give.
    """

    rows: list[BoardRow]
    has_more: bool
    state: str
    counts: dict[str, int]
    notes: list[str]


async def board_page(
    workspace: Workspace, start: int, count: int, *, state: str, tag: str | None, assignee: str | None
) -> BoardPage:
    """`count` of the tasks that `agentshelf tasks` lists with these filters, after the first `start`."""
    view, passed_over = workspace._view, PassedOver()
    board = await tasks.board(view, "all", tag, passed_over, assignee=assignee)
    in_state = Counter(task.state for task, _ in board.rows)
    # A file may have a state that no list knows. Its tasks can be chosen too, so that they can be mended.
    if state not in in_state:
        state = tasks.read_filter(state) or ""
    counts = {name: sum(tasks.is_wanted(name, *row) for row in board.rows) for name in _OVERVIEWS}
    counts |= {name: in_state[name] for name in (*_FIRST_STATES, *STATES, *sorted(in_state)) if in_state[name]}
    counts["all"] = len(board.rows)
    chosen = [row for row in board.rows if tasks.is_wanted(state, *row)]
    return BoardPage(
        rows=[_row(view, board, task, readiness) for task, readiness in chosen[start : start + count]],
        has_more=start + count < len(chosen),
        state=state,
        counts=counts,
        notes=board.notes + passed_over.notes(),
    )


async def update_from_form(
    workspace: Workspace, path: str, *, seen: tuple[str, str], wanted: tuple[str, str]
) -> int | None:
    """Set those of a task's state and assignees that differ from what was `seen`. Returns the change, if any."""
    if wanted == seen:
        return None
    (old_state, old_assignee), (state, assignee) = seen, wanted
    update = task_updates.Update(
        state=state if state != old_state else None,
        assignee=(assignee or NOBODY) if assignee != old_assignee else None,
        seen=seen,
    )
    return (await task_updates.update_task(workspace._view, path, update)).change


def _row(view: View, board: tasks.Board, task: TaskFile, readiness: tasks.Readiness) -> BoardRow:
    place = view.access.mount_of(task.path)
    is_writable = place is not None and view.access.may(place, "change")
    in_words = board.describe(task, readiness)
    if task.state in CLOSED:
        return BoardRow(task, readiness, in_words, [], "", is_writable)
    blockers = [Blocker(*blocker) for blocker in board.blockers(task)]
    return BoardRow(task, readiness, in_words, blockers, task.waiting_for, is_writable)
