"""Creating, replacing, appending to and deleting a file."""

import asyncio
from typing import NamedTuple

from agentshelf.access.draft import Draft
from agentshelf.access.rights import Place
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.offload import offload
from agentshelf.operations.checks import check_text, exact_text, free_name, line_numbers_error
from agentshelf.operations.conflict import (
    Difference,
    StaleError,
    another_file,
    base_of,
    check_version,
    conflict,
    difference,
)
from agentshelf.operations.missing import absence
from agentshelf.operations.read import page_room
from agentshelf.records import OUTSIDE, DeleteResult, WriteResult
from agentshelf.storage.commit import Action
from agentshelf.storage.trees.tree import File
from agentshelf.text import encoding, lines, mistakes, page
from agentshelf.text.display import counted, one_line
from agentshelf.text.merge import OverlapError, merge_bytes

UNCHANGED = "The file already held this text, so no change was recorded."


class _Written(NamedTuple):
    """`sent` is what the caller meant the file to hold, and `data` what it holds, which differ after a merge."""

    path: str
    old: File | None
    sent: bytes
    data: bytes


async def write_file(
    view: View, path: str, content: str, version: str | None, append: bool, merge: bool, reason: str | None
) -> WriteResult:
    check_text(content=content, reason=reason)
    if path.endswith(("/", "\\")) and path.strip("./\\"):
        raise ShelfError("bad_path", "That path names a folder. Folders appear by themselves: name a file in it.")
    place = await view.place(path, "add" if append or not version else "change")
    if version:
        view.access.check(place, "read")
    readable = view.access.may(place, "read")

    async def work(draft: Draft) -> _Written:
        old = await draft.read(place)
        real_path = (old.path if readable else place.path) if old else await free_name(draft.view, place)
        draft.check_size(place, old, len(content))
        if old and version and version != old.version and merge and not append:
            sent, data = await _merged(draft.view, place, old, version, content)
        else:
            check_version(old, version)
            sent = data = await _new_bytes(view, place, real_path, old, content, version, append)
        draft.put(place, old, data, _action(old, append))
        return _Written(real_path, old, sent, data)

    try:
        change, written = await view.change([place.mount], reason, work)
    except StaleError as stale:
        raise await conflict(view, place, version or "", stale) from None
    old, notes = written.old, [UNCHANGED] if change is None else []
    if change and old and not append:
        notes += await offload(len(old.data) + len(written.data), _losses, old, written.data, way_back(view, change))
    merged = bool(old and version and version != old.version)
    others = await difference(written.path, written.sent, written.data) if merged else Difference("", complete=True)
    if not others.complete:
        notes.append("Not all of the others' changes can be shown here. Read the file before you replace it again.")
    # After an append, the file may hold lines that the caller has never seen.
    knows_all = readable and not (old and append) and others.complete
    return WriteResult(
        path=written.path,
        change=change,
        version=view.store.version_of(written.data) if knows_all else None,
        merged=merged or None,
        diff=others.text,
        notes=tuple(notes),
    )


async def write_bytes(view: View, path: str, data: bytes, append: bool, reason: str | None) -> WriteResult:
    """Store exact bytes, whatever is there. This is for the store's owner: history keeps what it replaces."""
    check_text(reason=reason)
    place = await view.place(path, "change")

    async def work(draft: Draft) -> str:
        old = await draft.read(place)
        whole = old.data + _as_continuation(old.data, data) if old and append else data
        draft.put(place, old, whole, _action(old, append))
        return old.path if old else await free_name(draft.view, place)

    change, real_path = await view.change([place.mount], reason, work)
    return WriteResult(path=real_path, change=change, notes=() if change else (UNCHANGED,))


async def write_edited(view: View, place: Place, base: File | None, data: bytes, reason: str | None) -> WriteResult:
    """Store bytes that a person made out of `base`, keeping what others have done to the file since."""
    check_text(reason=reason)

    async def work(draft: Draft) -> bytes:
        old = await draft.read(place)
        if base and not old:
            raise ShelfError("conflict", await absence(draft.view, place))
        if old is None:
            await free_name(draft.view, place)
        elif base and base.version != old.version and (await base_of(draft.view, place, base.version)).is_another_file:
            raise another_file(place.path)
        try:
            merged = merge_bytes(base.data if base else b"", old.data if old else b"", data)
        except OverlapError as overlap:
            raise ShelfError("conflict", f"{place.path} was changed meanwhile{overlap.where()}, as you did.") from None
        draft.put(place, old, merged, "write" if old else "create")
        return merged

    change, merged = await view.change([place.mount], reason, work)
    return WriteResult(path=place.path, change=change, merged=merged != data, notes=() if change else (UNCHANGED,))


async def delete_file(view: View, path: str, version: str | None, reason: str | None) -> DeleteResult:
    check_text(reason=reason)
    place = await view.place(path, "delete")

    async def work(draft: Draft) -> tuple[str, str | None]:
        old = await draft.read(place)
        if old is None:
            return await free_name(draft.view, place), None
        check_version(old, version)
        draft.remove(place, old)
        last = await draft.view.past.latest(place)
        return old.path, one_line(last.author) if last and last.version == old.version else OUTSIDE

    try:
        change, (real_path, author) = await view.change([place.mount], reason, work)
    except StaleError as stale:
        raise await conflict(view, place, version or "", stale) from None
    if change is None:
        return DeleteResult(path=real_path, deleted=False)
    theirs = [f"It was last changed by {author}."] if author not in (None, view.access.author) else []
    return DeleteResult(path=real_path, deleted=True, change=change, notes=(*theirs, way_back(view, change)))


def _action(old: File | None, append: bool) -> Action:
    if append:
        return "append" if old else "first append"
    return "write" if old else "create"


def way_back(view: View, change: int) -> str:
    if "undo_change" in view.access.tools:
        return f"To take this back, call {view.access.tool('undo_change')} with change {change}."
    return f"The command `agentshelf undo {change}` takes this back."


async def _new_bytes(
    view: View, place: Place, path: str, old: File | None, content: str, version: str | None, append: bool
) -> bytes:
    if old is None:
        return content.encode()
    if append:
        readable = view.access.may(place, "read")
        return await offload(len(old.data) + len(content), _appended, path, old.data, content, readable)
    if version:
        return await offload(len(old.data) + len(content), _replaced, path, old.data, content)
    fix = "Read it and pass its version, or set" if view.access.may(place, "change") else "To add to it, set"
    raise ShelfError("exists", f"{path} already exists. {fix} append.")


async def _merged(view: View, place: Place, old: File, version: str, content: str) -> tuple[bytes, bytes]:
    """The caller's replacement for the text at a stale version, and that merged with what is there now."""
    found = await base_of(view, place, version)
    base = found.data
    if base is None or found.is_another_file:
        raise StaleError(old)
    sent = await offload(len(base) + len(content), _replaced, old.path, base, content)
    try:
        return sent, await asyncio.to_thread(merge_bytes, base, old.data, sent)
    except OverlapError as overlap:
        raise StaleError(old, overlap) from None


def _appended(path: str, data: bytes, content: str, readable: bool) -> bytes:
    decoded = exact_text(path, data)
    # On a file that may not be read, this refusal would confirm a guess at one of its lines.
    if readable and mistakes.carries_line_numbers(content, decoded.text):
        raise line_numbers_error("content")
    return data + lines.append(decoded.text, content)[len(decoded.text) :].encode(decoded.codec)


def _replaced(path: str, data: bytes, content: str) -> bytes:
    decoded = encoding.decode(data)
    if decoded is None:
        return content.encode()
    if mistakes.carries_line_numbers(content, decoded.text):
        raise line_numbers_error("content")
    have = lines.split(decoded.text)
    first = page.cut(have, page_room(path))
    if first.next_offset and mistakes.is_first_page_only(have, first.text, content):
        message = (
            f"content stops where the first page of {path} does, so the rest of the file would be lost."
            f" Read on from offset {first.next_offset} and send all of it, or edit the file in place of replacing it."
        )
        raise ShelfError("bad_argument", message)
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
    dropped = mistakes.dropped_lines(have, kept)
    said = f"This dropped {len(dropped):,} of the file's {counted(len(have), 'line')}"
    first = page.cut(have, page_room(old.path))
    if first.next_offset and mistakes.lost_the_end(have, kept, dropped, first.next_offset - 1, first.next_column):
        notes.append(f"{said}, among them its end, which the first page of a read does not show. {way_back}")
    elif len(have) > 1 and 2 * len(dropped) > len(have):
        notes.append(f"{said}. {way_back}")
    return notes
