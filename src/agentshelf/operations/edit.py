"""Replacing quoted text. The quote is looked for under the write lock, so other writers cannot make it fail."""

import asyncio
from collections.abc import Callable
from itertools import islice

from agentshelf.access.draft import Draft
from agentshelf.access.rights import Place
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.offload import offload
from agentshelf.operations.checks import check_text, exact_text, line_numbers_error
from agentshelf.operations.missing import not_found
from agentshelf.operations.write import UNCHANGED
from agentshelf.records import BODY_BYTES, EditResult
from agentshelf.storage.commit import Lineage
from agentshelf.storage.trees.tree import File
from agentshelf.text import edit, forgiving, lines, mistakes, page
from agentshelf.text.display import clip, series, whole_lines
from agentshelf.text.edit import Splice

_Finder = Callable[[str, str], list[Splice]]
"""From a file's path and text to the splices to make in it."""

MOST_PLACES = 100_000
_PLACES_NAMED = 10
_FORGIVEN = (
    "old matched only once spaces, tabs, quotes and Unicode form were set aside. The file's indentation is kept."
)


class _MissError(Exception):
    """Leaves a transaction, so that the slow second look is taken while other writers go on."""

    def __init__(self, file: File | None) -> None:
        self.file = file


async def edit_file(view: View, path: str, old: str, new: str, everywhere: bool, reason: str | None) -> EditResult:
    check_text(old=old, new=new, reason=reason)
    if not old:
        raise ShelfError("bad_argument", "old is empty. Quote the text to replace, or append to add to the end.")
    place = await view.place(path, "change")
    notes = []
    try:
        try:
            change, (real_path, replaced) = await _replace(view, place, _exact(old, new, everywhere), reason)
        except _MissError as miss:
            if miss.file is None:
                raise
            # The place is known by its spelling in the file, which holds wherever other writers have pushed it.
            finder = await asyncio.to_thread(_forgiven, miss.file, old, new)
            change, (real_path, replaced) = await _replace(view, place, finder, reason)
            notes.append(_FORGIVEN)
    except _MissError as miss:
        raise await (asyncio.to_thread(_missed, miss.file, old) if miss.file else not_found(view, place)) from None
    return EditResult(path=real_path, change=change, replaced=replaced, notes=(*notes, *[UNCHANGED] * (not change)))


async def _replace(view: View, place: Place, find: _Finder, reason: str | None) -> tuple[int | None, tuple[str, int]]:
    async def work(draft: Draft) -> tuple[str, int]:
        file = await draft.read(place)
        if file is None:
            raise _MissError(None)
        decoded = exact_text(file.path, file.data)
        splices = await offload(len(file.data), find, file.path, decoded.text)
        if not splices:
            raise _MissError(file)
        # Before the text is built, as many places times a long `new` could fill the memory.
        draft.check_size(place, file, sum(len(splice.new) for splice in splices) // 2)
        text = await offload(len(file.data), edit.apply, decoded.text, splices)
        touched = edit.touched_lines(decoded.text, splices, text)
        draft.put(place, file, decoded.encode(text), "edit", Lineage(touched=[touched]))
        return file.path, len(splices)

    return await view.change([place.mount], reason, work)


def _exact(old: str, new: str, everywhere: bool) -> _Finder:
    return lambda path, text: _exact_places(path, text, old, new, everywhere)


def _exact_places(path: str, text: str, old: str, new: str, everywhere: bool) -> list[Splice]:
    most = MOST_PLACES if everywhere else _PLACES_NAMED
    splices = list(islice(edit.find(text, old, new, overlapping=not everywhere), most + 1))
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
        raise _MissError(file)
    if len(splices) > 1:
        where = _appears(file.path, text, splices)
        raise _missed(file, old, f"With other quotes or spacing, old {where}.")
    ((start, end, styled),) = splices

    def find(path: str, now: str) -> list[Splice]:
        return splices if now == text else _exact_places(path, now, text[start:end], styled, everywhere=False)

    return find


def _appears(path: str, text: str, splices: list[Splice]) -> str:
    numbers = list(dict.fromkeys(edit.line_number(text, splice.start) for splice in splices[:_PLACES_NAMED]))
    where = f"more than once on line {numbers[0]}" if len(numbers) == 1 else f"on lines {series(numbers, most=10)}"
    return f"appears {where} of {path}{', and further on' * (len(splices) > _PLACES_NAMED)}"


def _missed(file: File, old: str, said: str | None = None) -> ShelfError:
    text = exact_text(file.path, file.data).text
    if mistakes.carries_line_numbers(old, text):
        return line_numbers_error("old")
    said = said or f"old is not in {file.path}."
    if "\r" in text and "\n" not in text:
        said += " Its lines end in a lone CR, which is an ordinary character here."
    near = edit.closest(text, old)
    if not near:
        return ShelfError("not_found", f"{said} Read the file, and quote it exactly.")
    rows = page.numbered("".join(lines.split(text)[near.start : near.stop]), near.start + 1)
    body = "\n".join(whole_lines((clip(row, 1000) for row in rows), BODY_BYTES // 2))
    return ShelfError(
        "not_found", f"{said} The closest lines follow: quote them exactly, without their numbers.", body=body
    )
