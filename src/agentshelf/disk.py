"""Care with real files."""

import os
import secrets
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


def write_atomically(file: Path, data: bytes, *, mode: int = 0o666, sync: bool = True) -> None:
    """Replace or create `file`, so that a crash leaves the old bytes or the new and never a part.

    An existing file keeps its mode, and a new one gets `mode` less the umask.
    """
    temporary = file.with_name(f".agentshelf-{secrets.token_hex(6)}.tmp")
    try:
        kept_mode = stat.S_IMODE(file.stat().st_mode)
    except FileNotFoundError:
        kept_mode = None
    try:
        first_mode = mode if kept_mode is None else 0o600
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, first_mode)) as stream:
            stream.write(data)
            if sync:
                stream.flush()
                os.fsync(stream.fileno())
        if kept_mode is not None:
            temporary.chmod(kept_mode)
        temporary.replace(file)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise


def sync_folder(folder: Path) -> None:
    """Put a folder's list of names on disk. Windows has no way to ask for that, and some file systems refuse."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def is_one_of(found: os.stat_result, files: Iterable[Path]) -> bool:
    """Whether a file is one of these, under whatever name."""
    for file in files:
        with suppress(OSError):
            if os.path.samestat(found, file.stat()):
                return True
    return False


def explain(error: OSError) -> str:
    """Why the system refused, without the host path that `str(error)` would give away."""
    return (error.strerror or type(error).__name__).rstrip(".").lower()
