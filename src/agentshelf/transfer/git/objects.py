"""Git's blobs and trees, seen as files with paths."""

import stat

from dulwich.object_format import SHA1, ObjectFormat
from dulwich.object_store import PackBasedObjectStore, iter_tree_contents
from dulwich.objects import Blob, Commit, ObjectID, Tree

from agentshelf.transfer.git.packs import PackWriter

FILE_MODE = 0o100644

Listing = dict[str, ObjectID]
"""The id of the blob at each path."""


def blob_id(data: bytes, object_format: ObjectFormat = SHA1) -> ObjectID:
    """The id that a file with these bytes has in a repository of this format. Exports always use SHA-1."""
    return ObjectID(Blob.from_string(data).get_id(object_format))


def decode_path(path: bytes) -> str:
    """Bytes that are not UTF-8 become surrogates, which no workspace's path may hold."""
    return path.decode(errors="surrogateescape")


def listing_of(store: PackBasedObjectStore, commit_id: ObjectID | None) -> Listing:
    """The files of a commit. With no commit, there are none."""
    if commit_id is None:
        return {}
    commit = store[commit_id]
    assert isinstance(commit, Commit)
    return {decode_path(entry.path): entry.sha for entry in iter_tree_contents(store, commit.tree)}


class NestedTree:
    """A git tree and the trees inside it. It is edited in place, so a commit writes only the trees that it changed."""

    def __init__(self) -> None:
        self._tree = Tree()
        self._subtrees: dict[str, NestedTree] = {}
        self._changed_subtrees: set[str] = set()

    def put(self, path: str, blob: ObjectID) -> None:
        """Add or replace a file. A file or folder in its way is deleted: history may have lost that deletion."""
        name, _, rest = path.partition("/")
        if not rest:
            self._delete(name)
            self._tree.add(name.encode(), FILE_MODE, blob)
            return
        if name not in self._subtrees:
            self._delete(name)
            self._subtrees[name] = NestedTree()
        self._subtrees[name].put(rest, blob)
        self._changed_subtrees.add(name)

    def remove(self, path: str) -> None:
        """Remove a file if it is there, and any folder that this leaves empty."""
        name, _, rest = path.partition("/")
        subtree = self._subtrees.get(name)
        if subtree is None and not rest:
            self._delete(name)
        elif subtree is not None and rest:
            subtree.remove(rest)
            self._changed_subtrees.add(name)
            if len(subtree._tree) == 0 and not subtree._subtrees:
                self._delete(name)

    def write(self, packs: PackWriter, path: str = "/") -> ObjectID:
        """Add this tree and those that changed inside it to `packs`, and return its id."""
        while self._changed_subtrees:
            name = self._changed_subtrees.pop()
            subtree_id = self._subtrees[name].write(packs, f"{path}{name}/")
            self._tree.add(name.encode(), stat.S_IFDIR, subtree_id)
        return packs.add(self._tree, path)

    def _delete(self, name: str) -> None:
        if name.encode() in self._tree:
            del self._tree[name.encode()]
        self._subtrees.pop(name, None)
        self._changed_subtrees.discard(name)
