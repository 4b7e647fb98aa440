"""Storing what was read from another program's memory. Nothing is replaced, and nothing comes in twice.

History tells what has come in before. So what an agent has since reworded, moved or deleted does not come back, while
an import that was undone can be made again.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from agentshelf.access.draft import Draft
from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.operations.checks import check_text, exact_text, free_name
from agentshelf.records import OWNER
from agentshelf.reports import ImportReport
from agentshelf.storage.history import Selection
from agentshelf.storage.trees.tree import File
from agentshelf.text import encoding, lines
from agentshelf.transfer.importing import (
    BATCH_BYTES,
    BATCH_FILES,
    check_count,
    destination_folder,
    place_for_agent,
    place_under,
    run_batch,
)

_KEPT = "The workspace holds other text there, which is kept. Move that away, or import with --to."
_FENCED_BLOCK_OR_LINE = re.compile(r"^ *(```|~~~).*\n(?:.*\n)*? *\1.*\n|.*\n", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Incoming:
    """A file to bring in, at `name` in the folder that is imported into.

    If another file is there and its text starts with `joins`, the new lines are added to it. With None they never are.
    """

    name: str
    data: bytes
    joins: str | None = None


async def store(
    view: View, files: Iterable[Incoming], to: str, program: str, report: ImportReport, *, dry_run: bool
) -> None:
    """Bring in the files that were read from `program`, and count them in the report."""
    reason = f"import from {program}"
    try:
        for batch in _batches(view, files, to, report):
            work = partial(_draft_batch, batch=batch, reason=reason)
            await run_batch(view, [place for place, _ in batch], reason, work, report, dry_run=dry_run)
    except ShelfError as error:
        report.stopped = error


async def store_sent(view: View, files: Sequence[Incoming], to: str, program: str, *, dry_run: bool) -> ImportReport:
    """The same for one batch that an agent has sent, within its policy."""
    check_text(program=program)
    check_count(len(files))
    top, report, reason = destination_folder(view, to), ImportReport(), f"import from {program}"
    batch = []
    for file in files:
        place = await place_for_agent(view, top, file.name, "change", report)
        if place:
            batch.append((place, file))
    if batch:
        work = partial(_draft_batch, batch=batch, reason=reason)
        await run_batch(view, [place for place, _ in batch], reason, work, report, dry_run=dry_run)
    return report


def _batches(
    view: View, files: Iterable[Incoming], to: str, report: ImportReport
) -> Iterator[list[tuple[Place, Incoming]]]:
    top = destination_folder(view, to)
    batch, total = [], 0
    for file in files:
        try:
            batch.append((place_under(view, top, file.name), file))
        except ShelfError as error:
            report.skipped.append((file.name, error.message))
            continue
        total += len(file.data)
        if len(batch) >= BATCH_FILES or total >= BATCH_BYTES:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


async def _draft_batch(draft: Draft, batch: list[tuple[Place, Incoming]], reason: str) -> ImportReport:
    report = ImportReport()
    for place, file in batch:
        try:
            old = await draft.read(place)
            if old is None:
                await free_name(draft, place)
            data = await _wanted_bytes(draft.view, place, old, file, reason)
            if data is None:
                report.unchanged += 1
            else:
                draft.put(place, old, data, "append" if old else "create")
        except ShelfError as error:
            if error.code == "too_large":
                report.skipped.append((place.path, error.message))
            elif error.code in ("exists", "bad_path", "not_text"):
                report.clashed.append((place.path, error.message))
            else:
                raise
    return report


async def _wanted_bytes(view: View, place: Place, old: File | None, file: Incoming, reason: str) -> bytes | None:
    """What the place is to hold, or None if all of the file has come in already."""
    if old and old.data == file.data:
        return None
    earlier = await _imported_before(view, place, reason)
    if file.data in earlier:
        return None
    decoded = encoding.decode(file.data)
    if file.joins is None or decoded is None:
        if old:
            raise ShelfError("exists", _KEPT)
        return file.data
    text = _plain(decoded.text)
    known = [_plain(encoding.text_of(data)) for data in earlier]
    if old is None:
        return None if known and not _new_lines(text, known) else file.data
    target = exact_text(old.path, old.data)
    present = _plain(target.text)
    if not present.startswith(file.joins):
        raise ShelfError("exists", _KEPT)
    addition = _new_lines(text, [present, *known])
    if not addition:
        return None
    if not (known or file.joins):
        # Another writer's text is there. This one comes whole, as its headings give its lines their sense.
        addition = f"\n{text}" if present.strip() else text
    end = lines.ending_near(target.text, len(target.text)) or "\n"
    return target.encode(lines.finished(target.text, end) + lines.with_endings(addition, end))


async def _imported_before(view: View, place: Place, reason: str) -> list[bytes]:
    """The bytes that each earlier import left at a place, unless it was undone."""
    revisions = []
    for author in {OWNER, view.access.author}:
        theirs = view.past.of_file(place, Selection(author=author))
        revisions += [revision async for revision in theirs if revision.reason == reason]
    if not revisions:
        return []
    undone = await view.past.undone(revisions)
    return [await view.past.bytes_of(revision) or b"" for revision in revisions if revision not in undone]


def _new_lines(text: str, known: list[str]) -> str:
    """The lines of `text` that none of the `known` texts has. A block of code counts as one line."""
    seen = {unit[0].strip() for each in known for unit in _FENCED_BLOCK_OR_LINE.finditer(each)}
    units = [unit[0] for unit in _FENCED_BLOCK_OR_LINE.finditer(text)]
    return "".join(unit for unit in units if unit.strip() and unit.strip() not in seen)


def _plain(text: str) -> str:
    """`text` with LF line ends, also after its last line."""
    return lines.finished(lines.with_endings(text, "\n"), "\n")
