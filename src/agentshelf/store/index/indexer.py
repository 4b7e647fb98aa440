"""Keeping the index in step with the stored trees, off the write path, and making up for what it lacks."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from itertools import accumulate

from agentshelf.config.settings import is_folder_tree
from agentshelf.errors import ShelfError
from agentshelf.search.literals import Need
from agentshelf.store import lock
from agentshelf.store.database import TREE, Database, Reader, Row, placeholders
from agentshelf.store.index import PARTS, Document, Index, Mark, NoIndexError, Part, Text

BATCH_BYTES = 512 * 1024
BATCH_FILES = 400
MOST_CANDIDATES = 20_000
"""Past this many files, going through the tree in order finds a first page sooner."""

BETWEEN_BATCHES_SECONDS = 0.006
"""Longer than a waiting writer sleeps between its tries."""

LOOK_SECONDS = 1.0
_IDLE_SECONDS = 0.2
_LONGEST_PUT_OFF_SECONDS = 2.0
_AFTER_FAILURE_SECONDS = 30.0

_PAST_MARK = "{0}change >= ? AND ({0}change > ? OR {0}key < ?)"
_SEALED = (
    "SELECT erased, (SELECT time FROM changes WHERE id = ?),"
    f" (SELECT version FROM revisions WHERE change = ? AND tree = {TREE} AND key = ?) FROM shelf"
)


class Indexer:
    def __init__(self, database: Database, index: Index, version_of: Callable[[bytes], str]) -> None:
        self.index = index
        self._database, self._version_of = database, version_of
        self._wanted = asyncio.Event()
        self._last_use = 0.0
        self._done: dict[str, int] = {}

    def work_when_idle(self) -> None:
        """Say that this process serves an agent. One that runs a person's command has better things to do."""
        self._wanted.set()

    def note_use(self) -> None:
        self._last_use = time.monotonic()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        task = asyncio.create_task(self._keep_up())
        try:
            yield
        finally:
            task.cancel()
            await asyncio.wait([task])
            self.index.close()

    async def candidates(self, reader: Reader, tree: str, need: Need) -> dict[str, int] | None:
        """The key and size of each file that may meet a need, or None if any may. It is right whatever is indexed."""
        try:
            # The index is asked first. Whatever changes after that is past its mark, and so is found below.
            if (found := await self.index.candidates(tree, need, MOST_CANDIDATES)) is None:
                return None
            mark, sizes = found
        except NoIndexError:
            mark, sizes = Mark(), {}
        # One query, as each costs a tenth of a whole search. Its first row is what the seal is made of.
        sealed, *newer = await reader.fetch(
            f"{_SEALED} UNION ALL SELECT * FROM (SELECT size, 0, key FROM files WHERE tree = {TREE}"
            f" AND {_PAST_MARK.format('')} ORDER BY change DESC LIMIT ?) AS newer",
            *(mark.newest, mark.change, tree, mark.key),
            *(tree, mark.change, mark.change, mark.key, MOST_CANDIDATES if mark.change else 0),
        )
        usable = mark.change and mark.seal == self._seal_of(sealed)
        if newer or not usable:
            self._done.pop(tree, None)
        return sizes | {key: size for size, _, key in newer} if usable and len(newer) < MOST_CANDIDATES else None

    async def catch_up(self, part: Part, tree: str, deadline: float) -> bool:
        """Index a tree's changes until none is left, or up to a `time.monotonic()`. Says whether none is."""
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
            await self._advance(part, tree, patience=0.05)

    async def discard(self) -> None:
        """For after an erasure: leave nothing that was derived from the files as they were."""
        try:
            async with self.index.writing(lock.WAIT_SECONDS) as held:
                if not held:
                    raise ShelfError("busy", "Another process is holding the search index. Wait for it, or stop it.")
                await self.index.discard()
        except NoIndexError:
            # Where not even the lock can be made, no one is writing.
            await self.index.discard()
        self._done.clear()

    async def check(self, trees: list[str]) -> list[str]:
        """What is wrong with the index. If anything is, it is discarded."""
        try:
            async with self.index.writing(lock.WAIT_SECONDS) as held:
                if not held:
                    raise lock.busy()
                try:
                    faults = await self.index.damage()
                    for tree in trees:
                        faults += [fault for part in PARTS if (fault := await self._disagreement(part, tree))]
                except NoIndexError as error:
                    faults = [str(error)]
                if faults:
                    await self.index.discard()
                return [f"The search index was faulty ({fault}). It will be built again." for fault in faults[:1]]
        except NoIndexError as error:
            return [f"The search index cannot be written ({error}), so searches are slower."]

    async def _disagreement(self, part: Part, tree: str) -> str | None:
        if is_folder_tree(tree) or not (mark := await self.index.mark(part, tree)):
            return None
        if mark.seal != await self._seal(tree, mark):
            return "it was made from another state of the store"
        indexed = {(document.name, document.version) for document in await self.index.documents(part, tree)}
        query = f"SELECT key, version FROM files WHERE tree = {TREE} AND NOT ({_PAST_MARK.format('')})"
        files = await self._database.fetch(query, tree, mark.change, mark.change, mark.key)
        return None if indexed.issuperset(files) else f"it lacks files of the tree {tree}"

    async def _keep_up(self) -> None:
        await self._wanted.wait()
        failed = False
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            try:
                await self._index_all()
                failed = False
            except (NoIndexError, ShelfError):
                # One failure is the usual end of a damaged index. Two are a disk that needs a person.
                await asyncio.sleep(_AFTER_FAILURE_SECONDS * failed)
                self._done.clear()
                failed = True

    async def _index_all(self) -> None:
        """A batch for each tree in turn, so that a large import does not keep the others waiting."""
        behind = True
        while behind:
            behind = False
            for tree, last in await self._database.fetch(
                "SELECT name, (SELECT max(change) FROM revisions WHERE tree = id) FROM trees"
            ):
                if not last or last == self._done.get(tree) or is_folder_tree(tree):
                    continue
                for part in PARTS:
                    await self._lull()
                    if (left := await self._advance(part, tree, patience=0)) is None:
                        return
                    if left:
                        behind, last = True, None
                if last:
                    self._done[tree] = last

    async def _lull(self) -> None:
        """Wait until this process is idle, but not for ever: one that never rests needs its index most."""
        latest = time.monotonic() + _LONGEST_PUT_OFF_SECONDS
        await asyncio.sleep(BETWEEN_BATCHES_SECONDS)
        while (wait := min(self._last_use + _IDLE_SECONDS, latest) - time.monotonic()) > 0:
            await asyncio.sleep(wait)

    async def _advance(self, part: Part, tree: str, patience: float) -> bool | None:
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
            starts = accumulate((size or 0 for _, _, size, _ in revisions), initial=0)
            batch = [row for row, start in zip(revisions, starts, strict=False) if start < BATCH_BYTES]
            change, key = batch[-1][:2] if batch else (0, "")
            # These are read before the files, so that an erasure in between breaks the seal.
            ((erased, _, version),) = await self._database.fetch(_SEALED, 0, change, tree, key)
            texts = await self._texts(tree, [key for _, key, size, _ in batch if size is not None])
            # And this after them, so that it covers every change that they may have seen.
            last = await self._database.fetch("SELECT id, time FROM changes ORDER BY id DESC LIMIT 1")
            newest, made = last[0] if last else (0, None)
            reached = Mark(change, key, self._seal_of((erased, made, version)), newest)
            await self.index.update(part, tree, texts, [key for _, key, _, gone in batch if gone], reached)
            return len(batch) < len(revisions) or len(batch) == BATCH_FILES

    async def _backlog(self, part: Part, tree: str, limit: int) -> tuple[Mark | None, list[Row]]:
        """The mark, or None if it is stale, and the revisions after it.

        Each is a change, a key, a size if the revision still stands, and whether the file is gone by now.
        """
        mark = await self.index.mark(part, tree) or Mark()
        if mark.seal and mark.seal != await self._seal(tree, mark):
            return None, []
        return mark, await self._database.fetch(
            "SELECT r.change, r.key, CASE WHEN f.change = r.change THEN f.size END, f.key IS NULL"
            " FROM revisions AS r LEFT JOIN files AS f ON (f.tree, f.key) = (r.tree, r.key)"
            f" WHERE r.tree = {TREE} AND {_PAST_MARK.format('r.')} ORDER BY r.change, r.key DESC LIMIT ?",
            *(tree, mark.change, mark.change, mark.key, limit),
        )

    async def _texts(self, tree: str, keys: list[str]) -> list[Text]:
        query = (
            "SELECT key, version, size, time, path, data FROM files JOIN contents ON contents.id = blob"
            f" WHERE tree = {TREE} AND key IN ({placeholders(keys)}) ORDER BY change"
        )
        rows = await self._database.fetch(query, tree, *keys) if keys else []
        return [Text(Document(*fields), path, data) for *fields, path, data in rows]

    async def _seal(self, tree: str, mark: Mark) -> str:
        return self._seal_of((await self._database.fetch(_SEALED, mark.newest, mark.change, tree, mark.key))[0])

    def _seal_of(self, sealed: Row) -> str:
        """Differs in another store, in a backup that lacks the newest change, and across an erasure."""
        return self._version_of(repr(sealed).encode())
