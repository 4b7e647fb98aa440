"""Making git's objects, and packing them."""

import hashlib
from bisect import bisect_left
from typing import NamedTuple

from dulwich.object_store import PackBasedObjectStore, iter_tree_contents
from dulwich.objects import Blob, Commit, ObjectID, ShaFile, Tree
from dulwich.pack import REF_DELTA, UnpackedObject

FILE_MODE = 0o100644

Listing = dict[str, ObjectID]
"""The blob at each path."""

_PACK_BYTES = 32 * 2**20
_DELTA_DEPTH = 50
_LONGEST_COPY = 0xFFFF
_LONGEST_INSERT = 0x7F


def id_of(data: bytes, kind: type[ShaFile] = Blob, *, like: bytes = b"") -> ObjectID:
    """An object's name: by SHA-1, or by SHA-256 if it is to be compared with a name of that length."""
    digest = hashlib.new("sha256" if len(like) == 64 else "sha1", b"%s %d\0" % (kind.type_name, len(data)))
    digest.update(data)
    return ObjectID(digest.hexdigest().encode())


def name_of(path: bytes) -> str:
    return path.decode(errors="surrogateescape")


def listing_of(store: PackBasedObjectStore, commit: ObjectID | None) -> Listing:
    if commit is None:
        return {}
    found = store[commit]
    assert isinstance(found, Commit)
    return {name_of(entry.path): entry.sha for entry in iter_tree_contents(store, found.tree)}


class _Base(NamedTuple):
    id: bytes
    data: bytes
    depth: int


class Packer:
    """Gathers objects into packs. None is in the repository until `flush`."""

    def __init__(self, store: PackBasedObjectStore) -> None:
        self._store = store
        self._known: set[ObjectID] = set()
        self._waiting: list[UnpackedObject] = []
        self._bases: dict[str, _Base] = {}
        self._bytes = 0

    def add(self, kind: type[ShaFile], data: bytes, path: str | None = None) -> ObjectID:
        """An object that follows another at `path` is kept as a delta. A folder's path ends in `/`."""
        name = id_of(data, kind)
        if name in self._known:
            return name
        self._known.add(name)
        raw, base = bytes.fromhex(name.decode()), self._bases.get(path) if path else None
        if base and base.depth < _DELTA_DEPTH and len(packed := _delta(base.data, data)) < len(data):
            number, base_id, depth = REF_DELTA, base.id, base.depth + 1
        else:
            number, base_id, depth, packed = kind.type_num, None, 0, data
        self._waiting.append(UnpackedObject(number, delta_base=base_id, decomp_chunks=[packed], sha=raw))
        if path:
            self._bases[path] = _Base(raw, data, depth)
        self._bytes += len(packed)
        if self._bytes >= _PACK_BYTES:
            self.flush()
        return name

    def flush(self) -> None:
        self._store.add_pack_data(len(self._waiting), iter(self._waiting))
        # A delta cannot lean on an object in another pack.
        self._waiting, self._bases, self._bytes = [], {}, 0


def _delta(old: bytes, new: bytes) -> bytes:
    """Git's instructions to make `new`: copy the start and the end that it shares with `old`, and insert the rest.

    That suits appends, single edits and trees, and unlike dulwich's search for the best delta it takes no time.
    """
    most = min(len(old), len(new))
    start = bisect_left(range(most), True, key=lambda n: not new.startswith(old[: n + 1]))
    end = bisect_left(range(most - start), True, key=lambda n: not new.endswith(old[-n - 1 :]))
    middle = new[start : len(new) - end]
    pieces = (middle[at : at + _LONGEST_INSERT] for at in range(0, len(middle), _LONGEST_INSERT))
    inserts = b"".join(bytes([len(piece)]) + piece for piece in pieces)
    return _varint(len(old)) + _varint(len(new)) + _copies(0, start) + inserts + _copies(len(old) - end, len(old))


def _copies(start: int, end: int) -> bytes:
    # 0xBF announces four bytes of offset and two of length.
    return b"".join(
        b"\xbf" + at.to_bytes(4, "little") + min(end - at, _LONGEST_COPY).to_bytes(2, "little")
        for at in range(start, end, _LONGEST_COPY)
    )


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)


class Folder:
    """A git tree that is edited in place, so that a commit writes only the folders that it touched."""

    def __init__(self) -> None:
        # Git sorts a folder as if its name ended in `/`, so here it does.
        self._rows: dict[bytes, bytes] = {}
        self._folders: dict[str, Folder] = {}
        self._touched: set[str] = set()

    def put(self, path: str, blob: ObjectID) -> None:
        """Whatever is in the way goes: its deletion may have been pruned or forgotten."""
        name, _, rest = path.partition("/")
        if rest:
            self._rows.pop(name.encode(), None)
            self._folders.setdefault(name, Folder()).put(rest, blob)
            self._touched.add(name)
        else:
            self._drop_folder(name)
            self._rows[name.encode()] = _row(FILE_MODE, name, blob)

    def remove(self, path: str) -> None:
        name, _, rest = path.partition("/")
        if not rest:
            self._rows.pop(name.encode(), None)
        elif folder := self._folders.get(name):
            folder.remove(rest)
            self._touched.add(name)
            if not folder._rows and not folder._folders:
                self._drop_folder(name)

    def write(self, packer: Packer, path: str = "/") -> ObjectID:
        while self._touched:
            name = self._touched.pop()
            self._rows[f"{name}/".encode()] = _row(0o40000, name, self._folders[name].write(packer, f"{path}{name}/"))
        return packer.add(Tree, b"".join(map(self._rows.__getitem__, sorted(self._rows))), path)

    def _drop_folder(self, name: str) -> None:
        self._folders.pop(name, None)
        self._rows.pop(f"{name}/".encode(), None)
        self._touched.discard(name)


def _row(mode: int, name: str, target: ObjectID) -> bytes:
    return b"%o %s\0%s" % (mode, name.encode(), bytes.fromhex(target.decode()))
