"""A workspace's tasks in the order of their states, with what is in the way of each."""

from collections import Counter
from dataclasses import dataclass

from agentshelf.access.view import PassedOver
from agentshelf.context import tasks
from agentshelf.context.task_file import CLOSED, STATES, TaskFile
from agentshelf.workspace import Workspace

_FIRST_STATES = ("active", "ready_for_review", "todo", "new", "waiting", "paused")
_MOST_FAULTS = 5


@dataclass(frozen=True, slots=True)
class Blocker:
    """A requirement that is not met: its id as it was written, and the task with that id if there is one."""

    id: str
    task: TaskFile | None


@dataclass(frozen=True, slots=True)
class BoardRow:
    """A task, and whether work on it can start. Nothing blocks a closed task, and it waits for nothing.

    `waiting_until` is a phrase for a `wait` that is not over, or empty.
    """

    task: TaskFile
    is_ready: bool
    blockers: list[Blocker]
    waiting_for: str
    waiting_until: str = ""


@dataclass(frozen=True, slots=True)
class BoardPage:
    """Some tasks. `counts` has the number in each state, and `open_count` of open ones, in the whole workspace."""

    rows: list[BoardRow]
    has_more: bool
    counts: dict[str, int]
    open_count: int
    notes: list[str]


async def board_page(workspace: Workspace, state: str | None, start: int, count: int) -> BoardPage:
    """`count` of the tasks in a state, or of the open ones, after the first `start`."""
    passed_over = PassedOver()
    board = await tasks.board(workspace._view, "all", None, passed_over)
    counts = Counter(task.state for task, _ in board.rows)
    states = list(dict.fromkeys((*_FIRST_STATES, *STATES, *sorted(counts))))
    position = {name: index for index, name in enumerate(states)}
    wanted = {state} if state else set(states) - set(CLOSED)
    chosen = [(task, readiness) for task, readiness in board.rows if task.state in wanted]
    chosen.sort(key=lambda row: position[row[0].state])
    return BoardPage(
        rows=[_row(board, task, readiness) for task, readiness in chosen[start : start + count]],
        has_more=start + count < len(chosen),
        counts={name: counts[name] for name in states if counts[name]},
        open_count=sum(number for name, number in counts.items() if name not in CLOSED),
        notes=board.notes[:_MOST_FAULTS] + passed_over.notes(),
    )


def _row(board: tasks.Board, task: TaskFile, readiness: tasks.Readiness) -> BoardRow:
    if task.state in CLOSED:
        return BoardRow(task, is_ready=False, blockers=[], waiting_for="")
    blockers = [Blocker(*blocker) for blocker in board.blockers(task)]
    waiting_until = board.describe(task, readiness) if readiness == "too early" else ""
    return BoardRow(task, readiness == tasks.READY, blockers, task.waiting_for, waiting_until)
