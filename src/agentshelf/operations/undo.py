"""Reversing changes while keeping what was done since."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from agentshelf import paths
from agentshelf.errors import ShelfError
from agentshelf.globs import EVERYTHING
from agentshelf.operations.checks import check_range, check_text
from agentshelf.operations.rework import Held, Outcome, Rework
from agentshelf.records import UndoResult
from agentshelf.store.history import Revision, Selection
from agentshelf.text.display import clip, counted, series
from agentshelf.text.merge import OverlapError, merge_bytes
from agentshelf.view import View
from agentshelf.view.access import Place
from agentshelf.view.draft import Draft
from agentshelf.view.past import Effect


@dataclass(frozen=True, slots=True)
class Reversal:
    """`change` is None after a dry run, and if there was nothing to do."""

    change: int | None
    outcomes: list[Outcome]


async def undo_change(view: View, change: int, reason: str | None) -> UndoResult:
    done = await undo_one(view, change, reason)
    what = series([f"{outcome.verb}d {clip(outcome.path, 200)}" for outcome in done.outcomes], most=4)
    assert done.change is not None
    return UndoResult(change=done.change, notes=(f"This {what}.",))


async def undo_one(view: View, change: int, reason: str | None, *, dry_run: bool = False) -> Reversal:
    check_range("change", change)
    done = await _undo(view, [change], reason or f"undo of change {change}", dry_run)
    if not done.outcomes:
        message = f"There is nothing to undo: the files of change {change} are already as they were before it."
        raise ShelfError("conflict", message)
    return done


async def undo_all(view: View, selection: Selection, reason: str | None, *, dry_run: bool = False) -> Reversal:
    changes = list(dict.fromkeys([r.change async for r in view.past.of_glob(EVERYTHING, selection)]))
    whose = selection.author or selection.client
    if not changes:
        raise ShelfError("not_found", f"There is no change by {whose} in that time. Look at the log.")
    return await _undo(view, changes, reason or f"undo of {counted(len(changes), 'change')} by {whose}", dry_run)


async def _undo(view: View, changes: Sequence[int], reason: str, dry_run: bool) -> Reversal:
    """Reverse changes, given newest first, as one new change."""
    check_text(reason=reason)
    effects = []
    for change in changes:
        found, whole = await view.past.effects(change)
        if not whole:
            message = f"Part of change {change} is out of your reach, so it cannot be undone. Edit the files you see."
            raise ShelfError("denied", message)
        effects += _with_moves_between_trees([effect for effect in found if effect.revision.action != "baseline"])
    mounts = list({view.past.place(side).mount for e in effects for side in (e.before, e.after) if side})

    async def work(draft: Draft) -> list[Outcome]:
        past, rework = draft.view.past, Rework(draft)
        departures = defaultdict(list)
        for mount in mounts:
            for revision in await past.departures(mount, changes[-1]):
                departures[revision.tree, revision.key].append(revision)
        undone = set(changes)
        trails = [_follow(effect, departures, undone) for effect in effects]
        places = [past.place(e.revision, path) for e, (path, _) in zip(effects, trails, strict=True)]
        await rework.load(places + [past.place(effect.before) for effect in effects if effect.before])
        for effect, place, (_, end) in zip(effects, places, trails, strict=True):
            if end is None or await _came_back(draft.view, place, end):
                await _reverse(rework, effect, place)
            elif effect.before or end.moved_out:
                rework.obstacles.append(f"{place.path} was {'moved' if end.moved_out else 'deleted'} since.")
        outcomes = await rework.finish(f"Undoing {f'change {changes[0]}' if len(changes) == 1 else 'those changes'}")
        if dry_run:
            draft.steps.clear()
        return outcomes

    return Reversal(*await view.change(mounts, reason, work))


def _with_moves_between_trees(effects: list[Effect]) -> list[Effect]:
    """History holds such a move as a deletion and a creation. Undone apart, they would split a file added to since."""
    deleted = defaultdict(list)
    for effect in effects:
        if effect.before and not effect.after:
            deleted[effect.before.version].append(effect)
    joined = []
    for effect in effects:
        if effect.after:
            sources = [] if effect.before else deleted[effect.after.version]
            is_move = sources and sources[0].revision.tree != effect.after.tree
            joined.append(replace(effect, before=sources.pop(0).before) if is_move else effect)
    return joined + [effect for rest in deleted.values() for effect in rest]


def _follow(
    effect: Effect, departures: dict[tuple[str, str], list[Revision]], undone: set[int]
) -> tuple[str, Revision | None]:
    """Where the file is after the moves since that are to stay, and the revision at which its trail ends, if any."""
    path, change = effect.revision.path, effect.revision.change
    while effect.after:
        left = next((r for r in departures[effect.revision.tree, paths.fold(path)] if r.change > change), None)
        if left is None or left.change in undone:
            break
        if not left.other:
            return path, left
        path, change = left.other, left.change
    return path, None


async def _came_back(view: View, place: Place, end: Revision) -> bool:
    """Whether an undo brought a file back after it had gone. Any other file of that name is a stranger."""
    following = None
    async for revision in view.past.of_file(place):
        if revision.change <= end.change:
            break
        following = revision
    return following is not None and following.action == "undo"


async def _reverse(rework: Rework, effect: Effect, place: Place) -> None:
    past, held = rework.draft.view.past, rework.get(place)
    if effect.after is None:
        data = await past.bytes_of(effect.before)
        if held is None and data is not None:
            rework.set(place, Held(place, data))
        elif held and held.data != data:
            rework.obstacles.append(f"There is a new {place.path}.")
        return
    if held is None:
        rework.obstacles += [f"{place.path} is gone."] * (effect.before is not None)
        return
    if effect.before is None or effect.before.version != effect.after.version:
        before, after = await past.bytes_of(effect.before), await past.bytes_of(effect.after) or b""
        if before is None and held.data == after:
            rework.set(place, None)
            return
        try:
            if held.data not in (before, after):
                before = await asyncio.to_thread(merge_bytes, after, held.data, before or b"")
        except OverlapError as overlap:
            rework.obstacles.append(f"{held.place.path} was changed since{overlap.where()}.")
            return
        rework.set(place, held := replace(held, data=before or b""))
    if effect.before and (effect.revision.moved_in or effect.before.tree != effect.after.tree):
        _move_back(rework, held, place, past.place(effect.after), past.place(effect.before))


def _move_back(rework: Rework, held: Held, place: Place, moved_to: Place, source: Place) -> None:
    if place.key not in (moved_to.key, source.key):
        rework.obstacles.append(f"{moved_to.path} was moved on, to {place.path}.")
    elif place.key != source.key and rework.get(source):
        rework.obstacles.append(f"There is a new {source.path}.")
    else:
        rework.set(place, None)
        rework.set(source, replace(held, place=source))
