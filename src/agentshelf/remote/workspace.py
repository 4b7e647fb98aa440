"""A workspace on a server, and the way by which a function that takes a workspace runs there."""

import functools
import inspect
import warnings
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar, cast

from agentshelf.config import server_url
from agentshelf.errors import UsageError
from agentshelf.typechecks import checks_types
from agentshelf.workspace import Workspace

if TYPE_CHECKING:
    from agentshelf.remote.connection import Connection

Function = TypeVar("Function", bound=Callable[..., Awaitable[Any]])

METHODS = [method for name, method in vars(Workspace).items() if inspect.iscoroutinefunction(method) and name[0] != "_"]
"""Every public method of `Workspace`."""


@dataclass(frozen=True, slots=True)
class SharedMount:
    name: str
    writable: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class About:
    """A token's agent, what it is offered, and the largest file and request that its server takes."""

    agent: str
    tools: tuple[str, ...]
    tool_prefix: str
    shared: tuple[SharedMount, ...]
    recalls_by_meaning: bool
    file_bytes: int
    body_bytes: int


class RemoteWorkspace(Workspace):
    """The workspace of a token's agent on a server. Each method sends its arguments there.

    Args:
        query: The `client` and the `project` that each call names.
        about: What the server has said of the agent, if it has been asked.
    """

    def __init__(self, connection: "Connection", query: Mapping[str, str], about: About | None = None) -> None:
        self._connection = connection
        self._query = query
        self._about = about

    def __getattr__(self, name: str) -> Any:
        if name == "_view":
            raise UsageError("That needs the store itself, and this workspace is on a server. Do it there.")
        raise AttributeError(name)

    def _naming(self, key: str, value: str | None) -> "RemoteWorkspace":
        """The same workspace, whose calls name this client or project."""
        if not value:
            return self
        return RemoteWorkspace(self._connection, {**self._query, key: value}, self._about)


def forwarded(function: Function) -> Function:
    """Make a function that takes a workspace run on the server, if that is where the workspace is.

    It must be listed in `remote/calls.py` and `internal/api.py`.
    """

    @functools.wraps(function)
    async def here_or_there(workspace: Workspace, /, *positional: object, **named: object) -> object:
        if not isinstance(workspace, RemoteWorkspace):
            return await function(workspace, *positional, **named)
        # Not at the top, where it would slow every start.
        from agentshelf.remote import wire

        body = wire.write_arguments(function, positional, named)
        return await workspace._connection.call(function, body, workspace._query)

    return cast("Function", here_or_there)


for _method in METHODS:
    setattr(RemoteWorkspace, _method.__name__, checks_types(forwarded(_method)))


@forwarded
async def about(workspace: Workspace) -> About:
    """What a program needs to know in order to offer a workspace's tools."""
    view = workspace._view
    access, limits = view.access, view.store.limits
    return About(
        agent=access.agent.name,
        tools=tuple(sorted(access.tools)),
        tool_prefix=access.agent.tool_prefix,
        shared=tuple(SharedMount(mount.name, mount.writable) for mount in access.visible_mounts() if mount.name),
        recalls_by_meaning=not view.indexer.embedder.loader.obstacle(),
        file_bytes=limits.file_bytes,
        body_bytes=limits.largest_body,
    )


def reach(url: str, token: str | None, client: str) -> RemoteWorkspace:
    """The workspace at an address that has been checked. Nothing is sent yet."""
    from agentshelf.remote.connection import Connection

    return RemoteWorkspace(Connection(url, token), {"client": client})


async def greet(url: str, token: str | None, client: str, agent: str | None) -> RemoteWorkspace:
    """The same, once the server has taken the token. If an `agent` is named, the token must be theirs."""
    workspace = reach(url, token, client)
    workspace._about = await about(workspace)
    if agent not in (None, workspace._about.agent):
        raise UsageError(
            f"The token is for {workspace._about.agent}, and not for {agent}. Name no agent, or use theirs."
        )
    return workspace


@asynccontextmanager
async def open_remote(url: str, token: str | None, agent: str | None) -> AsyncIterator[Workspace]:
    """What `open_workspace` does with a `url`."""
    if not isinstance(url, str) or not isinstance(token, str | None):
        raise UsageError("url and token must be str.")
    url, token = server_url.read_url(url, "url"), token and token.strip()
    server_url.check_token(token, "token")
    warning = server_url.plain_http_warning(url, token)
    if warning:
        warnings.warn(warning, stacklevel=1)
    workspace = await greet(url, token, "agentshelf-library", agent)
    try:
        yield workspace
    finally:
        workspace._connection.is_closed = True
