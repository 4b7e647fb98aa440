"""One task: a Markdown file whose frontmatter is in gptme's format."""

import json
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NamedTuple

from agentshelf import paths
from agentshelf.context import requirements
from agentshelf.context.requirements import Requirement
from agentshelf.text.display import choices, clip, one_line
from agentshelf.text.frontmatter import MarkdownFile, first_heading, nests, words

if TYPE_CHECKING:
    from agentshelf.text.yaml import Value

WORKABLE = ("new", "backlog", "todo", "active")
CLOSED = ("done", "cancelled", "expired")
STATES = (*WORKABLE, "paused", "waiting", "ready_for_review", "someday", *CLOSED)
PRIORITIES = ("high", "medium", "low")
NOBODY = "nobody"

_OTHER_SPELLINGS = {
    "todo": ("to_do", "open", "not_started", "pending", "planned", "ready", "next"),
    "active": ("in_progress", "inprogress", "doing", "started", "ongoing", "wip"),
    "paused": ("on_hold",),
    "waiting": ("blocked",),
    "ready_for_review": ("review", "in_review", "needs_review"),
    "someday": ("maybe", "later"),
    "done": ("complete", "completed", "finished", "closed", "resolved"),
    "cancelled": ("canceled", "dropped", "abandoned", "wontfix", "wont_fix", "won_t_fix", "wont_do", "won_t_do"),
}
_STATE_OF = {word: state for state in STATES for word in (state, *_OTHER_SPELLINGS.get(state, ()))}
_NOT_A_NAME = (NOBODY, "none", "unassigned")
_WORD = re.compile(r"[^\W_]+")
_HASHTAG = re.compile(r"#[^\s#]")
_BEFORE_HASHTAG = re.compile(r"\s+(?=#)")
_TITLE_BYTES = 200
_URL = re.compile(r"[A-Za-z][\w+.-]*://")
_FIELDS = ("state", "priority", "title", "created", "tags", "requires", "depends", "assigned_to", "wait")


class TaskFile(NamedTuple):
    """What a task's file says, and what is wrong with it.

    `key` is what requirements know it by. `wait` is when work on it may start, and may have no time zone.
    `tagged_text` is its body, if that may hold a `#tag`.
    `order` sorts tasks by priority, then oldest first, then by path.
    """

    path: str
    key: str
    state: str
    priority: str | None
    title: str
    tags: tuple[str, ...]
    tagged_text: str
    requires: tuple[Requirement, ...]
    waiting_for: str
    wait: datetime | None
    assignees: tuple[str, ...]
    order: tuple[int, float, str]
    problems: tuple[str, ...]

    def is_assigned_to(self, name: str) -> bool:
        return any(is_same_name(name, assignee) for assignee in self.assignees)


def read(path: str, file: MarkdownFile) -> TaskFile:
    """Make a task of any file. Its mistakes go in `problems`, and raise no error."""
    fields = file.fields
    stem = path.rpartition("/")[2][: -len(".md")]
    problems = [file.problem] if file.problem else []
    problems += [f"{key} cannot hold `key: value`. Put quotes round it." for key in _FIELDS if nests(fields.get(key))]
    state = state_of(_text(fields.get(state_field(file)))) or "new"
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
    try:
        wait = _time(_text(fields.get("wait")))
    except ValueError:
        wait = None
        problems.append("wait is not a date, so it is ignored. Write it as year-month-day.")
    key = requirements.key_of(path)
    waiting_for = _text(fields.get("waiting_for"))
    if fields.get("waiting_for") and not waiting_for:
        waiting_for = "something"
    rank = PRIORITIES.index(priority) if priority in PRIORITIES else len(PRIORITIES)
    return TaskFile(
        path=path,
        key=key,
        state=state,
        priority=priority or None,
        title=_text(fields.get("title")) or _text(first_heading(file.body)) or stem,
        tags=_tags(fields.get("tags")),
        tagged_text=file.body if _HASHTAG.search(file.body) else "",
        requires=_requirements(fields, key),
        waiting_for=waiting_for,
        wait=wait,
        assignees=_assignees(fields.get("assigned_to")),
        order=(rank, created, paths.fold(path)),
        problems=tuple(f"{clip(path, 200)}: {one_line(clip(problem, 300))}" for problem in problems),
    )


def state_field(file: MarkdownFile) -> str:
    """The field that holds a task's state. Other tools call it `status`."""
    return "status" if "status" in file.fields and not file.fields.get("state") else "state"


def state_of(text: str) -> str:
    """A state in its usual spelling: `In Progress` gives `active`. What is no state is only put in lower case."""
    lower = text.lower()
    return _STATE_OF.get(lower) or _STATE_OF.get("_".join(_WORD.findall(lower)), re.sub("[ -]", "_", lower))


def is_same_name(one: str, other: str) -> bool:
    """Whether two names are of one assignee. People also write `Ann` and `@ann`."""
    return paths.fold(_text(one)).removeprefix("@") == paths.fold(_text(other)).removeprefix("@")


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


def _tags(value: "Value") -> tuple[str, ...]:
    """Tags without their `#`. With one, spaces are enough to part them: `#garden #shed`."""
    tags = _items(value)
    if "#" not in "".join(tags):
        return tags
    return tuple(tag.removeprefix("#") for item in tags for tag in _BEFORE_HASHTAG.split(item))


def _requirements(fields: "dict[str, Value]", key: str) -> tuple[Requirement, ...]:
    names = _names(fields.get("requires")) or _names(fields.get("depends"))
    found = [requirements.read(name, requirements.folder_of(key)) for name in names if not _URL.match(name)]
    return tuple({each.keys or each.name: each for each in found}.values())


def _names(value: "Value") -> tuple[str, ...]:
    """Like `_items`, where an item may be a `[[link]]` without quotes, which YAML takes for a list in a list."""
    if not isinstance(value, list):
        return _items(value)
    names: list[str] = []
    for item in value:
        names += _names(item) if isinstance(item, list) else _items([item])
    return tuple(names)


def _assignees(value: "Value") -> tuple[str, ...]:
    if not value:
        return ()
    return tuple(_text(name) for name in words(value) if name.lower() not in _NOT_A_NAME)


def _time(text: str) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def _timestamp(text: str) -> float:
    """A date as seconds since 1970. A task with no date counts as the newest."""
    if not text:
        return float("inf")
    time = datetime.fromisoformat(text)
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
