"""Past bytes, compressed with zstd. The bytes that replaced them are the dictionary, so only differences take room.

If they are only the start of those bytes, as after an append, the frame is their length and checksum.
"""

import struct
import sys
import zlib

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

LEAST_BASE = 8
"""zstd refuses a shorter prefix."""

_LONG_MATCHING_BYTES = 256 * 1024
_WINDOW_LOG_LIMIT = 30
# No frame of zstd's starts with this byte.
_LENGTH_MARK = b"L"
_LENGTH_FRAME = struct.Struct(">cQL")


class DeltaError(Exception):
    """The frame is damaged, or was not made on this base."""


def pack(data: bytes, base: bytes | None) -> bytes:
    """Compress `data`, as its difference from `base` if one is given."""
    if base is not None and base.startswith(data):
        return _LENGTH_FRAME.pack(_LENGTH_MARK, len(data), zlib.crc32(data))
    # Without the checksum, a wrong base would decode to wrong bytes in silence.
    options: dict[int, int] = {zstd.CompressionParameter.checksum_flag: 1}
    if base is None:
        return zstd.compress(data, options=options)
    if len(base) > _LONG_MATCHING_BYTES:
        options[zstd.CompressionParameter.enable_long_distance_matching] = 1
        options[zstd.CompressionParameter.window_log] = (len(base) + len(data)).bit_length()
    return zstd.compress(data, options=options, zstd_dict=zstd.ZstdDict(base, is_raw=True).as_prefix)


def unpack(frame: bytes, base: bytes | None) -> bytes:
    """The bytes that were packed on `base`. Raises `DeltaError`."""
    if not isinstance(frame, bytes):
        raise DeltaError
    if frame.startswith(_LENGTH_MARK):
        return _start_of(base, frame)
    options: dict[int, int] = {zstd.DecompressionParameter.window_log_max: _WINDOW_LOG_LIMIT}
    try:
        prefix = None if base is None else zstd.ZstdDict(base, is_raw=True).as_prefix
        return zstd.decompress(frame, zstd_dict=prefix, options=options)
    except (zstd.ZstdError, ValueError) as error:
        raise DeltaError from error


def _start_of(base: bytes | None, frame: bytes) -> bytes:
    if base is None or len(frame) != _LENGTH_FRAME.size:
        raise DeltaError
    _, length, checksum = _LENGTH_FRAME.unpack(frame)
    data = base[:length]
    if len(data) != length or zlib.crc32(data) != checksum:
        raise DeltaError
    return data
