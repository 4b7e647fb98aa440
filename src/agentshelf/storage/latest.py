"""Choosing files and trees by the change that last wrote them. Files are given as their versions, by key."""

from collections.abc import Sequence
from typing import NamedTuple

from agentshelf.storage.database import TREE, Reader, placeholders
from agentshelf.storage.history import Selection

_FILES = f"SELECT key, version FROM (SELECT key, version, change FROM files WHERE tree = {TREE}) AS f, changes"


class StoreState(NamedTuple):
    """The time of a store's last erasure, and its newest change. While both stay, there is nothing new to look at.

    On PostgreSQL a slow change can commit after a newer one. So this is good for background work, and no answer rests
    on it.
    """

    erased: int
    change: int


async def state_of(reader: Reader) -> StoreState:
    ((erased, change),) = await reader.fetch("SELECT erased, (SELECT max(id) FROM changes) FROM shelf")
    return StoreState(erased or 0, change or 0)


async def trees_changed(reader: Reader, after: int, up_to: int) -> list[str]:
    """The trees that have a change between two numbers."""
    query = "SELECT name FROM trees WHERE id IN (SELECT tree FROM revisions WHERE change > ? AND change <= ?)"
    return [name for (name,) in await reader.fetch(query, after, up_to)]


async def last_changed_trees(reader: Reader, limit: int) -> list[str]:
    """The trees that changed last, newest first."""
    last_change = "coalesce((SELECT max(change) FROM revisions WHERE tree = id), 0)"
    return [
        name for (name,) in await reader.fetch(f"SELECT name FROM trees ORDER BY {last_change} DESC LIMIT ?", limit)
    ]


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


async def last_change_of(reader: Reader, tree: str) -> int:
    """The number of the last change to a tree, or 0."""
    rows = await reader.fetch(f"SELECT change FROM revisions WHERE tree = {TREE} ORDER BY change DESC LIMIT 1", tree)
    return int(rows[0][0]) if rows else 0
