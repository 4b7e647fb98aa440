"""Giving files their vectors, in the background. Nothing waits for it but a recall, and that only briefly."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from agentshelf.config.settings import RecallSettings, is_folder_tree
from agentshelf.errors import ShelfError
from agentshelf.search.index.interface import IndexedFile, NoIndexError
from agentshelf.search.meaning.coverage import Coverage
from agentshelf.search.meaning.loading import ModelLoader
from agentshelf.search.meaning.pieces import Piece, pieces_of
from agentshelf.search.meaning.vectors import ENTRY, Layout, Tables, VectorStore, key_of
from agentshelf.storage import latest
from agentshelf.storage.database import Database
from agentshelf.storage.trees.tree import File

if TYPE_CHECKING:
    from agentshelf.search.meaning.model import Model

LOOK_SECONDS = 2.0
"""How often a server looks for changes. It first does so this long after its start."""

MOST_SOURCES = 64
_BATCH_FILES = 8
_BATCH_BYTES = 64 * 1024
_LOOKED_UP_AT_ONCE = 500
_TURN_SECONDS = 0.25
"""How long the lock is held for embedding. What was done is then saved, and others get their turn."""

_BETWEEN_TURNS_SECONDS = 0.006
_LONGEST_BATCH_SECONDS = 10.0
_AFTER_FAILURE_SECONDS = 30.0

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class Source:
    """A tree as one agent may read it.

    Attributes:
        keep: Says of a file's name whether the agent may read it.
        read: Gives the file that has each name now.
        scan: Gives the files of a real folder. It is called once, as each recall then says what the folder holds.
    """

    agent: str
    tree: str
    is_own: bool
    keep: Callable[[str], object]
    read: Callable[[Sequence[str]], Awaitable[Sequence[File | None]]]
    scan: Callable[[], Awaitable[list[IndexedFile]]] | None = None


class Embedder:
    """Embeds the files of the workspaces that this process uses: own trees first, and the newest files first.

    Attributes:
        is_background: Whether it works unasked, as in a server, or only when a recall needs it.
        failure: What went wrong in the last try, if something did.
    """

    def __init__(
        self, database: Database, tables: Tables, settings: RecallSettings, until_idle: Callable[[], Awaitable[None]]
    ) -> None:
        self.loader = ModelLoader(settings)
        self.store = VectorStore(database, tables)
        self.is_background = False
        self.failure: str | None = None
        self._database = database
        self._until_idle = until_idle
        self._sources: dict[tuple[str, str], Source] = {}
        self._coverages: dict[str, Coverage] = {}
        self._wanted = asyncio.Event()
        self._waiting_recalls = 0
        self._pause: asyncio.Future[None] | None = None
        self._looking_up = asyncio.Lock()
        # The store as it was when a look last began, or None if there may be work whether or not it has changed.
        self._seen: latest.StoreState | None = None

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Keep the background task alive within the block."""
        task = asyncio.create_task(self._work_for_ever())
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])
            self.store.tables.close()

    @asynccontextmanager
    async def hurrying(self) -> AsyncIterator[None]:
        """Within the block a recall is waiting, so the work starts at once and gives way to no other call."""
        self._waiting_recalls += 1
        self._seen = None
        self._wanted.set()
        if self._pause:
            self._pause.cancel()
        try:
            yield
        finally:
            self._waiting_recalls -= 1

    def watch(self, source: Source) -> None:
        """Keep a tree's files covered from now on. The source that was named longest ago makes room."""
        self._seen = None
        known = self._sources.pop((source.agent, source.tree), None)
        if known and not known.scan:
            source.scan = None
        self._sources[source.agent, source.tree] = source
        if len(self._sources) > MOST_SOURCES:
            oldest = self._sources.pop(next(iter(self._sources)))
            if all(other.tree != oldest.tree for other in self._sources.values()):
                self._coverages.pop(oldest.tree, None)

    async def coverage(self, tree: str) -> Coverage:
        """That of a stored tree is up to date. A real folder's is as it was last set."""
        coverage = self._coverages.setdefault(tree, Coverage(tree))
        if not is_folder_tree(tree):
            await coverage.follow(self._database)
        return coverage

    async def look_up(self, model: "Model", coverage: Coverage) -> None:
        """Cover some of the files whose layouts are stored already."""
        async with self._looking_up:
            files = [coverage.waiting[name] for name in islice(coverage.unasked, _LOOKED_UP_AT_ONCE)]
            layouts = await self.store.layouts(model.name, [file.version for file in files])
            for file in files:
                if file.version in layouts:
                    coverage.cover(file, layouts[file.version])
                elif coverage.waiting.get(file.name) == file:
                    coverage.unasked.discard(file.name)

    def distrust_layouts(self) -> None:
        """Start again from what is stored, as vectors that a layout names have gone."""
        self._seen = None
        for coverage in self._coverages.values():
            coverage.uncover_all()

    async def describe(self) -> str:
        """Whether recall goes by meaning, and if not, why. It tries the model, and a write of the vectors."""
        if not await self.loader.load():
            return f"Recall goes by words alone. {self.loader.obstacle()}"
        try:
            async with self.store.tables.writing(_TURN_SECONDS) as held:
                if held:
                    await self._may_write(await self.store.last_erasure())
                    await self.store.tables.write([("UPDATE meaning_swept SET erased = erased", [])])
        except (NoIndexError, ShelfError) as error:
            return f"Recall goes by words alone for new files, as their vectors cannot be saved ({error})."
        return "Recall goes by words and by meaning."

    async def _work_for_ever(self) -> None:
        failures = 0
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(LOOK_SECONDS):
                    await self._wanted.wait()
            is_wanted = self._wanted.is_set() or self.is_background
            self._wanted.clear()
            if not is_wanted or not self._sources or self.loader.obstacle():
                continue
            try:
                state = await latest.state_of(self._database)
                if state == self._seen:
                    continue
                self._seen = state
                while await self._work_once():
                    self.failure, failures = None, 0
                self.failure, failures = None, 0
            except Exception as error:
                self._seen = None
                failures += 1
                # The first failure is usually a damaged file, which the next try makes anew.
                if failures == 1:
                    self._wanted.set()
                    continue
                self.failure = str(error) or type(error).__name__
                if failures == 2:
                    is_expected = isinstance(error, NoIndexError | ShelfError)
                    logger.warning("Embedding keeps failing (%s).", self.failure, exc_info=not is_expected)
                await asyncio.sleep(_AFTER_FAILURE_SECONDS)

    async def _work_once(self) -> bool:
        """Embed one batch. Says whether there was one."""
        await self._give_way()
        model = await self.loader.load()
        if model is None:
            return False
        erasure = await self.store.last_erasure()
        last_used_first = reversed(self._sources.values())
        sources = sorted(last_used_first, key=lambda source: not source.is_own)
        for source in sources:
            coverage = await self._prepare(model, source)
            batch = _newest_waiting(coverage, source.keep)
            if batch:
                await self._embed_files(model, source, coverage, batch, erasure)
                return True
        return False

    async def _prepare(self, model: "Model", source: Source) -> Coverage:
        """A source's coverage, in which only files that need embedding are waiting."""
        coverage = await self.coverage(source.tree)
        if source.scan:
            scan, source.scan = source.scan, None
            coverage.set_files(await scan())
        while coverage.unasked:
            await self.look_up(model, coverage)
        return coverage

    async def _embed_files(
        self, model: "Model", source: Source, coverage: Coverage, batch: list[IndexedFile], erasure: int
    ) -> None:
        from agentshelf.search.meaning.nearest import signs_of

        pieces: dict[IndexedFile, dict[Piece, int]] = {}
        for file, found in zip(batch, await source.read([file.name for file in batch]), strict=True):
            if found and found.version == file.version:
                pieces[file] = await asyncio.to_thread(_keyed_pieces, model.name, found.data)
            elif coverage.waiting.get(file.name) == file:
                # It has changed, and comes back with the next look at its tree.
                coverage.drop(file.name)
        missing = {key: piece.text for of_file in pieces.values() for piece, key in of_file.items()}
        signs: dict[int, bytes] = {}
        # A huge file must not keep newer ones waiting. The next batch that has it goes on from its saved vectors.
        deadline = float("inf")
        while time.monotonic() < deadline:
            async with self.store.tables.writing(_TURN_SECONDS) as held:
                if held:
                    if not await self._may_write(erasure):
                        return
                    keys = list(islice(missing, _LOOKED_UP_AT_ONCE))
                    stored = await self.store.vectors(keys)
                    texts = {key: missing[key] for key in keys if key not in stored}
                    made = await asyncio.to_thread(_embed_for_a_turn, model, texts)
                    if made:
                        deadline = min(deadline, time.monotonic() + _LONGEST_BATCH_SECONDS)
                    for key, vector in (stored | made).items():
                        signs[key] = signs_of(vector)
                        del missing[key]
                    if not missing:
                        layouts = {file.version: _layout(of_file, signs) for file, of_file in pieces.items()}
                        await self.store.add(model.name, made, layouts)
                        for file in pieces:
                            coverage.cover(file, layouts[file.version])
                        return
                    await self.store.add(model.name, made, {})
            await self._give_way()

    async def _may_write(self, erasure: int) -> bool:
        """Whether nothing has been erased since the texts were read. Needs the lock, which an erasure takes last."""
        if await self.store.last_erasure() != erasure:
            return False
        # This finishes the work of a `forget` that died after its commit.
        if not await self.store.is_swept(erasure):
            await self.store.sweep(erasure)
        return True

    async def _give_way(self) -> None:
        await asyncio.sleep(_BETWEEN_TURNS_SECONDS)
        if not self._waiting_recalls:
            # A recall that begins to wait ends this pause.
            pause = self._pause = asyncio.ensure_future(self._until_idle())
            try:
                await asyncio.wait([pause])
            finally:
                pause.cancel()


def _newest_waiting(coverage: Coverage, keep: Callable[[str], object]) -> list[IndexedFile]:
    batch: list[IndexedFile] = []
    size = 0
    for file in reversed(coverage.waiting.values()):
        if not keep(file.name):
            continue
        size += file.size
        if batch and (size > _BATCH_BYTES or len(batch) == _BATCH_FILES):
            break
        batch.append(file)
    return batch


def _keyed_pieces(model: str, data: bytes) -> dict[Piece, int]:
    return {piece: key_of(model, piece.text) for piece in pieces_of(data)}


def _embed_for_a_turn(model: "Model", texts: Mapping[int, str]) -> dict[int, bytes]:
    """The vectors of as many texts as one turn has time for."""
    deadline = time.monotonic() + _TURN_SECONDS
    vectors = {}
    for key, text in texts.items():
        vectors[key] = model.embed_piece(text)
        if time.monotonic() > deadline:
            break
    return vectors


def _layout(pieces: Mapping[Piece, int], signs: Mapping[int, bytes]) -> Layout:
    entries = b"".join(ENTRY.pack(piece.passage, piece.line, key) for piece, key in pieces.items())
    return Layout(entries, b"".join(signs[key] for key in pieces.values()))
