"""Replacing quoted text. The edit is made to the file as it is under the write lock, so others cannot make it fail."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

from agentshelf import paths
from agentshelf.access.draft import Draft, make_change, too_large
from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.offload import Job
from agentshelf.operations.advice import UNCHANGED, escaped_line_ends
from agentshelf.operations.checks import check_text, exact_text, line_numbers_error
from agentshelf.operations.edit_requests import Edit
from agentshelf.operations.last_writer import explain_miss
from agentshelf.operations.missing import not_found
from agentshelf.records import EditResult
from agentshelf.storage.commit import Lineage
from agentshelf.storage.trees.tree import File
from agentshelf.text import costs, forgiving, lines, mistakes, page, splicing
from agentshelf.text.diff import Hunk
from agentshelf.text.display import clip, series
from agentshelf.text.splicing import Splice

MOST_PLACES = 100_000
_PLACES_NAMED = 10
_PLACE_SECONDS = 3e-6
# The looser search goes through the lines for each width of a tab, and the hint for each of a few quoted lines.
_SECOND_LOOK_PASSES = 4
_FORGIVEN = "matched only once spaces, tabs, quotes and Unicode form were set aside. The file's indentation is kept."


@dataclass(frozen=True, slots=True)
class _Step:
    """An edit whose place is known. `label` starts its errors, if it is one of a list."""

    edit: Edit
    place: Place
    label: str = ""


@dataclass(frozen=True, slots=True)
class _Loose:
    """Where an edit that quotes its text loosely was found, and how that text is spelt in the file.

    It has a `fingerprint` of the file's text. The texts themselves, for a long list of edits, would fill the memory.
    """

    splice: Splice
    spelling: str
    fingerprint: bytes

    def find(self, path: str, text: str) -> list[Splice]:
        if _fingerprint(text) == self.fingerprint:
            return [self.splice]
        return _exact_places(path, text, self.spelling, self.splice.new, everywhere=False)


class _Result(NamedTuple):
    """What the edits made of the file at `path`."""

    path: str
    data: bytes
    touched: list[Hunk]
    replaced: int


class MissError(Exception):
    """Leaves the transaction, so that the slow second look is taken while other writers go on.

    Attributes:
        index: That of the edit which missed.
        text: The text in which it missed, or None if there is no file.
        files: The files as they were before the first edit.
    """

    def __init__(self, index: int, text: str | None, files: Mapping[Place, File | None]) -> None:
        self.index = index
        self.text = text
        self.files = files


class _Edited:
    """A file on its way through a list of edits. `touched` says where its `text` may differ from what `file` holds."""

    def __init__(self, file: File) -> None:
        self.file = file
        self._decoded = exact_text(file.path, file.data)
        self.text = self._decoded.text
        self.touched: list[Hunk] = []
        self.replaced = 0

    def splice(self, splices: Sequence[Splice]) -> None:
        text = splicing.apply(self.text, splices)
        self.touched = splicing.touched_by_both(self.touched, splicing.touched_lines(self.text, splices, text))
        self.text = text
        self.replaced += len(splices)

    def result(self) -> _Result:
        return _Result(self.file.path, self._decoded.encode(self.text), self.touched, self.replaced)


async def edit_files(view: View, edits: Sequence[Edit], reason: str | None, *, is_list: bool) -> EditResult:
    """Make edits in order, as one change or not at all. If they came as a list, an error says which one failed."""
    check_text(reason=reason)
    steps = await _steps(view, edits, is_list)
    mounts = list(dict.fromkeys(step.place.mount for step in steps))
    job = Job(view.access.author)
    forgiven: dict[int, _Loose] = {}

    async def attempt() -> tuple[int | None, list[_Result]]:
        operation = partial(_draft, steps=steps, forgiven=forgiven, job=job)
        return await make_change(view, mounts, reason, operation, job=job)

    try:
        try:
            change, edited = await attempt()
        except MissError as miss:
            # Such a place is known by its spelling in the file, which holds wherever other writers have pushed it.
            cost = _cost_of_forgiving(steps, miss.files)
            forgiven = await job.run(cost, _loose_places, steps, miss.files, view.store.limits.file_bytes)
            change, edited = await attempt()
    except MissError as miss:
        with _labelled(steps[miss.index].label):
            raise await _explain(view, job, steps[miss.index], miss) from None
    notes = []
    if forgiven and is_list:
        notes.append(f"In edit {series([index + 1 for index in forgiven])}, old {_FORGIVEN}")
    elif forgiven:
        notes.append(f"old {_FORGIVEN}")
    notes += _escaped_line_ends(edits, is_list)
    if change is None:
        notes.append(UNCHANGED)
    return EditResult(
        path=edited[0].path,
        change=change,
        replaced=sum(each.replaced for each in edited),
        files=len(edited) if is_list else None,
        paths=tuple(each.path for each in edited),
        notes=tuple(notes),
    )


async def edit(draft: Draft, place: Place, old: str, new: str, everywhere: bool = False) -> None:
    """Put an edit in a draft. Raises `MissError` unless the file holds exactly `old`."""
    await _draft(draft, [_Step(Edit(place.path, old, new, everywhere), place)], {}, Job(draft.view.access.author))


async def _steps(view: View, edits: Sequence[Edit], is_list: bool) -> list[_Step]:
    """The edits with their places. All that mean one file get one place, however they spell it."""
    steps = []
    by_spelling: dict[str, Place] = {}
    by_file: dict[tuple[str, str], Place] = {}
    for number, each in enumerate(edits, 1):
        label = f"Edit {number} of {len(edits)} failed, so none was made. " if is_list else ""
        with _labelled(label):
            check_text(old=each.old, new=each.new)
            if not each.old:
                message = "old is empty. Quote the text to replace, or append to add to the end."
                raise ShelfError("bad_argument", message)
            if each.path not in by_spelling:
                place = await view.place(each.path, "change")
                first = by_file.setdefault((place.mount.tree, paths.fold(place.real)), place)
                if first.target != place.target:
                    message = f"{first.path} and {place.path} differ only in case or form. Edit them in two calls."
                    raise ShelfError("ambiguous", message)
                by_spelling[each.path] = first
        steps.append(_Step(each, by_spelling[each.path], label))
    return steps


async def _draft(draft: Draft, steps: Sequence[_Step], forgiven: dict[int, _Loose], job: Job) -> list[_Result]:
    """Put the edits in a draft, as one step for each file."""
    files: dict[Place, File | None] = {}
    for step in steps:
        if step.place not in files:
            with _labelled(step.label):
                files[step.place] = await draft.read(step.place)
    edited = await job.run(_cost(steps, files), _apply, steps, files, draft.view.store.limits.file_bytes, forgiven)
    last_steps = {step.place: step for step in steps}
    for (place, file), each in zip(files.items(), edited, strict=True):
        with _labelled(last_steps[place].label):
            draft.put(place, file, each.data, "edit", Lineage(touched=each.touched))
    return edited


def _cost(steps: Sequence[_Step], files: Mapping[Place, File | None]) -> float:
    """The seconds that `_apply` takes at worst."""
    data = {place: file.data if file else b"" for place, file in files.items()}
    one_pass = {place: costs.of_splitting(each) for place, each in data.items()}
    has_cr = {place: b"\r" in each for place, each in data.items()}
    growth: dict[Place, int] = {}
    seconds = 0.0
    for step in steps:
        wanted, place = step.edit, step.place
        places = 1
        if wanted.all and place in growth:
            # An earlier edit may have made more of them.
            places = min(MOST_PLACES, (len(data[place]) + growth[place]) // len(wanted.old))
        elif wanted.all:
            places = min(MOST_PLACES, data[place].count(wanted.old.encode()))
        growth[place] = growth.get(place, 0) + places * len(wanted.new)
        seconds += one_pass[place] + places * _PLACE_SECONDS + growth[place] * costs.BYTE_SECONDS
        if has_cr[place]:
            # With mixed line ends, the lines that stay are looked for.
            seconds += costs.of_aligning(wanted.old, wanted.new)
    return seconds


def _cost_of_forgiving(steps: Sequence[_Step], files: Mapping[Place, File | None]) -> float:
    one_pass = {place: costs.of_comparing(file.data if file else None) for place, file in files.items()}
    return sum(
        _SECOND_LOOK_PASSES * one_pass[step.place] + costs.of_aligning(step.edit.old, step.edit.new) for step in steps
    )


def _loose_places(steps: Sequence[_Step], files: Mapping[Place, File | None], file_bytes: int) -> dict[int, _Loose]:
    """Give each edit that misses a second look. Returns where those edits were found, by index."""
    forgiven: dict[int, _Loose] = {}
    _apply(steps, files, file_bytes, forgiven, forgive=True)
    return forgiven


def _apply(
    steps: Sequence[_Step],
    files: Mapping[Place, File | None],
    file_bytes: int,
    forgiven: dict[int, _Loose],
    *,
    forgive: bool = False,
) -> list[_Result]:
    """What the edits make of the files, in the order of `files`.

    `forgiven` has the places of those edits that quote their text loosely, by index. With `forgive`, each edit that
    misses gets a second look, and is added there.
    """
    edited: dict[Place, _Edited] = {}
    for index, step in enumerate(steps):
        place, wanted = step.place, step.edit
        file = files[place]
        if file is None:
            raise MissError(index, None, files)
        with _labelled(step.label):
            if place not in edited:
                edited[place] = _Edited(file)
            now = edited[place]
            if index in forgiven:
                splices = forgiven[index].find(file.path, now.text)
            else:
                splices = _exact_places(file.path, now.text, wanted.old, wanted.new, wanted.all)
            if not splices and forgive:
                loose = _forgiven(file.path, now.text, wanted.old, wanted.new)
                if loose:
                    forgiven[index] = loose
                    splices = [loose.splice]
            if not splices:
                raise MissError(index, now.text, files)
            # Before the text is built, as many places times a long `new` could fill the memory.
            growth = sum(len(splice.new) // 2 - (splice.end - splice.start) for splice in splices)
            if len(now.text) + growth > max(file_bytes, len(file.data)):
                raise too_large(place.path, file_bytes)
            now.splice(splices)
    return [each.result() for each in edited.values()]


@contextmanager
def _labelled(label: str) -> Iterator[None]:
    """Put `label` before the message of any `ShelfError` that the block raises."""
    try:
        yield
    except ShelfError as error:
        if not label:
            raise
        raise ShelfError(error.code, label + error.message, body=error.body) from None


async def _explain(view: View, job: Job, step: _Step, miss: MissError) -> ShelfError:
    file = miss.files[step.place]
    if file is None or miss.text is None:
        return await not_found(view, step.place)
    cost = _SECOND_LOOK_PASSES * costs.of_comparing(miss.text)
    error = await job.run(cost, _missed, file.path, miss.text, step.edit.old)
    return await explain_miss(view, step.place, file, step.edit.old, error)


def _escaped_line_ends(edits: Sequence[Edit], is_list: bool) -> list[str]:
    """A note on the first edit that brings escaped line ends to text that had none."""
    for number, each in enumerate(edits, 1):
        notes = escaped_line_ends(f"In edit {number}, new" if is_list else "new", each.new)
        if notes and "\\n" not in each.old:
            return notes
    return []


def _exact_places(path: str, text: str, old: str, new: str, everywhere: bool) -> list[Splice]:
    most = MOST_PLACES if everywhere else _PLACES_NAMED
    splices = list(islice(splicing.find(text, old, new, overlapping=not everywhere), most + 1))
    if len(splices) > 1 and not everywhere:
        raise ShelfError("ambiguous", f"old {_appears(path, text, splices)}. Quote more of it, or set all.")
    if len(splices) > MOST_PLACES:
        message = f"old appears over {MOST_PLACES:,} times in {path}, the most for one edit. Quote more of it."
        raise ShelfError("too_large", message)
    return splices


def _forgiven(path: str, text: str, old: str, new: str) -> _Loose | None:
    splices = forgiving.find(text, old, new)
    if not splices:
        return None
    if len(splices) > 1:
        where = _appears(path, text, splices)
        raise _missed(path, text, old, f"With other quotes or spacing, old {where}.")
    (splice,) = splices
    return _Loose(splice, text[splice.start : splice.end], _fingerprint(text))


def _fingerprint(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()


def _appears(path: str, text: str, splices: list[Splice]) -> str:
    numbers = list(dict.fromkeys(splicing.line_number(text, splice.start) for splice in splices[:_PLACES_NAMED]))
    where = f"more than once on line {numbers[0]}" if len(numbers) == 1 else f"on lines {series(numbers, most=10)}"
    further = ", and further on" if len(splices) > _PLACES_NAMED else ""
    return f"appears {where} of {path}{further}"


def _missed(path: str, text: str, old: str, said: str | None = None) -> ShelfError:
    if mistakes.carries_line_numbers(old, text):
        return line_numbers_error("old")
    said = said or f"old is not in {path}."
    if mistakes.has_escaped_line_ends(old):
        said += " It has \\n as two characters, where you may mean a real line end."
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
