"""A client's config as plain data. A table is a JSON object or a TOML table."""

from typing import Any

Table = dict[str, Any]


def ensure_table(parent: Table, key: str) -> Table:
    """The table at `key`, which is added if it is missing or null. Any other value raises ValueError."""
    if parent.get(key) is None:
        parent[key] = {}
    table = parent[key]
    if not isinstance(table, dict):
        raise ValueError(f"its {key} is not a table of names and values")
    return table


def ensure_list(parent: Table, key: str) -> list[Any]:
    """The list at `key`, which is added if it is missing or null. Any other value raises ValueError."""
    if parent.get(key) is None:
        parent[key] = []
    items = parent[key]
    if not isinstance(items, list):
        raise ValueError(f"its {key} is not a list")
    return items


def drop(table: Table, *keys: str) -> None:
    for key in keys:
        table.pop(key, None)
