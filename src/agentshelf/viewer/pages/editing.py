"""Changing a file by hand, and putting back a past revision."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from starlette.responses import Response

from agentshelf.errors import ShelfError
from agentshelf.internal import editing
from agentshelf.internal.files import File
from agentshelf.internal.store import config_of
from agentshelf.records import WriteResult
from agentshelf.text import encoding, textbox
from agentshelf.viewer.diffs import PAGE_ROWS, Row, diff_rows
from agentshelf.viewer.visit import Visit


@dataclass(frozen=True, slots=True)
class _Theirs:
    """What others made of the file, to be shown beside the text box after a clash.

    Attributes:
        text: The file's text now, or None if it is binary.
        line: The first line in the text box that both sides changed, if their changes were merged into it.
        rows: The start of the diff of what they did. `has_more` is whether it goes on.
    """

    text: str | None
    line: int | None
    rows: Sequence[Row] = ()
    has_more: bool = False


async def show(visit: Visit) -> Response:
    file = await editing.text_to_edit(visit.as_owner, visit.get("path"))
    return _editor(visit, file.path, file.version, file.text)


async def save(visit: Visit) -> Response:
    if "text" not in visit.fields:
        raise ShelfError("bad_argument", "The form came without its text.")
    path, version, text = visit.get("path"), visit.get("version"), visit.get("text")
    reason, recreate = visit.get("reason").strip() or None, bool(visit.get("anew"))
    try:
        saved = await editing.save_text(visit.as_owner, path, version, text, reason=reason, recreate=recreate)
    except ShelfError as error:
        return _editor(visit, path, version, text, problem=error.message, recreate=recreate)
    if isinstance(saved, WriteResult):
        return visit.redirect("/files", path=saved.path, done=_what_was_done(saved))
    if saved.current is None:
        return _editor(visit, path, version, saved.text, problem=saved.message, recreate=True)
    theirs = await asyncio.to_thread(_theirs, saved, saved.current)
    return _editor(visit, path, saved.current.version, saved.text, problem=saved.message, theirs=theirs)


async def restore(visit: Visit) -> Response:
    change, version = visit.number("change"), visit.get("version")
    restored = await editing.restore_revision(visit.as_owner, visit.get("path"), change, version)
    return visit.redirect("/files", path=restored.path, done="restore" if restored.change else "same")


def _what_was_done(saved: WriteResult) -> str:
    """The word by which the file's page chooses its notice."""
    if saved.merged:
        return "merge"
    return "save" if saved.change else "same"


def _theirs(clash: editing.Clash, current: File) -> _Theirs:
    decoded = encoding.decode(current.data)
    text = textbox.shown(decoded.text) if decoded else None
    if clash.base is None:
        return _Theirs(text, clash.line)
    rows, has_more = diff_rows(clash.base, current.data, 0, PAGE_ROWS)
    return _Theirs(text, clash.line, rows, has_more)


def _editor(
    visit: Visit,
    path: str,
    version: str | None,
    text: str,
    *,
    problem: str | None = None,
    theirs: _Theirs | None = None,
    recreate: bool = False,
) -> Response:
    return visit.page(
        "edit",
        path=path,
        version=version,
        text=text,
        problem=problem,
        theirs=theirs,
        recreate=recreate,
        most_bytes=config_of(visit.shelf).limits.file_bytes,
    )
