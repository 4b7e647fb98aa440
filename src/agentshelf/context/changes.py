"""The latest changes, so that an agent learns what others did while it was away."""

from contextlib import aclosing

from agentshelf.context.parts import Rows
from agentshelf.operations.history import entry, revisions
from agentshelf.records import HistoryEntry
from agentshelf.text.display import clip, moment, one_line
from agentshelf.view import View

_OTHERS_SHOWN = 6
_OWN_SHOWN = 3
_PATHS_SHOWN = 3
_REVISIONS_LOOKED_AT = 1000


async def latest(view: View) -> list[Rows]:
    """Other writers' changes first, then a few of the agent's own."""
    others: dict[int, list[HistoryEntry]] = {}
    own: dict[int, list[HistoryEntry]] = {}
    left = _REVISIONS_LOOKED_AT
    async with aclosing(revisions(view, None)) as newest_first:
        async for revision in newest_first:
            changes, most = (own, _OWN_SHOWN) if revision.author == view.access.author else (others, _OTHERS_SHOWN)
            # A baseline only says that a file was seen. Reading must not alter the block.
            if revision.action != "baseline" and (revision.change in changes or len(changes) < most):
                if len(entries := changes.setdefault(revision.change, [])) <= _PATHS_SHOWN:
                    entries.append(entry(view, revision))
            elif len(others) == _OTHERS_SHOWN and changes is others and revision.action != "baseline":
                break
            if (left := left - 1) == 0:
                break
    rows = [_row(entries) for entries in (*others.values(), *own.values())]
    return [Rows("## Latest changes", rows)] if rows else []


def _row(entries: list[HistoryEntry]) -> str:
    first = entries[0]
    files = ", ".join(clip(entry.path, 200) for entry in entries[:_PATHS_SHOWN]) + ", …" * (len(entries) > _PATHS_SHOWN)
    why = f" ({clip(one_line(first.reason))})" if first.reason else ""
    return f"Change {first.change}, {moment(first.time)}, {one_line(first.author)}: {first.action} {files}{why}"
