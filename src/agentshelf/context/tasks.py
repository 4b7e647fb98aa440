"""The tasks of a workspace: which are ready, and in what order to take them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from agentshelf import paths
from agentshelf.access.view import PassedOver, View
from agentshelf.context import task_file
from agentshelf.context.digest import Digest
from agentshelf.context.parts import Rows, notes_part
from agentshelf.context.task_file import CLOSED, STATES, WORKABLE, TaskFile
from agentshelf.errors import ShelfError
from agentshelf.globs import Glob
from agentshelf.records import Task
from agentshelf.text.display import choices, clip, one_line

READY = "ready"
FOLDER = "tasks/"
_FILTERS = (READY, "blocked", "all")
_TASK = re.compile(r"(shared/[^/]+/)?tasks/(?!readme\.md\Z)[^/]+\.md\Z")
_IN_BLOCK = 30

_digest = Digest(task_file.read)


@dataclass(frozen=True, slots=True)
class Board:
    """Tasks with their readiness, the most pressing first. `folders` has every task, by its folder and its key."""

    rows: list[tuple[TaskFile, str]]
    notes: list[str]
    folders: dict[str, dict[str, TaskFile]]

    def blockers(self, task: TaskFile) -> list[tuple[str, TaskFile | None]]:
        """The id of each requirement that is in a task's way, and its task if there is one."""
        folder = self.folders[paths.fold(task.path).rpartition(FOLDER)[0]]
        return [(task.requires[key], folder.get(key)) for key in _unmet(task, folder)]


def is_task(key: str) -> bool:
    return _TASK.match(key) is not None


async def board(view: View, state: str | None, tag: str | None, passed_over: PassedOver) -> Board:
    """The tasks in a state, or by default all that are open."""
    state = state and task_file.state_of(state.strip())
    if state and state not in (*STATES, *_FILTERS):
        fix = choices(state, (*_FILTERS, *STATES))
        raise ShelfError("bad_argument", f"There is no state {clip(one_line(state))}. {fix}")
    rows: list[tuple[TaskFile, str]] = []
    cycles: list[str] = []
    folders = {
        paths.fold(mount.prefix): await _folder(view, mount.prefix, passed_over)
        for mount in view.access.visible_mounts()
    }
    for folder in folders.values():
        rows += [(task, _readiness(task, folder)) for task in folder.values()]
        cycles += [note for _, note in _cycles(folder)]
    notes = sorted(problem for task, _ in rows for problem in task.problems) + cycles
    rows = [row for row in rows if _is_in(state, *row)]
    if tag:
        rows = [row for row in rows if paths.fold(tag.strip()) in map(paths.fold, row[0].tags)]
    rows.sort(key=lambda row: (row[0].state != "active", row[1] != READY, row[0].order))
    return Board(rows, notes, folders)


def record(task: TaskFile, readiness: str) -> Task:
    return Task(task.path, task.state, task.priority, readiness, task.title, task.tags)


async def parts(view: View) -> list[Rows]:
    passed_over = PassedOver()
    found = await board(view, None, None, passed_over)
    unread = [
        f"{one_line(path)} was passed over: {why}." for path, why in passed_over.items() if is_task(paths.fold(path))
    ]
    rows = [_line(*row) for row in found.rows[:_IN_BLOCK]]
    listed = [Rows(f"## Open tasks ({len(found.rows):,})", rows, more=len(found.rows) > _IN_BLOCK)] if rows else []
    return listed + notes_part("Tasks to mend:", [*found.notes, *unread])


async def notes_on(view: View, path: str) -> list[str]:
    """What is wrong with the task at a path, for the one who has just written it."""
    top, _, name = paths.fold(path).rpartition(FOLDER)
    folder = await _folder(view, top, PassedOver())
    task = folder.get(name.removesuffix(".md"))
    return [*task.problems, *(note for keys, note in _cycles(folder) if task.key in keys)] if task else []


async def _folder(view: View, top: str, passed_over: PassedOver) -> dict[str, TaskFile]:
    """The tasks of one mount. A folder that is not there has none, and the block says elsewhere that it is missing."""
    try:
        return {
            task.key: task for task in await _digest.of(view, Glob(paths.fold(top) + FOLDER, _TASK.match), passed_over)
        }
    except ShelfError as error:
        if error.code != "unavailable" or not (top or view.access.agent.shared):
            raise
        passed_over[top or "your own tree"] = "its folder is not there just now"
        return {}


def _is_in(state: str | None, task: TaskFile, readiness: str) -> bool:
    if not state:
        return task.state not in CLOSED
    return state in ("all", readiness.partition(" ")[0]) if state in _FILTERS else state == task.state


def _unmet(task: TaskFile, folder: dict[str, TaskFile]) -> list[str]:
    return [key for key in task.requires if key not in folder or folder[key].state not in ("done", "cancelled")]


def _readiness(task: TaskFile, folder: dict[str, TaskFile]) -> str:
    if task.state not in WORKABLE or task.waiting_for:
        return "-"
    unmet = task.requires and _unmet(task, folder)
    return clip(f"blocked by {', '.join(task.requires[key] for key in unmet)}", 300) if unmet else READY


def _cycles(folder: dict[str, TaskFile]) -> Iterator[tuple[list[str], str]]:
    """Rings of open tasks that need each other, each with a note. There is no recursion, as a chain can be long."""
    needs = {key: iter(task.requires) for key, task in folder.items() if task.requires and task.state not in CLOSED}
    for first in sorted(needs):
        trail = {first: needs.pop(first)} if first in needs else {}
        while trail:
            key = next(trail[next(reversed(trail))], None)
            if key is None:
                trail.popitem()
            elif key in needs:
                trail[key] = needs.pop(key)
            elif key in trail:
                ring = list(trail)[list(trail).index(key) :]
                names = clip(" → ".join([*ring, key]), 200)
                yield ring, f"{clip(folder[key].path, 200)} is in a cycle: {names}. Take out one requirement."
                trail.clear()


def _line(task: TaskFile, readiness: str) -> str:
    traits = filter(None, (task.state, task.priority, None if readiness == "-" else readiness))
    return f"{task.path} ({', '.join(traits)}): {task.title}"
