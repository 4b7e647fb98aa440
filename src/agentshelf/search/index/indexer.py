"""Keeping the index up to date with the stored trees. Writes never wait for it, so it may be behind them."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from itertools import accumulate

from agentshelf import paths
from agentshelf.config.settings import RecallSettings, is_folder_tree
from agentshelf.errors import ShelfError
from agentshelf.search.documents.indexing import AFTER_WAITING_SECONDS, TextPendingError, with_texts
from agentshelf.search.documents.reader import Documents
from agentshelf.search.index.interface import PARTS, FileToIndex, Index, IndexedFile, IndexPart, Mark, NoIndexError
from agentshelf.search.literals import RequiredLiterals
from agentshelf.search.meaning.embedder import Embedder
from agentshelf.search.meaning.vectors import Tables
from agentshelf.storage import latest, lock
from agentshelf.storage.database import TREE, Database, Reader, Row, placeholders
from agentshelf.storage.trees.stored import StoredTree
from agentshelf.text.documents import is_pdf

BATCH_BYTES = 512 * 1024
BATCH_FILES = 400
MOST_CANDIDATES = 20_000
"""Past this many files, going through the tree in order finds a first page sooner."""

SMALL_TREE_FILES = 100
SMALL_TREE_BYTES = 512 * 1024
"""A tree or folder within both is searched by reading it. That is quicker than asking for trigrams, which all share."""

TREES_AT_START = 64
"""How many of the trees that changed last are looked at unasked. Any other waits until it is changed or searched."""

BETWEEN_BATCHES_SECONDS = 0.006
"""Longer than a waiting writer sleeps between its tries."""

LOOK_SECONDS = 1.0
"""How often the background task looks for changes."""

_DOCUMENT_SECONDS = 0.5
_IDLE_SECONDS = 0.2
_LONGEST_PUT_OFF_SECONDS = 2.0
_AFTER_FAILURE_SECONDS = 30.0

# What is past a mark: the rest of its change, and all later changes. Joined by OR, they would be found by a scan.
_REST_OF_CHANGE = "change = ? AND key < ?"
_LATER_CHANGES = "change > ?"
_FIRST_REVISIONS = (
    f"SELECT * FROM (SELECT tree, change, key FROM revisions WHERE tree = {TREE} AND {{}}"
    " ORDER BY change, key DESC LIMIT ?) AS part"
)
# The size is looked up apart. As a plain column, which the index by age lacks, it would make SQLite scan the tree.
_SIZES = (
    "SELECT (SELECT size FROM files WHERE tree = changed.tree AND key = changed.key), 0, key"
    f" FROM files AS changed WHERE tree = {TREE}"
)
# What a seal is made of: the time of the last erasure, that of the newest change, and the version at the mark.
_SEALED = (
    "SELECT erased, (SELECT time FROM changes WHERE id = ?),"
    f" (SELECT version FROM revisions WHERE change = ? AND tree = {TREE} AND key = ?) FROM shelf"
)

logger = logging.getLogger(__name__)


class Indexer:
    """Feeds the store's changes to its index: in the background, or at once when a recall needs them."""

    def __init__(
        self,
        database: Database,
        index: Index,
        vectors: Tables,
        documents: Documents,
        version_of: Callable[[bytes], str],
        settings: RecallSettings,
    ) -> None:
        self.index = index
        self.documents = documents
        self.settings = settings
        self.embedder = Embedder(database, vectors, settings, self._wait_until_idle)
        self._database = database
        self._version_of = version_of
        self._wanted = asyncio.Event()
        self._last_use = 0.0
        self._large_trees: set[str] = set()
        # The trees that the background task has yet to index, in their order, and the store as it last saw it.
        self._behind: dict[str, None] = {}
        self._seen: latest.StoreState | None = None

    def work_when_idle(self) -> None:
        """Start indexing in the background. A process that serves an agent does so, and a short command does not."""
        self._wanted.set()
        self.embedder.is_background = True
        self.documents.is_background = True

    def note_use(self) -> None:
        """Note that a call is being answered, so that background indexing gives way to it."""
        self._last_use = time.monotonic()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Keep the background task alive within the block, and close the index after it."""
        task = asyncio.create_task(self._index_in_background())
        try:
            async with self.embedder.running():
                yield
        finally:
            task.cancel()
            await asyncio.wait([task])
            await self.documents.close()
            self.index.close()

    async def candidates(
        self, reader: Reader, tree: str, required: RequiredLiterals, prefix: str = ""
    ) -> dict[str, int] | None:
        """The key and size of each file that may hold the required literals, or None if every file must be read.

        Files that changed after the index's mark are included, so the answer is right however far behind it is.
        `prefix` names the folder that is searched. Files outside it may be included too.
        """
        if await self._is_small(reader, tree, prefix):
            return None
        try:
            # The index is asked first. Whatever changes after that is past its mark, and so is found below.
            found = await self.index.candidates(tree, required, MOST_CANDIDATES)
            if found is None:
                return None
            mark, sizes = found
        except NoIndexError:
            mark, sizes = Mark(), {}
        # One query, as each costs a tenth of a whole search. Its first row is what the seal is made of.
        sealed, *newer = await reader.fetch(
            f"{_SEALED} UNION ALL SELECT * FROM"
            f" ({_SIZES} AND {_REST_OF_CHANGE} UNION ALL {_SIZES} AND {_LATER_CHANGES} LIMIT ?) AS newer",
            *(mark.newest, mark.change, tree, mark.key),
            *(tree, mark.change, mark.key, tree, mark.change, MOST_CANDIDATES if mark.change else 0),
        )
        usable = mark.change and mark.seal == self._seal_of(sealed)
        if newer or not usable:
            self._behind[tree] = None
        if not usable or len(newer) >= MOST_CANDIDATES:
            return None
        return sizes | {key: size for size, _, key in newer}

    async def index_changes(
        self, part: IndexPart, tree: str, deadline: float, documents_deadline: float | None = math.inf
    ) -> bool:
        """Index the changes that a tree has had so far, until a `time.monotonic()`. Says whether that was all.

        The texts of documents are waited for up to a deadline of their own, if there is one.
        """
        goal = None
        while True:
            mark, revisions = await self._backlog(part, tree, 1)
            if mark is not None and mark.seal and (not revisions or (goal and revisions[0][0] > goal)):
                return True
            if not goal:
                # Later changes are not waited for, or a busy tree would keep the caller for ever.
                ((goal,),) = await self._database.fetch(f"SELECT max(change) FROM revisions WHERE tree = {TREE}", tree)
            if time.monotonic() > deadline:
                return False
            # While another process has the lock, it is most likely doing this very work.
            try:
                await self._index_batch(part, tree, patience=0.05)
            except TextPendingError:
                if documents_deadline is None or time.monotonic() > documents_deadline:
                    await self._index_ahead(part, tree, deadline)
                    return False
                await self.documents.wait(_DOCUMENT_SECONDS)
                deadline = max(deadline, time.monotonic() + AFTER_WAITING_SECONDS)

    async def discard(self) -> None:
        """Delete the index, so that it keeps nothing of text that has been erased from the store."""
        try:
            async with self.index.writing(lock.WAIT_SECONDS) as held:
                if not held:
                    raise ShelfError("busy", "Another process is holding the search index. Wait for it, or stop it.")
                await self.index.discard()
        except NoIndexError:
            # Where not even the lock can be made, no one is writing.
            await self.index.discard()
        self._seen = None

    async def check(self, trees: list[str]) -> list[str]:
        """What is wrong with the index. If anything is, it is discarded."""
        try:
            async with self.index.writing(lock.WAIT_SECONDS) as held:
                if not held:
                    raise lock.busy()
                try:
                    faults = await self.index.damage()
                    for tree in trees:
                        for part in PARTS:
                            fault = await self._disagreement(part, tree)
                            if fault:
                                faults.append(fault)
                except NoIndexError as error:
                    faults = [str(error)]
                if not faults:
                    return []
                await self.index.discard()
                return [f"The search index was faulty ({faults[0]}). It will be built again."]
        except NoIndexError as error:
            return [f"The search index cannot be written ({error}), so searches are slower."]

    async def _disagreement(self, part: IndexPart, tree: str) -> str | None:
        """How the index differs from what the store says that it should hold, if it does."""
        mark = await self.index.mark(part, tree)
        if mark is None or is_folder_tree(tree):
            return None
        if mark.seal != await self._seal(tree, mark):
            return "it was made from another state of the store"
        indexed = {(file.name, file.version) for file in await self.index.files(part, tree)}
        query = f"SELECT key, version FROM files WHERE tree = {TREE} AND NOT ({_REST_OF_CHANGE} OR {_LATER_CHANGES})"
        files = await self._database.fetch(query, tree, mark.change, mark.key, mark.change)
        return None if indexed.issuperset(files) else f"it lacks files of the tree {tree}"

    async def _index_in_background(self) -> None:
        """Look for changes and index them until cancelled. A failure is logged, and the work is tried again."""
        await self._wanted.wait()
        failures = 0
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            try:
                await self._note_changes()
                await self._catch_up()
                failures = 0
            except Exception as error:
                failures += 1
                _log_failure(error, failures)
                self._seen = None
                # The first failure is usually a damaged index, which the next try makes anew.
                if failures > 1:
                    await asyncio.sleep(_AFTER_FAILURE_SECONDS)

    async def _note_changes(self) -> None:
        """Find the trees that have changed. If none has, that takes one look-up, however many there are."""
        seen, state = self._seen, await latest.state_of(self._database)
        if state == seen:
            return
        if seen and seen.erased == state.erased and seen.change < state.change:
            trees = await latest.trees_changed(self._database, seen.change, state.change)
        else:
            trees = await latest.last_changed_trees(self._database, TREES_AT_START)
        self._behind.update(dict.fromkeys(tree for tree in trees if not is_folder_tree(tree)))
        self._seen = state

    async def _catch_up(self) -> None:
        """Index the trees that are behind. They take turns by batches, so that a large import keeps none waiting."""
        while self._behind:
            tree = next(iter(self._behind))
            is_behind = False
            for part in await self._parts_for(tree):
                await self._wait_until_idle()
                try:
                    more_is_left = await self._index_batch(part, tree, patience=0)
                except TextPendingError:
                    await self.documents.wait(_DOCUMENT_SECONDS)
                    more_is_left = True
                if more_is_left is None:
                    return
                if more_is_left:
                    is_behind = True
            del self._behind[tree]
            if is_behind:
                self._behind[tree] = None
                await self._note_changes()

    async def _parts_for(self, tree: str) -> tuple[IndexPart, ...]:
        """What of a tree is worth indexing. Of one that was erased meanwhile, not even the name may come back."""
        if not await self._database.fetch("SELECT 1 FROM trees WHERE name = ?", tree):
            return ()
        if await self._is_small(self._database, tree):
            return ("words",)
        return PARTS

    async def _is_small(self, reader: Reader, tree: str, prefix: str = "") -> bool:
        if not prefix and tree in self._large_trees:
            return False
        ((size, files),) = await reader.fetch(
            "SELECT coalesce(sum(size), 0), count(*) FROM"
            f" (SELECT size FROM files WHERE tree = {TREE} AND key >= ? AND key < ? LIMIT ?) AS first",
            *(tree, prefix, paths.end_of(prefix), SMALL_TREE_FILES + 1),
        )
        if size <= SMALL_TREE_BYTES and files <= SMALL_TREE_FILES:
            return True
        self._large_trees.add(tree)
        return False

    async def _wait_until_idle(self) -> None:
        """Wait until this process is idle, but only so long, or a busy one would never index."""
        deadline = time.monotonic() + _LONGEST_PUT_OFF_SECONDS
        await asyncio.sleep(BETWEEN_BATCHES_SECONDS)
        while (wait := min(self._last_use + _IDLE_SECONDS, deadline) - time.monotonic()) > 0:
            await asyncio.sleep(wait)

    async def _index_batch(self, part: IndexPart, tree: str, patience: float) -> bool | None:
        """Index one batch. Says whether more is left, or None if another process is writing the index."""
        async with self.index.writing(patience) as held:
            if not held:
                return None
            mark, revisions = await self._backlog(part, tree, BATCH_FILES)
            if mark is None:
                await self.index.discard()
                raise NoIndexError("it was made from another state of the store")
            if mark.seal and not revisions:
                return False
            batch = revisions[: _batch_length([size or 0 for _, _, size, _ in revisions])]
            change, key = batch[-1][:2] if batch else (0, "")
            keys = [key for _, key, size, _ in batch if size is not None]
            files, reached = await self._read_with_mark(tree, keys, change, key)
            ready = await with_texts(self.documents, StoredTree(self._database, tree), part, files)
            if len(ready) < len(files):
                raise TextPendingError
            await self.index.update(part, tree, ready, [key for _, key, _, gone in batch if gone], reached)
            return len(batch) < len(revisions) or len(batch) == BATCH_FILES

    async def _index_ahead(self, part: IndexPart, tree: str, deadline: float) -> None:
        """Index the files that wait behind a PDF, which can take minutes. The mark stays before that PDF."""
        async with self.index.writing(_DOCUMENT_SECONDS) as held:
            if not held:
                return
            mark = await self.index.mark(part, tree) or Mark()
            indexed = {file.name: file.version for file in await self.index.files(part, tree)}
            rows = await self._database.fetch(f"SELECT key, version, size FROM files WHERE tree = {TREE}", tree)
            versions = {key: version for key, version, _ in rows}
            gone = [name for name, version in indexed.items() if versions.get(name) != version]
            waiting = [(key, size) for key, version, size in rows if indexed.get(key) != version and not is_pdf(key)]
            while (waiting or gone) and time.monotonic() < deadline:
                count = _batch_length([size for _, size in waiting[:BATCH_FILES]])
                keys, waiting = [key for key, _ in waiting[:count]], waiting[count:]
                files, resealed = await self._read_with_mark(tree, keys, mark.change, mark.key)
                # A new seal must not vouch for an index that is stale, as it is after an erasure.
                if mark.seal and mark.seal != await self._seal(tree, mark):
                    return
                ready = await with_texts(self.documents, StoredTree(self._database, tree), part, files)
                await self.index.update(part, tree, ready, gone, resealed)
                mark, gone = resealed, []

    async def _read_with_mark(
        self, tree: str, keys: list[str], change: int, key: str
    ) -> tuple[list[FileToIndex], Mark]:
        """Some files, and a mark at the revision of `key` in `change` whose seal covers them."""
        # These are read before the files, so that an erasure in between breaks the seal.
        ((erased, _, version),) = await self._database.fetch(_SEALED, 0, change, tree, key)
        files = await self._read_files(tree, keys)
        # And this after them, so that it covers every change that they may have seen.
        last = await self._database.fetch("SELECT id, time FROM changes ORDER BY id DESC LIMIT 1")
        newest, made = last[0] if last else (0, None)
        return files, Mark(change, key, self._seal_of((erased, made, version)), newest)

    async def _backlog(self, part: IndexPart, tree: str, limit: int) -> tuple[Mark | None, list[Row]]:
        """The mark, or None if it is stale, and the revisions after it.

        Each is a change, a key, a size if the revision still stands, and whether the file is gone by now.
        """
        mark = await self.index.mark(part, tree) or Mark()
        if mark.seal and mark.seal != await self._seal(tree, mark):
            return None, []
        rest, rest_values = _FIRST_REVISIONS.format(_REST_OF_CHANGE), (tree, mark.change, mark.key, limit)
        later, later_values = _FIRST_REVISIONS.format(_LATER_CHANGES), (tree, mark.change, limit)
        return mark, await self._database.fetch(
            "SELECT r.change, r.key, CASE WHEN f.change = r.change THEN f.size END, f.key IS NULL"
            f" FROM ({rest} UNION ALL {later}) AS r LEFT JOIN files AS f ON (f.tree, f.key) = (r.tree, r.key)"
            " ORDER BY r.change, r.key DESC LIMIT ?",
            *(*rest_values, *later_values, limit),
        )

    async def _read_files(self, tree: str, keys: list[str]) -> list[FileToIndex]:
        # Without the plus, SQLite spares itself the sorting by going through the whole tree in that order.
        query = (
            "SELECT key, version, size, time, path, data FROM files JOIN contents ON contents.id = blob"
            f" WHERE tree = {TREE} AND key IN ({placeholders(keys)}) ORDER BY +change"
        )
        rows = await self._database.fetch(query, tree, *keys) if keys else []
        return [FileToIndex(IndexedFile(*fields), path, data) for *fields, path, data in rows]

    async def _seal(self, tree: str, mark: Mark) -> str:
        return self._seal_of((await self._database.fetch(_SEALED, mark.newest, mark.change, tree, mark.key))[0])

    def _seal_of(self, sealed: Row) -> str:
        """A hash that differs in another store, in a backup that lacks the newest change, and after an erasure."""
        return self._version_of(repr(sealed).encode())


def _batch_length(sizes: list[int]) -> int:
    """How many files of these sizes, from the first on, make one batch."""
    starts = list(accumulate(sizes, initial=0))[:-1]
    return len([start for start in starts if start < BATCH_BYTES])


def _log_failure(error: Exception, failures_in_a_row: int) -> None:
    """Log a run of failures near its start, and not again at every try."""
    if not isinstance(error, NoIndexError | ShelfError):
        if failures_in_a_row <= 2:
            logger.error("Background indexing failed, and will be tried again.", exc_info=error)
    elif failures_in_a_row == 2:
        logger.info("Background indexing keeps failing (%s). Searches stay exact, but are slower.", error)
