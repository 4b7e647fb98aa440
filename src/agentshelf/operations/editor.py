"""Saving what a person has edited by hand, while agents went on writing to the file."""

from collections.abc import Sequence
from dataclasses import dataclass

from agentshelf.access.draft import Draft, make_change
from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.offload import Job
from agentshelf.operations.advice import UNCHANGED
from agentshelf.operations.checks import check_text, free_name
from agentshelf.operations.conflict import another_file, base_of
from agentshelf.operations.missing import absence
from agentshelf.operations.read import whole_file
from agentshelf.operations.whereabouts import whereabouts
from agentshelf.records import WriteResult
from agentshelf.storage.trees.tree import File
from agentshelf.text import clashes, costs, encoding, textbox
from agentshelf.text.clashes import MarkedClash
from agentshelf.text.display import line_ranges, series
from agentshelf.text.merge import OverlapError, merge_bytes


@dataclass(frozen=True, slots=True)
class Typed:
    """The text of a text box, which was made out of the file that was at `path` with `version`.

    Attributes:
        to: Where to save it, once the person has been told that the file has left `path`. That is the file's new
            path, or `path` to make a file there again.
        was_marked: Whether the box was filled with markers round clashes, of which none may be left.
    """

    path: str
    version: str
    text: str
    to: str = ""
    was_marked: bool = False


@dataclass(frozen=True, slots=True)
class Clash:
    """A save that was refused, because the file now holds something that the person has not seen.

    Attributes:
        text: What to put back in the text box. It has the others' changes too if it `is_merged`.
        current: The file as it is now.
        base: The bytes that the person began with, if `current` was made out of them.
        places: The clashes in a merged text.
    """

    message: str
    text: str
    current: File
    base: bytes | None = None
    is_merged: bool = False
    places: Sequence[MarkedClash] = ()


@dataclass(frozen=True, slots=True)
class Gone:
    """A save that was refused, because the file was deleted or has `moved_to` another path."""

    message: str
    moved_to: str | None
    is_path_free: bool


async def begin(view: View, path: str) -> tuple[File, str]:
    """A file that may be edited, and its text as a text box is to show it."""
    place = await view.place(path, "change")
    file = await whole_file(view, path)
    decoded = encoding.decode(file.data)
    if decoded is None or not decoded.exact:
        raise ShelfError("not_text", f"{file.path} is not text in UTF-8 or UTF-16, so it cannot be edited here.")
    await view.record_outside_changes([place])
    return file, textbox.shown(decoded.text)


async def create(view: View, path: str, typed: str, reason: str | None) -> WriteResult:
    """Make a file of a text box's text, at a path that is free."""
    check_text(reason=reason)
    place = await view.place(path, "add")
    data = await _encode_like(view, b"", typed)

    async def put(draft: Draft) -> None:
        if await draft.read(place):
            raise ShelfError("exists", f"{place.path} already exists. Choose another path.")
        await free_name(draft, place)
        draft.put(place, None, data, "create")

    change, _ = await make_change(view, [place.mount], reason, put)
    return WriteResult(path=place.path, change=change)


async def save(view: View, typed: Typed, reason: str | None) -> WriteResult | Clash | Gone:
    """Store a text box's text, merged with what others have done to its file."""
    place = await view.place(typed.path, "change")
    await view.record_outside_changes([place])
    current = await view.read(place)
    base, place_now = await _base_and_its_place(view, place, current, typed.version)
    if typed.was_marked:
        _refuse_markers(typed.text, base or b"")
    data = await _encode_like(view, base or b"", typed.text)
    if current and current.data == data:
        return WriteResult(path=current.path, notes=(UNCHANGED,))
    if current is None and typed.to == typed.path:
        target, start = place, None
    elif base is not None and place_now and (place_now.key == place.key or place_now.path == typed.to):
        target, start = await view.place(place_now.path, "change"), File(place.path, base, typed.version)
    else:
        return await _left_its_path(view, place, typed)
    try:
        return await write_edited(view, target, start, data, reason)
    except ShelfError as error:
        if error.code != "conflict":
            raise
    return await _clash(view, place, target, typed)


async def _base_and_its_place(
    view: View, place: Place, current: File | None, version: str
) -> tuple[bytes | None, Place | None]:
    """The bytes that the person began with, if they are known, and where that file is now, if it is anywhere."""
    if current and current.version == version:
        return current.data, place
    found = await whereabouts(view, place, version)
    if found is None:
        return None, None
    # Through a symbolic link, history knows the file by another path.
    if found.place and found.place.mount == place.mount and found.place.real == place.real:
        return found.data, place if current else None
    return found.data, found.place


def _refuse_markers(text: str, base: bytes) -> None:
    decoded = encoding.decode(base)
    left = clashes.markers_left(text, decoded.text if decoded else "")
    if left:
        where = line_ranges([range(number, number + 1) for number in left])
        message = f"The markers of a clash are still there, at {where}. Keep the lines that you want, and delete those."
        raise ShelfError("bad_argument", message)


async def _encode_like(view: View, base: bytes, typed: str) -> bytes:
    """The text from a text box, with the encoding and the line ends of the bytes that it was made out of."""
    decoded = encoding.decode(base)
    if decoded and decoded.exact:
        cost = costs.of_aligning(base, typed)
        return decoded.encode(await Job(view.access.author).run(cost, textbox.taken_back, decoded.text, typed))
    return textbox.taken_back("", typed).encode()


async def write_edited(view: View, place: Place, base: File | None, data: bytes, reason: str | None) -> WriteResult:
    """Store bytes that a person made out of `base`, keeping what others have done to the file since."""
    check_text(reason=reason)
    job = Job(view.access.author)

    async def merge_in(draft: Draft) -> bytes:
        old = await draft.read(place)
        if base and not old:
            raise ShelfError("conflict", await absence(draft.view, place))
        if old is None:
            await free_name(draft, place)
        elif base and base.version != old.version and (await base_of(draft.view, place, base.version)).is_another_file:
            raise another_file(place.path)
        was, now = base.data if base else b"", old.data if old else b""
        cost = 0 if was == now else costs.of_aligning(was, now, was, data)
        try:
            merged = await job.run(cost, merge_bytes, was, now, data)
        except OverlapError as overlap:
            raise ShelfError("conflict", f"{place.path} was changed meanwhile{overlap.where()}, as you did.") from None
        draft.put(place, old, merged, "write" if old else "create")
        return merged

    change, merged = await make_change(view, [place.mount], reason, merge_in, job=job)
    return WriteResult(path=place.path, change=change, merged=merged != data, notes=() if change else (UNCHANGED,))


async def _left_its_path(view: View, place: Place, typed: Typed) -> Clash | Gone:
    """What to offer when the file that the person began with is not at its path."""
    current = await view.read(place)
    base, place_now = await _base_and_its_place(view, place, current, typed.version)
    if place_now and place_now.key != place.key:
        return Gone(
            f"While you were editing {place.path}, it was moved to {place_now.path}.", place_now.path, not current
        )
    if current is None:
        return Gone(await absence(view, place), None, is_path_free=True)
    if base is None:
        return Clash(f"The text of {place.path} that you began with is no longer in its history.", typed.text, current)
    return Clash(
        f"While you were editing {place.path}, it was deleted. Another file has its path now.", typed.text, current
    )


async def _clash(view: View, place: Place, target: Place, typed: Typed) -> Clash | Gone:
    """What to offer after a conflict at `target`, which is `place` or where its file has moved to."""
    await view.record_outside_changes([target])
    base, place_now = await _base_and_its_place(view, place, await view.read(place), typed.version)
    current = await view.read(target)
    if base is None or current is None or place_now is None or place_now.key != target.key:
        return await _left_its_path(view, place, typed)
    who = series((await base_of(view, target, typed.version)).authors[::-1]) or "someone"
    message = f"While you were editing {current.path}, {who} changed it too."
    was, now = encoding.decode(base), encoding.decode(current.data)
    if not (was and now and now.exact):
        return Clash(message, typed.text, current, base)
    yours = typed.text.replace("\r\n", "\n")
    job, cost = Job(view.access.author), costs.of_aligning(base, current.data, base, yours)
    text, places = await job.run(cost, clashes.marked, textbox.shown(was.text), textbox.shown(now.text), yours)
    return Clash(message, text, current, base, is_merged=True, places=places)
