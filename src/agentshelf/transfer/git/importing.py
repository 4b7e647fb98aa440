"""Replaying a git repository's commits as changes.

Each change has its commit's id as the name of its client. So history itself tells how far each file was imported, and
a later run goes on from there: after new commits, an interruption, or a clash that has since been settled.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from dulwich.objects import Commit, ObjectID
from dulwich.repo import Repo

from agentshelf import paths
from agentshelf.access.draft import REASON_LENGTH, Draft, make_change
from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.globs import Glob
from agentshelf.operations.checks import check_free
from agentshelf.reports import ImportReport
from agentshelf.storage.commit import Stamp
from agentshelf.storage.names import PathStatus
from agentshelf.storage.trees.tree import File
from agentshelf.text.display import counted, series
from agentshelf.transfer import Progress
from agentshelf.transfer.git import commits
from agentshelf.transfer.git.edits import Edit, EditFinder, group_edits
from agentshelf.transfer.git.objects import blob_id
from agentshelf.transfer.git.repository import blob_bytes, first_parents, not_imported, reading
from agentshelf.transfer.importing import BATCH_BYTES, BATCH_FILES, OTHER_BYTES, destination_folder, too_large_reason

_LFS_POINTER = b"version https://git-lfs."

_Batch = list[tuple[tuple[Edit, ...], bytes]]
"""Single edits and renames, each with the bytes that it brings."""


async def import_repository(view: View, source: Path, to: str, *, overwrite: bool, progress: Progress) -> ImportReport:
    """Import the commits that no earlier run has, into the folder `to`."""
    top = destination_folder(view, to)
    with reading(source):
        repo = Repo(source)
    with repo:
        return await _Replay(view, repo, top, overwrite).run(progress)


class _Replay:
    """One run of an import."""

    def __init__(self, view: View, repo: Repo, top: Place, overwrite: bool) -> None:
        self._view = view
        self._repo = repo
        self._top = top
        self._overwrite = overwrite
        self._root = Path(repo.path)
        self._finder = EditFinder(repo, view, top)
        self._report = ImportReport()
        with reading(self._root):
            self._commits = first_parents(repo)
            self._edits = [self._finder.edits(commit) for commit in self._commits]
            self._report.notes += not_imported(repo, self._commits)
        # By key: each file's last edit, and the blob that the workspace should hold at this point of the replay.
        self._final = {key: edit for edits in self._edits for key, edit in edits.items()}
        self._expected: dict[str, ObjectID | None] = {}
        # The keys of the files that this run leaves as they are, and of those that it has written.
        self._left_alone: set[str] = set()
        self._written: set[str] = set()
        self._cut_messages = 0

    async def run(self, progress: Progress) -> ImportReport:
        try:
            for number, edits in enumerate(await self._edits_to_make()):
                await self._replay(number, [edit for edit in edits if edit.place.key not in self._left_alone])
                progress(number + 1)
            await self._note_losses()
        except ShelfError as error:
            self._report.stopped = error
        self._report.written = len(self._written)
        self._report.skipped = sorted(self._finder.skipped.items())
        return self._report

    def _client_name(self, commit: Commit) -> str:
        """What history shows as the client of this commit's changes. A later run looks for exactly this."""
        short_id = commit.get_id(self._repo.object_format)[:12].decode()
        if self._top.inner:
            return f"git {short_id} into {paths.fold(self._top.inner)}"
        return f"git {short_id}"

    async def _last_imported(self) -> dict[str, int]:
        """By key, the position in `_commits` of the last commit that an earlier run imported for the file."""
        numbers = {self._client_name(commit): number for number, commit in enumerate(self._commits)}
        prefix = f"{self._top.key.rstrip('/')}/" if self._top.path else ""
        reached: dict[str, int] = {}
        async for revision in self._view.past.of_glob(Glob(prefix, lambda key: key.startswith(prefix))):
            if revision.client and revision.client in numbers and revision.tree == self._top.mount.tree:
                reached.setdefault(self._view.past.place(revision).key, numbers[revision.client])
        return reached

    async def _edits_to_make(self) -> list[list[Edit]]:
        """Of each commit's edits, those that no earlier run has made."""
        reached = await self._last_imported()
        furthest = max(reached.values(), default=-1)
        last = {key: number for number, edits in enumerate(self._edits) for key in edits}
        # Pruning leaves no trace of a file that was made and deleted. Such a file must not be made and deleted again.
        for key, number in last.items():
            if number <= furthest and self._final[key].blob is None:
                reached.setdefault(key, number)

        due: list[list[Edit]] = [[] for _ in self._commits]
        for number, edits in enumerate(self._edits):
            for key, edit in edits.items():
                done = number <= reached.get(key, -1)
                if done:
                    self._expected[key] = edit.blob
                if not done or (self._overwrite and edit.blob and number == last[key]):
                    due[number].append(edit)
        return due

    async def _replay(self, number: int, edits: list[Edit]) -> None:
        """Make one commit's edits, as one change or, if they are many, as several."""
        commit = self._commits[number]
        parent = self._commits[number - 1] if number else None
        changes_before = len(self._report.changes)
        stamp = replace(commits.stamp_of(commit), client=self._client_name(commit))
        too_long = len(stamp.reason or "") > REASON_LENGTH
        if stamp.reason and too_long:
            stamp = replace(stamp, reason=stamp.reason[: REASON_LENGTH - 1] + "…")
        for batch in self._batches(parent, commit, edits):
            await self._write_batch(batch, stamp)
        if too_long and len(self._report.changes) > changes_before:
            self._cut_messages += 1

    def _batches(self, parent: Commit | None, commit: Commit, edits: list[Edit]) -> Iterator[_Batch]:
        batch: _Batch = []
        total = 0
        with reading(self._root):
            for group in group_edits(self._repo, parent, commit, edits):
                edit = group[-1]
                data = blob_bytes(self._repo, edit.blob) if edit.blob else b""
                problem = self._problem_with(data)
                if problem:
                    self._finder.skipped[edit.name] = problem
                    # Of a rename, the deletion is still made.
                    group, data = group[:-1], b""
                if group:
                    batch.append((group, data))
                    total += len(data)
                if len(batch) >= BATCH_FILES or total >= BATCH_BYTES:
                    yield batch
                    batch, total = [], 0
        if batch:
            yield batch

    def _problem_with(self, data: bytes) -> str | None:
        limit = self._view.store.limits.file_bytes
        if len(data) > limit:
            return too_large_reason(limit)
        if data.startswith(_LFS_POINTER):
            return "Its bytes are in Git LFS, not in the commit."
        return None

    async def _write_batch(self, batch: _Batch, stamp: Stamp) -> None:
        edits = [edit for group, _ in batch for edit in group]
        places = [edit.place for edit in edits]
        unchanged, clashed, left_alone = self._report.unchanged, len(self._report.clashed), set(self._left_alone)

        async def work(draft: Draft) -> list[Edit]:
            # This may run again, and then what it noted before does not count.
            self._report.unchanged, self._left_alone = unchanged, set(left_alone)
            del self._report.clashed[clashed:]
            olds = dict(zip(edits, await draft.read_many(places), strict=True))
            statuses = dict(zip(edits, await draft.view.locate(places), strict=True))
            allowed = [edit for edit in edits if self._may_replace(edit, olds[edit])]
            freed = {edit.place.key for edit in allowed if edit.blob is None}
            made = []
            for edit in allowed:
                if olds[edit] or (edit.blob and await self._has_room(draft, edit, statuses[edit], freed)):
                    made.append(edit)
            to_make = set(made)
            for group, data in batch:
                _add_to_draft(draft, [(edit, olds[edit]) for edit in group if edit in to_make], data)
            return made

        change, made = await make_change(self._view, [self._top.mount], None, work, stamp=stamp)
        self._expected |= {edit.place.key: edit.blob for edit in made}
        self._written |= {edit.place.key for edit in made if edit.blob and self._final[edit.place.key].blob}
        if change:
            self._report.changes.append(change)

    def _may_replace(self, edit: Edit, old: File | None) -> bool:
        """Whether the edit may be made. If not, the file is left alone for the rest of the run, and may be a clash."""
        key = edit.place.key
        final = self._final[key].blob
        found = blob_id(old.data, self._repo.object_format) if old else None
        has_nothing_to_do = found == edit.blob == final and not edit.respelt
        if found == self._expected.get(key) and not has_nothing_to_do:
            return True
        if found == final:
            if old:
                self._report.unchanged += 1
        elif self._overwrite:
            return True
        else:
            why = OTHER_BYTES if old else "It was deleted in the workspace. Use --overwrite to bring it back."
            self._report.clashed.append((edit.place.path, why))
        self._left_alone.add(key)
        return False

    async def _has_room(self, draft: Draft, edit: Edit, found: PathStatus, freed: set[str]) -> bool:
        """Whether a new file can be made, once the files at `freed` have gone."""
        if found.kind == "under a file" and paths.fold(found.path) in freed:
            return True
        if found.kind == "folder":
            _, inside = await draft.view.files_at(edit.place)
            if freed.issuperset(place.key for place in inside):
                return True
        try:
            check_free(self._view, edit.place, found)
        except ShelfError as error:
            self._report.clashed.append((edit.place.path, error.message))
            self._left_alone.add(edit.place.key)
            return False
        return True

    async def _note_losses(self) -> None:
        """Tell the user what the repository had and the workspace could not keep."""
        notes = self._report.notes
        kept = [self._final[key] for key in sorted(self._written)]
        found = await self._view.locate([edit.place for edit in kept])
        respelt = [edit.name for edit, at in zip(kept, found, strict=True) if not at.path.endswith(edit.name)]
        if respelt:
            notes.append(f"These took the spelling of a name that differs only in case or form: {series(respelt)}.")
        executables = [edit.name for edit in kept if edit.name in self._finder.executables]
        if executables:
            notes.append(f"Files have no modes here, so these are no longer executable: {series(executables)}.")
        if self._cut_messages:
            notes.append(f"Cut to {REASON_LENGTH:,} characters: {counted(self._cut_messages, 'commit message')}.")
        empty = sum(not edits for edits in self._edits)
        if empty:
            notes.append(f"Left out for changing no file that can be carried: {counted(empty, 'commit')}.")


def _add_to_draft(draft: Draft, group: list[tuple[Edit, File | None]], data: bytes) -> None:
    """Add an edit or a rename to the draft. Each edit comes with the file that is there now.

    A clash may have left only one half of a rename.
    """
    match group:
        case [(source, File() as old), (target, None)]:
            draft.move(source.place, old, target.place, data)
        case [(edit, File() as old)] if edit.respelt and old.path != edit.place.path:
            draft.move(edit.place.spelt(old.path), old, edit.place, data)
        case _:
            for edit, existing in group:
                if edit.blob:
                    draft.put(edit.place, existing, data, "write" if existing else "create")
                elif existing:
                    draft.remove(edit.place, existing)
