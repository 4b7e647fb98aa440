"""Comparing a question with the files of some scopes."""

import asyncio
import heapq
import time
from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from agentshelf.search.index.interface import Scope
from agentshelf.search.meaning.coverage import Coverage
from agentshelf.search.meaning.embedder import Embedder
from agentshelf.search.meaning.fusion import Likeness, PassageKey
from agentshelf.search.meaning.vectors import Layout

if TYPE_CHECKING:
    from agentshelf.search.meaning.model import Model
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


async def likeness_of_passages(
    embedder: Embedder, model: "Model", coverages: Coverages, question: str, found_by_words: Iterable[PassageKey]
) -> dict[PassageKey, Likeness]:
    """That of the passages nearest to a question, and of those which its words found. Uncovered ones have none."""
    from agentshelf.search.meaning import nearest

    vector = await asyncio.to_thread(model.embed_question, question)
    candidates = []
    for scope, coverage in coverages.items():
        finder = _finders.setdefault(coverage, nearest.Finder())
        found = await finder.candidates(coverage, vector, partial(_holds, scope), CANDIDATE_FILES)
        candidates += [(scope, candidate) for candidate in found]
    layouts: dict[PassageKey, Layout] = {}
    for scope, (_, covered, passages) in heapq.nsmallest(CANDIDATE_FILES, candidates, lambda each: each[1].distance):
        layouts |= {PassageKey(scope, covered.file, number): covered.layout for number in passages}
    for key in found_by_words:
        known = coverages[key.scope].covered.get(key.file.name)
        if known and known.file == key.file:
            layouts[key] = known.layout

    pieces = {key: nearest.pieces_in(layout, key.number) for key, layout in layouts.items()}
    keys = {key for of_passage in pieces.values() for _, key in of_passage}
    vectors = await embedder.store.vectors(keys)
    if len(vectors) < len(keys):
        embedder.distrust_layouts()
        return {}
    return dict(zip(pieces, nearest.compare(vector, model.unrelated, list(pieces.values()), vectors), strict=True))


def _holds(scope: Scope, name: str) -> bool:
    return name.startswith(scope.prefix) and bool(scope.keep(name))
