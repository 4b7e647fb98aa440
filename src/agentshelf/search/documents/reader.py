"""Getting a document's text: from the cache, or else by an extraction that goes on if its caller cannot wait."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.util import find_spec
from typing import NamedTuple

from agentshelf.errors import ShelfError
from agentshelf.offload import offload
from agentshelf.search.documents import process
from agentshelf.search.documents.cache import Cache
from agentshelf.search.documents.process import DocumentText
from agentshelf.search.index.interface import NoIndexError
from agentshelf.storage.database import Database
from agentshelf.storage.trees.folder.tree import FolderTree
from agentshelf.storage.trees.tree import File
from agentshelf.text.documents import is_pdf

WAIT_SECONDS = 15.0
"""How long a server's call waits for extractions, in all."""

PENDING = DocumentText(b"", "it is still being read, so ask again in a moment")
NEEDS_EXTRA = DocumentText(b"", "reading a PDF needs agentshelf's extra `documents`")
_NOT_RUN = DocumentText(b"", "the program that reads it was stopped, or could not be started")

# A notebook up to this size cannot swell to much, and parsing it costs less than a look in the cache.
_SMALL_NOTEBOOK = 2**20
_MOST_UNSAVED = 500
_LOCK_SECONDS = 0.05

Reread = Callable[[], Awaitable[File | None]]
"""Reads a document's file again."""

logger = logging.getLogger(__name__)


class _Key(NamedTuple):
    kind: str
    version: str


@dataclass(slots=True)
class _Request:
    """An extraction that is asked for. It does not hold the bytes, as thousands may be waiting."""

    reread: Reread
    is_urgent: bool = False
    done: asyncio.Event = field(default_factory=asyncio.Event)
    result: DocumentText = PENDING


@cache
def can_read_pdfs() -> bool:
    return find_spec("pypdf") is not None


class Documents:
    """The texts of one store's documents, and of those in its real folders.

    Attributes:
        is_background: Whether the process lives on, as a server does, so that an extraction can outlast its call.
    """

    def __init__(self, database: Database, texts: Cache) -> None:
        self.is_background = False
        self._database = database
        self._cache = texts
        self._requests: dict[_Key, _Request] = {}
        self._worker: asyncio.Task[None] | None = None
        # What the cache could not take, so that it is not extracted over and over.
        self._unsaved: dict[_Key, DocumentText] = {}
        # The stamp and version that each document on disk last had, by its host path.
        self._seen: dict[str, tuple[str, str]] = {}

    def deadline(self) -> float:
        """Up to which `time.monotonic()` a call that starts now waits. A short command has no later chance."""
        return time.monotonic() + WAIT_SECONDS if self.is_background else math.inf

    async def text_of(self, file: File, reread: Reread, deadline: float, *, is_urgent: bool = False) -> DocumentText:
        """The text of a document, or `PENDING` if it is not there by the deadline. An urgent one is extracted first."""
        if is_pdf(file.path) and not can_read_pdfs():
            return NEEDS_EXTRA
        if not is_pdf(file.path) and len(file.data) <= _SMALL_NOTEBOOK:
            found = await offload(len(file.data), _small_notebook, file.data)
            # A damaged one takes the long way, so that the cache knows of its problem.
            if found:
                return found
        key = _key_of(file.path, file.version)
        return await self._known(key) or await self._extracted(key, reread, deadline, is_urgent)

    async def text_on_disk(self, folder: FolderTree, path: str, deadline: float) -> tuple[str, DocumentText] | None:
        """The version and text of a real folder's document, or None if it has gone. It is read only if it changed."""
        if is_pdf(path) and not can_read_pdfs():
            return "", NEEDS_EXTRA
        host_path, reread = folder.root.host_path(path), partial(folder.read_document, path)
        try:
            (stamp,) = await folder.stamps_of([path])
            last_stamp, version = self._seen.get(host_path, ("", ""))
            if stamp and stamp == last_stamp:
                key = _key_of(path, version)
                return version, await self._known(key) or await self._extracted(key, reread, deadline)
            file = await reread()
        except ShelfError as error:
            return "", DocumentText(b"", "over the limit on size" if error.code == "too_large" else "it cannot be read")
        if file is None:
            return None
        if is_pdf(path) or len(file.data) > _SMALL_NOTEBOOK:
            self._seen[host_path] = stamp, file.version
        return file.version, await self.text_of(file, reread, deadline)

    async def problems(self) -> dict[str, str]:
        """By version, why documents that were extracted gave no text, or not all of it."""
        with suppress(NoIndexError, ShelfError):
            return dict(
                await self._cache.fetch("SELECT version, problem FROM document_texts WHERE problem IS NOT NULL")
            )
        return {}

    async def wait(self, seconds: float) -> None:
        """Wait for the extractions that were asked for, but no longer than some seconds."""
        if self._worker:
            await asyncio.wait([self._worker], timeout=seconds)

    async def erase(self) -> None:
        """Leave nothing of any text. Those of the documents that are still there are extracted again."""
        self._unsaved.clear()
        await self._cache.discard()

    async def close(self) -> None:
        if self._worker:
            self._worker.cancel()
            await asyncio.wait([self._worker])
        self._cache.close()

    async def _known(self, key: _Key) -> DocumentText | None:
        with suppress(NoIndexError, ShelfError):
            query = "SELECT text, problem FROM document_texts WHERE kind = ? AND version = ?"
            for text, problem in await self._cache.fetch(query, *key):
                return DocumentText(text, problem)
        return self._unsaved.get(key)

    async def _extracted(self, key: _Key, reread: Reread, deadline: float, is_urgent: bool = False) -> DocumentText:
        request = self._requests.setdefault(key, _Request(reread))
        request.is_urgent |= is_urgent
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._work())
        with suppress(TimeoutError):
            async with asyncio.timeout(None if deadline == math.inf else deadline - time.monotonic()):
                await request.done.wait()
        return request.result

    async def _work(self) -> None:
        while self._requests:
            key, request = max(self._requests.items(), key=lambda item: item[1].is_urgent)
            try:
                request.result = await self._extract_once(key, request.reread)
            except Exception as error:
                if not isinstance(error, process.NotRunError):
                    logger.exception("Reading a document failed.")
                request.result = self._keep_in_memory(key, _NOT_RUN)
            del self._requests[key]
            request.done.set()

    async def _extract_once(self, key: _Key, reread: Reread) -> DocumentText:
        """Take turns with other processes, which are likely to want the same documents."""
        with suppress(NoIndexError, ShelfError):
            while True:
                async with self._cache.extracting(_LOCK_SECONDS) as held:
                    if held:
                        return await self._extract(key, reread, may_save=True)
                known = await self._known(key)
                if known:
                    return known
                await asyncio.sleep(_LOCK_SECONDS)
        # Not even the lock can be had, as on a disk that is read-only.
        with suppress(ShelfError):
            return await self._extract(key, reread, may_save=False)
        return PENDING

    async def _extract(self, key: _Key, reread: Reread, *, may_save: bool) -> DocumentText:
        known = await self._known(key)
        if known:
            return known
        # The file is read after this, so an erasure that comes too late to take its bytes is noticed.
        erasure = await self._last_erasure()
        file = await reread()
        if file is None or file.version != key.version:
            return PENDING
        found = await process.text_from(key.kind, file.data)
        if await self._last_erasure() != erasure:
            return PENDING
        is_saved = False
        if may_save:
            with suppress(NoIndexError, ShelfError):
                await self._cache.add((*key, found.problem, found.text))
                is_saved = True
        if not is_saved:
            self._keep_in_memory(key, found)
        if await self._last_erasure() != erasure:
            await self.erase()
        return found

    def _keep_in_memory(self, key: _Key, found: DocumentText) -> DocumentText:
        self._unsaved[key] = found
        if len(self._unsaved) > _MOST_UNSAVED:
            del self._unsaved[next(iter(self._unsaved))]
        return found

    async def _last_erasure(self) -> object:
        return await self._database.fetch("SELECT erased FROM shelf")


def _key_of(path: str, version: str) -> _Key:
    return _Key("pdf" if is_pdf(path) else "notebook", version)


def _small_notebook(data: bytes) -> DocumentText | None:
    from agentshelf.search.documents import extract

    try:
        return DocumentText("".join(extract.notebook_cells(data)).encode()[:-1])
    except extract.UnreadableError:
        return None
