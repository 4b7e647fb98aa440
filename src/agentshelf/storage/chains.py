"""How a file's blobs are built on each other, and going through them all from the newest.

Replaced bytes become a delta on the bytes that replaced them. After `CHAIN_LIMIT` deltas comes a *checkpoint*, which
is stored whole. It stays whole only until a later checkpoint of its level or above, and then becomes a delta on that.
Every `LEVEL_SIZE`th checkpoint of a level is of the level above. So a file keeps one whole checkpoint for each level,
and a read applies at most `CHAIN_LIMIT` deltas, and `LEVEL_SIZE` more for each level.
"""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterable
from typing import Generic, NamedTuple, TypeVar

from agentshelf.offload import offload
from agentshelf.storage import deltas
from agentshelf.storage.database import Reader, Transaction

T = TypeVar("T")

CHAIN_LIMIT = 64
LEVEL_SIZE = 16


class Chain(NamedTuple):
    """A whole blob, and all that are built on it. The whole one is in `contents` if `current`.

    `bases` has the base of each blob, which is None for the whole one. A blob comes after its base.
    """

    bases: dict[int, int | None]
    current: bool


class Bases(Generic[T]):
    """Keeps a value for each blob, such as its bytes, until the last blob that is built on it has taken it."""

    def __init__(self, bases: Iterable[int | None]) -> None:
        self._takers = Counter(bases)
        self._values: dict[int | None, T] = {}

    def keep(self, blob: int, value: T) -> None:
        if self._takers[blob] > 0:
            self._values[blob] = value

    def take(self, base: int | None) -> T | None:
        self._takers[base] -= 1
        if self._takers[base] > 0:
            return self._values.get(base)
        return self._values.pop(base, None)


def is_checkpoint(number: int) -> bool:
    """Whether replaced bytes are a checkpoint, if their blob is the one with this number in its chain, from 1."""
    return number % (CHAIN_LIMIT + 1) == 0


async def join_checkpoints(transaction: Transaction, file: int, number: int, blob: int, data: bytes) -> None:
    """Make deltas of the checkpoints of a file that a new one takes over from. `number` is as in `is_checkpoint`."""

    def as_delta(frame: bytes) -> bytes:
        return deltas.pack(deltas.unpack(frame, None), data)

    for _ in range(_checkpoints_to_join(number)):
        rows = await transaction.fetch(
            "SELECT id, data FROM revisions CROSS JOIN deltas"
            " WHERE file = ? AND id = blob AND base IS NULL ORDER BY change DESC LIMIT 1",
            file,
        )
        if not rows:
            return
        ((earlier, frame),) = rows
        try:
            frame = await offload(len(data), as_delta, frame)
        except deltas.DeltaError:
            # Damage in the past must not stop a write. `check` reports it.
            return
        await transaction.execute("UPDATE deltas SET base = ?, data = ? WHERE id = ?", blob, frame, earlier)


def _checkpoints_to_join(number: int) -> int:
    """One of each level below that of the new checkpoint, and one of its own level unless it is the first there."""
    place = number // (CHAIN_LIMIT + 1)
    count = 0
    while place % LEVEL_SIZE == 0:
        place //= LEVEL_SIZE
        count += 1
    if place % LEVEL_SIZE > 1:
        count += 1
    return count


async def all_chains(reader: Reader) -> list[Chain]:
    built_on = defaultdict(list)
    for blob, base in await reader.fetch("SELECT id, base FROM deltas ORDER BY id"):
        built_on[base].append(blob)
    chains = [Chain({blob: None}, True) for (blob,) in await reader.fetch("SELECT id FROM contents")]
    chains += [Chain({blob: None}, False) for blob in built_on.pop(None, ())]
    for chain in chains:
        (whole,) = chain.bases
        # The newest goes first, so that only a checkpoint of each level has to be kept in memory meanwhile.
        waiting = [(blob, whole) for blob in built_on.pop(whole, ())]
        while waiting:
            blob, base = waiting.pop()
            chain.bases[blob] = base
            waiting += [(older, blob) for older in built_on.pop(blob, ())]
    return chains


async def unroll(reader: Reader, chain: Chain) -> AsyncIterator[tuple[int, bytes | None]]:
    """Each blob with its bytes. Those are None if it is damaged, or is built on one that is."""
    rebuilt: Bases[bytes | None] = Bases(chain.bases.values())
    for blob, base in chain.bases.items():
        base_data = rebuilt.take(base)
        data = None
        if base is None or base_data is not None:
            data = await _bytes_on(reader, blob, base_data, is_current=chain.current and base is None)
        rebuilt.keep(blob, data)
        yield blob, data


async def _bytes_on(reader: Reader, blob: int, base: bytes | None, *, is_current: bool) -> bytes | None:
    table = "contents" if is_current else "deltas"
    ((stored,),) = await reader.fetch(f"SELECT data FROM {table} WHERE id = ?", blob)
    if not isinstance(stored, bytes):
        return None
    try:
        return stored if is_current else deltas.unpack(stored, base)
    except deltas.DeltaError:
        return None
