"""Changing a file by hand, and putting back a past revision."""

import asyncio

from starlette.responses import Response

from agentshelf.errors import ShelfError
from agentshelf.operations import editor, restore
from agentshelf.operations.checks import check_range
from agentshelf.text import encoding, textbox
from agentshelf.viewer import marks
from agentshelf.viewer.pages.changes import PAGE_ROWS
from agentshelf.viewer.visit import Visit


async def show(visit: Visit) -> Response:
    file, text = await editor.begin(visit.view, visit.get("path"))
    return _editor(visit, file.path, file.version, text)


async def save(visit: Visit) -> Response:
    if "text" not in visit.fields:
        raise ShelfError("bad_argument", "The form came without its text.")
    path, version, text = visit.get("path"), visit.get("version"), visit.get("text")
    anew = bool(visit.get("anew"))
    try:
        saved = await editor.save(visit.view, path, version, text, visit.get("reason").strip() or None, anew=anew)
    except ShelfError as error:
        return _editor(visit, path, version, text, problem=error.message, anew=anew)
    if not isinstance(saved, editor.Clash):
        return visit.go("/files", path=saved.path, done="merge" if saved.merged else "save" if saved.change else "same")
    if saved.current is None:
        return _editor(visit, path, version, saved.text, problem=saved.message, anew=True)
    now = encoding.decode(saved.current.data)
    rows, more = await asyncio.to_thread(marks.diff_rows, saved.theirs, 0, PAGE_ROWS)
    theirs = {"rows": rows, "more": more, "text": now and textbox.shown(now.text), "line": saved.line}
    return _editor(visit, path, saved.current.version, saved.text, problem=saved.message, theirs=theirs)


async def restore_file(visit: Visit) -> Response:
    place = await visit.view.place(visit.get("path"), "change")
    check_range("change", change := visit.number("change"))
    done = await restore.restore(visit.view, place.path, change, None, dry_run=False, version=visit.get("version"))
    return visit.go("/files", path=place.path, done="restore" if done.change else "same")


def _editor(visit: Visit, path: str, version: str, text: str, **more: object) -> Response:
    values = {"problem": None, "theirs": None, "anew": False, "most_bytes": visit.workspaces.store.limits.file_bytes}
    return visit.page("edit", 200, path=path, version=version, text=text, **values | more)
