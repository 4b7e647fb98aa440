"""Writing git objects into packs, where an object is kept as a delta against the last one at its path."""

from bisect import bisect_left
from typing import NamedTuple

from dulwich.object_store import PackBasedObjectStore
from dulwich.objects import ObjectID, ShaFile
from dulwich.pack import REF_DELTA, UnpackedObject

_PACK_BYTES = 32 * 2**20
_LONGEST_DELTA_CHAIN = 50
_LONGEST_COPY = 0xFFFF
_LONGEST_INSERT = 0x7F
# The copy instruction that is followed by four bytes of offset and two of length.
_COPY = b"\xbf"


class _DeltaBase(NamedTuple):
    """The last object at a path, and the number of deltas that lead to it."""

    digest: bytes
    data: bytes
    chain_length: int


class PackWriter:
    """Gathers objects into packs. An object is sure to be in the repository only after `flush`."""

    def __init__(self, store: PackBasedObjectStore) -> None:
        self._store = store
        self._added: set[ObjectID] = set()
        self._waiting: list[UnpackedObject] = []
        self._waiting_bytes = 0
        self._bases: dict[str, _DeltaBase] = {}

    def add(self, git_object: ShaFile, path: str | None = None) -> ObjectID:
        """Add an object, and return its id. Give the `path` of a blob or a tree; a tree's ends in `/`."""
        object_id = git_object.id
        if object_id in self._added:
            return object_id
        self._added.add(object_id)
        data = git_object.as_raw_string()
        digest = git_object.sha().digest()

        entry = UnpackedObject(git_object.type_num, decomp_chunks=[data], sha=digest)
        chain_length = 0
        base = self._bases.get(path or "")
        if base and base.chain_length < _LONGEST_DELTA_CHAIN:
            delta = _delta(base.data, data)
            if len(delta) < len(data):
                entry = UnpackedObject(REF_DELTA, delta_base=base.digest, decomp_chunks=[delta], sha=digest)
                chain_length = base.chain_length + 1
        if path:
            self._bases[path] = _DeltaBase(digest, data, chain_length)

        self._waiting.append(entry)
        self._waiting_bytes += len(entry.decomp_chunks[0])
        if self._waiting_bytes >= _PACK_BYTES:
            self.flush()
        return object_id

    def flush(self) -> None:
        self._store.add_pack_data(len(self._waiting), iter(self._waiting))
        self._waiting = []
        self._waiting_bytes = 0
        # A delta's base must be in the same pack.
        self._bases = {}


def _delta(old: bytes, new: bytes) -> bytes:
    """Git's instructions to make `new`: copy the start and the end that it shares with `old`, and insert the rest.

    That suits appends, single edits and trees. dulwich's `create_delta` searches for the best delta, which took 400 ms
    for a text of 100 KB that was rewritten, where this took 0.3 ms (dulwich 1.2.22).
    """
    shorter = min(len(old), len(new))
    same_start = bisect_left(range(shorter), True, key=lambda n: not new.startswith(old[: n + 1]))
    same_end = bisect_left(range(shorter - same_start), True, key=lambda n: not new.endswith(old[-n - 1 :]))
    parts = [
        _varint(len(old)),
        _varint(len(new)),
        _copy_instructions(0, same_start),
        _insert_instructions(new[same_start : len(new) - same_end]),
        _copy_instructions(len(old) - same_end, len(old)),
    ]
    return b"".join(parts)


def _copy_instructions(start: int, end: int) -> bytes:
    instructions = []
    for offset in range(start, end, _LONGEST_COPY):
        length = min(end - offset, _LONGEST_COPY)
        instructions.append(_COPY + offset.to_bytes(4, "little") + length.to_bytes(2, "little"))
    return b"".join(instructions)


def _insert_instructions(data: bytes) -> bytes:
    pieces = (data[offset : offset + _LONGEST_INSERT] for offset in range(0, len(data), _LONGEST_INSERT))
    return b"".join(bytes([len(piece)]) + piece for piece in pieces)


def _varint(number: int) -> bytes:
    """Seven bits to a byte, lowest first. The top bit says that another byte follows."""
    if number < 0x80:
        return bytes([number])
    return bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
