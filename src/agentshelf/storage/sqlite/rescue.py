"""Saving the acknowledged writes that only this process can still reach, after an accident to the store's files."""

import glob
import logging
from datetime import UTC, datetime
from pathlib import Path

from agentshelf import disk
from agentshelf.storage.database import long_read, to_time
from agentshelf.storage.sqlite.connection import Connection
from agentshelf.storage.sqlite.guard import Accident, Guard

logger = logging.getLogger(__name__)


async def rescue(accident: Accident, file: Path, guard: Guard, writer: Connection) -> None:
    """Leave the disk so that the connections can be closed, and the path used again. Needs the write lock.

    If it raises, it can be tried again.
    """
    if accident is Accident.OVERWRITTEN:
        guard.remove_wal()
        # The WAL is of no use without the file that was overwritten, and of no harm under another name.
        guard.move_wal_to(Path(f"{_rescued_name(file, datetime.now(UTC))}-wal"))
    elif guard.has_a_name:
        ((was_blocked, frames, copied),) = await writer.fetch("PRAGMA wal_checkpoint(PASSIVE)")
        if was_blocked or copied < frames:
            raise long_read()
    elif file.parent.is_dir():
        await _copy_deleted_store(file, writer)
    if accident is Accident.GONE:
        guard.remove_wal()


def notes_on_rescues(file: Path) -> list[str]:
    """A note for `check` on each file that was saved beside the store after an accident."""
    pattern = f"{glob.escape(file.stem)}-rescued-*Z{glob.escape(file.suffix)}"
    copies = sorted(file.parent.glob(pattern))
    notes = [
        f"{copy} was saved when the store was deleted or replaced while in use. It may hold writes that this"
        " one lacks. Look into it with --store, and then delete it."
        for copy in copies
    ]
    for wal in sorted(file.parent.glob(f"{pattern}-wal")):
        # A copy has a WAL of its own while it is open.
        if wal.with_name(wal.name.removesuffix("-wal")) not in copies:
            notes.append(
                f"{wal} was set aside when the store was overwritten while in use. The store may lack writes"
                " from before that. They cannot be read from this file, so you can delete it."
            )
    return notes


async def _copy_deleted_store(file: Path, writer: Connection) -> None:
    last = await writer.fetch("SELECT coalesce(imported, time) FROM changes ORDER BY id DESC LIMIT 1")
    if not last:
        return
    # Named after its last change, so that many processes make one copy.
    copy = _rescued_name(file, to_time(last[0][0]))
    if copy.exists():
        return
    with disk.replacing(copy) as partial:
        partial.touch(0o600, exist_ok=False)
        await writer.fetch("VACUUM INTO ?", str(partial))
        filled = await Connection.open(partial)
        try:
            await filled.fetch("PRAGMA journal_mode = WAL")
        finally:
            await filled.close()
        with partial.open("r+b") as stream:
            disk.sync_file(stream.fileno())
    disk.sync_folder(file.parent)
    logger.warning("The store was deleted or replaced while in use. All that it held is saved in %s.", copy)


def _rescued_name(file: Path, time: datetime) -> Path:
    return file.with_name(f"{file.stem}-rescued-{time:%Y%m%dT%H%M%S.%f}Z{file.suffix}")
