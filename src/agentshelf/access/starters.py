"""Starter files that were never changed. They use a note's words and say nothing, so recall ranks them last."""

from collections.abc import Sequence

from agentshelf import paths
from agentshelf.access.view import View
from agentshelf.search.index.interface import RankedPassage
from agentshelf.storage import latest

STARTER_REASON = "Start from the agent template"
"""The reason of the change that adds them. Stores hold it, and they are known by it, so it must stay as it is."""

MOST_STARTER_PASSAGES = 24
"""More than the starter files of one tree have. Rank this many more for each tree, so that others can move up."""


async def starters_last(view: View, hits: Sequence[RankedPassage]) -> list[RankedPassage]:
    """The hits in their order, but with those of unchanged starter files last, and scored no higher than the rest."""
    versions = {}
    for tree in {hit.scope.tree for hit in hits}:
        keys = [paths.fold(hit.file.name) for hit in hits if hit.scope.tree == tree]
        versions[tree] = await latest.written_for(view.reader, tree, STARTER_REASON, keys)
    starters, others = [], []
    for hit in hits:
        if versions[hit.scope.tree].get(paths.fold(hit.file.name)) == hit.file.version:
            starters.append(hit)
        else:
            others.append(hit)
    if not others:
        return starters
    return others + [hit._replace(score=min(hit.score, others[-1].score)) for hit in starters]
