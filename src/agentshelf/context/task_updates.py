"""Claiming, handing over and releasing a task, and adding a note to it. Only the lines concerned change."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from agentshelf.access.draft import Draft, make_change
from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.config.settings import check_name
from agentshelf.context import task_changes, task_file, tasks
from agentshelf.context.task_file import TaskFile
from agentshelf.errors import ShelfError
from agentshelf.operations.checks import check_text, exact_text
from agentshelf.operations.last_writer import revision_that_made, writer_of
from agentshelf.records import UpdateTaskResult
from agentshelf.storage.trees.tree import File
from agentshelf.text import frontmatter, lines
from agentshelf.text.display import clip, one_line, series

_ASSIGNED_TO = "assigned_to"
_REVISIONS_SINCE_CLAIM = 1000
_REASON_BYTES = 200


@dataclass(frozen=True, slots=True)
class Update:
    """What to change in a task. A field that is None changes nothing. `assignee` may be `nobody` or `me`.

    `seen` is set for a person's form. It holds the state and the assignees that the form showed, which the task must
    still have. The form has a field for the assignee, so `active` is then no claim.
    """

    state: str | None = None
    assignee: str | None = None
    note: str | None = None
    seen: tuple[str, str] | None = None

    @property
    def is_claim(self) -> bool:
        return self.state == "active" and not self.assignee and self.seen is None


class _TakenError(Exception):
    """Leaves the transaction, so that history is searched for the claim while other writers go on."""

    def __init__(self, file: File, task: TaskFile) -> None:
        self.file = file
        self.task = task


async def update_task(
    view: View, name: str, update: Update, *, mount: str | None = None, reason: str | None = None
) -> UpdateTaskResult:
    """Update the task with this path or id. Of several that race to claim it, one succeeds."""
    check_text(state=update.state, assignee=update.assignee, note=update.note, reason=reason)
    update = _cleaned(update)
    place = await view.place(await task_changes.path_of(view, name, mount), "change")
    reason = reason or _reason(view, update)
    try:
        fill_draft = partial(_draft_update, place=place, update=update)
        change, (before, after) = await make_change(view, [place.mount], reason, fill_draft)
    except _TakenError as taken:
        raise await _conflict(view, place, taken.file, taken.task) from None
    notes = [] if change else ["The task was like this already, so no change was recorded."]
    others = [name for name in before.assignees if not task_file.is_same_name(name, view.access.agent.name)]
    if others and not update.assignee and before.state != after.state:
        notes.append(f"It was assigned to {clip(series(others), 300)}.")
    if after.state not in task_file.CLOSED or update.state == "done":
        # The change is made. If the other tasks cannot be read just now, reporting a failure would be untrue.
        with suppress(ShelfError):
            notes += [f"This task is {obstacle}." for obstacle in await tasks.obstacles(view, after)]
    return UpdateTaskResult(
        path=after.path,
        change=change,
        state=after.state,
        assignee=", ".join(after.assignees) or None,
        notes=(*notes, *after.problems[:3]),
    )


def _cleaned(update: Update) -> Update:
    state, assignee, note = ((text or "").strip() or None for text in (update.state, update.assignee, update.note))
    if not (state or assignee or note):
        raise ShelfError("bad_argument", "There is nothing to change. Give state, assignee or note.")
    if assignee:
        check_name("assignee", assignee)
    return replace(update, state=state and task_changes.read_state(state), assignee=assignee, note=note)


def _reason(view: View, update: Update) -> str:
    """What history says of an update."""
    parts = []
    if update.state:
        parts.append("claimed" if update.is_claim else update.state)
    if update.assignee:
        name = tasks.read_assignee(view, update.assignee)
        parts.append(f"assigned to {name}" if name else "released")
    if update.note:
        parts.append(clip(one_line(update.note), _REASON_BYTES))
    return "; ".join(parts)


async def _draft_update(draft: Draft, place: Place, update: Update) -> tuple[TaskFile, TaskFile]:
    """Put an update in a draft. Returns the task before and after."""
    old = await task_changes.existing_file(draft, place)
    decoded = exact_text(old.path, old.data)
    before = _read(old.path, decoded.text)
    if update.is_claim and before.state == "active":
        raise _TakenError(old, before)
    holders = ", ".join(before.assignees)
    if update.seen not in (None, (before.state, holders)):
        now = f"{before.state}, and assigned to {clip(holders, 300) or 'nobody'}"
        raise ShelfError("conflict", f"{before.path} has changed since you looked. It is now {now}.")
    text = _updated(draft.view, before, decoded.text, update)
    draft.put(place, old, decoded.encode(text), "edit")
    return before, _read(old.path, text)


def _updated(view: View, task: TaskFile, text: str, update: Update) -> str:
    holder = view.access.agent.name if update.is_claim else tasks.read_assignee(view, update.assignee or "")
    is_release = bool(update.assignee) and not holder
    state = update.state
    if is_release and not state and task.state == "active":
        # Left active, it could not be claimed again.
        state = "todo"
    if state and state != task.state:
        text = task_changes.with_state(task.path, text, state)
    if is_release:
        text = task_changes.with_checked_field(task.path, text, _ASSIGNED_TO, None)
    elif holder and task.assignees != (holder,):
        text = task_changes.with_checked_field(task.path, text, _ASSIGNED_TO, holder)
    if update.note:
        text = _with_note(view, text, update.note)
    return text


def _with_note(view: View, text: str, note: str) -> str:
    """`text` with an item at its end. The note's further lines are indented, so none can pass for another's note."""
    today = view.access.agent.now().date()
    first, *rest = note.splitlines()
    rows = [f"- {today} {one_line(view.access.author)}: {first}", *(f"  {row}".rstrip() for row in rest)]
    last_line = text.removesuffix("\n").rpartition("\n")[2]
    if last_line.strip() and not last_line.startswith(("- ", "  ")):
        rows.insert(0, "")
    end = lines.ending_near(text, len(text)) or "\n"
    return lines.finished(text, end) + "".join(row + end for row in rows)


def _read(path: str, text: str) -> TaskFile:
    return task_file.read(path, frontmatter.read(text))


async def _conflict(view: View, place: Place, file: File, task: TaskFile) -> ShelfError:
    def has_same_holder(text: str) -> bool:
        then = _read(task.path, text)
        return (then.state, then.assignees) == (task.state, task.assignees)

    claim = await revision_that_made(view, place, file, has_same_holder, most=_REVISIONS_SINCE_CLAIM)
    message = f"{task.path} is active already"
    if task.assignees:
        message += f", and held by {clip(series(task.assignees), 300)}"
    message += f". That was set by {writer_of(claim)}." if claim else "."
    if task.is_assigned_to(view.access.agent.name):
        message += " That is your name: go on with it unless another conversation of yours is working on it."
    else:
        message += " Choose another task. Only if you were told to take this one over, give assignee."
    return ShelfError("conflict", message)
