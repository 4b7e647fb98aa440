"""Replacing quoted text. The quote is looked for under the write lock, so other writers cannot make it fail."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice

from agentshelf.access.draft import Draft, make_change
from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.offload import offload
from agentshelf.operations.advice import UNCHANGED
from agentshelf.operations.checks import check_text, exact_text, line_numbers_error
from agentshelf.operations.missing import not_found
from agentshelf.records import EditResult
from agentshelf.storage.commit import Lineage
from agentshelf.storage.trees.tree import File
from agentshelf.text import forgiving, lines, mistakes, page, splicing
from agentshelf.text.display import clip, series
from agentshelf.text.splicing import Splice

_Finder = Callable[[str, str], list[Splice]]
"""From a file's path and text to the splices to make in it."""

MOST_PLACES = 100_000
_PLACES_NAMED = 10
_FORGIVEN = (
    "old matched only once spaces, tabs, quotes and Unicode form were set aside. The file's indentation is kept."
)


class MissError(Exception):
    """Leaves the transaction, so that the slow second look is taken while other writers go on."""

    def __init__(self, file: File | None) -> None:
        self.file = file


@dataclass(frozen=True, slots=True)
class Edited:
    """`replaced` is the number of places in the file."""

    path: str
    replaced: int


async def edit_file(view: View, path: str, old: str, new: str, everywhere: bool, reason: str | None) -> EditResult:
    """Make an edit as a change of its own."""
    check_text(old=old, new=new, reason=reason)
    if not old:
        raise ShelfError("bad_argument", "old is empty. Quote the text to replace, or append to add to the end.")
    place = await view.place(path, "change")
    notes = []
    try:
        try:
            exactly = partial(edit, place=place, old=old, new=new, everywhere=everywhere)
            change, edited = await make_change(view, [place.mount], reason, exactly)
        except MissError as miss:
            if miss.file is None:
                raise
            # The place is known by its spelling in the file, which holds wherever other writers have pushed it.
            find = await asyncio.to_thread(_forgiven, miss.file, old, new)
            change, edited = await make_change(view, [place.mount], reason, partial(_splice, place=place, find=find))
            notes.append(_FORGIVEN)
    except MissError as miss:
        if miss.file is None:
            raise await not_found(view, place) from None
        raise await asyncio.to_thread(_missed, miss.file, old) from None
    if change is None:
        notes.append(UNCHANGED)
    return EditResult(path=edited.path, change=change, replaced=edited.replaced, notes=tuple(notes))


async def edit(draft: Draft, place: Place, old: str, new: str, everywhere: bool = False) -> Edited:
    """Put an edit in a draft. Raises `MissError` unless the file holds exactly `old`."""
    return await _splice(draft, place, partial(_exact_places, old=old, new=new, everywhere=everywhere))


async def _splice(draft: Draft, place: Place, find: _Finder) -> Edited:
    file = await draft.read(place)
    if file is None:
        raise MissError(None)
    decoded = exact_text(file.path, file.data)
    splices = await offload(len(file.data), find, file.path, decoded.text)
    if not splices:
        raise MissError(file)
    # Before the text is built, as many places times a long `new` could fill the memory.
    draft.check_size(place, file, sum(len(splice.new) for splice in splices) // 2)
    text = await offload(len(file.data), splicing.apply, decoded.text, splices)
    touched = splicing.touched_lines(decoded.text, splices, text)
    draft.put(place, file, decoded.encode(text), "edit", Lineage(touched=[touched]))
    return Edited(file.path, len(splices))


def _exact_places(path: str, text: str, old: str, new: str, everywhere: bool) -> list[Splice]:
    most = MOST_PLACES if everywhere else _PLACES_NAMED
    splices = list(islice(splicing.find(text, old, new, overlapping=not everywhere), most + 1))
    if len(splices) > 1 and not everywhere:
        raise ShelfError("ambiguous", f"old {_appears(path, text, splices)}. Quote more of it, or set all.")
    if len(splices) > MOST_PLACES:
        message = f"old appears over {MOST_PLACES:,} times in {path}, the most for one edit. Quote more of it."
        raise ShelfError("too_large", message)
    return splices


def _forgiven(file: File, old: str, new: str) -> _Finder:
    text = exact_text(file.path, file.data).text
    splices = forgiving.find(text, old, new)
    if not splices:
        raise MissError(file)
    if len(splices) > 1:
        where = _appears(file.path, text, splices)
        raise _missed(file, old, f"With other quotes or spacing, old {where}.")
    ((start, end, styled),) = splices

    def find(path: str, now: str) -> list[Splice]:
        return splices if now == text else _exact_places(path, now, text[start:end], styled, everywhere=False)

    return find


def _appears(path: str, text: str, splices: list[Splice]) -> str:
    numbers = list(dict.fromkeys(splicing.line_number(text, splice.start) for splice in splices[:_PLACES_NAMED]))
    where = f"more than once on line {numbers[0]}" if len(numbers) == 1 else f"on lines {series(numbers, most=10)}"
    further = ", and further on" if len(splices) > _PLACES_NAMED else ""
    return f"appears {where} of {path}{further}"


def _missed(file: File, old: str, said: str | None = None) -> ShelfError:
    text = exact_text(file.path, file.data).text
    if mistakes.carries_line_numbers(old, text):
        return line_numbers_error("old")
    said = said or f"old is not in {file.path}."
    if "\r" in text and "\n" not in text:
        said += " Its lines end in a lone CR, which is an ordinary character here."
    near = splicing.closest(text, old)
    if not near:
        return ShelfError("not_found", f"{said} Read the file, and quote it exactly.")
    rows = page.numbered("".join(lines.split(text)[near.start : near.stop]), near.start + 1)
    body = "\n".join(clip(row, 1000) for row in rows)
    return ShelfError(
        "not_found", f"{said} The closest lines follow: quote them exactly, without their numbers.", body=body
    )
