"""Which config, store and agent a command is about. A flag beats the environment, which beats the config."""

import os
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from agentshelf.config import load_config
from agentshelf.config.address import default_store, is_postgres, store_address
from agentshelf.config.mounts import every_tree, with_folders
from agentshelf.config.settings import DEFAULT_AGENT, Agent, Config
from agentshelf.errors import UsageError
from agentshelf.store import Store, history, open_store
from agentshelf.trees.changes import settle
from agentshelf.view import View
from agentshelf.view.access import Access

CONFIG_FOLDER = "AGENTSHELF_CONFIG_DIR"
DATA_FOLDER = "AGENTSHELF_DATA_DIR"


@dataclass(frozen=True)
class Setup:
    """The values of `--config`, `--store` and `--agent`, or of their twins in the environment, and the folders."""

    named_config: str | None = None
    named_store: str | None = None
    named_agent: str | None = None
    folders: tuple[str, ...] = ()
    read_folders: tuple[str, ...] = ()

    @property
    def config_file(self) -> Path:
        """Where the config is, or would be."""
        if is_postgres(self.named_config or ""):
            raise UsageError("The config is a file. Give the database's URL to --store.")
        return _absolute(self.named_config) if self.named_config else self.config_folder / "config.yaml"

    @property
    def config_folder(self) -> Path:
        if folder := os.environ.get(CONFIG_FOLDER):
            return _absolute(folder)
        import platformdirs

        return platformdirs.user_config_path("agentshelf", appauthor=False)

    @property
    def default_store(self) -> str:
        folder = os.environ.get(DATA_FOLDER)
        return default_store(_absolute(folder) if folder else None)

    @cached_property
    def config(self) -> Config:
        # A link that leads nowhere is a config that cannot be read, and must not mean the defaults.
        present = self.named_config or os.path.lexists(self.config_file)
        config = load_config(self.config_file if present else None, os.environ).guarding(self.config_file)
        return with_folders(config, [(f, True) for f in self.folders] + [(f, False) for f in self.read_folders])

    @property
    def store(self) -> str:
        configured = self.config.store
        return store_address(self.named_store, Path()) if self.named_store else configured or self.default_store

    @cached_property
    def agent(self) -> Agent:
        return self.config.agent(self.named_agent or DEFAULT_AGENT)

    @asynccontextmanager
    async def open_store(self) -> AsyncIterator[Store]:
        async with open_store(self.store, self.config.limits) as store:
            await settle(store)
            yield store

    def as_owner(self) -> AbstractAsyncContextManager[View]:
        return self._view(Access.of_owner(self.agent))

    def as_owner_of(self, path: str | None) -> AbstractAsyncContextManager[View]:
        """The agent's workspace or, if neither an agent nor a path is named, the whole store."""
        return self.as_owner() if path or self.named_agent else self.as_owner_of_all()

    @asynccontextmanager
    async def as_owner_of_all(self) -> AsyncIterator[View]:
        async with self.open_store() as store:
            mounts = every_tree(self.config, await history.tree_names(store.database))
            yield View.of(store, Access.of_whole_store(mounts, self.config_file))

    def as_agent(self) -> AbstractAsyncContextManager[View]:
        return self._view(Access.of_agent(self.agent))

    @asynccontextmanager
    async def _view(self, access: Access) -> AsyncIterator[View]:
        async with self.open_store() as store:
            yield View.of(store, access)


def _absolute(path: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))
