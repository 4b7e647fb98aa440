"""A backend for LangChain's deepagents, on a workspace whose top is `/`.

Pages, globs and the words of a missed edit come from deepagents' own functions, so that they are as in its backends.
"""

import base64
import functools
from bisect import bisect
from collections.abc import Awaitable, Callable, Coroutine, Hashable
from contextlib import aclosing
from itertools import accumulate
from typing import Any, Concatenate, ParamSpec, TypeVar

from agentshelf import paths, sync
from agentshelf.adapters.extras import needing
from agentshelf.adapters.files import Files, UnshownError
from agentshelf.errors import ShelfError
from agentshelf.internal import adapting
from agentshelf.internal.files import Query, search
from agentshelf.records import Entry
from agentshelf.text import encoding, lines, splicing
from agentshelf.text.splicing import Splice
from agentshelf.workspace import Workspace

with needing("deepagents"):
    from deepagents.backends import protocol, utils
    from langgraph.config import get_config

__all__ = ["ShelfBackend"]

P = ParamSpec("P")
T = TypeVar("T")

_SHOWN_CHARACTERS = 4 * utils.TOOL_RESULT_TOKEN_LIMIT - 2000
"""deepagents cuts a longer page before its model sees it, and needs some room for its own remarks."""

_PROGRAM = "program"
"""The reader of downloads, which no model need have seen."""

_TRANSFER_ERRORS = {"denied": "permission_denied", "read_only": "permission_denied", "bad_path": "invalid_path"}


def _both_ways(
    work: Callable[Concatenate[Files, P], Awaitable[T]],
) -> tuple[
    Callable[Concatenate["ShelfBackend", P], T], Callable[Concatenate["ShelfBackend", P], Coroutine[Any, Any, T]]
]:
    """A backend's blocking method and its async one, from the function that does their work."""

    @functools.wraps(work)
    def block(self: "ShelfBackend", /, *arguments: P.args, **named: P.kwargs) -> T:
        return self._files.block(functools.partial(work, self._files, *arguments, **named))

    @functools.wraps(work)
    async def wait(self: "ShelfBackend", /, *arguments: P.args, **named: P.kwargs) -> T:
        return await self._files.wait(functools.partial(work, self._files, *arguments, **named))

    return block, wait


async def _ls(files: Files, /, path: str) -> protocol.LsResult:
    try:
        if await adapting.is_folder(files.workspace, _inside(path)):
            return protocol.LsResult(entries=_infos(await adapting.children(files.workspace, _inside(path))))
        problem = "not_a_directory" if await adapting.file_at(files.workspace, _inside(path)) else "path_not_found"
    except ShelfError as error:
        problem = error.message
    return protocol.LsResult(error=f"Path '{path}': {problem}")


async def _read(files: Files, /, file_path: str, offset: int = 0, limit: int = 2000) -> protocol.ReadResult:
    path = _inside(file_path)
    try:
        file = await adapting.file_at(files.workspace, path)
    except ShelfError as error:
        return protocol.ReadResult(error=f"Error reading file '{file_path}': {error.message}")
    if file is None:
        return protocol.ReadResult(error=f"File '{file_path}' not found")
    # The middleware decides by the name, with this function, whether it expects base64.
    if utils._get_backend_read_file_type(file_path) != "text":
        files.shown.add_whole(_conversation(), path, file.version)
        return protocol.ReadResult(file_data={"content": base64.b64encode(file.data).decode(), "encoding": "base64"})
    decoded = encoding.decode(file.data)
    if decoded is None:
        return protocol.ReadResult(error=f"Error reading file '{file_path}': it is not text.")
    warning = utils.check_empty_content(decoded.text)
    if warning:
        files.shown.add_whole(_conversation(), path, file.version)
        return protocol.ReadResult(file_data={"content": warning, "encoding": "utf-8"})

    page = utils.slice_read_response({"content": decoded.text, "encoding": "utf-8"}, offset, limit)
    if page.file_data and page.start_line and page.total_lines:
        line_ends = list(accumulate(map(len, page.file_data["content"].splitlines(keepends=True))))
        shown = range(page.start_line - 1, page.start_line - 1 + bisect(line_ends, _SHOWN_CHARACTERS))
        files.shown.add_lines(_conversation(), path, file.version, shown, page.total_lines)
    return page


async def _write(files: Files, /, file_path: str, content: str) -> protocol.WriteResult:
    try:
        await files.write(_conversation(), _inside(file_path), content)
    except UnshownError as error:
        return protocol.WriteResult(error=f"Error: File '{file_path}' already exists. {error.message}")
    except ShelfError as error:
        return protocol.WriteResult(error=f"Error writing file '{file_path}': {error.message}")
    return protocol.WriteResult(path=file_path)


async def _edit(
    files: Files, /, file_path: str, old_string: str, new_string: str, replace_all: bool = False
) -> protocol.EditResult:
    def find(text: str) -> list[Splice]:
        plain, old = lines.with_endings(text, "\n"), lines.with_endings(old_string, "\n")
        refusal = utils.perform_string_replacement(plain, old, "", replace_all)
        if isinstance(refusal, str):
            raise _MissError(refusal)
        return list(splicing.find(text, old, new_string, overlapping=False))

    try:
        revised = await files.splice(_conversation(), _inside(file_path), find)
    except _MissError as miss:
        return protocol.EditResult(error=str(miss))
    except ShelfError as error:
        return protocol.EditResult(error=f"Error editing file '{file_path}': {error.message}")
    if revised is None:
        return protocol.EditResult(error=f"Error: File '{file_path}' not found")
    return protocol.EditResult(path=file_path, occurrences=len(revised.splices))


async def _delete(files: Files, /, file_path: str) -> protocol.DeleteResult:
    try:
        if await adapting.delete_all(files.workspace, [_inside(file_path)]):
            return protocol.DeleteResult(path=file_path)
    except ShelfError as error:
        return protocol.DeleteResult(error=f"Error deleting '{file_path}': {error.message}")
    return protocol.DeleteResult(error=f"Error: '{file_path}' not found")


async def _glob(files: Files, /, pattern: str, path: str | None = None) -> protocol.GlobResult:
    try:
        folder = paths.parse_pattern(_inside(path))
        is_wanted = utils.compile_grep_include_glob(pattern)
        entries = await adapting.files_under(files.workspace, folder)
    except (ShelfError, utils.InvalidGlobPatternError) as error:
        return protocol.GlobResult(error=str(error))
    return protocol.GlobResult(matches=_infos([entry for entry in entries if is_wanted(_below(folder, entry.path))]))


async def _grep(
    files: Files, /, pattern: str, path: str | None = None, glob: str | None = None, *, max_count: int | None = None
) -> protocol.GrepResult:
    matches: list[protocol.GrepMatch] = []
    try:
        place = paths.parse_pattern(_inside(path))
        is_wanted = utils.compile_grep_include_glob(glob) if glob else None
        async with aclosing(search(files.workspace, Query(pattern, place, literal=True)).matches()) as found:
            async for (line,) in found:
                if is_wanted and not is_wanted(_below(place, line.path)):
                    continue
                if len(matches) == max_count:
                    return protocol.GrepResult(matches=matches, truncated=True)
                matches.append({"path": f"/{line.path}", "line": line.line, "text": line.text})
    except (ShelfError, utils.InvalidGlobPatternError) as error:
        return protocol.GrepResult(error=str(error), matches=[])
    return protocol.GrepResult(matches=matches)


async def _upload(target: Files, /, files: list[tuple[str, bytes]]) -> list[protocol.FileUploadResponse]:
    responses = [protocol.FileUploadResponse(path) for path, _ in files]
    for response, (path, data) in zip(responses, files, strict=True):
        try:
            await target.write(_PROGRAM, _inside(path), data)
        except ShelfError as error:
            response.error = _TRANSFER_ERRORS.get(error.code, error.message)
    return responses


async def _download(files: Files, /, paths: list[str]) -> list[protocol.FileDownloadResponse]:
    responses = [protocol.FileDownloadResponse(path) for path in paths]
    for response in responses:
        path = _inside(response.path)
        try:
            file = await adapting.file_at(files.workspace, path)
            if file:
                files.shown.add_whole(_PROGRAM, path, file.version)
                response.content = file.data
            elif await adapting.is_folder(files.workspace, path):
                response.error = "is_directory"
            else:
                response.error = "file_not_found"
        except ShelfError as error:
            response.error = _TRANSFER_ERRORS.get(error.code, error.message)
    return responses


class ShelfBackend(protocol.BackendProtocol):
    """The `backend` of `create_deep_agent`. A workspace from `agentshelf.sync` serves `invoke` and `ainvoke` alike.

    It remembers what it has shown to each thread and subagent. Runs with no `thread_id` count as one conversation.
    """

    def __init__(self, workspace: Workspace | sync.Workspace) -> None:
        self._files = Files(workspace, "deepagents")

    ls, als = _both_ways(_ls)
    read, aread = _both_ways(_read)
    write, awrite = _both_ways(_write)
    edit, aedit = _both_ways(_edit)
    delete, adelete = _both_ways(_delete)
    glob, aglob = _both_ways(_glob)
    grep, agrep = _both_ways(_grep)
    upload_files, aupload_files = _both_ways(_upload)
    download_files, adownload_files = _both_ways(_download)


class _MissError(Exception):
    """An edit's text is not in exactly one place. It carries deepagents' own sentence on that."""


def _conversation() -> Hashable:
    """What tells apart the conversations that share a backend: the thread, and the subagent within it."""
    try:
        settings = get_config().get("configurable", {})
    except RuntimeError:
        return None
    # The last part names the one step that is running now.
    graph, _, _ = settings.get("checkpoint_ns", "").rpartition("|")
    return str(settings.get("thread_id")), graph


def _inside(path: str | None) -> str:
    return (path or "").lstrip("/")


def _below(place: str, path: str) -> str:
    """A path from a folder down. If `place` is the file itself, its name."""
    names = path.split("/")
    depth = place.count("/") + 1 if place else 0
    return "/".join(names[depth:]) or names[-1]


def _infos(entries: list[Entry]) -> list[protocol.FileInfo]:
    infos = []
    for entry in sorted(entries, key=lambda entry: entry.path):
        info = protocol.FileInfo(path=f"/{entry.path}", is_dir=entry.path.endswith("/"), size=entry.bytes or 0)
        if entry.time:
            info["modified_at"] = entry.time.isoformat()
        infos.append(info)
    return infos
