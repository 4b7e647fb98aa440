"""Answers as a model reads them: a line of JSON, then a plain body."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

from agentshelf.errors import ShelfError
from agentshelf.paging.pager import ANSWER_BYTES
from agentshelf.records import (
    Image,
    PagedResult,
    ReadManyResult,
    ReadResult,
    Result,
    WriteResult,
)
from agentshelf.text import page
from agentshelf.text.display import byte_length, clip

if TYPE_CHECKING:
    from agentshelf.internal.context import Briefing

_NOT_IN_HEAD = frozenset({"notes", "text", "offset", "image", "entries", "diff"})


@dataclass(frozen=True, slots=True)
class Answer:
    """What a tool call returns. `code` is the error's code, or None if the call succeeded.

    `text` is for the model. `image` is set too if the call read a picture.
    """

    text: str
    code: str | None = None
    image: Image | None = None

    @property
    def is_error(self) -> bool:
        return self.code is not None


def success(result: Result | str) -> Answer:
    """The answer for a result. Its numbers and short texts go in the line of JSON, and the rest in the body."""
    if isinstance(result, str):
        return Answer(_join({"ok": True}, result))
    head: dict[str, object] = {"ok": True}
    for field in fields(result):
        value = getattr(result, field.name)
        if field.name not in _NOT_IN_HEAD and isinstance(value, str | int):
            head[field.name] = value
    if isinstance(result, ReadResult) and result.outline:
        head["outline"] = result.outline
    body = _body(result)
    notes = list(result.notes)
    text = _join(head, body, notes)
    # Pages leave room for the usual notes. Only ones that quote very long paths can be too much.
    while notes and byte_length(text) > ANSWER_BYTES:
        notes.pop()
        text = _join(head, body, notes)
    return Answer(text, image=result.image if isinstance(result, ReadResult) else None)


def for_briefing(briefing: "Briefing") -> Answer:
    """The answer to a hook that asks a server for its briefing."""
    return Answer(_join({"ok": True, "told": briefing.told}, briefing.text))


def failure(error: ShelfError) -> Answer:
    """The answer for an error. If it is too long, the message is halved until it fits."""
    message = error.message.encode(errors="replace").decode()
    while True:
        details = {"code": error.code, "message": message}
        if error.version:
            details["version"] = error.version
        text = _join({"ok": False, "error": details}, error.body)
        if byte_length(text) <= ANSWER_BYTES or not message:
            return Answer(text, error.code)
        message = clip(message, byte_length(message) // 2) if len(message) > 8 else ""


def _body(result: Result) -> str:
    match result:
        case ReadResult():
            return "\n".join(page.numbered(result.text, result.offset))
        case ReadManyResult():
            answers = [failure(file) if isinstance(file, ShelfError) else success(file) for file in result.files]
            return "\n".join(answer.text for answer in answers)
        case PagedResult():
            return "\n".join(result.rows)
        case WriteResult():
            return result.diff
    return ""


def _join(head: dict[str, object], body: str, notes: Sequence[str] = ()) -> str:
    if notes:
        head = {**head, "notes": notes}
    line = json.dumps(head, ensure_ascii=False, separators=(",", ":"))
    return f"{line}\n{body}" if body else line
