"""Rebuilding the bytes of past revisions."""

from collections.abc import AsyncGenerator, Sequence

from agentshelf.errors import ShelfError
from agentshelf.offload import offload
from agentshelf.storage import chains, deltas
from agentshelf.storage.database import Reader, Row, in_chunks, placeholders
from agentshelf.storage.history import Revision
from agentshelf.storage.store import Store

_FRAMES_AT_ONCE = 64


async def bytes_of(store: Store, reader: Reader, revision: Revision) -> bytes | None:
    """The bytes that a revision left, checked against its version."""
    if revision.blob is None:
        return None
    # One query, so that a write cannot turn the newest link of the chain into a delta half way through.
    rows = await reader.fetch(
        "WITH RECURSIVE links (id) AS (SELECT CAST(? AS BIGINT) UNION"
        " SELECT base FROM links JOIN deltas USING (id) WHERE base IS NOT NULL)"
        " SELECT id, base, contents.data, deltas.data"
        " FROM links LEFT JOIN contents USING (id) LEFT JOIN deltas USING (id)",
        revision.blob,
    )
    links = _newest_first(rows, revision.blob)
    data = await offload(sum(len(whole or b"") or revision.size or 0 for whole, _ in links), _rebuild, links)
    if data is None or await offload(len(data), store.version_of, data) != revision.version:
        raise ShelfError("storage", f"A file of change {revision.change} is damaged. Run `agentshelf check`.")
    return data


async def going_back(store: Store, reader: Reader, revisions: Sequence[Revision]) -> AsyncGenerator[bytes | None]:
    """The bytes of a file's revisions, which are given newest first. Each is rebuilt from one that came before it."""
    rebuilt: chains.Bases[bytes] = chains.Bases(await _bases_of(reader, revisions))
    last_blob = None
    data = b""
    for start in range(0, len(revisions), _FRAMES_AT_ONCE):
        page = revisions[start : start + _FRAMES_AT_ONCE]
        query = f"SELECT id, base, data FROM deltas WHERE base IS NOT NULL AND id IN ({placeholders(page)})"
        frames = {blob: (base, frame) for blob, base, frame in await reader.fetch(query, *(r.blob for r in page))}
        for revision in page:
            if revision.blob is None:
                yield None
                continue
            if revision.blob != last_blob:
                base, frame = frames.get(revision.blob, (None, None))
                base_data = rebuilt.take(base)
                found = None
                if base_data is not None:
                    # The frame's own checksum vouches for these, as the bytes that it leans on were checked.
                    found = await offload(len(base_data), _rebuild, [(base_data, None), (None, frame)])
                data = found if found is not None else await bytes_of(store, reader, revision) or b""
                rebuilt.keep(revision.blob, data)
                last_blob = revision.blob
            yield data


async def _bases_of(reader: Reader, revisions: Sequence[Revision]) -> list[int | None]:
    """The base of each blob that these revisions hold."""
    bases = []
    for blobs in in_chunks(list({revision.blob for revision in revisions if revision.blob is not None})):
        rows = await reader.fetch(f"SELECT base FROM deltas WHERE id IN ({placeholders(blobs)})", *blobs)
        bases += [base for (base,) in rows]
    return bases


def _newest_first(rows: list[Row], blob: int) -> list[Row]:
    """The bytes or frame of each link, from the whole one to `blob`. It ends even if damage has made a ring of them."""
    by_blob = {row[0]: row for row in rows}
    links = []
    while blob in by_blob:
        _, blob, whole, frame = by_blob.pop(blob)
        links.append((whole, frame))
    return links[::-1]


def _rebuild(links: list[Row]) -> bytes | None:
    data = None
    try:
        for whole, frame in links:
            data = whole if frame is None else deltas.unpack(frame, data)
    except deltas.DeltaError:
        return None
    return data
