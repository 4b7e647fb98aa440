"""Replaying a git repository's commits as changes.

Each change names its commit in place of a client. So history itself tells how far each file has come, and a later
run takes each up from there: after new commits, an interruption, or a clash that has since been settled.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from dulwich.objects import Commit, ObjectID
from dulwich.repo import Repo

from agentshelf import paths
from agentshelf.errors import ShelfError
from agentshelf.globs import Glob
from agentshelf.operations.checks import check_free
from agentshelf.store.commit import Stamp
from agentshelf.store.names import Location
from agentshelf.text.display import counted, series
from agentshelf.transfer import Progress
from agentshelf.transfer.git import stamps
from agentshelf.transfer.git.edits import Edit, Editor, in_order
from agentshelf.transfer.git.objects import id_of
from agentshelf.transfer.git.repository import blob_bytes, first_parents, left_behind, reading
from agentshelf.transfer.importing import BATCH_BYTES, BATCH_FILES, OTHER_BYTES, ImportReport, over_limit, top_of
from agentshelf.trees import File
from agentshelf.view import REASON_LENGTH, View
from agentshelf.view.access import Place
from agentshelf.view.draft import Draft

_LFS_POINTER = b"version https://git-lfs."

_Batch = list[tuple[tuple[Edit, ...], bytes]]
"""Single edits and renames, each with the bytes that it brings."""


async def import_repository(view: View, source: Path, to: str, *, overwrite: bool, progress: Progress) -> ImportReport:
    top = top_of(view, to)
    with reading(source):
        repo = Repo(source)
    with repo:
        return await _Replay(view, repo, top, overwrite).run(progress)


class _Replay:
    def __init__(self, view: View, repo: Repo, top: Place, overwrite: bool) -> None:
        self._view, self._repo, self._top, self._overwrite = view, repo, top, overwrite
        self._root, self._editor, self._report = Path(repo.path), Editor(repo, view, top), ImportReport()
        with reading(self._root):
            self._line = first_parents(repo)
            self._edits = [self._editor.edits(commit) for commit in self._line]
            self._report.notes += left_behind(repo, self._line)
        # By key: the last edit of all, the blob that the workspace should hold by now, and the outcomes.
        self._final = {key: edit for edits in self._edits for key, edit in edits.items()}
        self._expected: dict[str, ObjectID | None] = {}
        self._left_alone: set[str] = set()
        self._written: set[str] = set()
        self._cut_messages = 0

    async def run(self, progress: Progress) -> ImportReport:
        try:
            for number, edits in enumerate(await self._still_due()):
                await self._replay(number, [edit for edit in edits if edit.place.key not in self._left_alone])
                progress(number + 1)
            await self._note_losses()
        except ShelfError as error:
            self._report.stopped = error
        self._report.written, self._report.skipped = len(self._written), sorted(self._editor.skipped.items())
        return self._report

    def _client(self, commit: Commit) -> str:
        name = id_of(commit.as_raw_string(), Commit, like=commit.tree)[:12].decode()
        return f"git {name} into {paths.fold(self._top.inner)}" if self._top.inner else f"git {name}"

    async def _still_due(self) -> list[list[Edit]]:
        """Of each commit's edits, those that no earlier run has made."""
        numbers: dict[str | None, int] = {self._client(commit): number for number, commit in enumerate(self._line)}
        prefix = f"{self._top.key.rstrip('/')}/" if self._top.path else ""
        reached: dict[str, int] = {}
        async for revision in self._view.past.of_glob(Glob(prefix, lambda key: key.startswith(prefix))):
            if revision.client in numbers and revision.tree == self._top.mount.tree:
                reached.setdefault(self._view.past.place(revision).key, numbers[revision.client])
        # Pruning leaves no trace of a file that came and went, which must not come and go again for that.
        furthest = max(reached.values(), default=-1)
        last = {key: number for number, edits in enumerate(self._edits) for key in edits}
        reached = {key: n for key, n in last.items() if n <= furthest and self._final[key].blob is None} | reached

        due: list[list[Edit]] = [[] for _ in self._line]
        for number, edits in enumerate(self._edits):
            for key, edit in edits.items():
                done = number <= reached.get(key, -1)
                if done:
                    self._expected[key] = edit.blob
                if not done or (self._overwrite and edit.blob and number == last[key]):
                    due[number].append(edit)
        return due

    async def _replay(self, number: int, edits: list[Edit]) -> None:
        commit, changes = self._line[number], len(self._report.changes)
        stamp = replace(stamps.stamp_of(commit), client=self._client(commit))
        too_long = len(stamp.reason or "") > REASON_LENGTH
        if stamp.reason and too_long:
            stamp = replace(stamp, reason=stamp.reason[: REASON_LENGTH - 1] + "…")
        for batch in self._batches(self._line[number - 1] if number else None, commit, edits):
            await self._commit(batch, stamp)
        self._cut_messages += too_long and len(self._report.changes) > changes

    def _batches(self, parent: Commit | None, commit: Commit, edits: list[Edit]) -> Iterator[_Batch]:
        batch: _Batch = []
        total, limit = 0, self._view.store.limits.file_bytes
        with reading(self._root):
            for group in in_order(self._repo, parent, commit, edits):
                edit = group[-1]
                data = blob_bytes(self._repo, edit.blob) if edit.blob else b""
                if len(data) > limit or data.startswith(_LFS_POINTER):
                    why = over_limit(limit) if len(data) > limit else "Its bytes are in Git LFS, not in the commit."
                    self._editor.skipped[edit.name] = why
                    group, data = group[:-1], b""
                if group:
                    batch.append((group, data))
                    total += len(data)
                if len(batch) >= BATCH_FILES or total >= BATCH_BYTES:
                    yield batch
                    batch, total = [], 0
        if batch:
            yield batch

    async def _commit(self, batch: _Batch, stamp: Stamp) -> None:
        edits = [edit for group, _ in batch for edit in group]
        places = [edit.place for edit in edits]

        async def work(draft: Draft) -> list[Edit]:
            olds = dict(zip(edits, await draft.read_many(places), strict=True))
            locations = dict(zip(edits, await draft.view.locate(places), strict=True))
            made = [edit for edit in edits if self._may_replace(edit, olds[edit])]
            freed = {edit.place.key for edit in made if edit.blob is None}
            made = [e for e in made if olds[e] or (e.blob and await self._has_room(draft, e, locations[e], freed))]
            for group, data in batch:
                _draft(draft, [(edit, olds[edit]) for edit in group if edit in made], data)
            return made

        change, made = await self._view.change([self._top.mount], None, work, stamp=stamp)
        self._expected |= {edit.place.key: edit.blob for edit in made}
        self._written |= {edit.place.key for edit in made if edit.blob and self._final[edit.place.key].blob}
        self._report.changes += [change] if change else []

    def _may_replace(self, edit: Edit, old: File | None) -> bool:
        """Whether the file is as the import left it. If not, the rest of its history is not for this workspace."""
        key = edit.place.key
        expected, final = self._expected.get(key), self._final[key].blob
        found = id_of(old.data, like=self._line[0].tree) if old else None
        if found == expected and (found != edit.blob or found != final or edit.respelt):
            return True
        if found == final:
            self._report.unchanged += old is not None
        elif self._overwrite:
            return True
        else:
            why = OTHER_BYTES if old else "It was deleted in the workspace. Use --overwrite to bring it back."
            self._report.clashed.append((edit.place.path, why))
        self._left_alone.add(key)
        return False

    async def _has_room(self, draft: Draft, edit: Edit, found: Location, freed: set[str]) -> bool:
        """Whether a new file can be made, once the files at `freed` have gone."""
        if found.kind == "under a file" and paths.fold(found.path) in freed:
            return True
        if found.kind == "folder" and freed.issuperset(p.key for p in (await draft.view.all_at(edit.place))[1]):
            return True
        try:
            check_free(self._view, edit.place, found)
        except ShelfError as error:
            self._report.clashed.append((edit.place.path, error.message))
            self._left_alone.add(edit.place.key)
            return False
        return True

    async def _note_losses(self) -> None:
        notes = self._report.notes
        kept = [self._final[key] for key in sorted(self._written)]
        found = await self._view.locate([edit.place for edit in kept])
        if respelt := [e.name for e, at in zip(kept, found, strict=True) if not at.path.endswith(e.name)]:
            notes.append(f"These took the spelling of a name that differs only in case or form: {series(respelt)}.")
        if executables := [edit.name for edit in kept if edit.name in self._editor.executables]:
            notes.append(f"Files have no modes here, so these are no longer executable: {series(executables)}.")
        if self._cut_messages:
            notes.append(f"Cut to {REASON_LENGTH:,} characters: {counted(self._cut_messages, 'commit message')}.")
        if empty := sum(not edits for edits in self._edits):
            notes.append(f"Left out for changing no file that can be carried: {counted(empty, 'commit')}.")


def _draft(draft: Draft, group: list[tuple[Edit, File | None]], data: bytes) -> None:
    """Draft an edit, or a rename, of which a clash may have left only one half."""
    match group:
        case [(source, File() as old), (target, None)]:
            draft.move(source.place, old, target.place, data)
        case [(edit, File() as old)] if edit.respelt and old.path != edit.place.path:
            draft.move(edit.place.spelt(old.path), old, edit.place, data)
        case _:
            for edit, there in group:
                if edit.blob:
                    draft.put(edit.place, there, data, "write" if there else "create")
                elif there:
                    draft.remove(edit.place, there)
