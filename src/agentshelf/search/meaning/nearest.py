"""Finding the passages that are nearest to a question, in two steps.

Memory holds only the sign of each number of a vector. Counting the signs that differ is quick, and picks the likely
passages. Their whole vectors are then read, and compared exactly.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from agentshelf.search.meaning.coverage import CoveredFile
from agentshelf.search.meaning.fusion import Likeness
from agentshelf.search.meaning.model import Vector
from agentshelf.search.meaning.pieces import WHOLE
from agentshelf.search.meaning.vectors import ENTRY, Layout

_ENTRY = np.dtype([("passage", "<i4"), ("line", "<i4"), ("key", "<i8")])
_PASSAGES_OF_A_FILE = 3
_ROWS_IN_CACHE = 8192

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

    def __init__(self, files: Iterable[CoveredFile]) -> None:
        self._files = [each for each in files if each.layout.entries]
        self._signs = b"".join([each.layout.signs for each in self._files])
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
        signs = np.frombuffer(self._signs, np.uint64).reshape(-1, len(wanted))
        distances = np.zeros(len(signs), np.uint16)
        for start in range(0, len(signs), _ROWS_IN_CACHE):
            rows = slice(start, start + _ROWS_IN_CACHE)
            for column, bits in enumerate(wanted):
                distances[rows] += np.bitwise_count(signs[rows, column] ^ bits)
        return distances


def pieces_in(layout: Layout, passage: int) -> LinesAndKeys:
    entries = np.frombuffer(layout.entries, _ENTRY)
    return [(line, key) for _, line, key in entries[entries["passage"] == passage].tolist()]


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
