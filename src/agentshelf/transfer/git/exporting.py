"""Writing the history of an agent's own tree as a git repository."""

import os
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

from dulwich.file import FileLocked
from dulwich.objects import Blob, ObjectID

from agentshelf import disk, paths
from agentshelf.access.view import PassedOver, View
from agentshelf.errors import ShelfError
from agentshelf.reports import ExportReport
from agentshelf.storage.history import Revision, Selection
from agentshelf.storage.trees.folder import ignore
from agentshelf.storage.trees.folder.root import Root
from agentshelf.transfer import Progress
from agentshelf.transfer.exporting import OWN_TREE, export_root, name_obstacle, note_left_out, own_files
from agentshelf.transfer.git import commits, fsck
from agentshelf.transfer.git.destination import Destination, open_destination
from agentshelf.transfer.git.objects import Listing, NestedTree, blob_id
from agentshelf.transfer.git.packs import PackWriter

_MATCH_MESSAGE = "Match the tree as it stands\n\nIts history does not account for these differences."


async def export_repository(view: View, folder: Path, *, progress: Progress) -> ExportReport:
    """Add a commit for each change since the last export to `folder`, and check the last one out."""
    try:
        with open_destination(view, export_root(folder)) as destination:
            async with view.frozen() as snapshot:
                branch = _Branch(snapshot, destination)
                await branch.add_changes(progress)
                await branch.match_current_files()
            branch.publish()
    except FileLocked as error:
        message = f"{os.fsdecode(error.lockfilename)} exists. If git is not running there, delete it and export again."
        raise ShelfError("busy", message) from None
    except OSError as error:
        message = f"{folder} cannot be written ({disk.explain(error)}). Mend that, and export again to finish."
        raise ShelfError("storage", message) from None
    note_left_out(view, branch.report, branch.skipped)
    return branch.report


class _Branch:
    """The commits to be added. The repository's branch and files stay as they are until `publish`."""

    def __init__(self, view: View, destination: Destination) -> None:
        self._view = view
        self._destination = destination
        self._packs = PackWriter(destination.objects)
        self._tree = NestedTree()
        self._head = destination.head
        self._change = destination.change
        # History also holds the ignored files that an agent looked at, and those are where secrets are kept.
        folder = view.access.agent.own.folder
        self._root = folder and Root(folder, "", view.store.limits.file_bytes, ())
        self._files: Listing = {}
        self._path_of_key: dict[str, str] = {}
        self.report = ExportReport()
        self.skipped = PassedOver()
        if destination.was_cut_short:
            self.report.notes.append("Finished an export that was cut short.")
        for path, blob in destination.files.items():
            self._put(path, blob)

    async def add_changes(self, progress: Progress) -> None:
        """Add a commit for each change that the repository does not have yet."""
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
            progress(self.report.written)

    async def match_current_files(self) -> None:
        """Add one more commit if the last one differs from today's files, as when history was pruned or forgotten."""
        replayed_tree = self._tree.write(self._packs) if self._head else None
        replayed_files = self._files
        self._files = {}
        self._tree = NestedTree()
        async for file in own_files(self._view, self.skipped):
            if self._can_export(file.path, file.data):
                blob = blob_id(file.data)
                if replayed_files.get(file.path) != blob:
                    self._packs.add(Blob.from_string(file.data))
                self._put(file.path, blob)
        if (replayed_tree or self._files) and self._tree.write(self._packs) != replayed_tree:
            self._commit("agentshelf", datetime.now(UTC), _MATCH_MESSAGE)
            self.report.notes.append("The last commit makes up for what history no longer holds, or never did.")
            if self._destination.head:
                self.report.notes.append("Earlier commits keep anything forgotten since. A new export would not.")

    def publish(self) -> None:
        """Move the repository's branch and files to the last commit."""
        if self._head and self.report.written:
            self._packs.flush()
            self._destination.advance(self._head, self._change)

    async def _add_change(self, change: list[Revision]) -> None:
        # By key, since a move that changes only the spelling has no revision for the old name.
        for revision in change:
            path = self._path_of_key.pop(revision.key, None)
            if path:
                self._tree.remove(path)
        for revision in change:
            data = await self._view.past.bytes_of(revision)
            if data is not None and self._can_export(revision.path, data):
                self._put(revision.path, self._packs.add(Blob.from_string(data), revision.path))
        self._commit(change[0].author, change[0].time, commits.message_of(change))
        self._change = change[0].change

    def _can_export(self, path: str, data: bytes) -> bool:
        """Whether a file may go into a commit. If not, the report gets the reason."""
        reason: str | None
        if self._root and ignore.git_ignores(self._root, path):
            reason = "The folder's .gitignore names it."
        else:
            reason = name_obstacle(path) or fsck.rejection_reason(path, data)
        if reason:
            self.skipped[path] = reason
        return not reason

    def _put(self, path: str, blob: ObjectID) -> None:
        self._tree.put(path, blob)
        self._files[path] = blob
        self._path_of_key[paths.fold(path)] = path

    def _commit(self, author: str, time: datetime, message: str) -> None:
        commit = commits.make_commit(self._tree.write(self._packs), self._head, author, time, message)
        self._head = self._packs.add(commit)
        self.report.written += 1
