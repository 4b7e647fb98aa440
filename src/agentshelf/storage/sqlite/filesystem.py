"""Whether a folder is on a file system that other machines share, where SQLite's WAL is unsafe."""

import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

_SHARED_KINDS = re.compile(
    r"nfs\d?|cifs|smb.*|9p|drvfs|virtiofs|fakeowner|vboxsf|vmhgfs|prl_fs|afs|afpfs|webdav|ceph|lustre|gpfs"
    r"|fuse\.(grpcfuse|osxfs|sshfs|rclone|glusterfs|vmhgfs-fuse|gcsfuse|s3fs|juicefs)"
)
_WINDOWS_REMOTE_DRIVE = 4


def is_shared(folder: Path) -> bool:
    """Whether a folder, given by its real path, is on a shared file system. If the system will not say, it is not."""
    if sys.platform == "win32":
        import ctypes

        return bool(ctypes.windll.kernel32.GetDriveTypeW(folder.anchor) == _WINDOWS_REMOTE_DRIVE)
    try:
        if sys.platform == "linux":
            mounts = linux_mounts(Path("/proc/self/mounts").read_text("utf-8", "surrogateescape"))
        else:
            mounts = bsd_mounts(subprocess.check_output(["/sbin/mount"], text=True, errors="replace", timeout=2))
    except (OSError, subprocess.SubprocessError):
        return False
    return is_shared_among(folder, mounts)


def linux_mounts(table: str) -> list[tuple[str, str]]:
    """Each mount point with its kind of file system."""
    rows = re.findall(r"(?m)^\S+ (\S+) (\S+)", table)
    return [(re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), point), kind) for point, kind in rows]


def bsd_mounts(table: str) -> list[tuple[str, str]]:
    return re.findall(r"(?m)^.+? on (/.*) \((\w+)", table)


def is_shared_among(folder: Path, mounts: Iterable[tuple[str, str]]) -> bool:
    """Whether the innermost of the `mounts` that holds `folder` is of a shared kind."""
    kinds = {Path(point): kind for point, kind in mounts}
    kind = next((kinds[place] for place in (folder, *folder.parents) if place in kinds), "")
    return _SHARED_KINDS.fullmatch(kind) is not None
