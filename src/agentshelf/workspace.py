"""The library's face: one method a tool."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from agentshelf.access.rights import Access
from agentshelf.access.view import View
from agentshelf.config import load_config
from agentshelf.config.address import default_store, store_address
from agentshelf.config.settings import DEFAULT_AGENT
from agentshelf.context import block, tasks
from agentshelf.errors import ShelfError
from agentshelf.operations import edit, history, listing, move, read, recall, search, write
from agentshelf.operations.checks import check_text
from agentshelf.operations.undo import changes as undo
from agentshelf.records import (
    DeleteResult,
    EditResult,
    HistoryResult,
    ListResult,
    MoveResult,
    ReadResult,
    RecallResult,
    SearchResult,
    TasksResult,
    UndoResult,
    WriteResult,
)
from agentshelf.storage.history import Selection
from agentshelf.storage.store import open_store
from agentshelf.storage.trees.changes import settle
from agentshelf.text.moments import read_moment

Written = TypeVar("Written", WriteResult, EditResult)


class Workspace:
    """One agent's files, within its policy. Get one from `open_workspace`.

    Any number of tasks may call it at once. A call that fails raises `ShelfError` and has changed nothing, and
    one that changes something returns when that is on disk. Offsets and columns count from 1.
    """

    def __init__(self, view: View) -> None:
        self._view = view

    async def read_file(
        self, path: str, *, offset: int = 1, limit: int | None = None, column: int = 1, change: int | None = None
    ) -> ReadResult:
        """A page of a file, as it is or as it was just after a `change`.

        It has a version if it is of the present, starts at the top, and was not cut short by `limit`.
        """
        return await read.read_file(self._view, path, offset, limit, column, change)

    async def write_file(
        self,
        path: str,
        content: str,
        *,
        version: str | None = None,
        append: bool = False,
        merge: bool = False,
        reason: str | None = None,
    ) -> WriteResult:
        """Create a file, `append` to it, or replace the one that is at `version`. `merge` keeps others' changes."""
        return await self._noted(await write.write_file(self._view, path, content, version, append, merge, reason))

    async def edit_file(
        self, path: str, old: str, new: str, *, all: bool = False, reason: str | None = None
    ) -> EditResult:
        """Put `new` in the one place that holds `old`, or in `all` of them."""
        return await self._noted(await edit.edit_file(self._view, path, old, new, all, reason))

    async def list_files(self, pattern: str | None = None, *, offset: int = 1) -> ListResult:
        """The files that match a glob, newest first, or what is directly in a folder."""
        return await listing.list_files(self._view, pattern, offset)

    async def search_files(
        self,
        pattern: str,
        *,
        glob: str | None = None,
        context: int = 0,
        literal: bool = False,
        ignore_case: bool = False,
        offset: int = 1,
    ) -> SearchResult:
        """The lines that match an RE2 expression, in path order."""
        return await search.search_files(self._view, search.Query(pattern, glob, context, literal, ignore_case), offset)

    async def recall(self, query: str, *, glob: str | None = None, limit: int = 8) -> RecallResult:
        """The passages that best match some words or a question, best first."""
        return await recall.recall(self._view, query, glob, limit)

    async def delete_file(self, path: str, *, version: str | None = None, reason: str | None = None) -> DeleteResult:
        """Delete one file. History keeps its bytes."""
        return await write.delete_file(self._view, path, version, reason)

    async def move_file(self, path: str, to: str, *, reason: str | None = None) -> MoveResult:
        """Move a file or a whole folder to a full new path, as one change."""
        return await move.move_file(self._view, path, to, reason)

    async def file_history(
        self,
        path: str | None = None,
        *,
        change: int | None = None,
        offset: int = 1,
        line: int | None = None,
        by: str | None = None,
        since: str | int | datetime | None = None,
    ) -> HistoryResult:
        """The changes to a file, folder or glob, newest first, or the diff of one `change`.

        Args:
            line: Only the changes that made this line of the file as it is now.
            by: Only this author's.
            since: Only those after a change's number, a time, or a date or age as the commands take it.
        """
        check_text(by=by)
        selection = Selection(by or None, since=read_moment(since or 0, self._view.access.agent.timezone))
        return await history.file_history(self._view, path, change, offset, line, selection)

    async def undo_change(self, change: int, *, reason: str | None = None) -> UndoResult:
        """Reverse a change as a new change, keeping what was done to its files since."""
        return await undo.undo_change(self._view, change, reason)

    async def list_tasks(self, *, state: str | None = None, tag: str | None = None, offset: int = 1) -> TasksResult:
        """The open tasks, the most pressing first. `state` is a state, `ready`, `blocked` or `all`."""
        return await tasks.list_tasks(self._view, state, tag, offset)

    async def get_context(self, topic: str | None = None) -> str:
        """The context block, as Markdown, with the lessons that match `topic`."""
        return (await block.build(self._view, topic=topic)).text

    async def _noted(self, result: Written) -> Written:
        # The write is done. If the block cannot be read just now, reporting a failure would be untrue.
        with suppress(ShelfError):
            if notes := await block.notes_after_write(self._view, result.path):
                return replace(result, notes=result.notes + notes)
        return result


@asynccontextmanager
async def open_workspace(
    *,
    store: str | os.PathLike[str] | None = None,
    agent: str = DEFAULT_AGENT,
    config: str | os.PathLike[str] | None = None,
    env: Mapping[str, str] | None = None,
) -> AsyncIterator[Workspace]:
    """Open an agent's workspace for the length of an `async with` block.

    Args:
        store: A SQLite file, a PostgreSQL URL or `"memory"`. By default the config's, else the per-user one.
        agent: Whose workspace it is, and the author of its changes.
        config: A config file. None is read unless it is named here.
        env: The values of `${NAME}` in the config. Pass `os.environ` to use the process's own.
    """
    settings = load_config(None if config is None else Path(config), env or {})
    access = Access.of_agent(settings.agent(agent))
    address = (settings.store or default_store()) if store is None else store_address(os.fspath(store), Path())
    async with open_store(address, settings.limits) as opened:
        await settle(opened)
        yield Workspace(View.of(opened, access))
