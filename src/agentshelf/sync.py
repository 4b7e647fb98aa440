"""The library for code that is not async. Each method takes what its async twin takes, and blocks until it is done.

An open store has one thread, in which all its work runs. So any number of threads may share it, and it also works
inside a running event loop, as in a notebook.
"""

import functools
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

import agentshelf
from agentshelf.config.settings import DEFAULT_AGENT
from agentshelf.errors import UsageError
from agentshelf.internal.portal import Portal, entered
from agentshelf.shelf import Location

__all__ = ["Shelf", "Tools", "Workspace", "open_shelf", "open_workspace"]

Async = TypeVar("Async")
T = TypeVar("T")
P = ParamSpec("P")


class _Twin(Generic[Async]):
    """An object of the async library, and the way to the loop on which it must be used."""

    def __init__(self, portal: Portal, twin: Async) -> None:
        self._portal = portal
        self._twin = twin


def _blocking(method: Callable[Concatenate[Async, P], Awaitable[T]]) -> Callable[Concatenate[_Twin[Async], P], T]:
    """The blocking form of an async method, with its signature and its docstring."""

    @functools.wraps(method)
    def block(self: _Twin[Async], /, *arguments: P.args, **named: P.kwargs) -> T:
        # By its name, as a workspace on a server has methods of its own.
        bound: Callable[..., Awaitable[T]] = getattr(self._twin, method.__name__)
        return self._portal.call(functools.partial(bound, *arguments, **named))

    return block


def _iterating(
    method: Callable[Concatenate[Async, P], AsyncIterator[T]],
) -> Callable[Concatenate[_Twin[Async], P], Iterator[T]]:
    """The blocking form of a method that gives an async iterator. Each item is fetched when it is asked for."""

    @functools.wraps(method)
    def iterate(self: _Twin[Async], /, *arguments: P.args, **named: P.kwargs) -> Iterator[T]:
        items = method(self._twin, *arguments, **named)

        async def next_item() -> T | None:
            return await anext(items, None)

        return iter(functools.partial(self._portal.call, next_item), None)

    return iterate


class Workspace(_Twin[agentshelf.Workspace]):
    """One agent's files, as in `agentshelf.Workspace`. Get one from `Shelf.workspace` or `open_workspace`."""

    read_file = _blocking(agentshelf.Workspace.read_file)
    read_text = _blocking(agentshelf.Workspace.read_text)
    read_bytes = _blocking(agentshelf.Workspace.read_bytes)
    write_file = _blocking(agentshelf.Workspace.write_file)
    write_bytes = _blocking(agentshelf.Workspace.write_bytes)
    edit_file = _blocking(agentshelf.Workspace.edit_file)
    list_files = _blocking(agentshelf.Workspace.list_files)
    search_files = _blocking(agentshelf.Workspace.search_files)
    recall = _blocking(agentshelf.Workspace.recall)
    delete_file = _blocking(agentshelf.Workspace.delete_file)
    move_file = _blocking(agentshelf.Workspace.move_file)
    file_history = _blocking(agentshelf.Workspace.file_history)
    undo_change = _blocking(agentshelf.Workspace.undo_change)
    list_tasks = _blocking(agentshelf.Workspace.list_tasks)
    update_task = _blocking(agentshelf.Workspace.update_task)
    get_context = _blocking(agentshelf.Workspace.get_context)


def _giving_a_workspace(
    method: Callable[Concatenate[Async, P], agentshelf.Workspace],
) -> Callable[Concatenate[_Twin[Async], P], Workspace]:
    """The form of a method that gives the blocking twin of its workspace."""

    @functools.wraps(method)
    def give(self: _Twin[Async], /, *arguments: P.args, **named: P.kwargs) -> Workspace:
        async def on_the_loop() -> agentshelf.Workspace:
            return method(self._twin, *arguments, **named)

        return Workspace(self._portal, self._portal.call(on_the_loop))

    return give


class Shelf(_Twin[agentshelf.Shelf]):
    """An open store, as in `agentshelf.Shelf`. Its `confirm` and `progress` functions run in the store's thread."""

    workspace = _giving_a_workspace(agentshelf.Shelf.workspace)
    as_owner = _giving_a_workspace(agentshelf.Shelf.as_owner)
    log = _iterating(agentshelf.Shelf.log)
    blame = _blocking(agentshelf.Shelf.blame)
    diff = _blocking(agentshelf.Shelf.diff)
    undo = _blocking(agentshelf.Shelf.undo)
    restore = _blocking(agentshelf.Shelf.restore)
    forget = _blocking(agentshelf.Shelf.forget)
    forget_text = _blocking(agentshelf.Shelf.forget_text)
    erase_agent = _blocking(agentshelf.Shelf.erase_agent)
    prune = _blocking(agentshelf.Shelf.prune)
    import_files = _blocking(agentshelf.Shelf.import_files)
    export_files = _blocking(agentshelf.Shelf.export_files)
    backup = _blocking(agentshelf.Shelf.backup)
    check = _blocking(agentshelf.Shelf.check)
    create_token = _blocking(agentshelf.Shelf.create_token)
    list_tokens = _blocking(agentshelf.Shelf.list_tokens)
    revoke_token = _blocking(agentshelf.Shelf.revoke_token)


class Tools(_Twin[agentshelf.Tools]):
    """The tools of a blocking workspace, as in `agentshelf.Tools`."""

    def __init__(self, workspace: Workspace) -> None:
        if not isinstance(workspace, Workspace):
            raise UsageError("This needs a workspace from agentshelf.sync. For an async one, use agentshelf.Tools.")
        super().__init__(workspace._portal, agentshelf.Tools(workspace._twin))

    @property
    def definitions(self) -> list[dict[str, Any]]:
        """Each tool's `name`, `description` and `input_schema`, which is a JSON Schema."""
        return self._twin.definitions

    @property
    def instructions(self) -> str:
        """A few sentences for the system prompt, on what the workspace is for."""
        return self._twin.instructions

    call = _blocking(agentshelf.Tools.call)


@contextmanager
def open_shelf(
    *,
    store: Location | None = None,
    config: Location | Mapping[str, object] | None = None,
    env: Mapping[str, str] | None = None,
) -> Iterator[Shelf]:
    """Open a store for the length of a `with` block. The arguments are those of `agentshelf.open_shelf`."""
    with entered(agentshelf.open_shelf(store=store, config=config, env=env)) as (portal, shelf):
        yield Shelf(portal, shelf)


@contextmanager
def open_workspace(
    *,
    store: Location | None = None,
    agent: str = DEFAULT_AGENT,
    config: Location | Mapping[str, object] | None = None,
    env: Mapping[str, str] | None = None,
    url: str | None = None,
    token: str | None = None,
) -> Iterator[Workspace]:
    """Give one agent's workspace, in a store or on a server. The arguments are those of `agentshelf.open_workspace`."""
    opening = agentshelf.open_workspace(store=store, agent=agent, config=config, env=env, url=url, token=token)
    with entered(opening) as (portal, workspace):
        yield Workspace(portal, workspace)
