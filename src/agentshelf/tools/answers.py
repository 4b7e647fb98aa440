"""Answers as a model reads them: a line of JSON, then a plain body."""

import json
from dataclasses import dataclass, fields

from agentshelf.errors import ShelfError
from agentshelf.internal.context import Briefing
from agentshelf.paging.pager import ANSWER_BYTES
from agentshelf.records import (
    Image,
    PagedResult,
    ReadResult,
    Result,
    WriteResult,
)
from agentshelf.text import page
from agentshelf.text.display import byte_length, clip

_NOT_IN_HEAD = frozenset({"notes", "text", "offset", "image", "entries", "diff"})


@dataclass(frozen=True, slots=True)
class Answer:
    """`code` is None if the call succeeded."""

    text: str
    code: str | None = None
    image: Image | None = None


def success(result: Result | str) -> Answer:
    if isinstance(result, str):
        return Answer(_join({"ok": True}, result))
    head: dict[str, object] = {"ok": True}
    for field in fields(result):
        value = getattr(result, field.name)
        if field.name not in _NOT_IN_HEAD and isinstance(value, str | int):
            head[field.name] = value
    body, notes = _body(result), list(result.notes)
    # Pages leave room for the usual notes. Only ones that quote very long paths can be too much.
    while byte_length(text := _join(head | ({"notes": notes} if notes else {}), body)) > ANSWER_BYTES and notes:
        notes.pop()
    return Answer(text, image=result.image if isinstance(result, ReadResult) else None)


def briefed(briefing: Briefing) -> Answer:
    return Answer(_join({"ok": True, "told": briefing.told}, briefing.text))


def failure(error: ShelfError) -> Answer:
    message = error.message.encode(errors="replace").decode()
    details = {"code": error.code, "message": message} | ({"version": error.version} if error.version else {})
    while byte_length(text := _join({"ok": False, "error": details}, error.body)) > ANSWER_BYTES and message:
        details["message"] = message = clip(message, byte_length(message) // 2) if len(message) > 8 else ""
    return Answer(text, error.code)


def _body(result: Result) -> str:
    match result:
        case ReadResult():
            return "\n".join(page.numbered(result.text, result.offset))
        case PagedResult():
            return "\n".join(result.rows)
        case WriteResult():
            return result.diff
    return ""


def _join(head: dict[str, object], body: str) -> str:
    line = json.dumps(head, ensure_ascii=False, separators=(",", ":"))
    return f"{line}\n{body}" if body else line
