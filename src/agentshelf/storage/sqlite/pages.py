"""Whether a store's file is still the one that its WAL was begun on, and the WAL still has all its commits.

SQLite cannot tell. It lays the WAL's pages over whatever file is there, and so makes one store out of parts of two.
While a WAL lasts, only checkpoints write the file, and they write only pages of that WAL. So a page that is neither
as it was when the WAL began, nor in the WAL, was put there by someone else.

Only the first pages are compared. They hold the header and the root of every table, so they differ between any two
states of a store. https://sqlite.org/fileformat.html and walformat.html describe the files.
All calls take descriptors, and block.
"""

import struct
import sys
import zlib
from typing import NamedTuple

if sys.platform == "win32":

    def pread(descriptor: int, length: int, offset: int, /) -> bytes:
        raise NotImplementedError

else:
    from os import pread as pread

MOST_PAGES = 64
_PAGE_BYTES = 4096
WAL_HEADER_BYTES = 32
_FRAME_HEADER_BYTES = 24
# Of the header of the -shm file: the size of a page, the number of committed frames, and the WAL's salt.
_SHM_HEADER = struct.Struct("=14xHI12x8s8x")
_HOLE = zlib.crc32(bytes(_PAGE_BYTES))


class Beginning(NamedTuple):
    """The checksums of a file's first pages, as they were under the WAL with this salt. An empty WAL has no salt."""

    salt: bytes
    checksums: tuple[int, ...]


def beginning_of(store: int, wal: int) -> Beginning:
    # The salt first, so that pages from before a checkpoint never go with the empty WAL that came after it.
    salt = salt_of(wal)
    data = pread(store, MOST_PAGES * _PAGE_BYTES, 0)
    ends = range(_PAGE_BYTES, len(data) + 1, _PAGE_BYTES)
    return Beginning(salt, tuple(zlib.crc32(data[end - _PAGE_BYTES : end]) for end in ends))


def salt_of(wal: int) -> bytes:
    """The bytes that SQLite changes whenever it starts the WAL again."""
    return pread(wal, 8, 16)


def uses_wal(header: bytes) -> bool:
    """Whether a database that starts with these bytes is in WAL mode."""
    return header[18:20] == b"\2\2"


def has_lost_its_end(wal: int, shm: int) -> bool:
    """Whether the WAL lacks the last commit that the -shm file knows of, as it was emptied or overwritten."""
    size = _SHM_HEADER.size
    headers = pread(shm, 2 * size, 0)
    # SQLite keeps the header twice. The two differ while it is being written.
    if len(headers) < 2 * size or headers[:size] != headers[size:]:
        return False
    page_bytes, frames, salt = _SHM_HEADER.unpack_from(headers)
    if not frames or page_bytes != _PAGE_BYTES:
        return False
    last_frame = WAL_HEADER_BYTES + (frames - 1) * (_FRAME_HEADER_BYTES + _PAGE_BYTES)
    if pread(wal, 8, last_frame + 8) == salt:
        return False
    # Another process may have just started the WAL again. It changes the header first.
    return pread(shm, 2 * size, 0) == headers


def is_explained(now: Beginning, then: Beginning, wal: int) -> bool:
    """Whether checkpoints of this WAL can have led from one beginning to the other."""
    if not now.checksums:
        return False
    # A checkpoint that a reader holds back leaves holes past the file's old end.
    before = (*then.checksums, *[_HOLE] * MOST_PAGES)
    changed = {number: new for number, new in enumerate(now.checksums, 1) if new != before[number - 1]}
    if changed and now.salt and int.from_bytes(pread(wal, 4, 8)) != _PAGE_BYTES:
        return True  # Someone has given the store another size of page.
    offset = WAL_HEADER_BYTES
    while changed and now.salt:
        header = pread(wal, _FRAME_HEADER_BYTES, offset)
        if header[8:16] != now.salt:
            break
        offset += _FRAME_HEADER_BYTES
        number = int.from_bytes(header[:4])
        if number in changed and changed[number] == zlib.crc32(pread(wal, _PAGE_BYTES, offset)):
            del changed[number]
        offset += _PAGE_BYTES
    # A full disk or a loss of power may leave one page half written, which the next checkpoint mends.
    return len(changed) <= 1 and 1 not in changed
