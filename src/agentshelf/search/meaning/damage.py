"""Quick checks that a model's files are whole and of the right kind. They do not load the model."""

import os
from pathlib import Path
from typing import BinaryIO

# The two kinds of field that an ONNX file has at its top level. The format is Protocol Buffers.
_NUMBER = 0
_BYTES = 2
_MOST_FIELDS = 1000
_LONGEST_NUMBER = 10
_EDGE_BYTES = 64


def looks_like_onnx(file: Path) -> bool:
    """Whether the file is a row of fields whose lengths add up to its own. It reads a few bytes of each."""
    with file.open("rb") as stream:
        size = os.fstat(stream.fileno()).st_size
        for _ in range(_MOST_FIELDS):
            tag, value = _read_number(stream), _read_number(stream)
            if not tag or value is None or tag % 8 not in (_NUMBER, _BYTES):
                return False
            end = stream.tell()
            if tag % 8 == _BYTES:
                end += value
            if end >= size:
                return end == size
            stream.seek(end)
    return True


def looks_like_json(file: Path) -> bool:
    """Whether the file starts and ends as a JSON object does."""
    with file.open("rb") as stream:
        start = stream.read(_EDGE_BYTES)
        stream.seek(max(0, os.fstat(stream.fileno()).st_size - _EDGE_BYTES))
        return start.lstrip().startswith(b"{") and stream.read().rstrip().endswith(b"}")


def _read_number(stream: BinaryIO) -> int | None:
    """Each byte holds seven bits of it, lowest first. The eighth says that more bytes follow."""
    number = 0
    for place in range(_LONGEST_NUMBER):
        byte = stream.read(1)
        if not byte:
            break
        number |= (byte[0] & 0x7F) << (7 * place)
        if byte[0] < 0x80:
            return number
    return None
