"""Adding a task, and changing a task's state."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from agentshelf import paths
from agentshelf.access.draft import Draft, make_change
from agentshelf.access.place import Place
from agentshelf.access.view import PassedOver, View
from agentshelf.context import project, requirements, task_file, tasks
from agentshelf.errors import ShelfError, UsageError
from agentshelf.operations.checks import check_text, exact_text
from agentshelf.operations.missing import not_found
from agentshelf.operations.write import Write, write_file
from agentshelf.records import WriteResult
from agentshelf.storage.trees.tree import File
from agentshelf.text import frontmatter
from agentshelf.text.display import choices, head

_ID_BYTES = 60


@dataclass(frozen=True, slots=True)
class NewTask:
    """A task to add, as a person gave it. `requires` holds the ids of the tasks to do first."""

    title: str
    state: str
    priority: str | None
    tags: Sequence[str]
    requires: Sequence[str]


@dataclass(frozen=True, slots=True)
class StateSet:
    """The result of setting a task's state. `change` is None if the task had that state already."""

    path: str
    state: str
    change: int | None


async def add(view: View, task: NewTask, task_id: str | None, mount: str | None, reason: str | None) -> WriteResult:
    """Write a new task's file. Its id is by default made from its title."""
    check_text(title=task.title)
    task_id = task_id or _id_from(task.title)
    if not task_id:
        raise UsageError("No id can be made from that title. Give one with --id.")
    path = _path(task_id, await _top_for_new_task(view, mount))
    priority = None
    if task.priority:
        priority = _one_of("priority", task.priority.lower(), task_file.PRIORITIES)
    state = read_state(task.state)
    text = task_file.new_text(task.title, state, view.access.agent.now(), priority, task.tags, task.requires)
    try:
        result = await write_file(view, path, Write(text), reason)
    except ShelfError as error:
        if error.code != "exists":
            raise
        raise ShelfError("exists", f"{path} already exists. Give this task another id, with --id.") from None
    return replace(result, notes=tuple(await tasks.notes_on(view, result.path)))


async def set_state(view: View, task_id: str, mount: str | None, state: str, reason: str | None) -> StateSet:
    """Change a task's state, and no other line of its file."""
    check_text(reason=reason)
    state = read_state(state)
    path = await path_of(view, task_id, mount)
    place = await view.place(path, "change")
    change, _ = await make_change(view, [place.mount], reason, partial(_draft_state, place=place, state=state))
    return StateSet(path, state, change)


async def existing_file(draft: Draft, place: Place) -> File:
    """A task's file. If there is none, this raises `not_found`."""
    file = await draft.read(place)
    if file is None:
        raise await not_found(draft.view, place)
    return file


async def _draft_state(draft: Draft, place: Place, state: str) -> None:
    """Put a change of a task's state in a draft."""
    old = await existing_file(draft, place)
    decoded = exact_text(place.path, old.data)
    draft.put(place, old, decoded.encode(with_state(place.path, decoded.text, state)), "edit")


def read_state(text: str) -> str:
    """The state that a caller names, in its usual spelling."""
    return _one_of("state", task_file.state_of(text), task_file.STATES)


async def path_of(view: View, name: str, mount: str | None) -> str:
    """The path of the task with this id or path. With no `mount`, an id may be of a task in any tree."""
    path = _path(name, _prefix_of(mount))
    if "/" in paths.parse(name):
        return path
    return await _listed_path(view, paths.parse(name), _prefix_of(mount)) or path


def with_state(path: str, text: str, state: str) -> str:
    """A task's text with another state, in whichever field it keeps that."""
    return with_checked_field(path, text, task_file.state_field(frontmatter.read(text)), state)


def with_checked_field(path: str, text: str, key: str, value: str | None) -> str:
    """A task's text with a field set, or taken out if `value` is None. It is refused if anything else would change."""
    before = frontmatter.read(text)
    expected = {name: old for name, old in before.fields.items() if name != key}
    if value is None:
        text = frontmatter.without_field(text, key)
    else:
        text = frontmatter.with_field(text, key, value, after=task_file.state_field(before))
        expected[key] = value
    after = frontmatter.read(text)
    newly_broken = after.problem and not before.problem
    if newly_broken or after.fields != expected:
        message = f"The {key} in {path} has no line to itself. Edit the file's text, as with `agentshelf edit`."
        raise ShelfError("bad_argument", message)
    return text


def _id_from(title: str) -> str:
    # Not \w, which would break words at the vowel signs of Hindi or Thai, and at an accent that is typed apart.
    kept = (each if each == "_" or unicodedata.category(each)[0] in "LMN" else " " for each in title.lower())
    words = "".join(kept).split()
    return head("-".join(words), _ID_BYTES).strip("-")


def _one_of(what: str, given: str, known: tuple[str, ...]) -> str:
    if given not in known:
        raise UsageError(f"There is no {what} {given}. {choices(given, known)}")
    return given


def _prefix_of(mount: str | None) -> str:
    return f"{paths.SHARED}/{mount}/" if mount else ""


async def _top_for_new_task(view: View, mount: str | None) -> str:
    """The project's folder, if that exists or the project was named. Else the top of the mount.

    A script that only happens to run in a repository expects its task at the top.
    """
    in_project = _prefix_of(mount) + project.own_folder(view.access)
    is_named = view.access.agent.project is not None
    if is_named or await view.is_folder(in_project.removesuffix("/")):
        return in_project
    return _prefix_of(mount)


def _path(task_id: str, top: str) -> str:
    path = paths.parse(task_id).removesuffix(".md") + ".md"
    if "/" not in path:
        path = top + requirements.FOLDER + path
    if not tasks.is_task(paths.fold(path)):
        raise UsageError(f"{path} would not be a task. Give an id such as fix-gate, or a path in a tasks/ folder.")
    return path


async def _listed_path(view: View, task_id: str, prefix: str) -> str | None:
    """The path of the task with this id, among those that are listed and lie under `prefix`."""
    ending = paths.fold(f"/{task_id.removesuffix('.md')}.md")
    board = await tasks.board(view, "all", None, PassedOver())
    start = paths.fold(prefix)
    found = sorted(task.path for task, _ in board.rows if task.key.startswith(start) and task.key.endswith(ending))
    if len(found) > 1:
        raise ShelfError("ambiguous", f"{task_id} is the id of {' and of '.join(found)}. Give the path.")
    return found[0] if found else None
