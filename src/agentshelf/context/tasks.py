"""The tasks of a workspace: which are ready, and in what order to take them."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Literal

from agentshelf import paths
from agentshelf.access.rights import SHARED_PREFIX
from agentshelf.access.view import PassedOver, View
from agentshelf.context import project, requirements, task_file
from agentshelf.context.parse_cache import ParseCache
from agentshelf.context.requirements import ARCHIVE, FOLDER, Requirement
from agentshelf.context.task_file import CLOSED, NOBODY, STATES, WORKABLE, TaskFile
from agentshelf.errors import MissingFolderError, ShelfError
from agentshelf.globs import Glob
from agentshelf.records import Task
from agentshelf.text.display import choices, clip, one_line
from agentshelf.text.side_files import is_conflict_copy, is_side_file

Readiness = Literal["ready", "blocked", "held", "too early", "not workable"]
"""Whether a task can be started.

`blocked` needs other tasks first. `held` is shared, and assigned to another. `too early` has a `wait` that is not over.
`not workable` is closed, or waits for something else.
"""

READY: Readiness = "ready"
ME = "me"
"""As an assignee, this stands for the caller, who may not know its own name."""

_FILTERS = (READY, "blocked", "all")
_MET = ("done", "cancelled")
_TASK = re.compile(rf"{project.TOP}tasks/(?!readme\.md\Z)([^/]+\.md)\Z")

_cache = ParseCache(task_file.read)


@dataclass(frozen=True, slots=True)
class Board:
    """Tasks with their readiness, the most pressing first. `known` has, by key, every task that these may require."""

    rows: list[tuple[TaskFile, Readiness]]
    notes: list[str]
    known: dict[str, TaskFile]

    def blockers(self, task: TaskFile) -> list[tuple[str, TaskFile | None]]:
        """The name of each requirement that is in a task's way, and its task unless that is missing."""
        return _unmet(task, self.known)

    def record(self, task: TaskFile, readiness: Readiness) -> Task:
        """A row as the library and the tools give it."""
        return Task(task.path, task.state, task.priority, self.describe(task, readiness), task.title, task.tags)

    def describe(self, task: TaskFile, readiness: Readiness) -> str:
        """A task's readiness in words: `ready`, `blocked by a, b`, `held by ann`, `waiting until DATE` or `-`."""
        match readiness:
            case "ready":
                return "ready"
            case "blocked":
                return _blocked_by(self.blockers(task))
            case "held":
                return clip(f"held by {', '.join(task.assignees)}", 300)
            case "too early":
                return _waiting_until(task)
        return "-"


# Every listing asks this of every task, and the tests for side files and conflict copies are slow.
@lru_cache(maxsize=8192)
def is_task(key: str) -> bool:
    found = _TASK.match(key)
    return found is not None and not (is_side_file(found[1]) or is_conflict_copy(found[1]))


async def board(
    view: View,
    state: str | None,
    tag: str | None,
    passed_over: PassedOver,
    *,
    assignee: str | None = None,
    now: datetime | None = None,
) -> Board:
    """The tasks in a state, or by default all that are open. A task's `wait` is compared with `now`."""
    state = read_filter(state)
    listed: list[TaskFile] = []
    for top in project.tops(view.access):
        listed += await _folder(view, top, passed_over)
    known = await _with_required(view, listed)
    agent = view.access.agent
    now = now or agent.now()
    rows = [(task, _readiness(task, known, agent.name, now)) for task in listed]
    notes = sorted(problem for task in listed for problem in task.problems)
    notes += [note for _, note in _cycles(known)]
    rows = [(task, readiness) for task, readiness in rows if is_wanted(state, task, readiness)]
    if tag:
        rows = [(task, readiness) for task, readiness in rows if _has_tag(task, tag)]
    if assignee:
        name = read_assignee(view, assignee)
        rows = [(task, readiness) for task, readiness in rows if _has_assignee(task, name)]
    rows.sort(key=_most_pressing_first)
    return Board(rows, notes, known)


def read_assignee(view: View, text: str) -> str | None:
    """The name that a caller means by an `assignee`, or None for `nobody`."""
    name = text.strip()
    if name.lower() == ME:
        return view.access.agent.name
    return None if name.lower() == NOBODY else name


async def notes_on(view: View, path: str) -> list[str]:
    """What is wrong with the task at a path, for the one who has just written it."""
    key = paths.fold(path)
    folder = await _folder(view, requirements.folder_of(key).removesuffix(FOLDER), PassedOver())
    known = await _with_required(view, folder)
    task = known.get(key)
    if task is None:
        return []
    return [*task.problems, *(note for keys, note in _cycles(known) if task.key in keys)]


async def obstacles(view: View, task: TaskFile) -> list[str]:
    """What is in a task's way, in phrases such as `blocked by dig`."""
    found = []
    known = await _required_by(view, [task], {})
    blockers = _unmet(task, known)
    if blockers:
        found.append(_blocked_by(blockers))
    if task.waiting_for:
        found.append(f"waiting for {task.waiting_for}")
    if _is_too_early(task, view.access.agent.now()):
        found.append(_waiting_until(task))
    return found


async def _folder(view: View, top: str, passed_over: PassedOver) -> list[TaskFile]:
    """The tasks under one top. A folder that is not there has none, and the block says elsewhere that it is missing."""
    try:
        return await _cache.load(view, Glob(top + FOLDER, is_task), passed_over)
    except MissingFolderError:
        if not view.access.agent.shared:
            raise
        place = view.access.mount_of(top)
        passed_over[(place and place.mount.prefix) or "your own tree"] = "its folder is not there just now"
        return []


async def _with_required(view: View, listed: Iterable[TaskFile]) -> dict[str, TaskFile]:
    """These tasks by key, and those from other folders and archives that the open ones among them may require."""
    known = {task.key: task for task in listed}
    return await _required_by(view, [task for task in known.values() if task.state not in CLOSED], known)


async def _required_by(view: View, tasks: list[TaskFile], known: dict[str, TaskFile]) -> dict[str, TaskFile]:
    """`known`, which has whole folders, and whatever else these tasks may require."""
    wanted: set[str] = set()
    for task in tasks:
        for requirement in task.requires:
            if requirement.keys and requirement.keys[0] not in known:
                wanted.update(requirement.keys)
    if not wanted:
        return known
    folders_read = {requirements.folder_of(key) for key in known}
    found: list[TaskFile] = []
    for folder in {requirements.folder_of(key) for key in wanted}:
        if folder not in folders_read:
            found += await _folder(view, folder.removesuffix(FOLDER), PassedOver())
        # An archive grows for ever, so only the files that are asked for are read.
        with suppress(MissingFolderError):
            found += await _cache.load(view, Glob(folder + ARCHIVE, lambda key: requirements.key_of(key) in wanted))
    return {task.key: task for task in sorted(found, key=lambda task: task.path) if task.key in wanted} | known


def read_filter(state: str | None) -> str | None:
    """A state, `ready`, `blocked` or `all` in its usual spelling, or None for the open tasks."""
    word = (state or "").strip().lower()
    if not word or word in _FILTERS:
        return word or None
    known = task_file.state_of(word)
    if known not in STATES:
        fix = choices(known, (*_FILTERS, *STATES))
        raise ShelfError("bad_argument", f"There is no state {clip(one_line(known))}. {fix}")
    return known


def _has_tag(task: TaskFile, tag: str) -> bool:
    """Whether a task has a tag, or one that is nested in it, in its frontmatter or its text."""
    # Not at the top, where its expressions would slow every start and hook.
    from agentshelf.text import tags

    wanted = tags.folded(tag)
    return tags.is_among(task.tags, wanted) or tags.has_tag(task.tagged_text, wanted)


def _has_assignee(task: TaskFile, name: str | None) -> bool:
    return task.is_assigned_to(name) if name else not task.assignees


def is_wanted(state: str | None, task: TaskFile, readiness: Readiness) -> bool:
    """Whether a task passes a filter that `read_filter` gave."""
    if not state:
        return task.state not in CLOSED
    if state == "all":
        return True
    if state in _FILTERS:
        return state == readiness
    return state == task.state


def _most_pressing_first(row: tuple[TaskFile, Readiness]) -> tuple[bool, bool, bool, tuple[int, float, str]]:
    task, readiness = row
    return readiness == "held", task.state != "active", readiness != READY, task.order


def _required(requirement: Requirement, known: dict[str, TaskFile]) -> TaskFile | None:
    for key in requirement.keys:
        if key in known:
            return known[key]
    return None


def _unmet(task: TaskFile, known: dict[str, TaskFile]) -> list[tuple[str, TaskFile | None]]:
    """The required tasks that are missing or unfinished, each with the name that it is required by."""
    found = [(requirement.name, _required(requirement, known)) for requirement in task.requires]
    return [(name, other) for name, other in found if other is None or other.state not in _MET]


def _blocked_by(blockers: list[tuple[str, TaskFile | None]]) -> str:
    names = [name if task else f"{name} (missing)" for name, task in blockers]
    return clip(f"blocked by {', '.join(names)}", 300)


def _is_too_early(task: TaskFile, now: datetime) -> bool:
    """A `wait` with no zone of its own is in that of `now`."""
    return task.wait is not None and task.wait.replace(tzinfo=task.wait.tzinfo or now.tzinfo) > now


def _waiting_until(task: TaskFile) -> str:
    assert task.wait
    return f"waiting until {task.wait.isoformat(timespec='minutes').removesuffix('T00:00')}"


def _readiness(task: TaskFile, known: dict[str, TaskFile], agent: str, now: datetime) -> Readiness:
    if task.state in CLOSED:
        return "not workable"
    if task.assignees and task.key.startswith(SHARED_PREFIX) and not task.is_assigned_to(agent):
        return "held"
    if task.state not in WORKABLE or task.waiting_for:
        return "not workable"
    if task.requires and _unmet(task, known):
        return "blocked"
    if _is_too_early(task, now):
        return "too early"
    return READY


def _cycles(known: dict[str, TaskFile]) -> Iterator[tuple[list[str], str]]:
    """Cycles of open tasks that require each other, each with a note. There is no recursion, as a chain can be long."""

    def required_keys(task: TaskFile) -> Iterator[str]:
        for requirement in task.requires:
            other = _required(requirement, known)
            if other:
                yield other.key

    needs = {key: required_keys(task) for key, task in known.items() if task.requires and task.state not in CLOSED}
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
                cycle = chain[chain.index(key) :]
                ids = [each.rpartition("/")[2].removesuffix(".md") for each in [*cycle, key]]
                names = clip(" → ".join(ids), 200)
                yield cycle, f"{clip(known[key].path, 200)} is in a cycle: {names}. Take out one requirement."
                trail.clear()
