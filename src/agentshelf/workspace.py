"""One agent's files. Each tool is the method of the same name. The rarer ones import their rules when first used."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import TypeVar, overload

from agentshelf.access.view import View
from agentshelf.context import block
from agentshelf.errors import ShelfError
from agentshelf.operations import delete, edit, edit_requests, history, read, search, waiting, write
from agentshelf.operations.write_section import SectionWrite, write_section
from agentshelf.paging.files import ReadRange, read_page, read_pages
from agentshelf.paging.history import history_page
from agentshelf.paging.lists import list_page, recall_page, search_page, tasks_page
from agentshelf.paging.pager import room_beside
from agentshelf.paging.writes import errors_fitted, fit_result
from agentshelf.records import (
    BytesResult,
    DeleteResult,
    EditResult,
    HistoryResult,
    ListResult,
    MoveResult,
    ReadManyResult,
    ReadResult,
    RecallResult,
    SearchResult,
    TasksResult,
    TextResult,
    UndoResult,
    UpdateTaskResult,
    WriteResult,
)
from agentshelf.typechecks import checks_types

Written = TypeVar("Written", WriteResult, EditResult)


class Workspace:
    """One agent's files, within its policy. Get one from `Shelf.workspace` or `open_workspace`.

    Any number of tasks may call it at once. A call that fails raises `ShelfError` and has changed nothing, and
    one that changes something returns when that is on disk. Offsets and columns count from 1.
    """

    def __init__(self, view: View) -> None:
        self._view = view

    @overload
    async def read_file(
        self,
        path: str,
        *,
        section: str | None = None,
        offset: int = 1,
        limit: int | None = None,
        column: int = 1,
        change: int | None = None,
    ) -> ReadResult: ...

    @overload
    async def read_file(
        self,
        path: str | None = None,
        *,
        paths: Sequence[str],
        section: str | None = None,
        offset: int = 1,
        limit: int | None = None,
        column: int = 1,
        change: int | None = None,
    ) -> ReadManyResult: ...

    @checks_types
    async def read_file(
        self,
        path: str | None = None,
        *,
        paths: Sequence[str] | None = None,
        section: str | None = None,
        offset: int = 1,
        limit: int | None = None,
        column: int = 1,
        change: int | None = None,
    ) -> ReadResult | ReadManyResult:
        """A page of a file or of each of `paths`, as it is or as it was just after a `change`.

        It has a version if it is of the present, starts at the top, and was not cut short by `limit`.

        Args:
            section: Only what is under this heading. The version is then that section's.
            offset: The first line to show. A negative one counts from the end.
        """
        part = ReadRange(offset, limit, column, change, section)
        if paths is not None:
            return await read_pages(self._view, path, paths, part)
        if path is None:
            raise ShelfError("bad_argument", "path is missing. Give it as a string.")
        return await read_page(self._view, path, part)

    @checks_types
    async def read_text(self, path: str, *, section: str | None = None, change: int | None = None) -> TextResult:
        """All the text of a file or of one `section`, with its version. Just after a `change`, it has no version."""
        return await read.read_text(self._view, path, change, section)

    @checks_types
    async def read_bytes(self, path: str, *, change: int | None = None) -> BytesResult:
        """The exact bytes of a file, with its version. As it was just after a `change`, it has no version."""
        return await read.read_bytes(self._view, path, change)

    @checks_types
    async def write_file(
        self,
        path: str,
        content: str,
        *,
        section: str | None = None,
        version: str | None = None,
        append: bool = False,
        merge: bool = False,
        reason: str | None = None,
    ) -> WriteResult:
        """Create a file, `append` to it, or replace the one that is at `version`. `merge` keeps others' changes.

        Args:
            section: Replace or append to only what is under this heading. `version` is then that section's.
        """
        view = block.with_gptme_probe(self._view)
        with errors_fitted():
            if section is None:
                request = write.Write(content, version, append, merge, page_bytes=room_beside(path))
                result = await write.write_file(view, path, request, reason)
            else:
                in_section = SectionWrite(section, content, version, append, merge)
                result = await write_section(view, path, in_section, reason)
        return await _with_notes(view, fit_result(result))

    @checks_types
    async def write_bytes(
        self,
        path: str,
        data: bytes | bytearray | memoryview,
        *,
        version: str | None = None,
        append: bool = False,
        merge: bool = False,
        reason: str | None = None,
    ) -> WriteResult:
        """Like `write_file`, for bytes that are to be stored exactly."""
        request = write.Write(bytes(data), version, append, merge)
        view = block.with_gptme_probe(self._view)
        return await _with_notes(view, await write.write_file(view, path, request, reason))

    @checks_types
    async def edit_file(
        self,
        path: str | None = None,
        old: str | None = None,
        new: str | None = None,
        *,
        all: bool = False,
        edits: Sequence[Mapping[str, object]] | None = None,
        reason: str | None = None,
    ) -> EditResult:
        """Put `new` in the one place that holds `old`, or in `all` of them.

        Args:
            edits: In place of those three, up to 100 mappings that each have `old`, `new`, and maybe `all` and a `path`
                of their own. They are made in order, as one change or not at all.
        """
        if edits is None:
            wanted = [edit_requests.single(path, old, new, all)]
        else:
            wanted = edit_requests.listed(path, edits, has_single_too=bool(old or new or all))
        view = block.with_gptme_probe(self._view)
        with errors_fitted():
            result = await edit.edit_files(view, wanted, reason, is_list=edits is not None)
        return await _with_notes(view, result, result.paths)

    @checks_types
    async def list_files(self, pattern: str | None = None, *, offset: int = 1, tag: str | None = None) -> ListResult:
        """A page of the files that match a glob, newest first, or of what is directly in a folder.

        Args:
            tag: Only the notes with this tag, or one that is nested in it. A folder then means all that is under it.
        """
        return await list_page(self._view, pattern, offset, tag)

    @checks_types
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
        """A page of the lines that match an RE2 expression, in path order."""
        return await search_page(self._view, search.Query(pattern, glob, context, literal, ignore_case), offset)

    @checks_types
    async def recall(
        self,
        query: str,
        *,
        glob: str | None = None,
        limit: int = 8,
        since: str | int | datetime | None = None,
        tag: str | None = None,
    ) -> RecallResult:
        """The passages that best match some words or a question, best first.

        Args:
            since: Only files that changed after this moment, as `file_history` takes it.
            tag: Only the notes with this tag, or one that is nested in it.
        """
        return await recall_page(self._view, query, glob, limit, since, tag)

    @checks_types
    async def delete_file(
        self, path: str, *, version: str | None = None, recursive: bool = False, reason: str | None = None
    ) -> DeleteResult:
        """Delete a file or, with `recursive`, a whole folder as one change. History keeps the bytes."""
        with errors_fitted():
            return await delete.delete_file(self._view, path, version, reason, recursive=recursive)

    @checks_types
    async def move_file(self, path: str, to: str, *, links: bool = False, reason: str | None = None) -> MoveResult:
        """Move a file or a whole folder to a full new path, as one change.

        Args:
            links: Mend, in that same change, the links that the move would break.
        """
        # Not at the top, where the rules for links would slow every start and hook.
        from agentshelf.operations import move
        from agentshelf.paging.moves import with_link_notes

        result, report = await move.move_file(self._view, path, to, links, reason)
        return with_link_notes(result, report, was_mending=links)

    @checks_types
    async def file_history(
        self,
        path: str | None = None,
        *,
        change: int | None = None,
        offset: int = 1,
        line: int | None = None,
        by: str | None = None,
        since: str | int | datetime | None = None,
        wait: int | float = 0,
    ) -> HistoryResult:
        """A page of the changes to a file, folder or glob, newest first, or of the diff of one `change`.

        Args:
            line: Only the changes that made this line of the file as it is now.
            by: Only this author's.
            since: Only those after a change's number, a time, or a date or age as the commands take it.
            wait: With `since`, wait up to this many seconds for a change to list. The most is 50.
        """
        waiting.check_wait(wait, since)
        selection = history.select(self._view.access.agent.timezone, by=by, since=since)
        return await history_page(self._view, path, change, offset, line, selection, wait)

    @checks_types
    async def undo_change(self, change: int, *, reason: str | None = None) -> UndoResult:
        """Reverse a change as a new change, keeping what was done to its files since."""
        from agentshelf.operations.undo import changes as undo

        return await undo.undo_change(self._view, change, reason)

    @checks_types
    async def list_tasks(
        self,
        *,
        state: str | None = None,
        tag: str | None = None,
        assignee: str | None = None,
        offset: int = 1,
        project: str | None = None,
    ) -> TasksResult:
        """A page of the open tasks, the most pressing first. `state` is a state, `ready`, `blocked` or `all`."""
        return await tasks_page(self._view.in_project(project), state, tag, assignee, offset)

    @checks_types
    async def update_task(
        self, path: str, *, state: str | None = None, assignee: str | None = None, note: str | None = None
    ) -> UpdateTaskResult:
        """Change the state or assignee of the task with this path or id, or add a dated note to its end.

        Args:
            state: `active` claims the task. With no `assignee`, that is a `conflict` if it is active already.
            assignee: A name, `me`, or `nobody` to release it.
        """
        from agentshelf.context import task_updates

        return await task_updates.update_task(self._view, path, task_updates.Update(state, assignee, note))

    @checks_types
    async def get_context(self, topic: str | None = None, *, project: str | None = None) -> str:
        """The context block of a `project`, as Markdown, with the lessons and passages of notes that match `topic`."""
        return (await block.build(self._view.in_project(project), topic=topic)).text


async def _with_notes(view: View, result: Written, paths: Sequence[str] = ()) -> Written:
    """A write's result, with what is wrong with its file or `paths` as a task, a lesson or a context file."""
    notes: list[str] = []
    # The write is done. If the block cannot be read just now, reporting a failure would be untrue.
    with suppress(ShelfError):
        for path in paths or [result.path]:
            found = await block.notes_after_write(view, path)
            notes += [f"{path}: {note}" for note in found] if len(paths) > 1 else found
    return replace(result, notes=(*result.notes, *notes)) if notes else result
