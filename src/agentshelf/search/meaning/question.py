"""Comparing a question with the files of some scopes."""

import asyncio
import heapq
import time
from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from agentshelf.search.index.interface import NoIndexError, Scope
from agentshelf.search.meaning.coverage import Coverage
from agentshelf.search.meaning.embedder import Embedder
from agentshelf.search.meaning.fusion import Likeness, PassageKey
from agentshelf.search.meaning.vectors import Layout

if TYPE_CHECKING:
    from agentshelf.search.meaning.model import Model, Vector
    from agentshelf.search.meaning.nearest import Finder

WAIT_SECONDS = 2.0
"""How long a recall waits for files to be embedded."""

CANDIDATE_FILES = 60
_POLL_SECONDS = 0.02
_TOO_MANY_TO_WAIT_FOR = 200

Coverages = Mapping[Scope, Coverage]

_finders: "WeakKeyDictionary[Coverage, Finder]" = WeakKeyDictionary()


def count_pending(coverages: Coverages) -> int:
    """How many files in the scopes have no vectors yet."""
    return sum(1 for scope, coverage in coverages.items() for name in coverage.waiting if _holds(scope, name))


async def wait_for_vectors(embedder: Embedder, coverages: Coverages, deadline: float) -> None:
    """Wait until the model is loaded and the scopes are covered, at most until a `time.monotonic()`."""
    if embedder.loader.model and not count_pending(coverages):
        return
    async with embedder.hurrying():
        while time.monotonic() < deadline and not embedder.failure and not embedder.loader.obstacle():
            model = embedder.loader.model
            unasked = [coverage for coverage in coverages.values() if coverage.unasked]
            if model and unasked:
                # Not left to the background task, which may be busy with another tree for longer than this waits.
                await embedder.look_up(model, unasked[0])
                continue
            if model:
                pending = count_pending(coverages)
                # A server goes on by itself. It would be of no use to hold up every recall until a backlog is done.
                if not pending or (embedder.is_background and pending > _TOO_MANY_TO_WAIT_FOR):
                    return
            await asyncio.sleep(_POLL_SECONDS)


class Question:
    """Finds the passages that are near a question in meaning, and scores them.

    Attributes:
        likeness: The score of each passage compared so far. A file with no vectors yet cannot be compared.
    """

    def __init__(self, embedder: Embedder, model: "Model", coverages: Coverages, vector: "Vector") -> None:
        self.likeness: dict[PassageKey, Likeness] = {}
        self._embedder = embedder
        self._model = model
        self._coverages = coverages
        self._vector = vector

    async def compare_with_nearest(self) -> None:
        """Find the passages that are nearest in meaning, and compare them."""
        from agentshelf.search.meaning import nearest

        candidates = []
        for scope, coverage in self._coverages.items():
            finder = _finders.setdefault(coverage, nearest.Finder())
            found = await finder.candidates(coverage, self._vector, partial(_holds, scope), CANDIDATE_FILES)
            candidates += [(scope, candidate) for candidate in found]
        best = heapq.nsmallest(CANDIDATE_FILES, candidates, key=lambda each: each[1].distance)
        layouts: dict[PassageKey, Layout] = {}
        for scope, (_, covered, passages) in best:
            layouts |= {PassageKey(scope, covered.file, number): covered.layout for number in passages}
        await self._compare(layouts)

    async def compare_with(self, passages: Iterable[PassageKey]) -> None:
        """Compare these passages too, such as those that the question's words found."""
        layouts: dict[PassageKey, Layout] = {}
        for key in passages:
            known = self._coverages[key.scope].covered.get(key.file.name)
            if known and known.file == key.file and key not in self.likeness:
                layouts[key] = known.layout
        await self._compare(layouts)

    async def _compare(self, layouts: Mapping[PassageKey, Layout]) -> None:
        from agentshelf.search.meaning import nearest

        pieces = {key: nearest.pieces_in(layout, key.number) for key, layout in layouts.items()}
        keys = {key for of_passage in pieces.values() for _, key in of_passage}
        vectors = await self._embedder.store.vectors(keys)
        if len(vectors) < len(keys):
            raise NoIndexError("some vectors have gone")
        compared = nearest.compare(self._vector, self._model.unrelated, list(pieces.values()), vectors)
        self.likeness.update(zip(pieces, compared, strict=True))


def _holds(scope: Scope, name: str) -> bool:
    return name.startswith(scope.prefix) and bool(scope.keep(name))
