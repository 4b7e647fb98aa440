"""A page of a file."""

from agentshelf.access.view import View
from agentshelf.offload import offload
from agentshelf.operations import read
from agentshelf.operations.checks import check_range
from agentshelf.paging.pager import room_beside
from agentshelf.records import Image, ReadResult
from agentshelf.storage.trees.tree import File
from agentshelf.text import encoding, lines, page
from agentshelf.text.display import counted, size

IMAGE_BYTES = 2**20


async def read_page(
    view: View, path: str, offset: int, limit: int | None, column: int, change: int | None
) -> ReadResult:
    """What `read_file` answers: up to `limit` lines, from line `offset` and character `column`."""
    if limit is None:
        limit = page.PAGE_LINES
    check_range("offset", offset)
    check_range("limit", limit)
    check_range("column", column)
    file = await read.whole_file(view, path, change)
    version = file.version if change is None else None
    result = await offload(len(file.data), _page_of, file, version, offset, limit, column)
    if result.version:
        await read.keep_version(view, path)
    return result


def _page_of(file: File, version: str | None, offset: int, limit: int, column: int) -> ReadResult:
    decoded = encoding.decode(file.data)
    if decoded is None:
        return _binary(file, version)
    every = lines.split(decoded.text)
    room = room_beside(file.path)
    shown = page.cut(every, room, offset, column, limit)
    # A version lets its holder replace the whole file, so one who asked for only a part is given none.
    starts_at_top = offset == 1 and column == 1
    if not starts_at_top or (shown.next_offset and shown != page.cut(every, room)):
        version = None
    notes = []
    if not decoded.exact:
        notes.append(read.NOT_UNICODE)
    if not every:
        notes.append("The file is empty.")
    elif offset > len(every):
        notes.append(f"offset is past the end: the file has {counted(len(every), 'line')}.")
    elif column > max(1, len(lines.bare(every[offset - 1]))):
        notes.append(f"column is past the end of line {offset}.")
    if shown.next_column:
        notes.append(f"Line {shown.next_offset} is cut. Go on with next_offset as offset and next_column as column.")
    if version and shown.next_offset:
        notes.append("Unread lines follow. Read on from next_offset before you replace this file, or edit it instead.")
    return ReadResult(
        path=file.path,
        text=shown.text,
        offset=offset,
        version=version,
        lines=len(every),
        next_offset=shown.next_offset,
        next_column=shown.next_column,
        notes=tuple(notes),
    )


def _binary(file: File, version: str | None) -> ReadResult:
    media_type = encoding.image_type(file.data)
    note = f"This is a binary file of {counted(len(file.data), 'byte')}."
    image = None
    if media_type and len(file.data) > IMAGE_BYTES:
        note += f" Images are shown up to {size(IMAGE_BYTES)}."
    elif media_type:
        image = Image(media_type, file.data)
    return ReadResult(path=file.path, version=version, image=image, notes=(note,))
