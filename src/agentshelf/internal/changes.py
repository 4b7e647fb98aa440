"""What a change did to each file of the store, and what undoing an author's changes would do."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from agentshelf.access.past import Effect
from agentshelf.access.rights import Access
from agentshelf.access.view import View
from agentshelf.internal.activity import ChangeSummary, summary_of
from agentshelf.internal.agents import FileLocation, KnownAgents
from agentshelf.operations import history
from agentshelf.operations.activity import ChangeCounts, with_number_bounds
from agentshelf.operations.undo import changes as undo
from agentshelf.records import FileChange
from agentshelf.shelf import Shelf

OldAndNew = tuple[bytes | None, bytes | None]
"""A file's bytes before and after. They are None on a side where it does not exist."""


@dataclass(frozen=True, slots=True)
class AffectedFile:
    """What happens to one file. Its bytes are fetched only by `read`, as a change can be to thousands of files."""

    action: str
    location: FileLocation
    moved_from: FileLocation | None
    read: Callable[[], Awaitable[OldAndNew]]


@dataclass(frozen=True, slots=True)
class ChangeDetails:
    """A change and its files. It cannot be undone if it only records that files of a real folder were first seen."""

    change: ChangeSummary
    files: list[AffectedFile]
    can_be_undone: bool


@dataclass(frozen=True, slots=True)
class UndoPreview:
    """What an undo would do. To do just that later, give `Shelf.undo` the change `until`."""

    files: list[AffectedFile]
    until: int


async def change_details(shelf: Shelf, agents: KnownAgents, number: int) -> ChangeDetails:
    view = shelf._view(Access.of_whole_store(agents.config, agents.trees))
    await view.past.check_exists(number)
    effects = await view.past.effects(number)
    files = []
    for effect in effects:
        revision = effect.revision
        location = agents.locate(revision.tree, revision.path)
        moved_from = agents.locate(revision.tree, revision.other) if revision.other else None
        files.append(AffectedFile(revision.action, location, moved_from, partial(_read_effect, view, effect)))
    can_be_undone = any(file.action != "baseline" for file in files)
    return ChangeDetails(summary_of(effects[0].revision), files, can_be_undone)


async def preview_undo(
    shelf: Shelf, agents: KnownAgents, counts: ChangeCounts, *, by: str, since: int | datetime
) -> UndoPreview:
    """A dry run of `Shelf.undo` that does not read the author's changes of earlier days."""
    access = Access.of_whole_store(agents.config, agents.trees)
    selection = with_number_bounds(history.select(counts.zone, by=by, since=since), counts)
    plan = await undo.undo_all(shelf._view(access), selection, None, undo.Options(dry_run=True))

    def locate(path: str) -> FileLocation:
        # Over the whole store, a path starts with the prefix of its tree. One real folder can lie inside another.
        mounts = [mount for mount in access.agent.shared if path.startswith(mount.prefix)]
        mount = max(mounts, key=lambda mount: len(mount.prefix))
        return agents.locate(mount.tree, path.removeprefix(mount.prefix))

    files = []
    for file in plan.files:
        moved_from = locate(file.old_path) if file.action == "move" else None
        files.append(AffectedFile(file.action, locate(file.path), moved_from, partial(_read_planned, file)))
    return UndoPreview(files, selection.last)


async def _read_effect(view: View, effect: Effect) -> OldAndNew:
    """Where the bytes did not change, as in a move, they are not fetched and both sides are empty."""
    if effect.before and effect.after and effect.before.version == effect.after.version:
        return b"", b""
    return await view.past.bytes_of(effect.before), await view.past.bytes_of(effect.after)


async def _read_planned(file: FileChange) -> OldAndNew:
    return file.old, file.new
