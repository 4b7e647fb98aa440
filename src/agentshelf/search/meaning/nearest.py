"""Finding the passages that are nearest to a question, in two steps.

Memory holds only the sign of each number of a vector. Counting the signs that differ is quick, and picks the likely
passages. Their whole vectors are then read, and compared exactly.
"""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agentshelf.search.meaning.coverage import Coverage, CoveredFile
from agentshelf.search.meaning.fusion import Likeness
from agentshelf.search.meaning.model import Vector
from agentshelf.search.meaning.pieces import WHOLE
from agentshelf.search.meaning.vectors import ENTRY, Layout

_ENTRY = np.dtype([("passage", "<i4"), ("line", "<i4"), ("key", "<i8")])
_PASSAGES_OF_A_FILE = 3
_MOST_CHANGED_FILES = 500
_VECTORS_IN_CACHE = 32_768

LinesAndKeys = list[tuple[int, int]]
"""The line and the vector's key of each piece of one passage."""


class Candidate(NamedTuple):
    """A file that may be near, and its likeliest passages."""

    distance: int
    covered: CoveredFile
    passages: list[int]


def signs_of(vector: bytes) -> bytes:
    """The signs of a stored vector as bits, filled up to a multiple of 64."""
    return _pack(np.frombuffer(vector, np.int8) > 0)


class SignTable:
    """The signs of all the vectors of some files, in one block. It never changes, so threads may share it."""

    def __init__(self, files: Iterable[CoveredFile], dimensions: int) -> None:
        self._files = [each for each in files if each.layout.entries]
        signs = np.frombuffer(b"".join([each.layout.signs for each in self._files]), np.uint64)
        # The first row has the first 64 bits of every vector, and so on. Rows are quicker to go through than columns.
        self._rows = np.ascontiguousarray(signs.reshape(-1, ceil(dimensions / 64)).T)
        sizes = np.array([len(each.layout.entries) for each in self._files], dtype=np.int64) // ENTRY.size
        self._ends = np.cumsum(sizes)
        self._starts = self._ends - sizes

    def candidates(self, question: Vector, keep: Callable[[str], object], count: int) -> list[Candidate]:
        """The `count` kept files whose signs are most like the question's, likeliest first."""
        if not self._files:
            return []
        distances = self._distances(question)
        least = np.minimum.reduceat(distances, self._starts)
        found: list[Candidate] = []
        for number in np.argsort(least, kind="stable"):
            covered = self._files[number]
            if not keep(covered.file.name):
                continue
            order = np.argsort(distances[self._starts[number] : self._ends[number]], kind="stable")
            passages = dict.fromkeys(np.frombuffer(covered.layout.entries, _ENTRY)["passage"][order].tolist())
            found.append(Candidate(int(least[number]), covered, list(passages)[:_PASSAGES_OF_A_FILE]))
            if len(found) == count:
                break
        return found

    def _distances(self, question: Vector) -> NDArray[np.uint16]:
        wanted = np.frombuffer(_pack(question > 0), np.uint64)
        distances = np.zeros(self._rows.shape[1], np.uint16)
        for start in range(0, len(distances), _VECTORS_IN_CACHE):
            some = slice(start, start + _VECTORS_IN_CACHE)
            for row, bits in zip(self._rows, wanted, strict=True):
                distances[some] += np.bitwise_count(row[some] ^ bits)
        return distances


class Finder:
    """Finds the candidates among the files of a coverage.

    Making a table of 100,000 files takes longer than a recall may. So that table is kept, and the files that have
    changed since get a small one of their own.
    """

    def __init__(self) -> None:
        self._table: SignTable | None = None
        self._changed: set[str] = set()
        self._lock = asyncio.Lock()

    async def candidates(
        self, coverage: Coverage, question: Vector, keep: Callable[[str], object], count: int
    ) -> list[Candidate]:
        """The `count` kept files whose signs are most like the question's, and perhaps some more."""
        async with self._lock:
            self._changed |= coverage.changed
            coverage.changed.clear()
            if self._table is None or len(self._changed) > _MOST_CHANGED_FILES:
                self._table, self._changed = None, set()
                self._table = await asyncio.to_thread(SignTable, list(coverage.covered.values()), len(question))
            table, changed = self._table, set(self._changed)
        recent = [coverage.covered[name] for name in sorted(changed) if name in coverage.covered]

        def search() -> list[Candidate]:
            found = table.candidates(question, lambda name: name not in changed and keep(name), count)
            return found + SignTable(recent, len(question)).candidates(question, keep, count)

        return await asyncio.to_thread(search)


def pieces_in(layout: Layout, passage: int) -> LinesAndKeys:
    entries = np.frombuffer(layout.entries, _ENTRY)
    start, end = entries["passage"].searchsorted([passage, passage + 1]).tolist()
    return [(line, key) for _, line, key in entries[start:end].tolist()]


def compare(
    question: Vector, unrelated: float, passages: Sequence[LinesAndKeys], vectors: Mapping[int, bytes]
) -> list[Likeness]:
    """How like the question each passage is, as a whole and in its best line."""
    cosines = {}
    if vectors:
        matrix = np.frombuffer(b"".join(vectors.values()), np.int8).reshape(len(vectors), -1).astype(np.float32)
        # Not `@`, which would wake a thread on every core.
        products = np.einsum("ij,j->i", matrix, question) / np.sqrt(np.einsum("ij,ij->i", matrix, matrix))
        cosines = dict(zip(vectors, ((products - unrelated) / (1 - unrelated)).tolist(), strict=True))
    found = []
    for pieces in passages:
        of_lines = {line: cosines[key] for line, key in pieces}
        whole = of_lines.pop(WHOLE, 0.0)
        line = max(of_lines, key=of_lines.__getitem__, default=0)
        found.append(Likeness(whole, of_lines.get(line, whole), line))
    return found


def _pack(bits: NDArray[np.bool_]) -> bytes:
    packed = np.packbits(bits).tobytes()
    return packed + bytes(-len(packed) % 8)
