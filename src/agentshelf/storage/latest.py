"""Choosing the files of a tree by the change that last wrote them. Each answer gives their versions, by key."""

from collections.abc import Sequence

from agentshelf.storage.database import TREE, Reader, placeholders
from agentshelf.storage.history import Selection

_FILES = f"SELECT key, version FROM (SELECT key, version, change FROM files WHERE tree = {TREE}) AS f, changes"


async def written_by(reader: Reader, tree: str, selection: Selection) -> dict[str, str]:
    """The files whose last change is among the selected ones."""
    tests, values = selection.sql()
    return dict(await reader.fetch(f"{_FILES} WHERE id = change{tests}", tree, *values))


async def written_for(reader: Reader, tree: str, reason: str, keys: Sequence[str]) -> dict[str, str]:
    """Those of these files whose last change gave this reason."""
    query = f"{_FILES} WHERE id = change AND reason = ? AND key IN ({placeholders(keys)})"
    return dict(await reader.fetch(query, tree, reason, *keys))


async def time_at(reader: Reader, change: int) -> int:
    """The time of a change or, if there is none of that number, of the last one before it."""
    rows = await reader.fetch("SELECT time FROM changes WHERE id <= ? ORDER BY id DESC LIMIT 1", change)
    return int(rows[0][0]) if rows else 0
