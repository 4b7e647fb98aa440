"""The tasks of a workspace: which are ready, and in what order to take them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from agentshelf import paths
from agentshelf.access.view import PassedOver, View
from agentshelf.context import task_file
from agentshelf.context.parse_cache import ParseCache
from agentshelf.context.parts import Rows, notes_part
from agentshelf.context.task_file import CLOSED, STATES, WORKABLE, TaskFile
from agentshelf.errors import MissingFolderError, ShelfError
from agentshelf.globs import Glob
from agentshelf.records import Task
from agentshelf.text.display import choices, clip, one_line

Readiness = Literal["ready", "blocked", "not workable"]
"""Whether a task can be started. `blocked` needs other tasks first. `not workable` is closed, or waits for more."""

READY: Readiness = "ready"
FOLDER = "tasks/"
_FILTERS = (READY, "blocked", "all")
_TASK = re.compile(r"(shared/[^/]+/)?tasks/(?!readme\.md\Z)[^/]+\.md\Z")
_IN_BLOCK = 30

_cache = ParseCache(task_file.read)


@dataclass(frozen=True, slots=True)
class Board:
    """Tasks with their readiness, the most pressing first. `folders` has every task, by its folder and its key."""

    rows: list[tuple[TaskFile, Readiness]]
    notes: list[str]
    folders: dict[str, dict[str, TaskFile]]

    def blockers(self, task: TaskFile) -> list[tuple[str, TaskFile | None]]:
        """The id of each requirement that is in a task's way, and its task if there is one."""
        folder = self.folders[paths.fold(task.path).rpartition(FOLDER)[0]]
        return [(task.requires[key], folder.get(key)) for key in _unmet(task, folder)]

    def record(self, task: TaskFile, readiness: Readiness) -> Task:
        """A row as the library and the tools give it."""
        return Task(task.path, task.state, task.priority, self.describe(task, readiness), task.title, task.tags)

    def describe(self, task: TaskFile, readiness: Readiness) -> str:
        """A task's readiness in words: `ready`, `blocked by a, b` or `-`."""
        if readiness == "blocked":
            ids = ", ".join(task_id for task_id, _ in self.blockers(task))
            return clip(f"blocked by {ids}", 300)
        return "ready" if readiness == READY else "-"


def is_task(key: str) -> bool:
    return _TASK.match(key) is not None


async def board(view: View, state: str | None, tag: str | None, passed_over: PassedOver) -> Board:
    """The tasks in a state, or by default all that are open."""
    if state:
        state = task_file.state_of(state.strip())
    if state and state not in (*STATES, *_FILTERS):
        fix = choices(state, (*_FILTERS, *STATES))
        raise ShelfError("bad_argument", f"There is no state {clip(one_line(state))}. {fix}")
    rows: list[tuple[TaskFile, Readiness]] = []
    cycles: list[str] = []
    folders = {
        paths.fold(mount.prefix): await _folder(view, mount.prefix, passed_over)
        for mount in view.access.visible_mounts()
    }
    for folder in folders.values():
        rows += [(task, _readiness(task, folder)) for task in folder.values()]
        cycles += [note for _, note in _cycles(folder)]
    notes = sorted(problem for task, _ in rows for problem in task.problems) + cycles
    rows = [(task, readiness) for task, readiness in rows if _is_wanted(state, task, readiness)]
    if tag:
        folded_tag = paths.fold(tag.strip())
        rows = [(task, readiness) for task, readiness in rows if folded_tag in map(paths.fold, task.tags)]
    rows.sort(key=_most_pressing_first)
    return Board(rows, notes, folders)


async def parts(view: View) -> list[Rows]:
    """The block's section on tasks."""
    passed_over = PassedOver()
    found = await board(view, None, None, passed_over)
    unread = [
        f"{one_line(path)} was passed over: {why}." for path, why in passed_over.items() if is_task(paths.fold(path))
    ]
    section = []
    if found.rows:
        rows = [_line(found, task, readiness) for task, readiness in found.rows[:_IN_BLOCK]]
        section.append(Rows(f"## Open tasks ({len(found.rows):,})", rows, more=len(found.rows) > _IN_BLOCK))
    return section + notes_part("Tasks to mend:", [*found.notes, *unread])


async def notes_on(view: View, path: str) -> list[str]:
    """What is wrong with the task at a path, for the one who has just written it."""
    top, _, name = paths.fold(path).rpartition(FOLDER)
    folder = await _folder(view, top, PassedOver())
    task = folder.get(name.removesuffix(".md"))
    if task is None:
        return []
    cycles = [note for keys, note in _cycles(folder) if task.key in keys]
    return [*task.problems, *cycles]


async def _folder(view: View, top: str, passed_over: PassedOver) -> dict[str, TaskFile]:
    """The tasks of one mount. A folder that is not there has none, and the block says elsewhere that it is missing."""
    try:
        found = await _cache.load(view, Glob(paths.fold(top) + FOLDER, _TASK.match), passed_over)
    except MissingFolderError:
        if not (top or view.access.agent.shared):
            raise
        passed_over[top or "your own tree"] = "its folder is not there just now"
        return {}
    return {task.key: task for task in found}


def _is_wanted(state: str | None, task: TaskFile, readiness: Readiness) -> bool:
    if not state:
        return task.state not in CLOSED
    if state == "all":
        return True
    if state in _FILTERS:
        return state == readiness
    return state == task.state


def _most_pressing_first(row: tuple[TaskFile, Readiness]) -> tuple[bool, bool, tuple[int, float, str]]:
    task, readiness = row
    return task.state != "active", readiness != READY, task.order


def _unmet(task: TaskFile, folder: dict[str, TaskFile]) -> list[str]:
    """The keys of the required tasks that are missing or unfinished."""
    return [key for key in task.requires if key not in folder or folder[key].state not in ("done", "cancelled")]


def _readiness(task: TaskFile, folder: dict[str, TaskFile]) -> Readiness:
    if task.state not in WORKABLE or task.waiting_for:
        return "not workable"
    if task.requires and _unmet(task, folder):
        return "blocked"
    return READY


def _cycles(folder: dict[str, TaskFile]) -> Iterator[tuple[list[str], str]]:
    """Rings of open tasks that need each other, each with a note. There is no recursion, as a chain can be long."""
    needs = {key: iter(task.requires) for key, task in folder.items() if task.requires and task.state not in CLOSED}
    for first in sorted(needs):
        if first not in needs:
            continue
        # The chain of tasks that is being followed, each with the requirements that are still to try.
        trail = {first: needs.pop(first)}
        while trail:
            last = next(reversed(trail))
            key = next(trail[last], None)
            if key is None:
                trail.popitem()
            elif key in needs:
                trail[key] = needs.pop(key)
            elif key in trail:
                chain = list(trail)
                ring = chain[chain.index(key) :]
                names = clip(" → ".join([*ring, key]), 200)
                yield ring, f"{clip(folder[key].path, 200)} is in a cycle: {names}. Take out one requirement."
                trail.clear()


def _line(board: Board, task: TaskFile, readiness: Readiness) -> str:
    traits = [task.state]
    if task.priority:
        traits.append(task.priority)
    if readiness != "not workable":
        traits.append(board.describe(task, readiness))
    return f"{task.path} ({', '.join(traits)}): {task.title}"
