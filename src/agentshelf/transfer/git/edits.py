"""What each commit does to the files that a workspace can hold."""

import stat
from dataclasses import dataclass

from dulwich.diff_tree import CHANGE_COPY, CHANGE_RENAME, RenameDetector, tree_changes
from dulwich.objects import S_ISGITLINK, Commit, ObjectID, TreeEntry
from dulwich.repo import Repo

from agentshelf.errors import ShelfError
from agentshelf.transfer.git.objects import name_of
from agentshelf.transfer.importing import TWIN, Claims, place_under
from agentshelf.view import View
from agentshelf.view.access import Place


@dataclass(frozen=True, slots=True)
class Edit:
    """What a commit leaves at one key: a blob, or None. `name` is git's path. `respelt` is a rename to a twin."""

    name: str
    place: Place
    blob: ObjectID | None
    respelt: bool = False


class Editor:
    """Follows a line of commits, oldest first. `skipped` holds the reason for each name that cannot be carried."""

    def __init__(self, repo: Repo, view: View, top: Place) -> None:
        self._repo, self._view, self._top = repo, view, top
        self._tree: ObjectID | None = None
        self._claims = Claims()
        self._held: dict[str, Edit] = {}
        self._twins: dict[str, Edit] = {}
        self.skipped: dict[str, str] = {}
        self.executables: set[str] = set()

    def edits(self, commit: Commit) -> dict[str, Edit]:
        """The next commit's edits, by key."""
        before: dict[str, Edit] = {}
        arriving = self._twins
        for change in tree_changes(self._repo.object_store, self._tree, commit.tree, change_type_same=True):
            if change.old:
                arriving.pop(name_of(change.old.path), None)
                if old := self._held.pop(name_of(change.old.path), None):
                    self._claims.release(old.place.key)
                    before[old.place.key] = old
            if change.new and (edit := self._carried(change.new)):
                arriving[edit.name] = edit
        self._tree, self._twins = commit.tree, {}

        edits = {key: Edit(old.name, old.place, None) for key, old in before.items()}
        # A file keeps its key against a twin, which asks again at each commit and so gets it once the file has gone.
        holders = {old.name for old in before.values()}
        for edit in sorted(arriving.values(), key=lambda edit: edit.name not in holders):
            key = edit.place.key
            if not self._claims.take(key):
                self._twins[edit.name], self.skipped[edit.name] = edit, TWIN
                continue
            self._held[edit.name] = edit
            if before.get(key) == edit:
                del edits[key]
            else:
                edits[key] = Edit(edit.name, edit.place, edit.blob, key in before and before[key].name != edit.name)
        return edits

    def _carried(self, entry: TreeEntry) -> Edit | None:
        name = name_of(entry.path)
        try:
            if not stat.S_ISREG(entry.mode):
                raise ShelfError("bad_path", f"It is a {'submodule' if S_ISGITLINK(entry.mode) else 'link'}.")
            place = place_under(self._view, self._top, name)
            if place.mount != self._top.mount:
                raise ShelfError("bad_path", "It would land in a mount. Use --to, to import into a folder.")
        except ShelfError as error:
            self.skipped[name] = error.message
            return None
        (self.executables.add if entry.mode & stat.S_IXUSR else self.executables.discard)(name)
        return Edit(name, place, entry.sha)


def in_order(repo: Repo, parent: Commit | None, commit: Commit, edits: list[Edit]) -> list[tuple[Edit, ...]]:
    """Deletions, which free names; then renames, each as its deletion and its creation; then the rest."""
    gone = {edit.name: edit for edit in edits if edit.blob is None}
    come = {edit.name: edit for edit in edits if edit.blob is not None}
    renames: list[tuple[Edit, ...]] = []
    if parent and gone and come:
        for change in RenameDetector(repo.object_store).changes_with_renames(parent.tree, commit.tree):
            if change.type in (CHANGE_RENAME, CHANGE_COPY) and change.old and change.new:
                old, new = name_of(change.old.path), name_of(change.new.path)
                if old in gone and new in come:
                    renames.append((gone.pop(old), come.pop(new)))
    return [*((edit,) for edit in gone.values()), *renames, *((edit,) for edit in come.values())]
