"""Which config, store and agent a command is about. A flag beats the environment, which beats the config.

The library is imported only when it is opened, as a hook does without it.
"""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from agentshelf.cli.output import say
from agentshelf.config import default_folders, load_config, models, projects, server_url
from agentshelf.config.address import default_store, is_postgres
from agentshelf.config.mounts import with_folders
from agentshelf.config.settings import DEFAULT_AGENT, Agent, Config
from agentshelf.errors import ShelfError, UsageError

if TYPE_CHECKING:
    from agentshelf.shelf import Shelf
    from agentshelf.workspace import Workspace


def only_on_the_server(what: str) -> UsageError:
    fix = f"For the store of this machine, leave out --url and unset {server_url.URL_VARIABLE}."
    return UsageError(f"{what} is for the store's owner alone, so run it on the server. {fix}")


def warn_of_plain_http(url: str, token: str | None) -> None:
    warning = server_url.plain_http_warning(url, token)
    if warning:
        say(warning)


@dataclass(frozen=True)
class Setup:
    """The options that every command takes, or their variables. `directory` is where the caller is working.

    With a `url`, the command is about that server, and the store and config of this machine are left alone.
    With `only_reads`, a store that is not there is not made, and the command sees an empty one.
    `env` is the environment in which the config and the store are found.
    """

    named_config: str | None = None
    named_store: str | None = None
    named_agent: str | None = None
    folders: tuple[str, ...] = ()
    read_folders: tuple[str, ...] = ()
    named_project: str | None = None
    directory: str = os.curdir
    url: str | None = None
    only_reads: bool = False
    env: Mapping[str, str] = field(default_factory=lambda: os.environ, repr=False, compare=False)

    @property
    def config_file(self) -> Path:
        """Where the config is, or would be."""
        if is_postgres(self.named_config or ""):
            raise UsageError("The config is a file. Give the database's URL to --store.")
        if self.named_config:
            return Path(os.path.abspath(os.path.expanduser(self.named_config)))
        return default_folders.config_folder(self.env) / default_folders.CONFIG_NAME

    @cached_property
    def config(self) -> Config:
        file = self.config_file
        # A link that leads nowhere is a config that cannot be read, and must not mean the defaults.
        source = file if self.named_config or os.path.lexists(file) else None
        config = load_config(source, self.env, store=self.named_store or None).guarding(file)
        recall = replace(config.recall, downloads=models.downloads_folder(self.env))
        if self.env.get(models.VARIABLE):
            recall = replace(recall, model=models.read_choice(self.env[models.VARIABLE], Path()))
        config = replace(config, recall=recall)
        if self.named_project:
            config = config.map_agents(lambda agent: replace(agent, project=self.project))
        writable = [(folder, True) for folder in self.folders]
        read_only = [(folder, False) for folder in self.read_folders]
        return with_folders(config, writable + read_only)

    @property
    def store(self) -> str:
        if self.url:
            raise only_on_the_server("This command")
        return self.config.store or default_store(self.env)

    @cached_property
    def agent(self) -> Agent:
        return self.config.agent(self.named_agent or DEFAULT_AGENT)

    @cached_property
    def project(self) -> str | None:
        """The project that is named, else that of the repository which holds the working directory."""
        if self.named_project:
            return projects.read_name(self.named_project)
        return projects.of_directory(self.directory)

    def refuse_folders(self) -> None:
        """For a command that uses a running server, to which no folder can be added."""
        if self.folders or self.read_folders:
            raise UsageError("A running server has its own mounts. Leave out the folders, or --url.")

    def open_shelf(self, *, index_when_idle: bool = False) -> AbstractAsyncContextManager["Shelf"]:
        """Open the store. A server sets `index_when_idle`, and a short command does not."""
        from agentshelf.shelf import open_configured

        if self.named_agent:
            # Before the store is made, in case the name is wrong.
            self.config.agent(self.named_agent)
        return open_configured(self.config, self.store, index_when_idle=index_when_idle, create=not self.only_reads)

    async def remote(self) -> "Workspace":
        """The workspace of the token's agent, on the server."""
        from agentshelf.remote.workspace import greet

        url = server_url.read_url(self.url or "")
        token = server_url.token_in(os.environ)
        server_url.check_token(token)
        warn_of_plain_http(url, token)
        try:
            workspace = await greet(url, token, server_url.COMMAND_CLIENT, self.named_agent)
        except ShelfError as error:
            if token or error.code != "denied":
                raise
            fix = f"Put one in {server_url.TOKEN_VARIABLE}. On the server, `agentshelf token create AGENT` makes it."
            raise ShelfError("denied", f"{url} needs a token. {fix}") from None
        return _in_project(workspace, self.named_project or self.project)

    @asynccontextmanager
    async def workspace(self) -> AsyncIterator["Workspace"]:
        """The workspace as the owner uses it or, with a `url`, as the token's agent does."""
        if self.url:
            yield await self.remote()
        else:
            async with self.as_owner() as workspace:
                yield workspace

    @asynccontextmanager
    async def as_owner(self) -> AsyncIterator["Workspace"]:
        name, project = self.agent.name, self.project
        async with self.open_shelf() as shelf:
            yield _in_project(shelf.as_owner(name), project)

    @asynccontextmanager
    async def as_agent(self, *, index_when_idle: bool = False) -> AsyncIterator["Workspace"]:
        name, project = self.agent.name, self.project
        async with self.open_shelf(index_when_idle=index_when_idle) as shelf:
            yield _in_project(shelf.workspace(name), project)


def _in_project(workspace: "Workspace", name: str | None) -> "Workspace":
    from agentshelf.internal.callers import in_project

    return in_project(workspace, name)
