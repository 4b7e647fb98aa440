"""Reading history: lists of changes, and their diffs."""

from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing
from dataclasses import replace
from datetime import datetime, tzinfo

from agentshelf import paths
from agentshelf.access.past import Effect, Past
from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.globs import EVERYTHING, Glob, compile_glob, has_magic
from agentshelf.offload import Job
from agentshelf.operations import blame
from agentshelf.operations.checks import check_range, check_text
from agentshelf.operations.listing import clean_pattern
from agentshelf.operations.missing import not_found
from agentshelf.records import Change, ChangedFile, HistoryEntry
from agentshelf.storage.history import ALL_CHANGES, Revision, Selection
from agentshelf.text import costs, diff
from agentshelf.text.display import clip
from agentshelf.text.moments import read_moment

DIFF_ADVICE = "Ask for one path, or read the file as it was after each of the two changes."


def select(
    zone: tzinfo | None,
    by: str | None = None,
    client: str | None = None,
    since: str | int | datetime | None = None,
    until: str | int | datetime | None = None,
) -> Selection:
    """The changes that a caller's filters mean. A date with no zone of its own is in `zone`."""
    check_text(by=by, client=client)
    selection = Selection(by or None, client or None, read_moment(since or 0, zone))
    if until is None or until == "":
        return selection
    return selection.up_to(read_moment(until, zone))


async def log(
    view: View, path: str | None, selection: Selection, limit: int | None, *, patch: bool
) -> AsyncIterator[Change]:
    """The history of a file, folder or glob, a change at a time and newest first."""
    if limit is not None:
        check_range("limit", limit)
    async for change in by_change(view, path, selection, limit):
        undone = await view.past.undone(change)
        files = [await _changed_file(view, revision, undone.get(revision), patch) for revision in change]
        first = change[0]
        yield Change(first.change, first.time, first.author, first.client, first.reason, tuple(files))


async def _changed_file(view: View, revision: Revision, undone_by: int | None, patch: bool) -> ChangedFile:
    shown = entry(view.past, revision)
    other = view.past.place(revision, revision.other).path if revision.other else None
    return ChangedFile(
        shown.action,
        shown.path,
        revision.tree,
        revision.path,
        moved_from=other if revision.moved_in else None,
        moved_to=other if revision.moved_out else None,
        undone_by=undone_by,
        diff="\n".join(await _revision_rows(view, revision)) if patch else None,
    )


def selected(
    view: View, path: str | None, line: int | None, selection: Selection, *, is_awaited: bool = False
) -> AsyncGenerator[Revision]:
    """The history of a file, folder or glob, or of one `line` of a file."""
    if line is None:
        return revisions(view, path, selection, is_awaited=is_awaited)
    return revisions_of_line(view, path, line, selection)


async def revisions_of_line(view: View, path: str | None, line: int, selection: Selection) -> AsyncGenerator[Revision]:
    """The revisions that made a line of a file as it is now, newest first."""
    if not path:
        raise ShelfError("bad_argument", "line is a line of one file. Give that file's path too.")
    changes = await blame.changes_of_line(view, path, line)
    place = await view.place(path, "read")
    async for revision in view.past.of_file(place, selection.between(min(changes), max(changes))):
        if revision.change in changes and revision.blob is not None:
            yield revision


async def revisions(
    view: View, path: str | None, selection: Selection = ALL_CHANGES, *, is_awaited: bool = False
) -> AsyncGenerator[Revision]:
    """The history of a file, folder or glob, newest first. A move shows once, at its new path if that is chosen.

    Over the whole store, the path is taken from the top of every tree. Reading a file must add no row, so a baseline
    shows only in its own file's history, and only once that file has changed.

    If a change `is_awaited`, the path may be of a file that is yet to come, and all baselines are given.
    """
    past = view.past
    view.access.check_not_on_disk(path or "")
    clean = paths.parse_pattern(path or "")
    changes_only = replace(selection, baselines=is_awaited)
    if view.access.sees_all_trees and clean:
        async for revision in _in_every_tree(view, clean, changes_only):
            yield revision
        return
    chosen = await place_or_glob(view, path, may_be_new=is_awaited)
    if isinstance(chosen, Place):
        async for revision in past.of_file(chosen, selection):
            if is_awaited or revision.action != "baseline" or revision != await past.latest(chosen):
                yield revision
        return
    # As a glob, a folder would be looked for among all the revisions of the folder above it.
    folder = None if has_magic(clean) else view.access.mount_of(clean)
    if folder and folder.inner:
        found = past.at_or_under([folder], changes_only)
    else:
        found = past.of_glob(chosen, changes_only)
    async with aclosing(found):
        async for revision in found:
            moved_away = revision.moved_out and revision.other
            if not (moved_away and chosen.matches(past.place(revision, revision.other).key)):
                yield revision


async def _in_every_tree(view: View, pattern: str, selection: Selection) -> AsyncIterator[Revision]:
    mounts = view.access.agent.shared
    # A name such as app/[id]/page.tsx is taken as it stands, if any tree has ever had it.
    is_glob = has_magic(pattern)
    if is_glob:
        as_name = view.past.at_or_under([Place(mount, pattern) for mount in mounts], ALL_CHANGES)
        is_glob = await anext(as_name, None) is None
    if is_glob:
        glob = compile_glob(pattern, covering=True)
        fixed_start = glob.prefix.removesuffix("/")
    else:
        glob = compile_glob(pattern, literal=pattern.count("/") + 1, covering=True)
        fixed_start = pattern
    if fixed_start:
        found = view.past.at_or_under([Place(mount, fixed_start) for mount in mounts], selection)
    else:
        found = view.past.of_glob(EVERYTHING, selection)
    async for revision in found:
        shown_at_other_end = revision.moved_out and revision.other and glob.matches(paths.fold(revision.other))
        if glob.matches(revision.key) and not shown_at_other_end:
            yield revision


async def by_change(
    view: View, path: str | None, selection: Selection, limit: int | None, *, most_files: int | None = None
) -> AsyncIterator[list[Revision]]:
    """What `revisions` gives, a change at a time. Of a change to more than `most_files`, the rest are not read."""
    change: list[Revision] = []
    shown = 0
    next_query: Selection | None = selection
    while next_query is not None:
        query, next_query = next_query, None
        async with aclosing(revisions(view, path, query)) as newest_first:
            async for revision in newest_first:
                if change and revision.change != change[0].change:
                    yield change
                    change = []
                    shown += 1
                    if shown == limit:
                        return
                change.append(revision)
                if len(change) == most_files:
                    next_query = replace(selection, before=revision.change)
                    break
    if change:
        yield change


async def place_or_glob(view: View, path: str | None, *, may_be_new: bool = False) -> Place | Glob:
    """What a caller means by a path that may name a file, a folder or a glob, of now or of the past.

    A name that nothing has ever had is `not_found`, unless it `may_be_new`.
    """
    clean = clean_pattern(view, path or "**")
    if clean in ("", "**"):
        return EVERYTHING
    found = view.access.mount_of(clean)
    if not found or not found.inner:
        return await view.glob(clean, covering=True)
    if found.mount.is_missing:
        return found if await view.past.latest(found) else compile_glob(clean, covering=True)
    if await view.is_folder(clean):
        return await view.glob(clean, covering=True)
    if view.access.may(found, "read") or not has_magic(clean):
        place = await view.place(clean, "read")
        await view.record_outside_changes([place])
        last = await view.past.latest(place)
        if last or (await view.locate([place]))[0].kind == "file":
            return place
    glob = await view.glob(clean, covering=True)
    if has_magic(clean) or may_be_new:
        return glob
    once_under_it = view.past.of_glob(Glob(f"{found.key}/", glob.matches))
    if await anext(once_under_it, None) is not None:
        return glob
    raise await not_found(view, found)


async def entries(view: View, found: Sequence[Revision]) -> list[HistoryEntry]:
    """Revisions as the rows of `file_history`, each with the change that undid it, if any."""
    past = view.past
    undone = await past.undone(found)
    return [entry(past, revision, undone.get(revision)) for revision in found]


def entry(past: Past, revision: Revision, undone_by: int | None = None) -> HistoryEntry:
    """One revision as a row of `file_history`."""
    action = "create" if revision.action == "baseline" else revision.action
    path = past.path(revision)
    return HistoryEntry(
        revision.change, revision.time, revision.author, action, path, revision.reason, revision.client, undone_by
    )


async def effect_rows(view: View, effect: Effect, job: Job | None = None) -> list[str]:
    """The diff of what a change did to one file. Diffs that share a `job` share its deadline."""
    past = view.past
    old_path = past.path(effect.before) if effect.before else ""
    new_path = past.path(effect.after) if effect.after else ""
    if effect.before and effect.after and effect.before.version == effect.after.version:
        # The bytes are the same, so they need not be read.
        return diff.of_files(old_path, b"", new_path, b"")
    old = await past.bytes_of(effect.before)
    new = await past.bytes_of(effect.after)
    job = job or Job(view.access.author, DIFF_ADVICE)
    return await job.run(
        costs.of_aligning(old, new), diff.of_files, old_path or new_path, old, new_path or old_path, new
    )


async def _revision_rows(view: View, revision: Revision) -> list[str]:
    effect = await view.past.effect(revision)
    if effect is None:
        return [f"What came before {view.past.path(revision)} was pruned."]
    return await effect_rows(view, effect)


async def effects(view: View, change: int, path: str | None) -> list[Effect]:
    """What a change did to a file, folder or glob, or else to every file."""
    check_range("change", change)
    found = await view.past.effects(change)
    if not path:
        return found
    chosen = await place_or_glob(view, path)
    if isinstance(chosen, Place):
        its_own = view.past.of_file(chosen, ALL_CHANGES.between(change, change))
        keys = {(revision.tree, revision.key) async for revision in its_own}
        found = [effect for effect in found if any((side.tree, side.key) in keys for side in effect.sides)]
    else:
        found = [effect for effect in found if any(chosen.matches(view.past.place(side).key) for side in effect.sides)]
    if not found:
        raise ShelfError("not_found", f"Change {change} did not touch {clip(path)}. Leave path out to see all of it.")
    return found
