"""What each commit does to the files that a workspace can hold.

A workspace tells files apart by key: the path, without regard to case or Unicode form. Git does not, so two of its
names can have one key. Such names are called twins here, and only one of them can be imported at a time.
"""

import stat
from dataclasses import dataclass, replace

from dulwich.diff_tree import CHANGE_COPY, CHANGE_RENAME, RenameDetector, tree_changes
from dulwich.objects import S_ISGITLINK, Commit, ObjectID, TreeEntry
from dulwich.repo import Repo

from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.transfer.git.objects import decode_path
from agentshelf.transfer.importing import TWIN, TakenKeys, place_under


@dataclass(frozen=True, slots=True)
class Edit:
    """What a commit does to one file.

    Attributes:
        name: The file's path in git.
        place: Where the file goes in the workspace.
        blob: Its new content, or None if it is deleted.
        respelt: Whether it was renamed to a twin of its old name.
    """

    name: str
    place: Place
    blob: ObjectID | None
    respelt: bool = False


class EditFinder:
    """Turns commits into edits. Give it each commit in turn, oldest first.

    Attributes:
        skipped: Each name that cannot be imported, and the reason.
        executables: The names that have the executable bit.
    """

    def __init__(self, repo: Repo, view: View, top: Place) -> None:
        self._repo = repo
        self._view = view
        self._top = top
        self._last_tree: ObjectID | None = None
        self._taken_keys = TakenKeys()
        # Both by git's name: the files that have a key, and those that wait for a twin to give it up.
        self._files: dict[str, Edit] = {}
        self._waiting_twins: dict[str, Edit] = {}
        self.skipped: dict[str, str] = {}
        self.executables: set[str] = set()

    def edits(self, commit: Commit) -> dict[str, Edit]:
        """The next commit's edits, by key."""
        before: dict[str, Edit] = {}
        arriving = self._waiting_twins
        self._waiting_twins = {}
        for change in tree_changes(self._repo.object_store, self._last_tree, commit.tree, change_type_same=True):
            if change.old:
                name = decode_path(change.old.path)
                arriving.pop(name, None)
                old = self._files.pop(name, None)
                if old:
                    self._taken_keys.release(old.place.key)
                    before[old.place.key] = old
            if change.new:
                edit = self._edit_for(change.new)
                if edit:
                    arriving[edit.name] = edit
        self._last_tree = commit.tree

        edits = {key: Edit(old.name, old.place, None) for key, old in before.items()}
        # A file that had a key asks first. Its twin asks at each commit, and so gets the key once the file has gone.
        had_a_key = {old.name for old in before.values()}
        for edit in sorted(arriving.values(), key=lambda edit: edit.name not in had_a_key):
            key = edit.place.key
            if not self._taken_keys.take(key):
                self._waiting_twins[edit.name] = edit
                self.skipped[edit.name] = TWIN
                continue
            self._files[edit.name] = edit
            if before.get(key) == edit:
                del edits[key]
            else:
                edits[key] = replace(edit, respelt=key in before and before[key].name != edit.name)
        return edits

    def _edit_for(self, entry: TreeEntry) -> Edit | None:
        """None if a workspace cannot hold the entry. `skipped` then has the reason."""
        name = decode_path(entry.path)
        try:
            if S_ISGITLINK(entry.mode):
                raise ShelfError("bad_path", "It is a submodule.")
            if not stat.S_ISREG(entry.mode):
                raise ShelfError("bad_path", "It is a link.")
            place = place_under(self._view, self._top, name)
            if place.mount != self._top.mount:
                raise ShelfError("bad_path", "It would land in a mount. Use --to, to import into a folder.")
        except ShelfError as error:
            self.skipped[name] = error.message
            return None
        if entry.mode & stat.S_IXUSR:
            self.executables.add(name)
        else:
            self.executables.discard(name)
        return Edit(name, place, entry.sha)


def group_edits(repo: Repo, parent: Commit | None, commit: Commit, edits: list[Edit]) -> list[tuple[Edit, ...]]:
    """A commit's edits in the order to make them. A rename is a pair: its deletion and its creation.

    Deletions come first, because they free names. Then come renames, and then the rest.
    """
    deleted = {edit.name: edit for edit in edits if edit.blob is None}
    written = {edit.name: edit for edit in edits if edit.blob is not None}
    renames: list[tuple[Edit, ...]] = []
    if parent and deleted and written:
        for change in RenameDetector(repo.object_store).changes_with_renames(parent.tree, commit.tree):
            if change.type in (CHANGE_RENAME, CHANGE_COPY) and change.old and change.new:
                old, new = decode_path(change.old.path), decode_path(change.new.path)
                if old in deleted and new in written:
                    renames.append((deleted.pop(old), written.pop(new)))
    deletions = [(edit,) for edit in deleted.values()]
    writes = [(edit,) for edit in written.values()]
    return [*deletions, *renames, *writes]
