"""Reading a document as its text: a PDF, or a notebook that is too large to be read as the JSON that it is."""

from functools import partial
from typing import NamedTuple

from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.operations import read
from agentshelf.storage.trees.tree import File
from agentshelf.text.documents import is_document, is_pdf

_ONLY_TEXT = "This is the text taken out of the file, and not its bytes. It cannot be edited, and has no version."


class Shown(NamedTuple):
    """A file as `read_file` shows it. If `is_extracted`, its data is a document's text. It may have no version."""

    file: File
    is_extracted: bool = False
    notes: tuple[str, ...] = ()


async def file_to_show(view: View, path: str, change: int | None, deadline: float) -> Shown:
    """A file as it is, or as it was just after a change. An extraction is waited for up to `deadline`."""
    if not is_document(path):
        return Shown(await read.whole_file(view, path, change))
    reread = partial(_read_again, view, path, change)
    try:
        file, is_large = await read.whole_file(view, path, change), False
    except ShelfError as error:
        large = await _large_document(view, path) if error.code == "too_large" else None
        if large is None:
            raise
        file, is_large = large, True
    if not is_large and not is_pdf(path):
        return Shown(file)
    found = await view.indexer.documents.text_of(file, reread, deadline, is_urgent=True)
    if found.text:
        notes = [_ONLY_TEXT, f"It could be read {found.problem}."] if found.problem else [_ONLY_TEXT]
        return Shown(File(file.path, found.text, ""), is_extracted=True, notes=tuple(notes))
    note = f"No text was taken out of this document: {found.problem or 'it has none'}."
    if is_large:
        return Shown(File(file.path, b"", ""), is_extracted=True, notes=(note,))
    return Shown(file, notes=(note,))


async def _large_document(view: View, path: str) -> File | None:
    """A document in a real folder that is over the limit for other files."""
    place = await view.place(path, "read")
    file = await view.folder(place.mount).read_document(place.inner)
    return file._replace(path=place.mount.prefix + file.path) if file else None


async def _read_again(view: View, path: str, change: int | None) -> File | None:
    try:
        return await read.whole_file(view, path, change)
    except ShelfError as error:
        if error.code == "too_large":
            return await _large_document(view, path)
        return None
