"""The changes of the whole store, counted and in pages, for its owner."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from agentshelf import paths
from agentshelf.access.rights import SHARED_PREFIX, Access
from agentshelf.globs import has_magic
from agentshelf.internal.agents import FileLocation, KnownAgents
from agentshelf.operations import history
from agentshelf.operations.activity import ChangeCounter, ChangeCounts, with_number_bounds
from agentshelf.shelf import Shelf
from agentshelf.storage.history import Revision

__all__ = ["ChangeCounts"]

# No index helps with a glob, so one page tries it on no more changes than this.
_MOST_TRIED_WITH_GLOB = 5000


@dataclass(frozen=True, slots=True)
class ChangeSummary:
    """Who made a change, through which MCP client, when and why."""

    number: int
    time: datetime
    author: str
    client: str | None
    reason: str | None


@dataclass(frozen=True, slots=True)
class ActivityRow:
    """A change, with its action on each of its first few `files`."""

    change: ChangeSummary
    files: Sequence[tuple[str, FileLocation]]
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
        before: Only those with a lower number.
        shown_agent: Whose workspace a path in `shared/` is looked for in, if no agent has a mount of that name.
    """

    by: str | None
    agent: str | None
    path: str
    since: int | datetime | None
    until: int | datetime | None
    before: int | None
    shown_agent: str


def change_counter(shelf: Shelf) -> ChangeCounter:
    """A new counter. Keep it, as only its first count reads all of history."""
    return ChangeCounter(shelf._store, shelf._config.common.timezone)


async def activity_page(
    shelf: Shelf, agents: KnownAgents, counts: ChangeCounts, filters: Filters, *, most_changes: int, most_files: int
) -> ActivityPage:
    """A page of what `Shelf.log` gives, in a time that grows neither with the store nor with the size of a change."""
    path = paths.parse_pattern(filters.path)
    selection = history.select(counts.zone, by=filters.by, since=filters.since, until=filters.until)
    if filters.before:
        selection = selection.up_to(filters.before - 1)
    selection = with_number_bounds(selection, counts)
    next_before = None
    oldest_tried = selection.last + 1 - _MOST_TRIED_WITH_GLOB
    if has_magic(path) and oldest_tried > (selection.after or 0) + 1:
        selection = selection.between(oldest_tried, selection.last)
        next_before = oldest_tried

    view = shelf._view(_access_for(agents, filters, path))
    rows: list[ActivityRow] = []
    async for revisions in history.by_change(view, path, selection, most_changes + 1, most_files=most_files + 1):
        files = [(each.action, agents.locate(each.tree, each.path)) for each in revisions[:most_files]]
        rows.append(ActivityRow(summary_of(revisions[0]), files, len(revisions) > most_files))
    if len(rows) > most_changes:
        rows.pop()
        next_before = rows[-1].change.number
    return ActivityPage(rows, next_before)


def summary_of(revision: Revision) -> ChangeSummary:
    """For the other modules of this package, which hand no `Revision` on."""
    return ChangeSummary(revision.change, revision.time, revision.author, revision.client, revision.reason)


def _access_for(agents: KnownAgents, filters: Filters, path: str) -> Access:
    if filters.agent:
        return Access.of_owner(agents.config.agent(filters.agent))
    if not f"{paths.fold(path)}/".startswith(SHARED_PREFIX):
        return Access.of_whole_store(agents.config, agents.trees)
    # Only a workspace gives a mount its name.
    for access in map(Access.of_owner, agents.settings):
        if access.mount_of(path):
            return access
    return Access.of_owner(agents.config.agent(filters.shown_agent))
