"""Creating a file, replacing it, or appending to it."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from agentshelf.access.draft import Draft, make_change
from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.offload import Job
from agentshelf.operations import conflict
from agentshelf.operations.advice import UNCHANGED, escaped_line_ends, named_like_a_mount, way_back
from agentshelf.operations.checks import check_text, exact_text, free_name, line_numbers_error
from agentshelf.operations.conflict import StaleError, check_version
from agentshelf.records import WriteResult
from agentshelf.storage.commit import Action
from agentshelf.storage.trees.tree import File
from agentshelf.text import costs, diff, encoding, lines, mistakes, page
from agentshelf.text.display import counted
from agentshelf.text.documents import is_pdf
from agentshelf.text.merge import OverlapError, merge_bytes


@dataclass(frozen=True, slots=True)
class Write:
    """What a caller asks to have written.

    Attributes:
        content: Text takes on the file's encoding and line ends. Bytes are stored as they are.
        version: The version of the file that it replaces.
        merge: If that version is stale, keep the others' changes too.
        overwrite: Replace whatever is there, with no version. This is for the store's owner.
        page_bytes: How much of the file a read shows this caller at once, if not all of it.
    """

    content: str | bytes
    version: str | None = None
    append: bool = False
    merge: bool = False
    overwrite: bool = False
    page_bytes: int | None = None


@dataclass(frozen=True, slots=True)
class Written:
    """`sent` is what the caller meant the file to hold, and `data` is what it holds. They differ after a merge."""

    path: str
    old: File | None
    sent: bytes
    data: bytes


async def write_file(view: View, path: str, request: Write, reason: str | None) -> WriteResult:
    """Make a write as a change of its own."""
    check_text(content=request.content if isinstance(request.content, str) else None, reason=reason)
    if path.endswith(("/", "\\")) and path.strip("./\\"):
        raise ShelfError("bad_path", "That path names a folder. Folders appear by themselves: name a file in it.")
    replaces = request.overwrite or (request.version and not request.append)
    place = await view.place(path, "change" if replaces else "add")
    if request.version:
        view.access.check(place, "read")
    job = Job(view.access.author, may_give_up=not request.append)
    operation = partial(write, place=place, request=request, job=job)
    try:
        change, written = await make_change(view, [place.mount], reason, operation, job=job)
    except StaleError as stale:
        raise await conflict.explain(view, place, request.version or "", stale) from None
    return await _result(view, job, place, request, change, written)


async def write(draft: Draft, place: Place, request: Write, job: Job | None = None) -> Written:
    """Put a write in a draft."""
    job = job or Job(draft.view.access.author)
    old = await draft.read(place)
    may_read = draft.view.access.may(place, "read")
    draft.check_size(place, old, len(request.content))
    if old is None:
        path = await free_name(draft, place)
        check_version(old, request.version)
        sent = data = _as_bytes(request.content)
    elif request.merge and not request.append and request.version and request.version != old.version:
        path = old.path
        sent, data = await _merged(draft.view, job, place, old, request)
    else:
        path = old.path if may_read else place.path
        check_version(old, request.version)
        if request.append:
            cost = _cost_of_appending(old.data, request.content)
            sent = data = await job.run(cost, _appended, path, old.data, request.content, may_read)
        elif request.version or request.overwrite:
            sent = data = await job.run(_cost_of_replacing(old.data, request), _replaced, path, old.data, request)
        else:
            raise _exists(draft.view, place, path)
    draft.put(place, old, data, _action(old, request))
    return Written(path, old, sent, data)


async def _result(
    view: View, job: Job, place: Place, request: Write, change: int | None, written: Written
) -> WriteResult:
    old = written.old
    notes = []
    if change is None:
        notes.append(UNCHANGED)
    elif old and not request.append and isinstance(request.content, str):
        # The write is made, so reporting a failure would be untrue.
        with suppress(ShelfError):
            cost = costs.of_reading_lines(old.data, written.data)
            notes += await job.run(cost, _losses, old, written.data, request.page_bytes, way_back(view, change))
    if change and isinstance(request.content, str):
        notes += escaped_line_ends("content", request.content)
    if old is None:
        notes += await named_like_a_mount(view, place)
    is_merged = bool(old and request.version and request.version != old.version)
    # After an append, the file may hold lines that the caller has never seen. No diff shows what a binary file holds.
    caller_knows_content = view.access.may(place, "read") and not (old and request.append)
    others = ""
    if is_merged:
        try:
            cost = costs.of_aligning(written.sent, written.data)
            others = await job.run(cost, _others_changes, written.path, written.sent, written.data)
        except ShelfError:
            caller_knows_content = False
            notes.append("The others' changes take too long to show. Read the file before you replace it again.")
    if others and encoding.decode(written.data) is None:
        caller_knows_content = False
    return WriteResult(
        path=written.path,
        change=change,
        version=view.store.version_of(written.data) if caller_knows_content else None,
        merged=is_merged or None,
        diff=others,
        notes=tuple(notes),
    )


def _others_changes(path: str, sent: bytes, merged: bytes) -> str:
    return "\n".join(diff.of_files(path, sent, path, merged))


def _action(old: File | None, request: Write) -> Action:
    if request.append:
        return "append" if old else "first append"
    return "write" if old else "create"


def _exists(view: View, place: Place, path: str) -> ShelfError:
    if is_pdf(path) and view.access.may(place, "change"):
        # Reading it gives its text and no version, so the usual advice would lead nowhere.
        message = f"{path} already exists, and a PDF's text cannot be changed. Write to another path"
        if view.access.may(place, "delete"):
            message += ", or delete this file first if it is no longer wanted"
        return ShelfError("exists", f"{message}.")
    if view.access.may(place, "change"):
        return ShelfError("exists", f"{path} already exists. Read it and pass its version, or set append.")
    return ShelfError("exists", f"{path} already exists. To add to it, set append.")


async def _merged(view: View, job: Job, place: Place, old: File, request: Write) -> tuple[bytes, bytes]:
    """The caller's replacement for the text at a stale version, and that merged with what is there now."""
    base = await conflict.base_of(view, place, request.version or "")
    if base.data is None or base.is_another_file:
        raise StaleError(old)
    cost = costs.of_aligning(base.data, old.data, base.data, request.content)
    try:
        return await job.run(cost, _merge_with_base, old.path, base.data, old.data, request)
    except OverlapError as overlap:
        raise StaleError(old, overlap) from None


def _merge_with_base(path: str, base: bytes, current: bytes, request: Write) -> tuple[bytes, bytes]:
    sent = _replaced(path, base, request)
    return sent, merge_bytes(base, current, sent)


def _cost_of_appending(data: bytes, content: str | bytes) -> float:
    # Only text with a tab is searched for the numbers of lines.
    if isinstance(content, str) and "\t" in content:
        return costs.of_reading_lines(data, content)
    return costs.of_copying(data, content)


def _cost_of_replacing(data: bytes, request: Write) -> float:
    if isinstance(request.content, bytes):
        return costs.of_copying(data)
    return costs.of_reading_lines(data, request.content)


def _as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def _appended(path: str, data: bytes, content: str | bytes, may_read: bool) -> bytes:
    if isinstance(content, bytes):
        return data + _as_continuation(data, content)
    decoded = exact_text(path, data)
    # On a file that may not be read, this refusal would confirm a guess at one of its lines.
    if may_read and mistakes.carries_line_numbers(content, decoded.text):
        raise line_numbers_error("content")
    return data + lines.append(decoded.text, content)[len(decoded.text) :].encode(decoded.codec)


def _as_continuation(old: bytes, more: bytes) -> bytes:
    """`more` as it is, unless it is text that must be encoded anew so as not to wreck a UTF-16 file."""
    have, added = encoding.decode(old), encoding.decode(more)
    if have and added and added.exact and have.codec != "utf-8":
        return added.text.encode(have.codec)
    return more


def _replaced(path: str, data: bytes, request: Write) -> bytes:
    content = request.content
    decoded = encoding.decode(data)
    if decoded is None or isinstance(content, bytes):
        return _as_bytes(content)
    if mistakes.carries_line_numbers(content, decoded.text):
        raise line_numbers_error("content")
    if request.page_bytes:
        every = lines.split(decoded.text)
        first, _ = page.first(path, decoded.text, every, request.page_bytes)
        if first.next_offset and mistakes.is_first_page_only(every, first.text, content):
            message = (
                f"content stops where the first page of {path} does, so the rest of the file would be lost."
                " Read on from the next_offset that came with that page and send all of it, or edit the file instead."
            )
            raise ShelfError("bad_argument", message)
    return decoded.encode(lines.in_style_of(decoded.text, content))


def _losses(old: File, data: bytes, page_bytes: int | None, way_back: str) -> list[str]:
    """Notes on what a replacement took away that the caller may not have meant to."""
    before, after = encoding.decode(old.data), encoding.decode(data)
    if before is None or after is None:
        return []
    notes = []
    if not before.exact:
        notes.append("The file was in another encoding, and is now UTF-8.")
    had, kept = lines.split(before.text), lines.split(after.text)
    dropped = mistakes.dropped_lines(had, kept)
    said = f"This dropped {len(dropped):,} of the file's {counted(len(had), 'line')}"
    first = page.first(old.path, before.text, had, page_bytes)[0] if page_bytes else None
    if (
        first
        and first.next_offset
        and mistakes.lost_the_end(had, kept, dropped, first.next_offset - 1, first.next_column)
    ):
        notes.append(f"{said}, among them its end, which the first page of a read does not show. {way_back}")
    elif len(had) > 1 and 2 * len(dropped) > len(had):
        notes.append(f"{said}. {way_back}")
    return notes
