"""Making a change's steps on the disk, and taking them back if the change fails."""

import errno
import os
import stat
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from agentshelf import disk, paths
from agentshelf.errors import ShelfError
from agentshelf.store.commit import OutdatedError, Step
from agentshelf.store.names import Names
from agentshelf.trees.folder.root import Root


class FolderWriter:
    """Writes one change to one folder. All calls block. `token` names its temporary files."""

    def __init__(self, root: Root, token: str) -> None:
        self._root, self._token = root, token
        self._reversals: list[Callable[[], object]] = []
        self.has_written = False

    def spell(self, steps: Sequence[Step]) -> list[Step]:
        """The steps, with new files in the spelling of the folders that exist. None may pass through a link."""
        self._root.open()
        names, spelt = Names(), []
        for step in steps:
            found = self._root.resolve(step.path)
            if found.target != found.location.path and found.location.kind != "under a file":
                # History holds bytes and no links, so it could not bring one back.
                message = "is a link, or lies behind one. Links cannot be moved or deleted: name the file itself."
                raise ShelfError("bad_path", f"{self._root.prefix}{step.path} {message}")
            if step.data is None:
                with suppress(OSError):
                    step = replace(step, mode=stat.S_IMODE(os.stat(self._root.host_path(step.path)).st_mode))
            if step.data is not None and step.expected is None and paths.fold(step.other or "") != step.key:
                path = found.location.path if found.location.kind == "free" else step.path
                step = replace(step, path=names.locate(path).path)
                names.add(step.path)
            spelt.append(step)
        return spelt

    def apply(self, steps: Sequence[Step]) -> None:
        """Whatever is new is on the disk before anything is removed, unless it needs the removed one's name."""
        self._root.open()
        sources = {step.key: step for step in steps if step.data is None and step.other}
        puts = [step for step in steps if step.data is not None]
        removals = {step.key: step for step in steps if step.data is None}
        late = []
        for step in puts:
            source = sources.get(paths.fold(step.other or ""))
            if self._root.resolve(step.path).location.kind in ("folder", "under a file"):
                late.append(step)
            elif source and source.before == step.data:
                self._attempt(step.path, "moved to", self._rename, removals.pop(source.key), step)
            else:
                self._attempt(step.path, "written", self.put, step.path, step.before, step.data, step.mode)
        for step in removals.values():
            self._attempt(step.path, "deleted", self._remove, step.path, step.before)
        for step in late:
            self._attempt(step.path, "written", self.put, step.path, step.before, step.data, step.mode)
        for folder in {folder for step in steps for folder in ("", *paths.parents(step.path))}:
            disk.sync_folder(Path(self._root.host_path(folder)))

    def revert(self) -> None:
        """Take back what was applied, as far as the disk allows. History holds every byte that was replaced."""
        self.has_written = bool(self._reversals)
        for reversal in reversed(self._reversals[:]):
            with suppress(OSError, ShelfError):
                reversal()
        self._reversals.clear()

    def clear_up(self, path: str) -> None:
        """Remove what a crash left of the writing of a file."""
        with suppress(OSError):
            os.unlink(disk.temporary_beside(Path(self._root.host_path(path)), self._token))
        self._drop_empty_folders(path)

    def put(self, path: str, before: bytes | None, data: bytes, mode: int | None = None) -> None:
        """`mode` is for a new file that stands for one which had it."""
        file = Path(self._root.host_path(path))
        # Renaming over a file needs no right to write it, but one that was made read-only is meant to stay.
        if before is not None and file.exists() and not os.access(file, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))

        def last_look(temporary: Path) -> None:
            # The disk's own clock is coarse, and listings sort these times among the store's.
            with suppress(OSError):
                os.utime(temporary, ns=(time.time_ns(),) * 2)
            if mode is not None:
                temporary.chmod(mode)
            self._expect(path, before)

        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            disk.write_atomically(
                file, data, mode=0o666 if mode is None else 0o600, token=self._token, before_rename=last_look
            )
        except BaseException:
            self._drop_empty_folders(path)
            raise
        self._reversals.append(lambda: self._remove(path, data) if before is None else self.put(path, data, before))

    def _rename(self, source: Step, step: Step) -> None:
        old, new = self._root.host_path(source.path), self._root.host_path(step.path)
        self._expect(source.path, source.before)
        if source.key != step.key or (os.path.lexists(new) and not os.path.samefile(old, new)):
            self._expect(step.path, None)
        try:
            os.makedirs(os.path.dirname(new), exist_ok=True)
            os.rename(old, new)
        except OSError as error:
            self._drop_empty_folders(step.path)
            if error.errno != errno.EXDEV:
                raise
            self.put(step.path, None, source.before or b"", source.mode)
            self._remove(source.path, source.before)
        else:
            self._reversals.append(lambda: self._rename(replace(step, before=step.data), source))
            self._drop_empty_folders(source.path)

    def _remove(self, path: str, before: bytes | None) -> None:
        self._expect(path, before)
        file = Path(self._root.host_path(path))
        mode = stat.S_IMODE(file.stat().st_mode)
        file.unlink()
        self._reversals.append(lambda: self.put(path, None, before or b"", mode))
        self._drop_empty_folders(path)

    def _expect(self, path: str, data: bytes | None) -> None:
        """An editor does not take our lock, so look once more, as late as can be."""
        found = self._root.resolve(path)
        if (self._root.read(found.target) if found.location.kind == "file" else None) != data:
            raise OutdatedError

    def _drop_empty_folders(self, path: str) -> None:
        with suppress(OSError):
            for folder in reversed(paths.parents(path)):
                with suppress(FileNotFoundError):
                    os.rmdir(self._root.host_path(folder))

    def _attempt(self, path: str, deed: str, work: Callable[..., None], *arguments: object) -> None:
        try:
            work(*arguments)
        except OSError as error:
            raise self._root.failure(path, deed, error) from None
