"""What a change did to each file of the store, and undoing the changes that some filters choose."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from agentshelf.access.past import Effect
from agentshelf.access.place import Place
from agentshelf.access.rights import Access
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.internal.activity import ChangeSummary, FileAction, Filters, Scope, file_action, scope_of, summary_of
from agentshelf.internal.agents import FileLocation, KnownAgents
from agentshelf.operations import history
from agentshelf.operations.activity import ChangeCounts
from agentshelf.operations.obstacles import LaterWorkError, Obstacle, conflict_of
from agentshelf.operations.undo import changes as undo
from agentshelf.records import Conflict, FileChange, Reversal
from agentshelf.shelf import Shelf
from agentshelf.storage.history import Revision, horizon, of_change

__all__ = ["LaterWorkError"]

OldAndNew = tuple[bytes | None, bytes | None]
"""A file's bytes before and after. They are None on a side where it does not exist."""


@dataclass(frozen=True, slots=True)
class AffectedFile:
    """What happens to one file. Its bytes are fetched only by `read`, as a change can be to thousands of files."""

    what: FileAction
    read: Callable[[], Awaitable[OldAndNew]]


@dataclass(frozen=True, slots=True)
class ChangeDetails:
    """A change and its files. If it `is_pruned`, what came before it is gone, so its files have no diffs."""

    change: ChangeSummary
    files: list[AffectedFile]
    is_pruned: bool

    @property
    def undone_by(self) -> list[int]:
        """The changes that took back any of its files."""
        return sorted({file.what.undone_by for file in self.files if file.what.undone_by})

    @property
    def can_be_undone(self) -> bool:
        """A baseline only records how a file of a real folder was when it was first seen."""
        standing = [file for file in self.files if not file.what.undone_by and file.what.action != "baseline"]
        return bool(standing) and not self.is_pruned


@dataclass(frozen=True, slots=True)
class FileInConflict:
    """A file that cannot be taken back. `others` are where it went, or the files that have its path."""

    location: FileLocation
    conflicts: list[Conflict]
    others: list[FileLocation]


@dataclass(frozen=True, slots=True)
class UndoPreview:
    """What an undo would do if it skipped the files in conflict.

    Attributes:
        matching: How many changes the filters choose. None of them has a higher number than `last_change`.
        undone: How many changes would be taken back, in whole or in part.
    """

    matching: int
    last_change: int
    undone: int = 0
    files: Sequence[AffectedFile] = ()
    conflicts: Sequence[FileInConflict] = ()


async def change_details(shelf: Shelf, agents: KnownAgents, number: int) -> ChangeDetails:
    view = shelf._view(Access.of_whole_store(agents.config, agents.trees))
    await view.past.check_exists(number)
    # A move is told once, at its new path.
    revisions = [each for each in await of_change(view.reader, number) if not (each.moved_out and each.other)]
    # It comes before the notes whose links it mended.
    revisions.sort(key=lambda revision: not revision.other)
    if not revisions:
        raise ShelfError("not_found", f"Change {number} is no longer in the history. It was pruned or erased.")
    is_pruned = any([number <= await horizon(view.reader, tree) for tree in {each.tree for each in revisions}])
    effects: dict[Revision, Effect] = {}
    if not is_pruned:
        effects = {effect.revision: effect for effect in await view.past.effects(number)}
    undone = await view.past.undone(revisions)
    files = []
    for revision in revisions:
        effect = effects.get(revision)
        what = file_action(agents, revision, effect, undone.get(revision))
        files.append(AffectedFile(what, partial(_read_effect, view, effect)))
    return ChangeDetails(summary_of(revisions[0]), files, is_pruned)


async def count_changes(shelf: Shelf, agents: KnownAgents, counts: ChangeCounts, filters: Filters) -> int:
    """How many rows Activity has for these filters."""
    return await _count(await scope_of(shelf, agents, counts, filters))


async def preview_undo(shelf: Shelf, agents: KnownAgents, counts: ChangeCounts, filters: Filters) -> UndoPreview:
    scope = await scope_of(shelf, agents, counts, filters)
    matching = await _count(scope)
    if not matching:
        return UndoPreview(0, scope.selection.last)
    plan = await undo.plan_all(scope.view, scope.selection, _path_to_undo(scope))
    files = []
    for file in plan.files:
        moved_from = _locate(agents, plan.places[file.old_path]) if file.action == "move" else None
        what = FileAction(file.action, _locate(agents, plan.places[file.path]), moved_from)
        files.append(AffectedFile(what, partial(_read_planned, file)))
    conflicts = files_in_conflict(agents, [(each, conflict_of(scope.view, each)) for each in plan.obstacles])
    return UndoPreview(matching, scope.selection.last, len(plan.changes), files, conflicts)


async def undo_all(
    shelf: Shelf, agents: KnownAgents, counts: ChangeCounts, filters: Filters, *, skip_conflicts: bool
) -> Reversal:
    """Do what `preview_undo` shows. Unless it may `skip_conflicts`, any conflict raises `LaterWorkError`."""
    scope = await scope_of(shelf, agents, counts, filters)
    if not await _count(scope):
        return Reversal(change=None, files=())
    return await undo.undo_all(scope.view, scope.selection, None, undo.Options(_path_to_undo(scope), skip_conflicts))


def files_in_conflict(agents: KnownAgents, obstacles: Iterable[tuple[Obstacle, Conflict]]) -> list[FileInConflict]:
    files: dict[FileLocation, FileInConflict] = {}
    for obstacle, conflict in obstacles:
        location = _locate(agents, obstacle.place)
        file = files.setdefault(location, FileInConflict(location, [], []))
        file.conflicts.append(conflict)
        if obstacle.other and obstacle.other.path != obstacle.place.path:
            file.others.append(_locate(agents, obstacle.other))
    return list(files.values())


async def _count(scope: Scope) -> int:
    found = history.revisions(scope.view, scope.path, scope.selection)
    return len({revision.change async for revision in found})


def _path_to_undo(scope: Scope) -> str | None:
    """In one workspace it is never None. With no path, a change that also touched other trees would be refused."""
    if scope.view.access.sees_all_trees:
        return scope.path or None
    return scope.path or "**"


def _locate(agents: KnownAgents, place: Place) -> FileLocation:
    return agents.locate(place.mount.tree, place.inner)


async def _read_effect(view: View, effect: Effect | None) -> OldAndNew:
    """Both sides are empty if the bytes did not change, as in a move, or if what came before is not known."""
    if effect is None or (effect.before and effect.after and effect.before.version == effect.after.version):
        return b"", b""
    return await view.past.bytes_of(effect.before), await view.past.bytes_of(effect.after)


async def _read_planned(file: FileChange) -> OldAndNew:
    return file.old, file.new
