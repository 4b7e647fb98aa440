"""Going through every blob, each chain of deltas once and from its newest end."""

from collections.abc import AsyncIterator
from typing import NamedTuple

from agentshelf.storage import deltas
from agentshelf.storage.database import Reader


class Chain(NamedTuple):
    """Blobs, each built on the one before. The first is in `contents` if `current`, and else stands alone."""

    blobs: list[int]
    current: bool


async def all_chains(reader: Reader) -> list[Chain]:
    links = await reader.fetch("SELECT id, base FROM deltas")
    built_on = {base: blob for blob, base in links if base is not None}
    chains = [Chain([blob], True) for (blob,) in await reader.fetch("SELECT id FROM contents")]
    chains += [Chain([blob], False) for blob, base in links if base is None]
    for chain in chains:
        while chain.blobs[-1] in built_on:
            chain.blobs.append(built_on.pop(chain.blobs[-1]))
    return chains


async def unroll(reader: Reader, chain: Chain) -> AsyncIterator[tuple[int, bytes]]:
    """Each blob with its bytes. Raises `DeltaError` at one that is damaged."""
    data = None
    for blob in chain.blobs:
        whole = chain.current and data is None
        table = "contents" if whole else "deltas"
        ((stored,),) = await reader.fetch(f"SELECT data FROM {table} WHERE id = ?", blob)
        if not isinstance(stored, bytes):
            raise deltas.DeltaError
        data = stored if whole else deltas.unpack(stored, data)
        yield blob, data
