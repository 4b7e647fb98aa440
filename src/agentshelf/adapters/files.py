"""What every adapter does to a workspace, blocking or async. Paths here start at its top."""

from collections.abc import Awaitable, Callable, Hashable
from typing import TypeVar

from agentshelf import sync
from agentshelf.adapters.shown import Shown
from agentshelf.errors import ShelfError, UsageError
from agentshelf.internal import adapting, callers
from agentshelf.internal.adapting import Revised
from agentshelf.text.splicing import Splice
from agentshelf.workspace import Workspace

T = TypeVar("T")


class UnshownError(ShelfError):
    """Replacing a file would drop text that the model has not been shown. `lack` is a sentence on which."""

    def __init__(self, lack: str) -> None:
        super().__init__("conflict", f"{lack} Read all of it and keep what matters, or edit it in place.")
        self.args = (lack,)


class Files:
    """A workspace, and what one adapter has shown of it. Use both only within `wait` or `block`.

    Args:
        client: The name under which history records the adapter.
    """

    def __init__(self, workspace: Workspace | sync.Workspace, client: str) -> None:
        self._portal = None
        if isinstance(workspace, sync.Workspace):
            self._portal, workspace = workspace._portal, workspace._twin
        if not isinstance(workspace, Workspace):
            raise UsageError("An adapter needs a workspace. Give it what `with open_workspace() as workspace` gives.")
        self.workspace = callers.through_client(workspace, client)
        self.shown = Shown()

    async def wait(self, work: Callable[[], Awaitable[T]]) -> T:
        """Do some work on the workspace's own loop."""
        if self._portal:
            return await self._portal.wait(work)
        return await work()

    def block(self, work: Callable[[], Awaitable[T]]) -> T:
        """The same, for a caller that is not async."""
        if self._portal is None:
            raise UsageError("A blocking call needs a workspace from agentshelf.sync. This one is async.")
        return self._portal.call(work)

    async def write(self, reader: Hashable, path: str, content: str | bytes) -> None:
        """Create a file, or replace one that the reader has been shown as it is now. Else raise `UnshownError`."""
        try:
            await self._write_at(reader, path, content, None)
            return
        except ShelfError as error:
            if error.code != "exists":
                raise
        file = await adapting.file_at(self.workspace, path)
        changed = UnshownError("It has just been changed by someone else.")
        if file is None:
            raise changed
        lack = self.shown.lack(reader, path, file.version)
        # No text is lost if the file is empty, or is to hold what it does.
        if lack and file.data not in (b"", content.encode() if isinstance(content, str) else content):
            raise UnshownError(lack)
        try:
            await self._write_at(reader, path, content, file.version)
        except ShelfError as refusal:
            if refusal.code == "conflict":
                raise changed from None
            raise

    async def splice(self, reader: Hashable, path: str, find: Callable[[str], list[Splice]]) -> Revised | None:
        """Change a part of a file atomically. A reader who knew all of it still does. None if there is no file."""
        revised = await adapting.splice(self.workspace, path, find)
        if revised and not self.shown.lack(reader, path, revised.old_version):
            self.shown.add_whole(reader, path, revised.version)
        return revised

    async def _write_at(self, reader: Hashable, path: str, content: str | bytes, version: str | None) -> None:
        if isinstance(content, str):
            written = await self.workspace.write_file(path, content, version=version)
        else:
            written = await self.workspace.write_bytes(path, content, version=version)
        if written.version:
            self.shown.add_whole(reader, path, written.version)
