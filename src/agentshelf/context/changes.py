"""The latest changes, so that an agent learns what others did while it was away."""

from collections import Counter
from contextlib import aclosing
from dataclasses import replace
from datetime import date

from agentshelf import paths
from agentshelf.access.view import View
from agentshelf.context.parts import Rows
from agentshelf.operations.history import entry, revisions
from agentshelf.records import HistoryEntry
from agentshelf.storage.history import Revision, Selection
from agentshelf.text.display import clip, moment, one_line

_OTHERS_SHOWN = 6
_OWN_SHOWN = 3
_PATHS_SHOWN = 3
_REVISIONS_LOOKED_AT = 1000
_CHANGES_LOOKED_AT = 5000


async def latest(view: View, last_journal_day: date | None) -> list[Rows]:
    """Other writers' changes first, then a few of the agent's own. In a project, none are of other projects.

    The journal says more than a list of changes does, so the agent's own count only after its last day.
    """
    wanted = await _in_project(view)
    found = _Latest(view, wanted, last_journal_day)
    await found.gather()
    shown = found.others | found.own
    large = [change for change, entries in shown.items() if len(entries) > _PATHS_SHOWN]
    counts = await view.past.count_files(large, wanted.project) if large else Counter()
    rows = [_row(entries, counts[change]) for change, entries in shown.items()]
    title = "## Latest changes"
    # To count the earlier ones, all of history would have to be tested against the policy.
    if found.has_more_of_others and "file_history" in view.access.tools:
        title += f"\nOthers made more before these, which {view.access.tool('file_history')} lists."
    return [Rows(title, rows, "change", is_total_known=False)] if rows else []


class _Latest:
    """The changes to show, by number and newest first. Each has the entries of its first few files."""

    def __init__(self, view: View, wanted: Selection, last_journal_day: date | None) -> None:
        self.others: dict[int, list[HistoryEntry]] = {}
        self.own: dict[int, list[HistoryEntry]] = {}
        self.has_more_of_others = False
        self._view = view
        self._wanted = wanted
        self._last_journal_day = last_journal_day
        self._most_own = _OWN_SHOWN
        self._revisions_left = _REVISIONS_LOOKED_AT

    async def gather(self) -> None:
        query: Selection | None = self._wanted
        while query is not None:
            query = await self._read(query)

    async def _read(self, query: Selection) -> Selection | None:
        """Add revisions until the rest of a change is not needed. Returns the query that goes on after it, if any."""
        async with aclosing(revisions(self._view, None, query)) as newest_first:
            async for revision in newest_first:
                self._revisions_left -= 1
                if self._revisions_left < 0:
                    return None
                wants_more_of_change = self._add(revision)
                if self.has_more_of_others:
                    return None
                if not wants_more_of_change:
                    return self._query_before(revision.change)
        return None

    def _add(self, revision: Revision) -> bool:
        """Add a revision if there is room for its change. Says whether more files of that change are wanted."""
        is_own = revision.author == self._view.access.author
        if is_own and self._last_journal_day and _day_of(self._view, revision) <= self._last_journal_day:
            self._most_own = len(self.own)
        changes, most = (self.own, self._most_own) if is_own else (self.others, _OTHERS_SHOWN)
        if revision.change not in changes and len(changes) >= most:
            self.has_more_of_others = not is_own
            return False
        entries = changes.setdefault(revision.change, [])
        entries.append(entry(self._view.past, revision))
        return len(entries) <= _PATHS_SHOWN

    def _query_before(self, change: int) -> Selection:
        """A new query skips the rest of an import, or of the agent's own work, far faster than reading on would."""
        besides = self._view.access.author if len(self.own) == self._most_own else None
        return replace(self._wanted, since=max(0, change - _CHANGES_LOOKED_AT), before=change, besides=besides)


async def _in_project(view: View) -> Selection:
    """The changes that are not other projects'. Only the newest are looked at, as a project may have none."""
    if view.access.project is None:
        return Selection()
    async with aclosing(revisions(view, None)) as newest_first:
        newest = await anext(newest_first, None)
    since = max(0, newest.change - _CHANGES_LOOKED_AT) if newest else 0
    return Selection(since=since, project=paths.fold(view.access.project))


def _day_of(view: View, revision: Revision) -> date:
    return revision.time.astimezone(view.access.agent.timezone).date()


def _row(entries: list[HistoryEntry], count: int) -> str:
    """One change, from its first `entries`. If they are too many to name, `count` says how many files it touched."""
    first = entries[0]
    files = ", ".join(clip(entry.path, 200) for entry in entries[:_PATHS_SHOWN])
    if len(entries) > _PATHS_SHOWN:
        files += f" and {count - _PATHS_SHOWN:,} more"
    why = f" ({clip(one_line(first.reason))})" if first.reason else ""
    return f"Change {first.change}, {moment(first.time)}, {one_line(first.author)}: {first.action} {files}{why}"
