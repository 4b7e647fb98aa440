"""The changes of the whole store, counted and in pages, for its owner."""

from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from datetime import datetime

from agentshelf import paths
from agentshelf.access.past import Effect
from agentshelf.access.place import Place
from agentshelf.access.rights import SHARED_PREFIX, Access
from agentshelf.access.view import View
from agentshelf.globs import has_magic
from agentshelf.internal.agents import FileLocation, KnownAgents
from agentshelf.operations import history
from agentshelf.operations.activity import ChangeCounter, ChangeCounts, with_number_bounds
from agentshelf.shelf import Shelf
from agentshelf.storage.history import ALL_CHANGES, Revision, Selection

__all__ = ["ChangeCounts"]

# No index helps with a glob, so one page tries it on no more changes than this.
_MOST_TRIED_WITH_GLOB = 5000
_MOST_TRIED_FOR_A_MOVE = 500


@dataclass(frozen=True, slots=True)
class ChangeSummary:
    """Who made a change, through which MCP client, when and why."""

    number: int
    time: datetime
    author: str
    client: str | None
    reason: str | None


@dataclass(frozen=True, slots=True)
class FileAction:
    """What a change did to one file, or would do.

    Attributes:
        location: Where the file was left.
        outcome: What an undo or a restore came to: `brought back`, `deleted`, `moved` or `changed`. Else it is empty.
        undone_by: The change that took this back, if it stands undone.
    """

    action: str
    location: FileLocation
    moved_from: FileLocation | None = None
    outcome: str = ""
    undone_by: int | None = None


@dataclass(frozen=True, slots=True)
class ActivityRow:
    """A change, with its first few `files`."""

    change: ChangeSummary
    files: Sequence[FileAction]
    has_more_files: bool


@dataclass(frozen=True, slots=True)
class ActivityPage:
    """Changes, newest first. `next_before` is the `before` filter that gives the next page, if there is one."""

    rows: Sequence[ActivityRow] = ()
    next_before: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Filters:
    """Which changes to list.

    Attributes:
        agent: Only those to this agent's own tree and mounts.
        path: A file, folder or glob. With no `agent` it starts at the top of every tree, unless it is in `shared/`.
            A name with no `/` is looked for in every folder, unless a folder at the top or a mount has it.
        before: Only those with a lower number.
    """

    by: str | None
    agent: str | None
    path: str
    since: int | datetime | None
    until: int | datetime | None
    before: int | None


@dataclass(frozen=True, slots=True)
class Scope:
    """What some filters mean. Activity and Undo all both go by this, so that they agree."""

    view: View
    path: str
    selection: Selection


def change_counter(shelf: Shelf) -> ChangeCounter:
    """A new counter. Keep it, as only its first count reads all of history."""
    return ChangeCounter(shelf._store, shelf._config.common.timezone)


async def activity_page(
    shelf: Shelf, agents: KnownAgents, counts: ChangeCounts, filters: Filters, *, most_changes: int, most_files: int
) -> ActivityPage:
    """A page of what `Shelf.log` gives, in a time that grows neither with the store nor with the size of a change."""
    scope = await scope_of(shelf, agents, counts, filters)
    view, selection = scope.view, scope.selection
    next_before = None
    oldest_tried = selection.last + 1 - _MOST_TRIED_WITH_GLOB
    if has_magic(filters.path) and oldest_tried > (selection.after or 0) + 1:
        selection = selection.between(oldest_tried, selection.last)
        next_before = oldest_tried

    found = history.by_change(view, scope.path, selection, most_changes + 1, most_files=most_files + 1)
    changes = [revisions async for revisions in found]
    if len(changes) > most_changes:
        changes.pop()
        next_before = changes[-1][0].change
    for revisions in changes:
        if len(revisions) > most_files:
            await _put_move_first(scope, revisions)
    undone = await view.past.undone([revision for revisions in changes for revision in revisions])
    rows = []
    for revisions in changes:
        files = []
        for revision in revisions[:most_files]:
            effect = await view.past.effect(revision) if revision.action == "undo" else None
            files.append(file_action(agents, revision, effect, undone.get(revision)))
        rows.append(ActivityRow(summary_of(revisions[0]), files, len(revisions) > most_files))
    return ActivityPage(rows, next_before)


async def scope_of(shelf: Shelf, agents: KnownAgents, counts: ChangeCounts, filters: Filters) -> Scope:
    for agent in agents.settings:
        Access.of_owner(agent).check_not_on_disk(filters.path)
    path = paths.parse_pattern(filters.path)
    selection = history.select(counts.zone, by=filters.by, since=filters.since, until=filters.until)
    if filters.before:
        selection = selection.up_to(filters.before - 1)
    selection = with_number_bounds(selection, counts)
    view = shelf._view(_access_for(agents, filters, path))
    if path == filters.path and await _is_bare_name(view, path):
        chosen = [view.access.agent] if filters.agent else agents.settings
        if any(paths.fold(mount.name) == paths.fold(path) for agent in chosen for mount in agent.shared):
            return await scope_of(shelf, agents, counts, replace(filters, path=SHARED_PREFIX + path))
        return Scope(view, f"**/{path}", replace(selection, key_holds=paths.fold(path)))
    return Scope(view, path, selection)


def file_action(agents: KnownAgents, revision: Revision, effect: Effect | None, undone_by: int | None) -> FileAction:
    """`effect` is needed only of an undo, and is None if what came before was pruned."""
    location = agents.locate(revision.tree, revision.path)
    moved_from = agents.locate(revision.tree, revision.other) if revision.other else None
    if moved_from and revision.moved_out:
        location, moved_from = moved_from, location
    return FileAction(revision.action, location, moved_from, outcome_of(revision, effect), undone_by)


def summary_of(revision: Revision) -> ChangeSummary:
    """For the other modules of this package, which hand no `Revision` on."""
    return ChangeSummary(revision.change, revision.time, revision.author, revision.client, revision.reason)


def outcome_of(revision: Revision, effect: Effect | None) -> str:
    """What an undo or a restore came to for one file. It is empty for any other change."""
    if revision.action != "undo":
        return ""
    if revision.other is not None:
        return "moved"
    if revision.blob is None:
        return "deleted"
    if effect is None:
        return ""
    return "changed" if effect.before else "brought back"


def is_one_name(path: str) -> bool:
    """Whether a path is only the name of a file or folder, which a person may mean wherever it lies."""
    return bool(path) and "/" not in path and not has_magic(path) and paths.fold(path) != paths.SHARED


async def _put_move_first(scope: Scope, revisions: list[Revision]) -> None:
    """Of a change's first `revisions`. A move that mends links would else be lost among the notes that it edits."""
    number = revisions[0].change
    tried = 0
    async with aclosing(history.revisions(scope.view, scope.path, scope.selection.between(number, number))) as found:
        async for revision in found:
            if revision.other:
                revisions[:] = [revision, *(each for each in revisions if each != revision)]
                return
            tried += 1
            if revision.action not in ("edit", "undo") or tried == _MOST_TRIED_FOR_A_MOVE:
                return


async def _is_bare_name(view: View, path: str) -> bool:
    """Whether a path is one name, and not that of a folder at the top."""
    if not is_one_name(path):
        return False
    agent = view.access.agent
    tops = agent.shared if view.access.sees_all_trees else [agent.own]
    latest = await anext(view.past.at_or_under([Place(mount, path) for mount in tops], ALL_CHANGES), None)
    return latest is None or "/" not in latest.key


def _access_for(agents: KnownAgents, filters: Filters, path: str) -> Access:
    if filters.agent:
        return Access.of_owner(agents.config.agent(filters.agent))
    if not f"{paths.fold(path)}/".startswith(SHARED_PREFIX):
        return Access.of_whole_store(agents.config, agents.trees)
    # Only a workspace gives a mount its name.
    for access in map(Access.of_owner, agents.settings):
        if access.mount_of(path):
            return access
    return Access.of_owner(agents.config.agent(agents.shown))
