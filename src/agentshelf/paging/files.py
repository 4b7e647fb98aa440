"""A page of a file, and pages of several files that share one answer."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.offload import Job
from agentshelf.operations import documents, read, sections
from agentshelf.operations.checks import check_range
from agentshelf.paging.pager import BODY_BYTES, room_beside
from agentshelf.records import Image, ReadManyResult, ReadResult
from agentshelf.storage.trees.tree import File
from agentshelf.text import costs, encoding, lines, page
from agentshelf.text.display import byte_length, clip, counted, size, whole_lines
from agentshelf.text.sections import Sectioned

IMAGE_BYTES = 2**20
MOST_PATHS = 20
_MOST_PATH_BYTES = 10_000
# In a file's line of JSON: the most that the names and numbers of its fields take, and the most that its notes do.
_FIELDS_BYTES = 150
_NOTES_BYTES = 300


@dataclass(frozen=True, slots=True)
class ReadRange:
    """What to read of a file: up to `limit` lines, from line `offset` and character `column`.

    A negative `offset` counts from the end of the file, or of the `section`.
    """

    offset: int = 1
    limit: int | None = None
    column: int = 1
    change: int | None = None
    section: str | None = None

    def check(self) -> None:
        if self.offset == 0:
            raise ShelfError("bad_argument", "offset must be 1 or more, or negative to count from the end.")
        if self.limit is not None:
            check_range("limit", self.limit)
        check_range("column", self.column)
        if self.section is not None:
            sections.check_name(self.section)


async def read_page(view: View, path: str, part: ReadRange) -> ReadResult:
    """What `read_file` answers for one file."""
    part.check()
    source = await _open(view, path, part, view.indexer.documents.deadline())
    result = await Job(view.access.author).run(source.cost, source.page, room_beside(source.file.path))
    if result.version:
        await read.keep_versions(view, [path])
    return result


async def read_pages(view: View, first: str | None, paths: Sequence[str], part: ReadRange) -> ReadManyResult:
    """What `read_file` answers for several files. They share the size limit of one answer.

    A file that does not fit whole gets an equal share of what is left. `first` is the tool's `path` argument.
    """
    part.check()
    if isinstance(paths, str) or not all(isinstance(path, str) for path in paths):
        raise ShelfError("bad_argument", "paths must be a list of strings.")
    if first and first not in paths:
        paths = [first, *paths]
    _check_count(paths)
    sources: list[_Source | ShelfError] = []
    deadline = view.indexer.documents.deadline()
    for path in paths:
        try:
            sources.append(await _open(view, path, part, deadline))
        except ShelfError as error:
            sources.append(error)
    cost = sum(source.cost for source in sources if isinstance(source, _Source))
    files = await Job(view.access.author).run(cost, _shared_out, sources)
    with_version = [path for path, file in zip(paths, files, strict=True) if _has_version(file)]
    await read.keep_versions(view, with_version)
    return ReadManyResult(files=tuple(files), count=len(files))


@dataclass(frozen=True)
class _Source:
    """A file that has been read, from which the page that `part` asks for can be cut to any size."""

    secret: bytes = field(repr=False)
    file: File
    part: ReadRange
    is_extracted: bool
    notes: tuple[str, ...]

    @property
    def cost(self) -> float:
        """The seconds that a page takes at worst. Only a section and a first page need the headings."""
        if self.part.section is None and self.part.offset > 1:
            return costs.of_splitting(self.file.data)
        return costs.of_reading_lines(self.file.data)

    @cached_property
    def _decoded(self) -> encoding.Decoded | None:
        return encoding.decode(self.file.data)

    def page(self, room: int, *, alone: bool = True) -> ReadResult:
        """The page whose rows and outline fit in `room` bytes. It is `alone` unless it shares its answer."""
        part, decoded = self.part, self._decoded
        if decoded is None:
            return self._binary(alone)
        if self.is_extracted and not decoded.text:
            return ReadResult(path=self.file.path, notes=self.notes)
        every, top, end, version, heading = self._extent(decoded.text)
        offset = max(top, end + 1 + part.offset if part.offset < 0 else part.offset)
        limit = part.limit or page.PAGE_LINES
        starts_at_top = offset == top and part.column == 1
        is_first_page = False
        outline: list[str] = []
        if starts_at_top and not heading:
            shown, outline = page.first(self.file.path, decoded.text, every, room)
            is_first_page = lines.count(shown.text) <= limit
        if not is_first_page:
            shown = page.cut(every[:end] if heading else every, room, offset, part.column, limit)
        # A version lets its holder replace all that it names, so one who asked for only a part is given none.
        is_enough = starts_at_top and (not shown.next_offset or (alone and is_first_page))
        if not is_enough or part.change is not None or self.is_extracted:
            version = None

        notes = [*self.notes] if decoded.exact else [*self.notes, read.NOT_UNICODE]
        if not every:
            notes.append("The file is empty.")
        elif offset > end and heading:
            notes.append(f"offset is past the end: the section has lines {top} to {end}.")
        elif offset > end:
            notes.append(f"offset is past the end: the file has {counted(end, 'line')}.")
        elif part.column > max(1, len(lines.bare(every[offset - 1]))):
            notes.append(f"column is past the end of line {offset}.")
        if shown.next_column:
            notes.append(
                f"Line {shown.next_offset} is cut. Go on with next_offset as offset and next_column as column."
            )
        if version and shown.next_offset:
            notes.append(
                "Unread lines follow. Read on from next_offset before you replace this file, or edit it instead."
            )
        elif heading and starts_at_top and shown.next_offset:
            notes.append("The section is cut short, so it has no version. Read on from next_offset, and edit it.")
        return ReadResult(
            path=self.file.path,
            section=heading,
            text=shown.text,
            offset=offset,
            version=version,
            lines=len(every),
            next_offset=shown.next_offset,
            next_column=shown.next_column,
            outline=tuple(outline),
            notes=tuple(notes),
        )

    def _extent(self, text: str) -> tuple[list[str], int, int, str | None, str | None]:
        """The file's lines. Then of what is to be read: its first and last line, its version and its heading."""
        if self.part.section is None:
            every = lines.split(text)
            return every, 1, len(every), self.file.version, None
        sectioned = Sectioned.of(text)
        section = sections.find_section(self.file.path, sectioned, self.part.section)
        version = sections.version_of(self.secret, sectioned, section)
        return sectioned.lines, section.heading.start + 1, section.end, version, str(section.heading)

    def _binary(self, alone: bool) -> ReadResult:
        file = self.file
        if self.part.section is not None:
            raise ShelfError("not_text", f"{file.path} is binary, so it has no sections.")
        media_type = encoding.image_type(file.data)
        note = f"This is a binary file of {counted(len(file.data), 'byte')}."
        image = None
        if media_type and len(file.data) > IMAGE_BYTES:
            note += f" Images are shown up to {size(IMAGE_BYTES)}."
        elif media_type and alone:
            image = Image(media_type, file.data)
        elif media_type:
            note += " To see the image, read it alone."
        version = file.version if self.part.change is None else None
        return ReadResult(path=file.path, version=version, image=image, notes=(note, *self.notes))


async def _open(view: View, path: str, part: ReadRange, deadline: float) -> _Source:
    shown = await documents.file_to_show(view, path, part.change, deadline)
    return _Source(view.store.secret, shown.file, part, shown.is_extracted, shown.notes)


def _check_count(paths: Sequence[str]) -> None:
    if not 1 <= len(paths) <= MOST_PATHS:
        raise ShelfError("bad_argument", f"paths takes 1 to {MOST_PATHS} files, not {len(paths):,}.")
    if _json_bytes(list(paths)) > _MOST_PATH_BYTES:
        raise ShelfError("bad_argument", f"paths may be {_MOST_PATH_BYTES:,} bytes long in all. Read fewer at once.")


def _has_version(file: ReadResult | ShelfError) -> bool:
    return isinstance(file, ReadResult) and file.version is not None


def _shared_out(sources: Sequence[_Source | ShelfError]) -> list[ReadResult | ShelfError]:
    """A page of each source, which together fit in one answer. What a small one leaves goes to the others."""
    pages = [_page_or_error(source) for source in sources]
    # A file must be named whatever its share, so the paths are taken off first.
    named = [_json_bytes(each.path) if isinstance(each, ReadResult) else 0 for each in pages]
    needs = [_answer_bytes(each) - length for each, length in zip(pages, named, strict=True)]
    room = BODY_BYTES - sum(named)
    for served, index in enumerate(sorted(range(len(pages)), key=needs.__getitem__)):
        share = room // (len(pages) - served)
        whole, source = pages[index], sources[index]
        if needs[index] > share and isinstance(whole, ShelfError):
            pages[index] = _error_within(whole, share)
        elif needs[index] > share and isinstance(whole, ReadResult) and isinstance(source, _Source):
            head = _FIELDS_BYTES + _NOTES_BYTES + _json_bytes([whole.section, source.notes])
            pages[index] = source.page(share - head, alone=False)
        room -= _answer_bytes(pages[index]) - named[index]
    return pages


def _page_or_error(source: _Source | ShelfError) -> ReadResult | ShelfError:
    if isinstance(source, ShelfError):
        return source
    try:
        return source.page(BODY_BYTES, alone=False)
    except ShelfError as error:
        return error


def _error_within(error: ShelfError, room: int) -> ShelfError:
    room -= _FIELDS_BYTES
    # In JSON, a message can take twice its length.
    message = clip(error.message, room // 2)
    body = whole_lines(error.body.split("\n"), room - _json_bytes(message))
    return ShelfError(error.code, message, body="\n".join(body))


def _answer_bytes(file: ReadResult | ShelfError) -> int:
    """The most that a file's own answer takes."""
    if isinstance(file, ShelfError):
        return _FIELDS_BYTES + _json_bytes(file.message) + byte_length(file.body)
    head = _json_bytes([file.path, file.section, file.outline, file.notes])
    return _FIELDS_BYTES + head + byte_length("\n".join(page.numbered(file.text, file.offset)))


def _json_bytes(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
