"""One task: a Markdown file whose frontmatter is in gptme's format."""

import json
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NamedTuple

from agentshelf import paths
from agentshelf.text.display import choices, clip, one_line
from agentshelf.text.frontmatter import Page, nests, words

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
    """`key` is the folded id. `requires` maps the key of each task that it needs to the id as it was written."""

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


def read(path: str, page: Page) -> TaskFile:
    fields, stem = page.fields, path.rpartition("/")[2][: -len(".md")]
    problems = [page.problem] if page.problem else []
    problems += [f"{key} cannot hold `key: value`. Put quotes round it." for key in _FIELDS if nests(fields.get(key))]
    state, priority = state_of(_text(fields.get("state"))) or "new", _text(fields.get("priority")).lower()
    if state not in STATES:
        problems.append(f"There is no state {state}. {choices(state, STATES)}")
    if priority and priority not in PRIORITIES:
        problems.append(f"There is no priority {priority}. {choices(priority, PRIORITIES)}")
    try:
        created = _seconds(_text(fields.get("created")))
    except ValueError:
        created = float("inf")
        problems.append("created is not a date. Write it as year-month-day.")
    required = _items(fields.get("requires")) or _items(fields.get("depends"))
    waits = fields.get("waiting_for")
    return TaskFile(
        path=path,
        key=paths.fold(stem),
        state=state,
        priority=priority or None,
        title=_text(fields.get("title")) or _text(_heading(page.body)) or stem,
        tags=_items(fields.get("tags")),
        requires={key_of(name): name for name in required if not _URL.match(name)},
        waiting_for=_text(waits) or "something" * bool(waits),
        order=(PRIORITIES.index(priority) if priority in PRIORITIES else len(PRIORITIES), created, paths.fold(path)),
        problems=tuple(f"{clip(path, 200)}: {one_line(clip(problem, 300))}" for problem in problems),
    )


def key_of(name: str) -> str:
    """The key of the task that an id names. People also write the file's name."""
    return paths.fold(name).removeprefix("tasks/").removesuffix(".md")


def state_of(text: str) -> str:
    return text.lower().replace(" ", "_").replace("-", "_")


def new_text(
    title: str, state: str, created: datetime, priority: str | None, tags: Sequence[str], requires: Sequence[str]
) -> str:
    rows = [f"state: {state}", f"created: {created.isoformat(timespec='seconds')}"]
    rows += [f"priority: {priority}"] if priority else []
    lists = {"tags": tags, "requires": requires}
    rows += [f"{key}: {json.dumps(list(items), ensure_ascii=False)}" for key, items in lists.items() if items]
    return "\n".join(["---", *rows, "---", f"# {one_line(title)}", ""])


def _text(value: "Value") -> str:
    if not value:
        return ""
    text = value.strip() if isinstance(value, str) else ", ".join(words(value))
    return clip(text if text.isprintable() else one_line(text), _TITLE_BYTES)


def _items(value: "Value") -> tuple[str, ...]:
    """A list, which may also be written `a, b`."""
    return tuple(map(_text, words([*value.split(",")] if isinstance(value, str) else value))) if value else ()


def _seconds(text: str) -> float:
    """A task with no date counts as the newest."""
    if not text:
        return float("inf")
    time = datetime.fromisoformat(text)
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()


def _heading(body: str) -> str:
    fence = None
    for found in _HEADING_OR_FENCE.finditer(body):
        if found[1] and fence in (None, found[1]):
            fence = None if fence else found[1]
        elif found[2] and not fence:
            return found[2]
    return ""
