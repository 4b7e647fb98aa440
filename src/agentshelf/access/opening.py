"""Opening all that a view reads from."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from agentshelf.config.settings import Config
from agentshelf.search.index.indexer import Indexer
from agentshelf.search.index.opening import open_indexer
from agentshelf.storage import lock
from agentshelf.storage.store import Store, open_store
from agentshelf.storage.trees.folder.changes import recover_folders


@asynccontextmanager
async def open_with_index(config: Config, address: str, *, create: bool) -> AsyncIterator[tuple[Store, Indexer]]:
    """Open a store and its index, and settle the changes to real folders that a process left half made."""
    async with (
        open_store(address, config.limits, create=create) as store,
        open_indexer(store, config.recall) as indexer,
    ):
        with lock.briefly():
            await recover_folders(store)
        yield store, indexer
