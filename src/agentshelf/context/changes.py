"""The latest changes, so that an agent learns what others did while it was away."""

from contextlib import aclosing

from agentshelf.access.view import View
from agentshelf.context.parts import Rows
from agentshelf.operations.history import entry, revisions
from agentshelf.records import HistoryEntry
from agentshelf.storage.history import ALL_CHANGES, Selection
from agentshelf.text.display import clip, moment, one_line

_OTHERS_SHOWN = 6
_OWN_SHOWN = 3
_PATHS_SHOWN = 3
_REVISIONS_LOOKED_AT = 1000
_CHANGES_LOOKED_AT = 5000


async def latest(view: View) -> list[Rows]:
    """Other writers' changes first, then a few of the agent's own."""
    others: dict[int, list[HistoryEntry]] = {}
    own: dict[int, list[HistoryEntry]] = {}
    revisions_left = _REVISIONS_LOOKED_AT
    next_query: Selection | None = ALL_CHANGES
    while next_query is not None:
        query, next_query = next_query, None
        async with aclosing(revisions(view, None, query)) as newest_first:
            async for revision in newest_first:
                revisions_left -= 1
                if revisions_left < 0:
                    break
                # A baseline only says that a file was seen. Reading must not alter the block.
                if revision.action == "baseline":
                    continue
                is_own = revision.author == view.access.author
                changes = own if is_own else others
                most = _OWN_SHOWN if is_own else _OTHERS_SHOWN
                if revision.change in changes or len(changes) < most:
                    changes.setdefault(revision.change, []).append(entry(view, revision))
                    if len(changes[revision.change]) <= _PATHS_SHOWN:
                        continue
                elif not is_own:
                    break
                # The database can pass over the rest of an import, or of the agent's own work, far faster than this.
                besides = view.access.author if len(own) == _OWN_SHOWN else None
                since = max(0, revision.change - _CHANGES_LOOKED_AT)
                next_query = Selection(since=since, before=revision.change, besides=besides)
                break
    rows = [_row(entries) for entries in (*others.values(), *own.values())]
    return [Rows("## Latest changes", rows)] if rows else []


def _row(entries: list[HistoryEntry]) -> str:
    first = entries[0]
    files = ", ".join(clip(entry.path, 200) for entry in entries[:_PATHS_SHOWN])
    if len(entries) > _PATHS_SHOWN:
        files += ", …"
    why = f" ({clip(one_line(first.reason))})" if first.reason else ""
    return f"Change {first.change}, {moment(first.time)}, {one_line(first.author)}: {first.action} {files}{why}"
