"""Asking the word index about a workspace: only of files that may be read, and only as they are now."""

import time
from functools import partial
from typing import NamedTuple

from agentshelf import paths
from agentshelf.access import documents, recent
from agentshelf.access.meaning import Meaning, add_meaning
from agentshelf.access.place import Place
from agentshelf.access.starters import MOST_STARTER_PASSAGES, starters_last
from agentshelf.access.view import PassedOver, View
from agentshelf.config import projects
from agentshelf.config.settings import Mount
from agentshelf.errors import ShelfError
from agentshelf.globs import EVERYTHING, Glob
from agentshelf.offload import pacing
from agentshelf.search.index import folders
from agentshelf.search.index.interface import NoIndexError, RankedPassage, Ranking, Scope
from agentshelf.search.meaning import question
from agentshelf.search.query import Query
from agentshelf.search.ranking import rank
from agentshelf.storage.history import ChangeOrTime
from agentshelf.storage.trees.tree import File

INDEXING_SECONDS = 20.0
"""How long a recall waits for files to be indexed. Clients give up on a call after a minute or so."""

_WORD_HITS_TO_WEIGH = 40
# Enough to decide between like notes, and too little to put a poor match above a good one.
_IN_THIS_PROJECT = 1.3
_IN_ANOTHER_PROJECT = 0.8
# What a second of it costs the other agents. It is Python code in a thread, which slows the event loop.
_COST_OF_RANKING = 0.25
_TRIES = 6
_FAILURES_OF_A_SOUND_DISK = 2


class Recalled(NamedTuple):
    file: File
    hit: RankedPassage


async def best_passages(
    view: View,
    glob: Glob,
    since: ChangeOrTime,
    query: Query,
    text: str,
    limit: int,
    passed_over: PassedOver,
    seconds: float | None = None,
    *,
    by_meaning: bool = True,
) -> tuple[list[Recalled], bool, Meaning]:
    """The best passages, best first, whether every file had been indexed in time, and what meaning gave.

    `query` holds the terms of the question `text`. `seconds` is how long to wait for indexing, if not the usual time.
    """
    embedder = view.indexer.embedder
    if by_meaning and not embedder.is_background:
        # A short command has no later chance to load it.
        await embedder.loader.load()
    has_model = by_meaning and not embedder.loader.obstacle()
    wanted = max(limit, _WORD_HITS_TO_WEIGH) if has_model else limit
    meaning, vectors_deadline = Meaning(), None
    index, deadline = view.indexer.index, time.monotonic() + (seconds or INDEXING_SECONDS)
    favour = partial(_favour, paths.fold(view.access.project)) if view.access.project else None
    # A caller in a hurry does not wait for documents.
    documents_deadline = None if seconds else view.indexer.documents.deadline()
    failures = 0
    for tries_left in reversed(range(_TRIES)):
        try:
            mounts, complete = await _index_mounts(view, glob, since, deadline, documents_deadline, passed_over)
            ranking = partial(rank, limit=wanted + MOST_STARTER_PASSAGES * len(mounts), favour=favour)
            search_by_words = partial(_search_by_words, view, list(mounts), query, ranking)
            if has_model:
                vectors_deadline = vectors_deadline or time.monotonic() + question.WAIT_SECONDS
                hits, meaning = await add_meaning(view, list(mounts), text, search_by_words, vectors_deadline)
            else:
                hits = await search_by_words()
        except NoIndexError:
            # An index that is damaged, stale or lost is mended by the next try. What keeps failing is the disk.
            failures += 1
            if failures > _FAILURES_OF_A_SOUND_DISK:
                index.move_to_memory()
            continue
        if favour:
            hits = [hit._replace(score=hit.score * favour(hit.file.name)) for hit in hits]
            hits.sort(key=lambda hit: hit.score, reverse=True)
        hits = (await starters_last(view, hits))[:limit]
        places = [Place(mounts[hit.scope], hit.file.name) for hit in hits]
        files = await documents.read_recalled(view, places, documents_deadline or 0)
        found = [
            Recalled(file, hit)
            for file, hit in zip(files, hits, strict=True)
            if file and file.version == hit.file.version
        ]
        # A file that changed since it was indexed a moment ago is indexed again.
        if len(found) == len(hits) or not tries_left:
            if not seconds:
                await documents.name_unread(view, mounts, passed_over)
            return found, complete, meaning
    message = "The index for recall cannot be built. It needs SQLite 3.34 or later, with FTS5. Search for text instead."
    raise ShelfError("storage", message)


async def _search_by_words(view: View, scopes: list[Scope], query: Query, ranking: Ranking) -> list[RankedPassage]:
    if not scopes:
        return []
    start = time.monotonic()
    hits = await view.indexer.index.best_passages(scopes, query, ranking)
    pacing.charge((time.monotonic() - start) * _COST_OF_RANKING)
    return hits


def _favour(project: str, name: str) -> float:
    """The factor of a file's score, for a caller who is in the project with this folded name."""
    its_project = projects.of_path(name)
    if its_project is None:
        return 1
    return _IN_THIS_PROJECT if paths.fold(its_project) == project else _IN_ANOTHER_PROJECT


async def _index_mounts(
    view: View,
    glob: Glob,
    since: ChangeOrTime,
    deadline: float,
    documents_deadline: float | None,
    passed_over: PassedOver,
) -> tuple[dict[Scope, Mount], bool]:
    indexer, mounts, complete = view.indexer, {}, True
    indexer.note_use()
    for mount, prefix, keep in view.reach(glob):
        with view.unless_missing(mount, glob.prefix, passed_over):
            if mount.folder:
                scope, done = await folders.index_folder(
                    indexer,
                    mount.tree,
                    view.folder(mount, passed_over, glob),
                    prefix,
                    keep,
                    deadline,
                    documents_deadline,
                )
            else:
                scope = Scope(mount.tree, prefix, keep, glob is EVERYTHING and not view.access.policy.restricts("read"))
                done = await indexer.index_changes("words", mount.tree, deadline, documents_deadline)
            if done or await indexer.index.mark("words", mount.tree):
                if since:
                    scope = await recent.narrow(view, mount, scope, since)
                mounts[scope] = mount
            complete &= done
    return mounts, complete
