"""Saving what a person has edited by hand, while agents went on writing to the file."""

from dataclasses import dataclass
from functools import partial

from agentshelf.access.draft import Draft, make_change
from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.offload import Job
from agentshelf.operations.advice import UNCHANGED
from agentshelf.operations.checks import check_text, exact_text, free_name
from agentshelf.operations.conflict import another_file, base_of
from agentshelf.operations.missing import absence
from agentshelf.operations.read import whole_file
from agentshelf.records import WriteResult
from agentshelf.storage.trees.tree import File
from agentshelf.text import costs, encoding, textbox
from agentshelf.text.display import series
from agentshelf.text.merge import OverlapError, merge_bytes, merge_keeping_both


@dataclass(frozen=True, slots=True)
class Clash:
    """A save that was refused, because of what others did to the file meanwhile.

    Attributes:
        text: What to put back in the text box. It is the person's text, with the others' changes if `line` is set.
        current: The file as it is now, or None if it has gone.
        base: The bytes that the person began with, or None if they are not known or the file has gone.
        line: The first line of `text` that both sides changed.
    """

    message: str
    text: str
    current: File | None
    base: bytes | None = None
    line: int | None = None


async def begin(view: View, path: str) -> tuple[File, str]:
    """A file that may be edited, and its text as a text box is to show it."""
    place = await view.place(path, "change")
    file = await whole_file(view, path)
    text = exact_text(file.path, file.data).text
    await view.record_outside_changes([place])
    return file, textbox.shown(text)


async def save(
    view: View, path: str, version: str, typed: str, reason: str | None, *, recreate: bool
) -> WriteResult | Clash:
    """Store text that was made out of the file at `version`. `recreate` brings back a file that has gone since."""
    place = await view.place(path, "change")
    await view.record_outside_changes([place])
    current = await view.read(place)
    if current and current.version == version:
        base: bytes | None = current.data
    else:
        base = (await base_of(view, place, version)).data
    if recreate and current is None:
        start = None
    elif base is not None:
        start = File(place.path, base, version)
    else:
        return Clash(f"The text of {place.path} that you began with is no longer in its history.", typed, current)
    data = await _encode_like(view, base or b"", typed)
    if current and current.data == data:
        return WriteResult(path=current.path, notes=(UNCHANGED,))
    try:
        return await write_edited(view, place, start, data, reason)
    except ShelfError as error:
        if error.code != "conflict":
            raise
        return await _clash(view, place, version, base or b"", typed.replace("\r\n", "\n"), error.message)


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

    change, merged = await job.holding(partial(make_change, view, [place.mount], reason, merge_in))
    return WriteResult(path=place.path, change=change, merged=merged != data, notes=() if change else (UNCHANGED,))


async def _clash(view: View, place: Place, version: str, base: bytes, typed: str, message: str) -> Clash:
    """What to offer after a conflict. `message` is used if the file has gone."""
    await view.record_outside_changes([place])
    current = await view.read(place)
    if current is None:
        return Clash(message, typed, None)
    who = series((await base_of(view, place, version)).authors[::-1]) or "someone"
    message = f"While you were editing {current.path}, {who} changed the same lines."
    was, now = encoding.decode(base), encoding.decode(current.data)
    if not (was and now and now.exact):
        return Clash(message, typed, current, base)
    job, cost = Job(view.access.author), costs.of_aligning(base, current.data, base, typed)
    text, line = await job.run(cost, merge_keeping_both, textbox.shown(was.text), textbox.shown(now.text), typed)
    return Clash(message, text, current, base, line)
