"""Reading a file, a page at a time."""

from dataclasses import replace

from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.offload import offload
from agentshelf.operations.checks import check_range
from agentshelf.operations.missing import not_found
from agentshelf.records import BODY_BYTES, Image, ReadResult
from agentshelf.storage.trees.tree import File
from agentshelf.text import encoding, lines, page
from agentshelf.text.display import byte_length, counted, size

IMAGE_BYTES = 2**20


async def whole_file(view: View, path: str, change: int | None = None) -> File:
    """A file as it is, or as it was just after a change."""
    place = await (view.place(path, "read") if change is None else view.past.place_of(path))
    if change is None:
        if file := await view.read(place):
            return file
        raise await not_found(view, place)
    check_range("change", change)
    await view.past.check_exists(change)
    revision = await view.past.at(place, change)
    data = await view.past.bytes_of(revision)
    if revision is None or data is None:
        raise ShelfError("not_found", f"There was no {place.path} just after change {change}. Look at its history.")
    return File(view.past.place(revision).path, data, revision.version or "")


async def read_file(
    view: View, path: str, offset: int, limit: int | None, column: int, change: int | None
) -> ReadResult:
    limit = page.PAGE_LINES if limit is None else limit
    for name, value in (("offset", offset), ("limit", limit), ("column", column)):
        check_range(name, value)
    file = await whole_file(view, path, change)
    result = await offload(len(file.data), _page_of, file, offset, limit, column, change is None)
    if result.version:
        await view.catch_up([await view.place(path, "read")])
    return result


def page_room(path: str) -> int:
    """The bytes that a page of this file may fill. In JSON, a path can take twice its length."""
    return BODY_BYTES - 2 * byte_length(path)


def _page_of(file: File, offset: int, limit: int, column: int, is_current: bool) -> ReadResult:
    decoded = encoding.decode(file.data)
    if decoded is None:
        return _binary(file) if is_current else replace(_binary(file), version=None)
    have = lines.split(decoded.text)
    shown = page.cut(have, page_room(file.path), offset, column, limit)
    # A version lets its holder replace the whole file, so one who asked for only a part is given none.
    from_top = (
        is_current
        and offset == column == 1
        and (not shown.next_offset or shown == page.cut(have, page_room(file.path)))
    )
    notes = []
    if not decoded.exact:
        notes.append("This file is not UTF-8 or UTF-16. Some characters may be wrong, and it cannot be edited.")
    if not have:
        notes.append("The file is empty.")
    elif offset > len(have):
        notes.append(f"offset is past the end: the file has {counted(len(have), 'line')}.")
    elif column > max(1, len(lines.bare(have[offset - 1]))):
        notes.append(f"column is past the end of line {offset}.")
    if shown.next_column:
        notes.append(f"Line {shown.next_offset} is cut. Go on with next_offset as offset and next_column as column.")
    if from_top and shown.next_offset:
        notes.append("Unread lines follow. Read on from next_offset before you replace this file, or edit it instead.")
    return ReadResult(
        path=file.path,
        text=shown.text,
        offset=offset,
        version=file.version if from_top else None,
        lines=len(have),
        next_offset=shown.next_offset,
        next_column=shown.next_column,
        notes=tuple(notes),
    )


def _binary(file: File) -> ReadResult:
    media_type = encoding.image_type(file.data)
    note = f"This is a binary file of {counted(len(file.data), 'byte')}."
    if media_type and len(file.data) > IMAGE_BYTES:
        note += f" Images are shown up to {size(IMAGE_BYTES)}."
    image = Image(media_type, file.data) if media_type and len(file.data) <= IMAGE_BYTES else None
    return ReadResult(path=file.path, version=file.version, image=image, notes=(note,))
