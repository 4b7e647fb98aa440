"""Reading the past."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import datetime

from agentshelf.errors import ShelfError
from agentshelf.offload import offload
from agentshelf.store import Store, deltas
from agentshelf.store.database import TREE, Reader, Row, to_time

LATEST = 2**62
_PAGE = 200


@dataclass(frozen=True, slots=True)
class Revision:
    """What a change left at one path of a tree. `blob`, `size` and `version` are None if it left nothing."""

    change: int
    time: datetime
    author: str
    client: str | None
    reason: str | None
    tree: str
    key: str
    path: str
    action: str
    blob: int | None
    size: int | None
    version: str | None
    other: str | None


_SELECT = (
    "SELECT change, time, author, client, reason, name, key, path, action, blob, size, version, other"
    " FROM revisions JOIN changes ON changes.id = change JOIN trees ON trees.id = tree"
)


def _revision(row: Row) -> Revision:
    return Revision(row[0], to_time(row[1]), *row[2:])


async def of_file(reader: Reader, tree: str, key: str, *, until: int = LATEST) -> AsyncIterator[Revision]:
    """The revisions at one path, newest first, from change `until` back."""
    limit = 4
    while True:
        rows = await reader.fetch(
            f"{_SELECT} WHERE tree = {TREE} AND key = ? AND change <= ? ORDER BY change DESC LIMIT ?",
            *(tree, key, until, limit),
        )
        for row in rows:
            yield _revision(row)
        if len(rows) < limit:
            return
        until, limit = rows[-1][0] - 1, _PAGE


async def bytes_of(store: Store, reader: Reader, revision: Revision) -> bytes | None:
    """The bytes that a revision left, checked against its version."""
    if revision.blob is None:
        return None
    # One query, so that a write cannot turn the newest link of the chain into a delta half way through.
    rows = await reader.fetch(
        "WITH RECURSIVE links (id, step) AS (SELECT CAST(? AS BIGINT), 0 UNION ALL"
        " SELECT base, step + 1 FROM links JOIN deltas USING (id) WHERE base IS NOT NULL AND step <= ?)"
        " SELECT contents.data, deltas.data FROM links LEFT JOIN contents USING (id) LEFT JOIN deltas USING (id)"
        " ORDER BY step DESC",
        *(revision.blob, deltas.CHAIN_LIMIT),
    )
    data = await offload(sum(len(whole or b"") or revision.size or 0 for whole, _ in rows), _rebuild, rows)
    if data is None or store.version_of(data) != revision.version:
        raise ShelfError("storage", f"A file of change {revision.change} is damaged. Run `agentshelf check`.")
    return data


def _rebuild(links: list[Row]) -> bytes | None:
    data = None
    try:
        for whole, frame in links:
            data = whole if frame is None else deltas.unpack(frame, data)
    except deltas.DeltaError:
        return None
    return data
