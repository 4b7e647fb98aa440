"""Writing a file by hand: a new one, or one that others may be changing too."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from starlette.responses import Response

from agentshelf.errors import ShelfError
from agentshelf.internal import editing
from agentshelf.internal.editing import Clash, Gone, Typed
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
        rows: The start of the diff of what they did. `has_more` is whether it goes on.
    """

    text: str | None
    rows: Sequence[Row] = ()
    has_more: bool = False


async def show(visit: Visit) -> Response:
    file = await editing.text_to_edit(visit.as_owner, visit.get("path"))
    return _editor(visit, Typed(file.path, file.version or "", file.text))


async def save(visit: Visit) -> Response:
    path = visit.get("path")
    # A page that an earlier release served says `anew`.
    to = path if visit.get("anew") else visit.get("to")
    typed = Typed(path, visit.get("version"), _text(visit), to, was_marked=bool(visit.get("marked")))
    try:
        saved = await editing.save_text(visit.as_owner, typed, visit.reason)
    except ShelfError as error:
        return _editor(visit, typed, problem=error.message)
    if isinstance(saved, WriteResult):
        return visit.redirect("/files", path=saved.path, done=_what_was_done(saved))
    if isinstance(saved, Gone):
        return _editor(visit, typed, problem=saved.message, gone=saved)
    has_markers = any(place.kind != "same" for place in saved.places)
    again = Typed(saved.current.path, saved.current.version, saved.text, was_marked=has_markers)
    return _editor(visit, again, problem=saved.message, clash=saved, theirs=await asyncio.to_thread(_theirs, saved))


async def show_new(visit: Visit) -> Response:
    """The form for a new file. The field `path` is how its path is to start."""
    return _new_file(visit, "", None)


async def create(visit: Visit) -> Response:
    path, text = visit.get("path").strip(), _text(visit)
    if path.endswith("/"):
        return _new_file(visit, text, f"{path} is a folder. Add the file's name, such as notes.md.")
    try:
        made = await editing.create_file(visit.as_owner, path, text, visit.reason)
    except ShelfError as error:
        return _new_file(visit, text, error.message)
    return visit.redirect("/files", path=made.path, done="create")


def _text(visit: Visit) -> str:
    if "text" not in visit.fields:
        raise ShelfError("bad_argument", "The form came without its text.")
    return visit.get("text")


def _what_was_done(saved: WriteResult) -> str:
    """The word by which the file's page chooses its notice."""
    if saved.merged:
        return "merge"
    return "save" if saved.change else "same"


def _theirs(clash: Clash) -> _Theirs:
    decoded = encoding.decode(clash.current.data)
    text = textbox.shown(decoded.text) if decoded else None
    if clash.base is None:
        return _Theirs(text)
    return _Theirs(text, *diff_rows(clash.base, clash.current.data, 0, PAGE_ROWS))


def _editor(
    visit: Visit,
    typed: Typed,
    *,
    problem: str | None = None,
    gone: Gone | None = None,
    clash: Clash | None = None,
    theirs: _Theirs | None = None,
) -> Response:
    return visit.page(
        "edit", typed=typed, problem=problem, gone=gone, clash=clash, theirs=theirs, most_bytes=_most_bytes(visit)
    )


def _new_file(visit: Visit, text: str, problem: str | None) -> Response:
    return visit.page("new", text=text, problem=problem, most_bytes=_most_bytes(visit))


def _most_bytes(visit: Visit) -> int:
    return config_of(visit.shelf).limits.file_bytes
