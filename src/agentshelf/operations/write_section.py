"""Replacing one section of a file, or appending to it. Writers of different sections never clash."""

from contextlib import aclosing
from dataclasses import dataclass
from functools import partial

from agentshelf.access.draft import Draft, make_change
from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.offload import Job
from agentshelf.operations import sections
from agentshelf.operations.advice import UNCHANGED, escaped_line_ends, way_back
from agentshelf.operations.checks import check_text, exact_text, line_numbers_error
from agentshelf.operations.conflict import ChangedSinceError, StaleError
from agentshelf.operations.missing import not_found
from agentshelf.records import WriteResult
from agentshelf.storage.commit import Lineage
from agentshelf.storage.history import Revision
from agentshelf.storage.trees.tree import File
from agentshelf.text import costs, diff, encoding, lines, mistakes
from agentshelf.text.diff import Hunk
from agentshelf.text.display import counted, one_line, series
from agentshelf.text.merge import OverlapError, merge
from agentshelf.text.sections import Section, Sectioned

_REVISIONS_SEARCHED = 200
_BYTES_SEARCHED = 32 * 2**20


@dataclass(frozen=True, slots=True)
class SectionWrite:
    """What a caller asks to have written in the section `name`. `version` is that section's."""

    name: str
    content: str
    version: str | None = None
    append: bool = False
    merge: bool = False


@dataclass(frozen=True, slots=True)
class _Base:
    """A section's text at a stale version, and who has changed that section since, in order."""

    text: str
    authors: list[str]


@dataclass(frozen=True, slots=True)
class _Written:
    """A file's new bytes, and what to tell the caller.

    Attributes:
        version: The section's new version, if the caller knows all its text.
        others: After a merge, the diff of what others had done.
        loss: A sentence on the lines that were dropped, if that is most of them.
    """

    path: str
    data: bytes
    touched: Hunk
    notes: list[str]
    version: str | None = None
    others: str | None = None
    loss: str | None = None


async def write_section(view: View, path: str, request: SectionWrite, reason: str | None) -> WriteResult:
    """Write a section as a change of its own. Either way it needs the rights of an edit."""
    sections.check_name(request.name)
    check_text(content=request.content, reason=reason)
    place = await view.place(path, "change")
    try:
        change, written = await _write_or_merge(view, place, request, reason)
    except StaleError as stale:
        if stale.current is None:
            raise await not_found(view, place) from None
        raise await _conflict(view, place, request, stale.current, stale.overlap) from None
    notes = written.notes + escaped_line_ends("content", request.content)
    if change is None:
        notes.append(UNCHANGED)
    elif written.loss:
        notes.append(f"{written.loss} {way_back(view, change)}")
    return WriteResult(
        path=written.path,
        change=change,
        version=written.version,
        merged=written.others is not None or None,
        diff=written.others or "",
        notes=tuple(notes),
    )


async def _write_or_merge(
    view: View, place: Place, request: SectionWrite, reason: str | None
) -> tuple[int | None, _Written]:
    job = Job(view.access.author, may_give_up=not request.append)
    write = partial(_write, job=job, place=place, request=request)
    try:
        return await make_change(view, [place.mount], reason, write, job=job)
    except StaleError as stale:
        if stale.current is None or request.append or not request.merge:
            raise
        # History is searched while other writers go on.
        base = await _base_of(view, job, place, request)
        if base is None:
            raise
    return await make_change(view, [place.mount], reason, partial(write, base=base.text), job=job)


async def _write(draft: Draft, job: Job, place: Place, request: SectionWrite, base: str | None = None) -> _Written:
    old = await draft.read(place)
    if old is None:
        raise StaleError(None)
    draft.check_size(place, old, len(request.content))
    cost = costs.of_reading_lines(old.data, old.data, request.content)
    if base is not None:
        cost += costs.of_aligning(base, old.data, base, request.content)
    written = await job.run(cost, _rewritten, draft.view.store.secret, old, request, base)
    draft.put(place, old, written.data, "edit", Lineage(touched=[written.touched]))
    return written


def _rewritten(secret: bytes, old: File, request: SectionWrite, base: str | None) -> _Written:
    decoded = exact_text(old.path, old.data)
    before = Sectioned.of(decoded.text)
    section = sections.find_section(old.path, before, request.name)
    if mistakes.carries_line_numbers(request.content, before.text(section)):
        raise line_numbers_error("content")
    is_stale = bool(request.version) and request.version != sections.version_of(secret, before, section)
    if is_stale and base is None:
        raise StaleError(old)
    if request.append:
        text, touched = before.appended(section, request.content)
        return _Written(old.path, decoded.encode(text), touched, _swallowed(section, Sectioned.of(text), touched))
    if not request.version:
        message = (
            f"The section {section.heading} of {old.path} already exists."
            " Read it with section and pass its version, or set append."
        )
        raise ShelfError("exists", message)

    content, notes, others = request.content, [], None
    if before.lacks_heading(section, content):
        heading = "".join(before.lines[section.heading.start : section.heading.end])
        content = lines.finished(heading, "\n") + content
        notes.append(f"content had no heading of that level, so {section.heading} was kept above it.")
    if is_stale and base is not None:
        content, others = _merged(old, base, before.text(section), content)
    text, touched = before.replaced(section, content)
    after = Sectioned.of(text)
    return _Written(
        old.path,
        decoded.encode(text),
        touched,
        notes + _swallowed(section, after, touched),
        _version_if_all_sent(secret, after, touched),
        others,
        _loss(before.text(section), content),
    )


def _merged(file: File, base: str, current: str, content: str) -> tuple[str, str]:
    """`content` with what others did to the section, and the diff of that."""
    ending = lines.ending_near(current, 0)
    sent = lines.with_endings(lines.finished(content, "\n"), ending)
    try:
        merged = merge(lines.with_endings(base, ending), lines.with_endings(current, ending), sent)
    except OverlapError as overlap:
        raise StaleError(file, overlap) from None
    return merged, _diff(file.path, sent, merged)


def _version_if_all_sent(secret: bytes, after: Sectioned, touched: Hunk) -> str | None:
    """The version of the section that now stands there. A heading of a higher level takes in text that was not sent."""
    first = next((heading for heading in after.headings if heading.start >= touched.new_start), None)
    if first is None or after.section(first).text_end > touched.new_end:
        return None
    return sections.version_of(secret, after, after.section(first))


def _swallowed(section: Section, after: Sectioned, touched: Hunk) -> list[str]:
    """A note if the next heading is a heading no more."""
    following = section.following
    if following is None:
        return []
    start = following.start + touched.new_end - touched.end
    if any(heading.start == start for heading in after.headings):
        return []
    return [f"content leaves a code block or comment open, so {following} is now inside that. Close it with an edit."]


def _loss(old: str, content: str) -> str | None:
    had = lines.split(old)
    dropped = mistakes.dropped_lines(had, lines.split(content))
    if 2 * len(dropped) <= len(had):
        return None
    return f"This dropped {len(dropped):,} of the section's {counted(len(had), 'line')}."


async def _conflict(
    view: View, place: Place, request: SectionWrite, current: File, overlap: OverlapError | None
) -> ShelfError:
    job, cost = Job(view.access.author), costs.of_reading_lines(current.data)
    heading, text, version = await job.run(cost, _as_it_is, view.store.secret, current, request.name)
    what = f"section {heading} of {current.path}"
    if request.version == current.version:
        return ShelfError("conflict", f"That is the whole file's version. Read the {what}, and pass its own.")
    base = await _base_of(view, job, place, request)
    if base is None:
        return ShelfError("conflict", f"That is not the version of the {what}. Read that section again.")
    summary = f"The {what} was changed by {series(base.authors) or 'someone'} since that version"
    summary += ", and that overlaps your change." if overlap else "."
    changes = await job.run(costs.of_aligning(base.text, text), _diff, current.path, base.text, text)
    return ChangedSinceError(current.path, summary, changes, version)


def _as_it_is(secret: bytes, file: File, name: str) -> tuple[str, str, str]:
    """A section's heading, text and version."""
    now = Sectioned.of(exact_text(file.path, file.data).text)
    section = sections.find_section(file.path, now, name)
    return str(section.heading), now.text(section), sections.version_of(secret, now, section)


def _section_in(secret: bytes, data: bytes | None, name: str) -> tuple[str | None, str]:
    """A section's version and text, if these bytes have it."""
    text = Sectioned.of(encoding.text_of(data or b""))
    found = text.named(name)
    if len(found) != 1:
        return None, ""
    section = text.section(found[0])
    return sections.version_of(secret, text, section), text.text(section)


async def _base_of(view: View, job: Job, place: Place, request: SectionWrite) -> _Base | None:
    """Look for the section at the caller's version in the file's latest revisions."""
    await view.record_outside_changes([place])
    revisions = await _latest_revisions(view, place)
    secret = view.store.secret
    authors: dict[str, None] = {}
    later: tuple[str | None, str] | None = None
    async with aclosing(view.past.going_back(revisions)) as past:
        for revision in revisions:
            data = await anext(past)
            version, text = await job.run(costs.of_reading_lines(data), _section_in, secret, data, request.name)
            if later and later[0] != version:
                authors[later[1]] = None
            if version == request.version:
                return _Base(text, list(reversed(authors)))
            later = (version, one_line(revision.author))
    return None


async def _latest_revisions(view: View, place: Place) -> list[Revision]:
    """Those of the file that is at a place, newest first, as many as may be searched."""
    found: list[Revision] = []
    size = 0
    async for revision in view.past.of_file(place):
        is_another_file = bool(found) and revision.file != found[0].file
        if is_another_file or len(found) == _REVISIONS_SEARCHED or size > _BYTES_SEARCHED:
            break
        if revision.blob is not None:
            found.append(revision)
            size += revision.size or 0
    return found


def _diff(path: str, old: str, new: str) -> str:
    """The diff of a section. Its lines count from the heading."""
    return "\n".join(diff.unified(old, new, f"a/{path} (section)", f"b/{path} (section)"))
