"""Recall by meaning within a workspace: only files that may be read are embedded, compared or counted."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from agentshelf import paths
from agentshelf.access.documents import read_as_text
from agentshelf.access.view import View
from agentshelf.config.settings import Mount, is_folder_tree
from agentshelf.errors import ShelfError
from agentshelf.globs import EVERYTHING
from agentshelf.search.index import folders
from agentshelf.search.index.interface import IndexedFile, NoIndexError, RankedPassage, Scope
from agentshelf.search.meaning import question
from agentshelf.search.meaning.embedder import Source
from agentshelf.search.meaning.fusion import Likeness, PassageKey, fuse, trust_in_words
from agentshelf.search.meaning.question import Coverages, Question
from agentshelf.storage.trees.stored import StoredTree
from agentshelf.storage.trees.tree import File, Keep
from agentshelf.text.documents import is_document


@dataclass(frozen=True, slots=True)
class Meaning:
    """What meaning gave one recall.

    Attributes:
        is_on: False if there is no model that works, or if it cannot read the question.
        pending: How many of the files that were searched have no vectors yet.
    """

    is_on: bool = False
    pending: int = 0
    likeness: Mapping[PassageKey, Likeness] = field(default_factory=dict)

    def of(self, hit: RankedPassage) -> Likeness | None:
        return self.likeness.get(PassageKey(hit.scope, hit.file, hit.number))


def watch(view: View) -> None:
    """Have a workspace's files embedded from now on. This only takes a note, and does no work."""
    for mount, _, keep in view.reach(EVERYTHING):
        source = Source(view.access.agent.name, mount.tree, not mount.name, keep, partial(_read, view, mount))
        if mount.folder:
            source.keep = partial(_keeps_path, keep)
            source.scan = partial(_scan, view, mount, keep)
        view.indexer.embedder.watch(source)


async def add_meaning(
    view: View,
    scopes: Sequence[Scope],
    text: str,
    search_by_words: Callable[[], Awaitable[list[RankedPassage]]],
    deadline: float,
) -> tuple[list[RankedPassage], Meaning]:
    """The hits of a question's words, ranked anew together with those of its meaning. Both are sought at once."""
    embedder = view.indexer.embedder
    watch(view)
    coverages = {scope: await embedder.coverage(scope.tree) for scope in scopes}
    search_by_meaning = asyncio.create_task(_search_by_meaning(view, coverages, text, deadline))
    try:
        hits = await search_by_words()
        asked = await search_by_meaning
    finally:
        search_by_meaning.cancel()
    model = embedder.loader.model
    if embedder.loader.obstacle() or (model and not model.can_read(text)):
        return hits, Meaning()
    words = {PassageKey(hit.scope, hit.file, hit.number): hit.score for hit in hits}
    likeness = {}
    if asked:
        with _unless_vectors_fail(view):
            await asked.compare_with(words)
            likeness = asked.likeness
    weights = hits[0].weights if hits else {}
    if likeness:
        trust = trust_in_words(max(words.values(), default=0), weights)
        words = {key: score * trust for key, score in words.items()}
    fused = [RankedPassage(*key, score, weights) for key, score in fuse(words, likeness)]
    return fused, Meaning(True, question.count_pending(coverages), likeness)


async def _search_by_meaning(view: View, coverages: Coverages, text: str, deadline: float) -> Question | None:
    """The question, compared with its nearest passages. None if that cannot be done now."""
    embedder = view.indexer.embedder
    with _unless_vectors_fail(view):
        for scope, coverage in coverages.items():
            if is_folder_tree(scope.tree):
                coverage.set_files(await view.indexer.index.files("words", scope.tree))
        await question.wait_for_vectors(embedder, coverages, deadline)
        model = embedder.loader.model
        if model and model.can_read(text):
            asked = Question(embedder, model, coverages, await asyncio.to_thread(model.embed_question, text))
            await asked.compare_with_nearest()
            return asked
    return None


@contextmanager
def _unless_vectors_fail(view: View) -> Iterator[None]:
    """Leave the block if the stored vectors cannot be read. They are then made again."""
    try:
        yield
    except (NoIndexError, ShelfError):
        view.indexer.embedder.distrust_layouts()


def _keeps_path(keep: Callable[[str], object], path: str) -> object:
    return keep(paths.fold(path))


async def _read(view: View, mount: Mount, names: Sequence[str]) -> list[File | None]:
    """Not through the view's own reading, which counts as a call that background work gives way to."""
    if not mount.folder and not any(map(is_document, names)):
        return await StoredTree(view.store.database, mount.tree).read(names)
    tree = view.folder(mount) if mount.folder else StoredTree(view.store.database, mount.tree)
    files: list[File | None] = []
    for name in names:
        try:
            if is_document(name):
                files.append(await read_as_text(view, mount, name, math.inf))
            else:
                files += await tree.read([name])
        except ShelfError:
            # One file that cannot be read must not hold up the others.
            files.append(None)
    return files


async def _scan(view: View, mount: Mount, keep: Keep) -> list[IndexedFile]:
    index = view.indexer.index
    if not mount.is_missing:
        # The documents are asked for and not waited for, so that the notes get their vectors meanwhile.
        await folders.index_folder(
            view.indexer, mount.tree, view.folder(mount), "", keep, math.inf, documents_deadline=0
        )
    return await index.files("words", mount.tree)
