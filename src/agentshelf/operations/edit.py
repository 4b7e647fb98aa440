"""Replacing quoted text. The quote is looked for under the write lock, so other writers cannot make it fail."""

import asyncio
from itertools import islice

from agentshelf.errors import ShelfError
from agentshelf.offload import offload
from agentshelf.operations.checks import check_text, exact_text, line_numbers_error
from agentshelf.operations.missing import not_found
from agentshelf.operations.write import UNCHANGED
from agentshelf.records import BODY_BYTES, EditResult
from agentshelf.text import edit, forgiving, lines, page, slips
from agentshelf.text.display import clip, series, whole_lines
from agentshelf.text.edit import Splice
from agentshelf.trees import File
from agentshelf.view import View
from agentshelf.view.draft import Draft

MOST_PLACES = 100_000
_PLACES_NAMED = 10
_FORGIVEN = (
    "old matched only once spaces, tabs, quotes and Unicode form were set aside. The file's indentation is kept."
)


class _MissError(Exception):
    """Leaves a transaction, so that suggestions are worked out once other writers can go on."""

    def __init__(self, file: File | None) -> None:
        self.file = file


async def edit_file(view: View, path: str, old: str, new: str, everywhere: bool, reason: str | None) -> EditResult:
    check_text(old=old, new=new, reason=reason)
    if not old:
        raise ShelfError("bad_argument", "old is empty. Quote the text to replace, or append to add to the end.")
    place = await view.place(path, "change")

    async def work(draft: Draft) -> tuple[str, int, bool]:
        file = await draft.read(place)
        if file is None:
            raise _MissError(None)
        decoded = exact_text(file.path, file.data)
        splices = await offload(len(file.data), _exact_places, file.path, decoded.text, old, new, everywhere)
        forgiven = not splices
        if forgiven:
            splices = await asyncio.to_thread(_forgiven_place, file, decoded.text, old, new)
        # Before the text is built, as many places times a long `new` could fill the memory.
        draft.check_size(place, file, sum(len(splice.new) for splice in splices) // 2)
        text = await offload(len(file.data), edit.apply, decoded.text, splices)
        draft.put(place, file, decoded.encode(text), "edit")
        return file.path, len(splices), forgiven

    try:
        change, (real_path, replaced, forgiven) = await view.change([place.mount], reason, work)
    except _MissError as miss:
        raise await (asyncio.to_thread(_missed, miss.file, old) if miss.file else not_found(view, place)) from None
    notes = [_FORGIVEN] * forgiven + [UNCHANGED] * (change is None)
    return EditResult(path=real_path, change=change, replaced=replaced, notes=tuple(notes))


def _exact_places(path: str, text: str, old: str, new: str, everywhere: bool) -> list[Splice]:
    most = MOST_PLACES if everywhere else _PLACES_NAMED
    splices = list(islice(edit.find(text, old, new, overlapping=not everywhere), most + 1))
    if len(splices) > 1 and not everywhere:
        raise ShelfError("ambiguous", f"old {_appears(path, text, splices)}. Quote more of it, or set all.")
    if len(splices) > MOST_PLACES:
        message = f"old appears over {MOST_PLACES:,} times in {path}, the most for one edit. Quote more of it."
        raise ShelfError("too_large", message)
    return splices


def _forgiven_place(file: File, text: str, old: str, new: str) -> list[Splice]:
    splices = forgiving.find(text, old, new)
    if len(splices) != 1:
        raise _MissError(file)
    return splices


def _appears(path: str, text: str, splices: list[Splice]) -> str:
    numbers = list(dict.fromkeys(edit.line_number(text, splice.start) for splice in splices[:_PLACES_NAMED]))
    where = f"more than once on line {numbers[0]}" if len(numbers) == 1 else f"on lines {series(numbers, most=10)}"
    return f"appears {where} of {path}{', and further on' * (len(splices) > _PLACES_NAMED)}"


def _missed(file: File, old: str) -> ShelfError:
    text = exact_text(file.path, file.data).text
    if slips.carries_line_numbers(old, text):
        return line_numbers_error("old")
    near = edit.closest(text, old)
    if not near:
        return ShelfError("not_found", f"Nothing in {file.path} is like old. Read the file, and quote it exactly.")
    rows = page.numbered("".join(lines.split(text)[near.start : near.stop]), near.start + 1)
    body = "\n".join(whole_lines((clip(row, 1000) for row in rows), BODY_BYTES // 2))
    message = f"old is not in {file.path}. The closest lines follow: quote them exactly, without their numbers."
    return ShelfError("not_found", message, body=body)
