"""One task: a Markdown file whose frontmatter is in gptme's format."""

import json
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NamedTuple

from agentshelf import paths
from agentshelf.text.display import choices, clip, one_line
from agentshelf.text.frontmatter import MarkdownFile, nests, words

if TYPE_CHECKING:
    from agentshelf.text.yaml import Value

WORKABLE = ("new", "backlog", "todo", "active")
CLOSED = ("done", "cancelled", "expired")
STATES = (*WORKABLE, "paused", "waiting", "ready_for_review", "someday", *CLOSED)
PRIORITIES = ("high", "medium", "low")

_TITLE_BYTES = 200
_HEADING_OR_FENCE = re.compile(r"^ {0,3}(?:(```|~~~)|#{1,6}[^\S\n]+(\S.*))", re.MULTILINE)
_URL = re.compile(r"[A-Za-z][\w+.-]*://")
_FIELDS = ("state", "priority", "title", "created", "tags", "requires", "depends")


class TaskFile(NamedTuple):
    """What a task's file says, and what is wrong with it.

    `key` is the folded id. `requires` maps the key of each task that it needs to the id as it was written.
    `order` sorts tasks by priority, then oldest first, then by path.
    """

    path: str
    key: str
    state: str
    priority: str | None
    title: str
    tags: tuple[str, ...]
    requires: dict[str, str]
    waiting_for: str
    order: tuple[int, float, str]
    problems: tuple[str, ...]


def read(path: str, file: MarkdownFile) -> TaskFile:
    """Make a task of any file. Its mistakes go in `problems`, and raise no error."""
    fields = file.fields
    stem = path.rpartition("/")[2][: -len(".md")]
    problems = [file.problem] if file.problem else []
    problems += [f"{key} cannot hold `key: value`. Put quotes round it." for key in _FIELDS if nests(fields.get(key))]
    state = state_of(_text(fields.get("state"))) or "new"
    priority = _text(fields.get("priority")).lower()
    if state not in STATES:
        problems.append(f"There is no state {state}. {choices(state, STATES)}")
    if priority and priority not in PRIORITIES:
        problems.append(f"There is no priority {priority}. {choices(priority, PRIORITIES)}")
    try:
        created = _timestamp(_text(fields.get("created")))
    except ValueError:
        created = float("inf")
        problems.append("created is not a date. Write it as year-month-day.")
    required = _items(fields.get("requires")) or _items(fields.get("depends"))
    waiting_for = _text(fields.get("waiting_for"))
    if fields.get("waiting_for") and not waiting_for:
        waiting_for = "something"
    rank = PRIORITIES.index(priority) if priority in PRIORITIES else len(PRIORITIES)
    return TaskFile(
        path=path,
        key=paths.fold(stem),
        state=state,
        priority=priority or None,
        title=_text(fields.get("title")) or _text(_heading(file.body)) or stem,
        tags=_items(fields.get("tags")),
        requires={key_of(name): name for name in required if not _URL.match(name)},
        waiting_for=waiting_for,
        order=(rank, created, paths.fold(path)),
        problems=tuple(f"{clip(path, 200)}: {one_line(clip(problem, 300))}" for problem in problems),
    )


def key_of(name: str) -> str:
    """The key of the task that an id names. People also write the file's name."""
    return paths.fold(name).removeprefix("tasks/").removesuffix(".md")


def state_of(text: str) -> str:
    """A state in its usual spelling: `Ready for review` gives `ready_for_review`."""
    return text.lower().replace(" ", "_").replace("-", "_")


def new_text(
    title: str, state: str, created: datetime, priority: str | None, tags: Sequence[str], requires: Sequence[str]
) -> str:
    """The text of a new task's file."""
    rows = [f"state: {state}", f"created: {created.isoformat(timespec='seconds')}"]
    if priority:
        rows.append(f"priority: {priority}")
    for key, items in (("tags", tags), ("requires", requires)):
        if items:
            rows.append(f"{key}: {json.dumps(list(items), ensure_ascii=False)}")
    return "\n".join(["---", *rows, "---", f"# {one_line(title)}", ""])


def _text(value: "Value") -> str:
    """A field's value as one short line."""
    if not value:
        return ""
    text = value.strip() if isinstance(value, str) else ", ".join(words(value))
    return clip(text if text.isprintable() else one_line(text), _TITLE_BYTES)


def _items(value: "Value") -> tuple[str, ...]:
    """A list, which may also be written `a, b`."""
    if not value:
        return ()
    if isinstance(value, str):
        value = [*value.split(",")]
    return tuple(map(_text, words(value)))


def _timestamp(text: str) -> float:
    """A date as seconds since 1970. A task with no date counts as the newest."""
    if not text:
        return float("inf")
    time = datetime.fromisoformat(text)
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()


def _heading(body: str) -> str:
    """The first heading that is not in a block of code."""
    open_fence = None
    for found in _HEADING_OR_FENCE.finditer(body):
        fence, heading = found.groups("")
        if open_fence:
            if fence == open_fence:
                open_fence = None
        elif fence:
            open_fence = fence
        else:
            return heading
    return ""
