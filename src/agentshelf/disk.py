"""Care with real files."""

import os
import re
import secrets
import stat
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

_TEMPORARY = re.compile(r"\.agentshelf-[0-9a-f]{12}\.tmp")
_NOT_ON_WINDOWS = re.compile(r'[<>:"|?*]|[. ]$|^(con|prn|aux|nul|com\d|lpt\d) *(\.|$)', re.IGNORECASE)


def write_atomically(
    file: Path,
    data: bytes,
    *,
    mode: int = 0o666,
    sync: bool = True,
    token: str | None = None,
    before_rename: Callable[[Path], None] | None = None,
) -> None:
    """Replace or create `file`, so that a crash leaves the old bytes or the new and never a part.

    An existing file keeps its mode and, where we may give it, its owner. A new one gets `mode` less the umask.
    `before_rename` is given the finished temporary file, and may raise to call it all off.
    """
    temporary = temporary_beside(file, token)
    try:
        old = file.stat()
    except FileNotFoundError:
        old = None
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if old else mode)) as stream:
            stream.write(data)
            stream.flush()
            if old:
                if sys.platform != "win32":
                    with suppress(OSError):
                        os.chown(temporary, old.st_uid, old.st_gid)
                temporary.chmod(stat.S_IMODE(old.st_mode))
            if sync:
                os.fsync(stream.fileno())
        if before_rename:
            before_rename(temporary)
        temporary.replace(file)
    except BaseException:
        with suppress(OSError):
            temporary.unlink()
        raise


def temporary_beside(file: Path, token: str | None = None) -> Path:
    return file.with_name(f".agentshelf-{token or secrets.token_hex(6)}.tmp")


def is_temporary(name: str) -> bool:
    return _TEMPORARY.fullmatch(name) is not None


def is_windows_name(name: str) -> bool:
    return _NOT_ON_WINDOWS.search(name) is None


def is_link(found: os.stat_result) -> bool:
    """Whether `lstat` found a symbolic link, or a junction of Windows."""
    if sys.platform == "win32" and found.st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT:
        return True
    return stat.S_ISLNK(found.st_mode)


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
