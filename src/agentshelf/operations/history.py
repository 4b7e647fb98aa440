"""Telling the past: lists of changes, and their diffs."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import TypeVar

from agentshelf import paths
from agentshelf.access.past import Effect
from agentshelf.access.rights import Place
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.globs import EVERYTHING, Glob, compile_glob, has_magic
from agentshelf.operations import blame
from agentshelf.operations.checks import check_range
from agentshelf.operations.listing import clean_pattern
from agentshelf.operations.missing import not_found
from agentshelf.records import BODY_BYTES, HistoryEntry, HistoryResult
from agentshelf.storage.history import ALL_CHANGES, Revision, Selection
from agentshelf.text import diff
from agentshelf.text.display import clip, moment, one_line, series, whole_lines

T = TypeVar("T")

PAGE_CHANGES = 50
_PAGE_DIFF_ROWS = 2000
_REASON_SHOWN = 300
_DIFF_ROW_BYTES = 10_000


async def file_history(
    view: View, path: str | None, change: int | None, offset: int, line: int | None, selection: Selection
) -> HistoryResult:
    check_range("offset", offset)
    if change is not None:
        if line is not None or selection != ALL_CHANGES:
            raise ShelfError(
                "bad_argument", "change shows one diff, so it cannot go with line, by or since. Leave it out."
            )
        return await _diff_page(view, path, change, offset)
    chosen = revisions(view, path, selection) if line is None else _of_line(view, path, line, selection)
    found = await entries(view, await _window(chosen, offset, PAGE_CHANGES + 1))
    count = len(whole_lines(map(history_row, found[:PAGE_CHANGES]), BODY_BYTES))
    undone = [f"{each.change} (by {each.undone_by})" for each in found[:count] if each.undone_by]
    return HistoryResult(
        entries=tuple(found[:count]),
        count=count,
        next_offset=offset + count if count < len(found) else None,
        notes=(f"Already undone: {series(list(dict.fromkeys(undone)), most=20)}.",) if undone else (),
    )


async def _of_line(view: View, path: str | None, line: int, selection: Selection) -> AsyncGenerator[Revision]:
    if not path:
        raise ShelfError("bad_argument", "line is a line of one file. Give that file's path too.")
    changes = await blame.changes_of_line(view, path, line)
    async for revision in view.past.of_file(
        await view.place(path, "read"), selection.between(min(changes), max(changes))
    ):
        if revision.change in changes and revision.blob is not None:
            yield revision


async def revisions(view: View, path: str | None, selection: Selection = ALL_CHANGES) -> AsyncGenerator[Revision]:
    """The history of a file, folder or glob, newest first. A move shows once, at its new path if that is chosen.

    Over the whole store, the path is taken from the top of every tree.
    """
    past, clean = view.past, paths.parse_pattern(path or "")
    if view.access.sees_all_trees and clean:
        async for revision in _in_every_tree(view, clean, selection):
            yield revision
        return
    chosen = await choose(view, path)
    if isinstance(chosen, Place):
        async for revision in past.of_file(chosen, selection):
            yield revision
        return
    # As a glob, a folder would be looked for among all the revisions of the folder above it.
    folder = None if has_magic(clean) else view.access.mount_of(clean)
    found = past.at_or_under([folder], selection) if folder and folder.inner else past.of_glob(chosen, selection)
    async for revision in found:
        if not (revision.moved_out and revision.other and chosen.matches(past.place(revision, revision.other).key)):
            yield revision


async def _in_every_tree(view: View, pattern: str, selection: Selection) -> AsyncIterator[Revision]:
    mounts = view.access.agent.shared
    # A name such as app/[id]/page.tsx is taken as it stands, if any tree has ever had it.
    is_glob = has_magic(pattern) and not await anext(
        view.past.at_or_under([Place(m, pattern) for m in mounts], ALL_CHANGES), None
    )
    glob = compile_glob(pattern, literal=0 if is_glob else pattern.count("/") + 1, covering=True)
    literal = glob.prefix.removesuffix("/") if is_glob else pattern
    places = [Place(mount, literal) for mount in mounts]
    async for revision in (
        view.past.at_or_under(places, selection) if literal else view.past.of_glob(EVERYTHING, selection)
    ):
        shown_at_other_end = revision.moved_out and revision.other and glob.matches(paths.fold(revision.other))
        if glob.matches(revision.key) and not shown_at_other_end:
            yield revision


async def by_change(
    view: View, path: str | None, selection: Selection, limit: int | None, *, most_files: int | None = None
) -> AsyncIterator[list[Revision]]:
    """The same, a change at a time. Of a change to more than `most_files`, the rest are not read."""
    change: list[Revision] = []
    shown, rest = 0, [selection]
    while rest:
        async with aclosing(revisions(view, path, rest.pop())) as newest_first:
            async for revision in newest_first:
                if change and revision.change != change[0].change:
                    yield change
                    change, shown = [], shown + 1
                    if shown == limit:
                        return
                change.append(revision)
                if len(change) == most_files:
                    rest.append(replace(selection, before=revision.change))
                    break
    if change:
        yield change


async def choose(view: View, path: str | None) -> Place | Glob:
    """What a caller means by a path that may name a file, a folder or a glob, of now or of the past."""
    clean = clean_pattern(view, path or "**")
    if clean in ("", "**"):
        return EVERYTHING
    found = view.access.mount_of(clean)
    if not found or not found.inner:
        return await view.glob(clean, covering=True)
    if found.mount.folder and not found.mount.folder.is_dir():
        return found if await view.past.latest(found) else compile_glob(clean, covering=True)
    if await view.is_folder(clean):
        return await view.glob(clean, covering=True)
    if view.access.may(found, "read") or not has_magic(clean):
        place = await view.place(clean, "read")
        await view.catch_up([place])
        last = await view.past.latest(place)
        if last or (await view.locate([place]))[0].kind == "file":
            return place
    glob = await view.glob(clean, covering=True)
    if has_magic(clean) or (await anext(view.past.of_glob(Glob(f"{found.key}/", glob.matches)), None)) is not None:
        return glob
    raise await not_found(view, found)


async def entries(view: View, found: Sequence[Revision]) -> list[HistoryEntry]:
    undone = await view.past.undone(found)
    return [entry(view, revision, undone.get(revision)) for revision in found]


def entry(view: View, revision: Revision, undone_by: int | None = None) -> HistoryEntry:
    action = "create" if revision.action == "baseline" else revision.action
    path = view.past.place(revision).path
    why = (revision.reason, revision.client)
    return HistoryEntry(revision.change, revision.time, revision.author, action, path, *why, undone_by)


def history_row(entry: HistoryEntry) -> str:
    reason = clip(one_line(entry.reason or ""), _REASON_SHOWN)
    return f"{entry.change}\t{moment(entry.time)}\t{one_line(entry.author)}\t{entry.action}\t{entry.path}\t{reason}"


async def effect_rows(view: View, effect: Effect) -> list[str]:
    """The diff of what a change did to one file."""
    past = view.past
    before, after = (side and past.place(side).path for side in (effect.before, effect.after))
    if before and after and effect.before and effect.after and effect.before.version == effect.after.version:
        return diff.of_files(before, b"", after, b"")
    old, new = await past.bytes_of(effect.before), await past.bytes_of(effect.after)
    return await asyncio.to_thread(diff.of_files, before or after or "", old, after or before or "", new)


async def revision_rows(view: View, revision: Revision) -> list[str]:
    effect = await view.past.effect(revision)
    return (
        await effect_rows(view, effect)
        if effect
        else [f"What came before {view.past.place(revision).path} was pruned."]
    )


async def _diff_page(view: View, path: str | None, change: int, offset: int) -> HistoryResult:
    check_range("change", change)
    effects = await view.past.effects(change)
    revision = effects[0].revision
    if path:
        chosen = await choose(view, path)
        keys = (
            {r.key async for r in view.past.of_file(chosen) if r.change == change} if isinstance(chosen, Place) else ()
        )

        def is_chosen(side: Revision) -> object:
            if isinstance(chosen, Place):
                return side.tree == chosen.mount.tree and paths.fold(side.path) in keys
            return chosen.matches(view.past.place(side).key)

        effects = [effect for effect in effects if any(map(is_chosen, filter(None, (effect.before, effect.after))))]
        if not effects:
            raise ShelfError(
                "not_found", f"Change {change} did not touch {clip(path)}. Leave path out to see all of it."
            )

    async def rows() -> AsyncGenerator[str]:
        for effect in effects:
            for row in await effect_rows(view, effect):
                yield clip(row, _DIFF_ROW_BYTES)

    found = await _window(rows(), offset, _PAGE_DIFF_ROWS + 1)
    page = whole_lines(found[:_PAGE_DIFF_ROWS], BODY_BYTES)
    why = f": {clip(one_line(revision.reason), _REASON_SHOWN)}" if revision.reason else "."
    return HistoryResult(
        diff="\n".join(page),
        count=len(page),
        next_offset=offset + len(page) if len(page) < len(found) else None,
        notes=(f"By {one_line(revision.author)} at {moment(revision.time)}{why}",),
    )


async def _window(items: AsyncGenerator[T], offset: int, most: int) -> list[T]:
    found: list[T] = []
    async with aclosing(items):
        async for item in items:
            offset -= 1
            found += [item] * (offset <= 0)
            if len(found) == most:
                break
    return found
