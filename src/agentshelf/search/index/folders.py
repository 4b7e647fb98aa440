"""Bringing the word index up to date with a real folder, which has no history of changes to go by."""

import asyncio
import time
from collections.abc import Sequence

from agentshelf import paths
from agentshelf.search.documents.indexing import AFTER_WAITING_SECONDS
from agentshelf.search.documents.reader import PENDING, Documents
from agentshelf.search.index.indexer import BATCH_BYTES, BATCH_FILES, BETWEEN_BATCHES_SECONDS, Indexer
from agentshelf.search.index.interface import FileToIndex, IndexedFile, Mark, NoIndexError, Scope
from agentshelf.storage.trees.folder.tree import FolderTree, StampedFile
from agentshelf.storage.trees.tree import Keep
from agentshelf.text.documents import is_document


async def index_folder(
    indexer: Indexer,
    tree: str,
    folder: FolderTree,
    prefix: str,
    keep: Keep,
    deadline: float,
    documents_deadline: float | None,
) -> tuple[Scope, bool]:
    """Index the kept files that changed, up to a `time.monotonic()`. Returns the scope, and whether that was all.

    Documents come last, and their texts are waited for up to a deadline of their own. With none, they are left out.
    """
    index = indexer.index
    files = await folder.stamped_files(prefix, keep)
    known = {file.name: file.stamp for file in await index.files("words", tree)}
    current = {file.path for file in files if file.stamp and known.get(file.path) == file.stamp}
    waiting = [file for file in reversed(files) if file.path not in current and not is_document(file.path)]
    documents = [file for file in files if file.path not in current and is_document(file.path)]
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
    is_complete = not (waiting or is_new)
    if documents and is_complete and documents_deadline is not None:
        indexed, is_complete = await _index_documents(indexer, tree, folder, documents, deadline, documents_deadline)
        current.update(indexed)
    return Scope(tree, "", frozenset(current).__contains__), is_complete


async def _index_documents(
    indexer: Indexer,
    tree: str,
    folder: FolderTree,
    files: Sequence[StampedFile],
    deadline: float,
    documents_deadline: float,
) -> tuple[list[str], bool]:
    """Index those whose texts are there in time. Returns their paths, and whether that was all."""
    # Extracting is slow, so it is done before the lock is taken.
    ready = []
    for file in files:
        found = await indexer.documents.text_on_disk(folder, file.path, documents_deadline)
        if found is None or found[1] is not PENDING:
            ready.append(file)
    is_complete = len(ready) == len(files)
    deadline = max(deadline, time.monotonic() + AFTER_WAITING_SECONDS)
    indexed: list[str] = []
    while ready and time.monotonic() < deadline:
        async with indexer.index.writing(deadline - time.monotonic()) as held:
            if held:
                if not await indexer.index.mark("words", tree):
                    raise NoIndexError  # It was deleted since the other files were put in it.
                texts = await _texts_of(indexer.documents, folder, _take_batch(ready))
                await indexer.index.update("words", tree, texts, [], Mark())
                indexed += [text.path for text in texts]
        await asyncio.sleep(BETWEEN_BATCHES_SECONDS)
    return indexed, is_complete and not ready


async def _texts_of(documents: Documents, folder: FolderTree, batch: Sequence[StampedFile]) -> list[FileToIndex]:
    texts = []
    for file in batch:
        version, found = await documents.text_on_disk(folder, file.path, deadline=0) or ("", PENDING)
        if version and found is not PENDING:
            indexed = IndexedFile(file.path, version, len(found.text), file.time, file.stamp)
            texts.append(FileToIndex(indexed, file.path, found.text))
        elif found is not PENDING:
            folder.pass_over(file.path, str(found.problem))
    return texts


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
