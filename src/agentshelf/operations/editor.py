"""Saving what a person has edited by hand, while agents went on writing to the file."""

import asyncio
from dataclasses import dataclass

from agentshelf.access.draft import Draft, make_change
from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.operations.advice import UNCHANGED
from agentshelf.operations.checks import check_text, exact_text, free_name
from agentshelf.operations.conflict import another_file, base_of
from agentshelf.operations.missing import absence
from agentshelf.operations.read import whole_file
from agentshelf.records import WriteResult
from agentshelf.storage.trees.tree import File
from agentshelf.text import diff, encoding, textbox
from agentshelf.text.display import series
from agentshelf.text.merge import OverlapError, merge_bytes, merge_keeping_both


@dataclass(frozen=True, slots=True)
class Clash:
    """Nothing was saved. `text` is the person's. If there is a `line`, it also has all the others', and clashes there.

    `theirs` is the diff of what others did, where the text that the person began with is still known.
    """

    message: str
    text: str
    current: File | None
    theirs: list[str]
    line: int | None = None


async def begin(view: View, path: str) -> tuple[File, str]:
    """A file that may be edited, and the text for the box."""
    place = await view.place(path, "change")
    file = await whole_file(view, path)
    text = exact_text(file.path, file.data).text
    await view.record_outside_changes([place])
    return file, textbox.shown(text)


async def save(
    view: View, path: str, version: str, typed: str, reason: str | None, *, anew: bool
) -> WriteResult | Clash:
    """Store text that was made out of the file at `version`. `anew` brings back one that has gone since."""
    place = await view.place(path, "change")
    await view.record_outside_changes([place])
    current, base = await view.read(place), await base_of(view, place, version)
    began = current.data if current and current.version == version else base.data
    if began is None and (current or not anew):
        return Clash(f"The text of {place.path} that you began with is no longer in its history.", typed, current, [])
    decoded = encoding.decode(began or b"")
    if decoded and decoded.exact:
        data = decoded.encode(await asyncio.to_thread(textbox.taken_back, decoded.text, typed))
    else:
        data = textbox.taken_back("", typed).encode()
    if current and current.data == data:
        return WriteResult(path=current.path, notes=(UNCHANGED,))
    try:
        start = None if began is None or (anew and not current) else File(place.path, began, version)
        return await write_edited(view, place, start, data, reason)
    except ShelfError as error:
        if error.code != "conflict":
            raise
        return await _clash(view, place, version, began or b"", typed.replace("\r\n", "\n"), error.message)


async def write_edited(view: View, place: Place, base: File | None, data: bytes, reason: str | None) -> WriteResult:
    """Store bytes that a person made out of `base`, keeping what others have done to the file since."""
    check_text(reason=reason)

    async def merge_in(draft: Draft) -> bytes:
        old = await draft.read(place)
        if base and not old:
            raise ShelfError("conflict", await absence(draft.view, place))
        if old is None:
            await free_name(draft, place)
        elif base and base.version != old.version and (await base_of(draft.view, place, base.version)).is_another_file:
            raise another_file(place.path)
        try:
            merged = merge_bytes(base.data if base else b"", old.data if old else b"", data)
        except OverlapError as overlap:
            raise ShelfError("conflict", f"{place.path} was changed meanwhile{overlap.where()}, as you did.") from None
        draft.put(place, old, merged, "write" if old else "create")
        return merged

    change, merged = await make_change(view, [place.mount], reason, merge_in)
    return WriteResult(path=place.path, change=change, merged=merged != data, notes=() if change else (UNCHANGED,))


async def _clash(view: View, place: Place, version: str, began: bytes, typed: str, message: str) -> Clash:
    await view.record_outside_changes([place])
    if (current := await view.read(place)) is None:
        return Clash(message, typed, None, [])
    who = series((await base_of(view, place, version)).authors[::-1]) or "someone"
    message = f"While you were editing {current.path}, {who} changed the same lines."
    theirs = await asyncio.to_thread(diff.of_files, current.path, began, current.path, current.data)
    was, now = encoding.decode(began), encoding.decode(current.data)
    if not (was and now and now.exact):
        return Clash(message, typed, current, theirs)
    text, line = await asyncio.to_thread(merge_keeping_both, textbox.shown(was.text), textbox.shown(now.text), typed)
    return Clash(message, text, current, theirs, line)
