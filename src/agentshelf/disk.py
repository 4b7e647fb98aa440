"""Care with real files, on each system."""

import errno
import os
import re
import secrets
import stat
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from agentshelf.errors import Code

if sys.platform == "win32":
    import ctypes
    import msvcrt
    from ctypes import wintypes
else:
    import fcntl

T = TypeVar("T")

ON_WINDOWS = sys.platform == "win32"
IN_USE_SECONDS = 1.0
"""How long to wait for another program to close a file, on Windows."""

_TEMPORARY = re.compile(r"\.agentshelf-[0-9a-f]{12}\.tmp")
_FORBIDDEN_BY_WINDOWS = re.compile(r'[<>:"|?*]')
WINDOWS_DEVICE = re.compile(r"(con|conin\$|conout\$|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\.|$)", re.IGNORECASE)
# Unless long paths are turned on, Windows takes 260 characters for a file and 12 fewer for a folder.
_LONG_WINDOWS_PATH = 248

# Windows' numbers for errors.
_ACCESS_DENIED = 5
_SHARING_VIOLATION = 32
_LOCK_VIOLATION = 33


class InUseError(OSError):
    """Windows went on refusing, because another program has the file open."""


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
    `before_rename` is given the finished temporary file before each try, and may raise to call it all off.
    """
    try:
        old = file.stat()
    except FileNotFoundError:
        old = None
    first_mode = 0o600 if old else mode
    with (
        replacing(file, token=token, before_rename=before_rename) as temporary,
        open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, first_mode)) as stream,
    ):
        stream.write(data)
        stream.flush()
        if old:
            if sys.platform != "win32":
                with suppress(OSError):
                    os.chown(temporary, old.st_uid, old.st_gid)
            temporary.chmod(stat.S_IMODE(old.st_mode))
        if sync:
            sync_file(stream.fileno())


@contextmanager
def replacing(
    file: Path, *, token: str | None = None, before_rename: Callable[[Path], None] | None = None
) -> Iterator[Path]:
    """Yield a temporary path to write. It is renamed to `file` when the block ends, or deleted if anything fails."""
    temporary = temporary_beside(file, token)
    try:
        yield temporary
        replace(temporary, file, before_rename)
    except BaseException:
        with suppress(OSError):
            discard(temporary)
        raise


def replace(source: Path, file: Path, before_each_try: Callable[[Path], None] | None = None) -> None:
    """Rename `source` over `file`, waiting a moment if either is in use. `before_each_try` is given `source`."""

    def try_once() -> None:
        if before_each_try:
            before_each_try(source)
        os.replace(source, file)

    try:
        retry_while_in_use(try_once)
    except OSError as error:
        # Windows says "access denied" of a file that is open, as it does of one that is read-only.
        if _windows_number(error) == _ACCESS_DENIED and file.is_file() and os.access(file, os.W_OK):
            reason = "Another program has it open, or its permissions forbid replacing it"
            raise InUseError(errno.EBUSY, reason, str(file)) from error
        raise


def discard(temporary: Path) -> None:
    """Delete a temporary file of ours, if it is there."""
    with suppress(FileNotFoundError):
        if ON_WINDOWS:
            temporary.chmod(stat.S_IWRITE)  # Windows does not delete a read-only file.
        retry_while_in_use(temporary.unlink)


def retry_while_in_use(work: Callable[[], T], seconds: float | None = None) -> T:
    """Call `work` again for as long as Windows refuses it, up to `IN_USE_SECONDS`. Elsewhere it is called once.

    Windows refuses to replace, move or delete a file while any program has it open. Virus scanners and the search
    indexer open every new file for a moment.
    """
    deadline = time.monotonic() + (IN_USE_SECONDS if seconds is None else seconds)
    pause = 0.001
    while True:
        try:
            return work()
        except OSError as error:
            number = _windows_number(error)
            if number not in (_ACCESS_DENIED, _SHARING_VIOLATION, _LOCK_VIOLATION):
                raise
            if time.monotonic() >= deadline:
                if number == _ACCESS_DENIED:
                    raise
                raise InUseError(errno.EBUSY, "Another program has it open", error.filename) from error
        time.sleep(pause)
        pause = min(pause * 2, 0.05)


def _windows_number(error: OSError) -> int | None:
    number: int | None = getattr(error, "winerror", None)
    # `os.read` gives no number, and this is how it fails on a part of a file that another program has locked.
    if number is None and ON_WINDOWS and isinstance(error, PermissionError) and error.filename is None:
        return _LOCK_VIOLATION
    return number


def open_to_read(file: str) -> int:
    """A descriptor for reading. If a pipe or a link has taken the file's place, it is not waited for or followed."""
    if sys.platform == "win32":
        # Unlike `os.open`, this lets others move the file meanwhile, and says why it was refused.
        return msvcrt.open_osfhandle(_open_handle(file, _GENERIC_READ), os.O_RDONLY | os.O_NOINHERIT)
    return os.open(file, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)


def change_time(file: str, found: os.stat_result) -> int:
    """When a file's bytes or details last changed, in nanoseconds. Setting its time back does not hide a change."""
    if sys.platform == "win32":
        # There, `st_ctime` is when the file was made.
        with suppress(OSError):
            return _windows_change_time(file)
    return found.st_ctime_ns


def sync_file(descriptor: int) -> None:
    """Put a file's bytes on disk."""
    # On macOS, `fsync` leaves them in the drive's cache. Network drives may refuse the call that does not.
    if sys.platform != "win32" and hasattr(fcntl, "F_FULLFSYNC"):
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:
            if error.errno in (errno.EIO, errno.ENOSPC, errno.EDQUOT):
                raise
    os.fsync(descriptor)


def sync_folder(folder: Path) -> None:
    """Put a folder's list of names on disk. Windows has no way to ask for that, and some file systems refuse."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync_file(descriptor)
        finally:
            os.close(descriptor)


def temporary_beside(file: Path, token: str | None = None) -> Path:
    return file.with_name(f".agentshelf-{token or secrets.token_hex(6)}.tmp")


def is_temporary(name: str) -> bool:
    return _TEMPORARY.fullmatch(name) is not None


def name_problem(path: str) -> str | None:
    """A sentence on why this system's disks cannot hold a path, or None if they can."""
    if not ON_WINDOWS:
        return None
    for name in path.split("/"):
        forbidden = _FORBIDDEN_BY_WINDOWS.search(name)
        if forbidden:
            return f"Windows does not allow {forbidden[0]} in a name."
        if name.endswith((".", " ")):
            return "Windows does not allow a name to end in a dot or a space."
        device = WINDOWS_DEVICE.match(name)
        if device:
            return f"Windows keeps the name {device[1]} for a device, with any extension."
    return None


def is_link(found: os.stat_result) -> bool:
    """Whether `lstat` found a symbolic link, or a junction of Windows."""
    if sys.platform == "win32" and found.st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT:
        return True
    return stat.S_ISLNK(found.st_mode)


def is_one_of(found: os.stat_result, files: Iterable[Path]) -> bool:
    """Whether a file is one of these, under whatever name."""
    for file in files:
        with suppress(OSError):
            if os.path.samestat(found, file.stat()):
                return True
    return False


def is_too_long_for_windows(error: OSError) -> bool:
    """Whether the cause is a long path, which Windows reports as a file that is not found."""
    longest = max(len(str(name)) for name in (error.filename, error.filename2))
    return ON_WINDOWS and error.errno == errno.ENOENT and longest >= _LONG_WINDOWS_PATH


def code_for(error: OSError) -> Code:
    """The code for a file that could not be written: whether trying again may help."""
    return "busy" if isinstance(error, InUseError) else "storage"


def explain(error: OSError) -> str:
    """Why the system refused, without the host path that `str(error)` would give away."""
    if is_too_long_for_windows(error):
        return "its full path is too long for Windows, unless long paths are turned on"
    return (error.strerror or type(error).__name__).rstrip(".").lower()


if sys.platform == "win32":
    _kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel32.CreateFileW.restype = wintypes.HANDLE
    _GENERIC_READ = 0x80000000
    _READ_ATTRIBUTES = 0x80
    _SHARE_ALL = 7
    _OPEN_EXISTING = 3
    _FILE_BASIC_INFO = 0
    # Windows counts in ticks of 100 nanoseconds from the year 1601.
    _TICKS_BEFORE_1970 = 116_444_736_000_000_000

    def _open_handle(file: str, access: int) -> int:
        handle: int = _kernel32.CreateFileW(file, wintypes.DWORD(access), _SHARE_ALL, None, _OPEN_EXISTING, 0, None)
        if handle == wintypes.HANDLE(-1).value:
            error = ctypes.WinError(ctypes.get_last_error())
            error.filename = file
            raise error
        return handle

    def _windows_change_time(file: str) -> int:
        handle = wintypes.HANDLE(_open_handle(file, _READ_ATTRIBUTES))
        fields = (ctypes.c_int64 * 5)()
        try:
            if not _kernel32.GetFileInformationByHandleEx(handle, _FILE_BASIC_INFO, fields, ctypes.sizeof(fields)):
                raise ctypes.WinError(ctypes.get_last_error())
        finally:
            _kernel32.CloseHandle(handle)
        _created, _accessed, _written, changed, _attributes = fields
        return (int(changed) - _TICKS_BEFORE_1970) * 100
