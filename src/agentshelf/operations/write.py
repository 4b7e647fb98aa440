"""Creating, replacing, appending to and deleting a file."""

from agentshelf.errors import ShelfError
from agentshelf.offload import offload
from agentshelf.operations.checks import check_text, exact_text, free_name, line_numbers_error
from agentshelf.operations.conflict import StaleError, check_version, conflict
from agentshelf.operations.read import page_room
from agentshelf.records import DeleteResult, WriteResult
from agentshelf.text import encoding, lines, page, slips
from agentshelf.text.display import counted
from agentshelf.trees import File
from agentshelf.view import Draft, View

UNCHANGED = "The file already held this text, so no change was recorded."


async def write_file(
    view: View, path: str, content: str, version: str | None, append: bool, reason: str | None
) -> WriteResult:
    check_text(content=content, reason=reason)
    place = view.access.place(path, "add" if append or not version else "change")
    readable = view.access.may(place, "read")
    if version and not readable:
        view.access.place(path, "change")

    async def work(draft: Draft) -> tuple[str, File | None, bytes]:
        old = await draft.read(place)
        real_path = (old.path if readable else place.path) if old else await free_name(draft.view, place)
        check_version(old, version)
        draft.check_size(place, old, len(content))
        if old is None:
            data = content.encode()
        elif append:
            data = await offload(len(old.data) + len(content), _appended, real_path, old.data, content, readable)
        elif version:
            data = await offload(len(old.data) + len(content), _replaced, old.data, content)
        else:
            replace = (
                "Read it and pass its version, or set" if view.access.may(place, "change") else "To add to it, set"
            )
            raise ShelfError("exists", f"{real_path} already exists. {replace} append.")
        draft.put(place, old, data, "create" if old is None else "append" if append else "write")
        return real_path, old, data

    try:
        change, (real_path, old, data) = await view.change([place.mount], reason, work)
    except StaleError as stale:
        raise await conflict(view, place, version or "", stale.current) from None
    notes = [UNCHANGED] if change is None else []
    if change and old and not append:
        notes += await offload(len(old.data) + len(data), _losses, old, data, way_back(change))
    # After an append, the file may hold lines that the caller has never seen.
    knows_all = readable and not (old and append)
    new_version = view.store.version_of(data) if knows_all else None
    return WriteResult(path=real_path, change=change, version=new_version, notes=tuple(notes))


async def write_bytes(view: View, path: str, data: bytes, append: bool, reason: str | None) -> WriteResult:
    """Store exact bytes, whatever is there. This is for the store's owner: history keeps what it replaces."""
    check_text(reason=reason)
    place = view.access.place(path, "change")

    async def work(draft: Draft) -> str:
        old = await draft.read(place)
        if old and append:
            draft.put(place, old, old.data + _as_continuation(old.data, data), "append")
        else:
            draft.put(place, old, data, "write" if old else "create")
        return old.path if old else await free_name(draft.view, place)

    change, real_path = await view.change([place.mount], reason, work)
    return WriteResult(path=real_path, change=change, notes=() if change else (UNCHANGED,))


async def delete_file(view: View, path: str, version: str | None, reason: str | None) -> DeleteResult:
    check_text(reason=reason)
    place = view.access.place(path, "delete")

    async def work(draft: Draft) -> tuple[str, str | None]:
        old = await draft.read(place)
        if old is None:
            return await free_name(draft.view, place), None
        check_version(old, version)
        draft.remove(place, old)
        last = await anext(draft.view.revisions(place), None)
        return old.path, last.author if last else None

    try:
        change, (real_path, author) = await view.change([place.mount], reason, work)
    except StaleError as stale:
        raise await conflict(view, place, version or "", stale.current) from None
    if change is None:
        return DeleteResult(path=real_path, deleted=False)
    theirs = [f"It was last changed by {author}."] if author not in (None, view.access.author) else []
    return DeleteResult(path=real_path, deleted=True, change=change, notes=(*theirs, way_back(change)))


def way_back(change: int) -> str:
    return f"The store's history keeps the text from before change {change}."


def _appended(path: str, data: bytes, content: str, readable: bool) -> bytes:
    decoded = exact_text(path, data)
    # On a file that may not be read, this refusal would confirm a guess at one of its lines.
    if readable and slips.carries_line_numbers(content, decoded.text):
        raise line_numbers_error("content")
    return data + lines.append(decoded.text, content)[len(decoded.text) :].encode(decoded.codec)


def _replaced(data: bytes, content: str) -> bytes:
    decoded = encoding.decode(data)
    if decoded is None:
        return content.encode()
    if slips.carries_line_numbers(content, decoded.text):
        raise line_numbers_error("content")
    return decoded.encode(lines.in_style_of(decoded.text, content))


def _as_continuation(old: bytes, more: bytes) -> bytes:
    """`more` as it is, unless text must be re-encoded so as not to wreck a UTF-16 file."""
    have, added = encoding.decode(old), encoding.decode(more)
    if have and added and added.exact and have.codec != "utf-8":
        return added.text.encode(have.codec)
    return more


def _losses(old: File, data: bytes, way_back: str) -> list[str]:
    """Notes on what a replacement took away that the caller may not have meant to."""
    before, after = encoding.decode(old.data), encoding.decode(data)
    if before is None or after is None:
        return []
    notes = [] if before.exact else ["The file was in another encoding, and is now UTF-8."]
    have, kept = lines.split(before.text), lines.split(after.text)
    dropped = slips.dropped_lines(have, kept)
    lost_the_end = dropped[-1:] == [len(have) - 1] and len(kept) < len(have)
    said = f"This dropped {len(dropped):,} of the file's {counted(len(have), 'line')}"
    if lost_the_end and page.cut(have, page_room(old.path)).next_offset:
        notes.append(f"{said}, among them its end, which the first page of a read does not show. {way_back}")
    elif len(have) > 1 and 2 * len(dropped) > len(have):
        notes.append(f"{said}. {way_back}")
    return notes
