"""Writing the history of an agent's own tree as a git repository."""

import os
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

from dulwich.file import FileLocked
from dulwich.objects import Blob, Commit, ObjectID

from agentshelf import disk, paths
from agentshelf.errors import ShelfError
from agentshelf.store.history import Revision, Selection
from agentshelf.transfer import Progress
from agentshelf.transfer.exporting import OWN_TREE, own_files, real_folder, unfit_name
from agentshelf.transfer.git import reserved, stamps
from agentshelf.transfer.git.destination import Destination, open_destination
from agentshelf.transfer.git.objects import Folder, Listing, Packer, id_of
from agentshelf.trees.folder import ignore
from agentshelf.trees.folder.root import Root
from agentshelf.view import View

_CATCH_UP = "Match the tree as it stands\n\nIts history does not account for these differences."


@dataclass(slots=True)
class RepositoryReport:
    """`skipped` holds the reason for each path that some commit lacks."""

    commits: int = 0
    skipped: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


async def export_repository(view: View, folder: Path, *, progress: Progress) -> RepositoryReport:
    try:
        with open_destination(view, real_folder(folder)) as destination:
            async with view.frozen() as moment:
                branch = _Branch(moment, destination)
                await branch.add_changes(progress)
                await branch.catch_up()
            branch.publish()
    except FileLocked as error:
        message = f"{os.fsdecode(error.lockfilename)} exists. If git is not running there, delete it and export again."
        raise ShelfError("busy", message) from None
    except OSError as error:
        message = f"{folder} cannot be written ({disk.explain(error)}). Mend that, and export again to finish."
        raise ShelfError("storage", message) from None
    return branch.report


class _Branch:
    """The commits to be added. The repository's branch and files stay as they are until `publish`."""

    def __init__(self, view: View, destination: Destination) -> None:
        self._view, self._destination = view, destination
        self._packer, self._top = Packer(destination.objects), Folder()
        self._head, self._change = destination.head, destination.change
        # History also holds the ignored files that an agent looked at, and those are where secrets are kept.
        folder = view.access.agent.own.folder
        self._root = folder and Root(folder, "", view.store.limits.file_bytes, ())
        self._files: Listing = {}
        self._spellings: dict[str, str] = {}
        self.report = RepositoryReport(notes=["Finished an export that was cut short."] * destination.was_cut_short)
        for path, blob in destination.files.items():
            self._put(path, blob)

    async def add_changes(self, progress: Progress) -> None:
        past = self._view.past
        try:
            await past.check_kept(self._view.access.agent.own, self._change)
        except ShelfError as error:
            if error.code != "not_found":
                raise
            self.report.notes.append("History was pruned, so the commits from before then hold only what was kept.")
        revisions = [revision async for revision in past.of_glob(OWN_TREE, Selection(since=self._change))]
        for _, change in groupby(reversed(revisions), key=lambda revision: revision.change):
            await self._add_change(list(change))
            progress(self.report.commits)

    async def catch_up(self) -> None:
        """End on the tree as it stands, which replaying does not reach if history was pruned or forgotten."""
        replayed = self._top.write(self._packer) if self._head else None
        known, self._files, self._top = self._files, {}, Folder()
        async for file in own_files(self._view):
            if self._admits(file.path, file.data):
                blob = id_of(file.data)
                self._put(file.path, blob if known.get(file.path) == blob else self._packer.add(Blob, file.data))
        if (replayed or self._files) and self._top.write(self._packer) != replayed:
            self._commit("agentshelf", datetime.now(UTC), _CATCH_UP)
            self.report.notes.append("The last commit makes up for what history no longer holds, or never did.")
            if self._destination.head:
                self.report.notes.append("Earlier commits keep anything forgotten since. A new export would not.")

    def publish(self) -> None:
        if self._head and self.report.commits:
            self._packer.flush()
            self._destination.advance(self._head, self._change)

    async def _add_change(self, change: list[Revision]) -> None:
        # By key, since a move that changes only the spelling has no revision for the old name.
        for revision in change:
            if path := self._spellings.pop(revision.key, None):
                self._top.remove(path)
        for revision in change:
            data = await self._view.past.bytes_of(revision)
            if data is not None and self._admits(revision.path, data):
                self._put(revision.path, self._packer.add(Blob, data, revision.path))
        self._commit(change[0].author, change[0].time, stamps.message_of(change))
        self._change = change[0].change

    def _admits(self, path: str, data: bytes) -> bool:
        ignored = self._root and ignore.is_ignored(self._root, path) and "The folder's .gitignore names it."
        if reason := ignored or unfit_name(path) or reserved.objection(path, data) or None:
            self.report.skipped[path] = reason
        return reason is None

    def _put(self, path: str, blob: ObjectID) -> None:
        self._top.put(path, blob)
        self._files[path], self._spellings[paths.fold(path)] = blob, path

    def _commit(self, author: str, time: datetime, message: str) -> None:
        text = stamps.commit_text(self._top.write(self._packer), self._head, author, time, message)
        self._head = self._packer.add(Commit, text)
        self.report.commits += 1
