"""Bringing the word index up to date with a real folder, which has no history of changes to go by."""

import asyncio
import time
from collections.abc import Sequence

from agentshelf import paths
from agentshelf.search.index.indexer import BATCH_BYTES, BATCH_FILES, BETWEEN_BATCHES_SECONDS
from agentshelf.search.index.interface import FileToIndex, Index, IndexedFile, Mark, NoIndexError, Scope
from agentshelf.storage.trees.folder.tree import FolderTree, StampedFile
from agentshelf.storage.trees.tree import Keep


async def index_folder(
    index: Index, tree: str, folder: FolderTree, prefix: str, keep: Keep, deadline: float
) -> tuple[Scope, bool]:
    """Index the kept files that changed, up to a `time.monotonic()`. Returns the scope, and whether that was all."""
    files = await folder.stamped_files(prefix, keep)
    known = {file.name: file.stamp for file in await index.files("words", tree)}
    current = {file.path for file in files if file.stamp and known.get(file.path) == file.stamp}
    waiting = [file for file in reversed(files) if file.path not in current]
    # Other agents may see files that this one does not, so only those that it would have seen are gone.
    missing = known.keys() - {file.path for file in files}
    gone = [path for path in missing if paths.fold(path).startswith(prefix) and keep(paths.fold(path))]
    is_new = not known and not await index.mark("words", tree)
    while waiting or gone or is_new:
        seconds_left = deadline - time.monotonic()
        if seconds_left <= 0:
            break
        async with index.writing(seconds_left) as held:
            if held:
                if known and not await index.mark("words", tree):
                    raise NoIndexError  # It was deleted since it said what it holds.
                batch = _take_batch(waiting)
                texts = await asyncio.to_thread(_read, folder, batch)
                await index.update("words", tree, texts, gone, Mark())
                current.update(text.path for text in texts)
                gone, is_new = [], False
        if waiting:
            await asyncio.sleep(BETWEEN_BATCHES_SECONDS)
    return Scope(tree, "", frozenset(current).__contains__), not (waiting or is_new)


def _take_batch(waiting: list[StampedFile]) -> list[StampedFile]:
    batch: list[StampedFile] = []
    size = 0
    while waiting and size < BATCH_BYTES and len(batch) < BATCH_FILES:
        batch.append(waiting.pop())
        size += batch[-1].size
    return batch


def _read(folder: FolderTree, batch: Sequence[StampedFile]) -> list[FileToIndex]:
    texts = []
    for file in batch:
        data = folder.read_found(file.path, file.host_path)
        if data is not None:
            indexed = IndexedFile(file.path, folder.version_of(data), len(data), file.time, file.stamp)
            texts.append(FileToIndex(indexed, file.path, data))
    return texts
