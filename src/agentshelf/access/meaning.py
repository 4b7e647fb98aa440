"""Recall by meaning within a workspace: only files that may be read are embedded, compared or counted."""

import math
from collections.abc import Callable, Mapping, Sequence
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
    view: View, scopes: Sequence[Scope], text: str, hits: list[RankedPassage], deadline: float
) -> tuple[list[RankedPassage], Meaning]:
    """The hits of a question's words, ranked anew together with those of its meaning."""
    embedder = view.indexer.embedder
    watch(view)
    coverages = {scope: await embedder.coverage(scope.tree) for scope in scopes}
    words = {PassageKey(hit.scope, hit.file, hit.number): hit.score for hit in hits}
    try:
        for scope, coverage in coverages.items():
            if is_folder_tree(scope.tree):
                coverage.set_files(await view.indexer.index.files("words", scope.tree))
        await question.wait_for_vectors(embedder, coverages, deadline)
        model = embedder.loader.model
        if model is None and embedder.loader.obstacle():
            return hits, Meaning()
        if model and not model.can_read(text):
            return hits, Meaning()
        likeness = await question.likeness_of_passages(embedder, model, coverages, text, words) if model else {}
    except (NoIndexError, ShelfError):
        embedder.distrust_layouts()
        likeness = {}
    weights = hits[0].weights if hits else {}
    if likeness:
        trust = trust_in_words(max(words.values(), default=0), weights)
        words = {key: score * trust for key, score in words.items()}
    fused = [RankedPassage(*key, score, weights) for key, score in fuse(words, likeness)]
    return fused, Meaning(True, question.count_pending(coverages), likeness)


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
