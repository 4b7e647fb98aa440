"""Reading a file, a page at a time."""

from agentshelf.offload import offload
from agentshelf.operations.checks import check_range
from agentshelf.operations.missing import not_found
from agentshelf.records import BODY_BYTES, Image, ReadResult
from agentshelf.text import encoding, lines, page
from agentshelf.text.display import byte_length, counted, size
from agentshelf.trees import File
from agentshelf.view import View

IMAGE_BYTES = 2**20


async def whole_file(view: View, path: str) -> File:
    place = view.access.place(path, "read")
    if file := await view.read(place):
        return file
    raise await not_found(view, place)


async def read_file(view: View, path: str, offset: int, limit: int | None, column: int) -> ReadResult:
    limit = page.PAGE_LINES if limit is None else limit
    for name, value in (("offset", offset), ("limit", limit), ("column", column)):
        check_range(name, value)
    file = await whole_file(view, path)
    return await offload(len(file.data), _page_of, file, offset, limit, column)


def page_room(path: str) -> int:
    """The bytes that a page of this file may fill. In JSON, a path can take twice its length."""
    return BODY_BYTES - 2 * byte_length(path)


def _page_of(file: File, offset: int, limit: int, column: int) -> ReadResult:
    decoded = encoding.decode(file.data)
    if decoded is None:
        return _binary(file)
    have = lines.split(decoded.text)
    shown = page.cut(have, page_room(file.path), offset, column, limit)
    # A version lets its holder replace the whole file, so one who asked for only a part is given none.
    from_top = offset == column == 1 and (not shown.next_offset or shown == page.cut(have, page_room(file.path)))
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
