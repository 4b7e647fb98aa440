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
    own_shown = _OWN_SHOWN
    others: dict[int, list[HistoryEntry]] = {}
    own: dict[int, list[HistoryEntry]] = {}
    has_more_of_others = False
    revisions_left = _REVISIONS_LOOKED_AT
    next_query: Selection | None = wanted
    while next_query is not None:
        query, next_query = next_query, None
        async with aclosing(revisions(view, None, query)) as newest_first:
            async for revision in newest_first:
                revisions_left -= 1
                if revisions_left < 0:
                    break
                is_own = revision.author == view.access.author
                if is_own and last_journal_day and _day_of(view, revision) <= last_journal_day:
                    own_shown = len(own)
                changes = own if is_own else others
                most = own_shown if is_own else _OTHERS_SHOWN
                if revision.change in changes or len(changes) < most:
                    changes.setdefault(revision.change, []).append(entry(view.past, revision))
                    if len(changes[revision.change]) <= _PATHS_SHOWN:
                        continue
                elif not is_own:
                    has_more_of_others = True
                    break
                # The database can pass over the rest of an import, or of the agent's own work, far faster than this.
                besides = view.access.author if len(own) == own_shown else None
                since = max(0, revision.change - _CHANGES_LOOKED_AT)
                next_query = replace(wanted, since=since, before=revision.change, besides=besides)
                break
    shown = others | own
    large = [change for change, entries in shown.items() if len(entries) > _PATHS_SHOWN]
    counts = await view.past.count_files(large, wanted.project) if large else Counter()
    rows = [_row(entries, counts[change]) for change, entries in shown.items()]
    title = "## Latest changes"
    # To count the earlier ones, all of history would have to be tested against the policy.
    if has_more_of_others and "file_history" in view.access.tools:
        title += f"\nOthers made more before these, which {view.access.tool('file_history')} lists."
    return [Rows(title, rows, "change", is_total_known=False)] if rows else []


async def _in_project(view: View) -> Selection:
    """The changes that are not other projects'. A quiet project's are not looked for through all of history."""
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
