"""Rebuilding the bytes of past revisions."""

from collections.abc import AsyncGenerator, Sequence

from agentshelf.errors import ShelfError
from agentshelf.offload import offload
from agentshelf.storage import deltas
from agentshelf.storage.database import Reader, Row, placeholders
from agentshelf.storage.history import Revision
from agentshelf.storage.store import Store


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


async def going_back(store: Store, reader: Reader, revisions: Sequence[Revision]) -> AsyncGenerator[bytes | None]:
    """The bytes of a file's revisions, which are given newest first. Each is rebuilt from the one before it."""
    newer: Revision | None = None
    data = b""
    for start in range(0, len(revisions), deltas.CHAIN_LIMIT):
        page = revisions[start : start + deltas.CHAIN_LIMIT]
        query = f"SELECT id, base, data FROM deltas WHERE base IS NOT NULL AND id IN ({placeholders(page)})"
        frames = {(blob, base): frame for blob, base, frame in await reader.fetch(query, *(r.blob for r in page))}
        for revision in page:
            if revision.blob is None:
                yield None
                continue
            frame = frames.get((revision.blob, newer.blob)) if newer else None
            if frame is not None:
                # The frame's own checksum vouches for these, as the bytes that it leans on were checked.
                rebuilt = await offload(len(data), _rebuild, [(data, None), (None, frame)])
                data = rebuilt if rebuilt is not None else await bytes_of(store, reader, revision) or b""
            elif newer is None or newer.blob != revision.blob:
                data = await bytes_of(store, reader, revision) or b""
            newer = revision
            yield data


def _rebuild(links: list[Row]) -> bytes | None:
    data = None
    try:
        for whole, frame in links:
            data = whole if frame is None else deltas.unpack(frame, data)
    except deltas.DeltaError:
        return None
    return data
