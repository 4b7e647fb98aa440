"""The memory tool of Anthropic's SDK, on a workspace whose top is `/memories`.

The answers are those that the tool's documentation specifies, as Claude has learnt to expect them.
"""

import base64
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import islice
from typing import Any

from agentshelf import paths, sync
from agentshelf.adapters.extras import needing
from agentshelf.adapters.files import Files, UnshownError
from agentshelf.errors import ShelfError, UsageError
from agentshelf.internal import adapting
from agentshelf.text import encoding, lines, splicing
from agentshelf.text.splicing import Splice
from agentshelf.workspace import Workspace

with needing("anthropic"):
    from anthropic.lib.tools import BetaFunctionToolResultType as Reply
    from anthropic.lib.tools import ToolError
    from anthropic.tools.memory import BetaAbstractMemoryTool, BetaAsyncAbstractMemoryTool
    from anthropic.types import beta

__all__ = ["AsyncMemoryTool", "MemoryTool"]

_TOP = "/memories"
_MOST_LINES = 999_999
_PLACES_NAMED = 100
_MODEL = "model"
"""The only reader: a tool is not told which conversation a command belongs to."""


class AsyncMemoryTool(BetaAsyncAbstractMemoryTool):
    """The memory tool for `AsyncAnthropic`. Make one for each conversation, as it remembers what it has shown."""

    def __init__(
        self, workspace: Workspace | sync.Workspace, *, cache_control: beta.BetaCacheControlEphemeralParam | None = None
    ) -> None:
        super().__init__(cache_control=cache_control)
        self._files = Files(workspace, "anthropic-memory")

    async def view(self, command: beta.BetaMemoryTool20250818ViewCommand) -> Reply:
        return await self._run(_view, command)

    async def create(self, command: beta.BetaMemoryTool20250818CreateCommand) -> Reply:
        return await self._run(_create, command)

    async def str_replace(self, command: beta.BetaMemoryTool20250818StrReplaceCommand) -> Reply:
        return await self._run(_str_replace, command)

    async def insert(self, command: beta.BetaMemoryTool20250818InsertCommand) -> Reply:
        return await self._run(_insert, command)

    async def delete(self, command: beta.BetaMemoryTool20250818DeleteCommand) -> Reply:
        return await self._run(_delete, command)

    async def rename(self, command: beta.BetaMemoryTool20250818RenameCommand) -> Reply:
        return await self._run(_rename, command)

    async def clear_all_memory(self) -> Reply:
        """Delete the agent's own files as one change, which can be undone. Shared trees are left alone."""
        return await self._run(_clear, None)

    async def _run(self, work: Callable[[Files, Any], Awaitable[Reply]], command: object) -> Reply:
        try:
            return await self._files.wait(partial(work, self._files, command))
        except ShelfError as error:
            raise ToolError(f"Error: {error.message}") from error


class MemoryTool(BetaAbstractMemoryTool):
    """The memory tool for the blocking `Anthropic`. Make one for each conversation."""

    def __init__(
        self, workspace: sync.Workspace, *, cache_control: beta.BetaCacheControlEphemeralParam | None = None
    ) -> None:
        super().__init__(cache_control=cache_control)
        if isinstance(workspace, Workspace):
            raise UsageError("MemoryTool needs a workspace from agentshelf.sync. For this one, use AsyncMemoryTool.")
        self._tool = AsyncMemoryTool(workspace)

    def view(self, command: beta.BetaMemoryTool20250818ViewCommand) -> Reply:
        return self._block(partial(self._tool.view, command))

    def create(self, command: beta.BetaMemoryTool20250818CreateCommand) -> Reply:
        return self._block(partial(self._tool.create, command))

    def str_replace(self, command: beta.BetaMemoryTool20250818StrReplaceCommand) -> Reply:
        return self._block(partial(self._tool.str_replace, command))

    def insert(self, command: beta.BetaMemoryTool20250818InsertCommand) -> Reply:
        return self._block(partial(self._tool.insert, command))

    def delete(self, command: beta.BetaMemoryTool20250818DeleteCommand) -> Reply:
        return self._block(partial(self._tool.delete, command))

    def rename(self, command: beta.BetaMemoryTool20250818RenameCommand) -> Reply:
        return self._block(partial(self._tool.rename, command))

    def clear_all_memory(self) -> Reply:
        """Delete the agent's own files as one change, which can be undone. Shared trees are left alone."""
        return self._block(self._tool.clear_all_memory)

    def _block(self, work: Callable[[], Awaitable[Reply]]) -> Reply:
        try:
            return self._tool._files.block(work)
        except ShelfError as error:
            raise ToolError(f"Error: {error.message}") from error


async def _view(files: Files, command: beta.BetaMemoryTool20250818ViewCommand) -> Reply:
    path = _path(command, "path")
    if await adapting.is_folder(files.workspace, path):
        return await _listing(files, path, command.path)
    file = await adapting.file_at(files.workspace, path)
    if file is None:
        raise ToolError(f"The path {command.path} does not exist. Please provide a valid path.")
    decoded = encoding.decode(file.data)
    if decoded is None:
        reply = _picture(command.path, file.data)
        files.shown.add_whole(_MODEL, path, file.version)
        return reply

    rows = _rows(decoded.text)
    if len(rows) > _MOST_LINES:
        raise ToolError(f"File {command.path} exceeds maximum line limit of {_MOST_LINES:,} lines.")
    match command.view_range:
        case None | []:
            wanted = range(len(rows))
        case [int(first), int(last)]:
            wanted = range(len(rows))[max(first, 1) - 1 : None if last == -1 else last]
        case _:
            raise ToolError("Error: view_range must be two line numbers, such as [1, 10], or [1, -1] for all.")
    files.shown.add_lines(_MODEL, path, file.version, wanted, lines.count(decoded.text))
    return f"Here's the content of {command.path} with line numbers:\n{_numbered(rows, wanted)}"


async def _create(files: Files, command: beta.BetaMemoryTool20250818CreateCommand) -> Reply:
    try:
        await files.write(_MODEL, _path(command, "path"), _text(command, "file_text"))
    except UnshownError as error:
        raise ToolError(f"Error: File {command.path} already exists. {error.message}") from None
    return f"File created successfully at: {command.path}"


async def _str_replace(files: Files, command: beta.BetaMemoryTool20250818StrReplaceCommand) -> Reply:
    path, old = _path(command, "path"), _text(command, "old_str")
    new = "" if getattr(command, "new_str", None) is None else _text(command, "new_str")
    if not old:
        raise ToolError("Error: old_str is empty. Quote the text to replace, or use insert.")

    def find(text: str) -> list[Splice]:
        splices = list(islice(splicing.find(text, old, new, overlapping=False), 2))
        if not splices:
            raise ToolError(f"No replacement was performed, old_str `{old}` did not appear verbatim in {command.path}.")
        if len(splices) > 1:
            places = islice(splicing.find(text, old, new, overlapping=True), _PLACES_NAMED)
            numbers = ", ".join(str(splicing.line_number(text, place.start)) for place in places)
            raise ToolError(
                f"No replacement was performed. Multiple occurrences of old_str `{old}` in lines: {numbers}."
                " Please ensure it is unique"
            )
        return splices

    revised = await files.splice(_MODEL, path, find)
    if revised is None:
        raise ToolError(f"Error: The path {command.path} does not exist. Please provide a valid path.")
    rows = _rows(revised.text)
    index = splicing.line_number(revised.text, revised.splices[0].start) - 1
    snippet = _numbered(rows, range(len(rows))[max(index - 2, 0) : index + 3])
    return f"The memory file has been edited. Here is the snippet showing the change (with line numbers):\n{snippet}"


async def _insert(files: Files, command: beta.BetaMemoryTool20250818InsertCommand) -> Reply:
    path, after = _path(command, "path"), getattr(command, "insert_line", None)
    new = lines.with_endings(_text(command, "insert_text"), "\n").rstrip("\n") + "\n"

    def find(text: str) -> list[Splice]:
        every = lines.split(text)
        if not isinstance(after, int) or not 0 <= after <= len(every):
            raise ToolError(
                f"Error: Invalid `insert_line` parameter: {after}."
                f" It should be within the range of lines of the file: [0, {len(every)}]"
            )
        start = sum(map(len, every[:after]))
        if not lines.is_unfinished(text):
            return [Splice(start, start, new)]
        if after == len(every):
            return [Splice(start, start, f"\n{new}")]
        return [Splice(start, start, new), Splice(len(text), len(text), "\n")]

    if await files.splice(_MODEL, path, find) is None:
        raise ToolError(f"Error: The path {command.path} does not exist")
    return f"The file {command.path} has been edited."


async def _delete(files: Files, command: beta.BetaMemoryTool20250818DeleteCommand) -> Reply:
    path = _path(command, "path")
    if not paths.parse_pattern(path):
        raise ToolError(f"Error: The {_TOP} directory itself cannot be deleted")
    if not await adapting.delete_all(files.workspace, [path]):
        raise ToolError(f"Error: The path {command.path} does not exist")
    return f"Successfully deleted {command.path}"


async def _rename(files: Files, command: beta.BetaMemoryTool20250818RenameCommand) -> Reply:
    path, to = _path(command, "old_path"), _path(command, "new_path")
    if not paths.parse_pattern(path):
        raise ToolError(f"Error: The {_TOP} directory itself cannot be renamed")
    try:
        await files.workspace.move_file(path, to)
    except ShelfError as error:
        if error.code == "not_found":
            raise ToolError(f"Error: The path {command.old_path} does not exist") from None
        if error.code == "exists":
            raise ToolError(f"Error: The destination {command.new_path} already exists") from None
        raise
    files.shown.move(_MODEL, path, to)
    return f"Successfully renamed {command.old_path} to {command.new_path}"


async def _clear(files: Files, command: None) -> Reply:
    top = [entry.path for entry in await adapting.children(files.workspace, "")]
    await adapting.delete_all(files.workspace, [path for path in top if path != f"{paths.SHARED}/"])
    return "All memory cleared"


async def _listing(files: Files, folder: str, as_given: str) -> str:
    """Two levels of a folder. The size of a folder is that of all the files in it."""
    sizes: Counter[str] = Counter()
    total = 0
    for entry in await adapting.files_under(files.workspace, folder):
        total += entry.bytes or 0
        for path in (entry.path, *(f"{parent}/" for parent in paths.parents(entry.path))):
            sizes[path] += entry.bytes or 0

    async def listed_in(parent: str) -> list[str]:
        found = [entry.path for entry in await adapting.children(files.workspace, parent)]
        names = {path: path.rstrip("/").rpartition("/")[2] for path in found}
        shown = [path for path, name in names.items() if not name.startswith(".") and name != "node_modules"]
        return sorted(shown, key=names.__getitem__)

    title = f"Here're the files and directories up to 2 levels deep in {as_given}"
    rows = [f"{title}, excluding hidden items and node_modules:", f"{_size(total)}\t{as_given}"]
    for child in await listed_in(folder):
        inside = await listed_in(child) if child.endswith("/") else []
        rows += [f"{_size(sizes[path])}\t{_TOP}/{path}" for path in (child, *inside)]
    return "\n".join(rows)


def _picture(path: str, data: bytes) -> Reply:
    media_type: Any = encoding.image_type(data)
    if media_type is None:
        raise ToolError(f"Error: The file {path} is neither text nor an image, so it cannot be shown.")
    encoded = base64.b64encode(data).decode()
    return [{"type": "image", "source": {"type": "base64", "media_type": media_type, "data": encoded}}]


def _text(command: object, name: str) -> str:
    """An argument of a command. The SDK passes on whatever the model sent."""
    value = getattr(command, name, None)
    if not isinstance(value, str):
        raise ToolError(f"Error: {name} is needed, as a string.")
    return value


def _path(command: object, name: str) -> str:
    """The path in the workspace that an argument names."""
    given = _text(command, name)
    if not f"{given}/".startswith(f"{_TOP}/"):
        raise ToolError(f"Path must start with {_TOP}, got: {given}")
    return given.removeprefix(_TOP).lstrip("/")


def _rows(text: str) -> list[str]:
    """The lines as this tool numbers them: a last line end is followed by an empty one."""
    return lines.with_endings(text, "\n").split("\n")


def _numbered(rows: list[str], indexes: range) -> str:
    return "\n".join(f"{index + 1:>6}\t{rows[index]}" for index in indexes)


def _size(count: int) -> str:
    """A size such as `12B`, `2K` or `5.5K`."""
    amount, unit = float(count), "B"
    for larger in "KMG":
        if amount >= 1024:
            amount, unit = amount / 1024, larger
    return f"{amount:.0f}{unit}" if amount.is_integer() else f"{amount:.1f}{unit}"
