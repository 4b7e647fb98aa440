"""Making a change's steps on the disk, and taking them back if the change fails."""

import errno
import os
import stat
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from agentshelf import disk, paths
from agentshelf.errors import ShelfError
from agentshelf.storage.commit import CommitStep, OutdatedError
from agentshelf.storage.names import Names
from agentshelf.storage.trees.folder.root import Root


class FolderWriter:
    """Writes one change to one folder. All calls block. `token` names its temporary files.

    Editors do not take our lock. So each file is compared with what the step expects as late as can be, and
    `OutdatedError` is raised if it differs.
    """

    def __init__(self, root: Root, token: str) -> None:
        self._root = root
        self._token = token
        self._reversals: list[Callable[[], object]] = []
        self.has_written = False

    def spell(self, steps: Sequence[CommitStep]) -> list[CommitStep]:
        """Check that the disk can take the steps, and spell each new file as the folders that exist are spelt."""
        self._start(steps)
        names = Names()
        spelt = []
        for step in steps:
            found = self._root.resolve(step.path)
            if found.target != found.status.path and found.status.kind != "under a file":
                # History holds bytes and no links, so it could not bring one back.
                message = "is a link, or lies behind one. Links cannot be moved or deleted: name the file itself."
                raise ShelfError("bad_path", f"{self._root.prefix}{step.path} {message}")
            problem = disk.name_problem(step.path)
            if problem:
                message = f"{self._root.prefix}{step.path} cannot be made in a real folder. {problem} Use another name."
                raise ShelfError("bad_path", message)
            if step.data is None:
                with suppress(OSError):
                    step = replace(step, mode=stat.S_IMODE(os.stat(self._root.host_path(step.path)).st_mode))
            is_new = step.data is not None and step.expected is None
            only_respells = paths.fold(step.other or "") == step.key
            if is_new and not only_respells:
                path = found.status.path if found.status.kind == "free" else step.path
                step = replace(step, path=names.locate(path).path)
                names.add(step.path)
            spelt.append(step)
        return spelt

    def apply(self, steps: Sequence[CommitStep]) -> None:
        """Make the steps. What is new is on the disk before anything is removed, unless it needs that one's name."""
        self._start(steps)
        move_sources = {step.key: step for step in steps if step.data is None and step.other}
        removals = {step.key: step for step in steps if step.data is None}
        after_removals = []
        for step in steps:
            if step.data is None:
                continue
            source = move_sources.get(paths.fold(step.other or ""))
            if self._root.resolve(step.path).status.kind in ("folder", "under a file"):
                after_removals.append((step, step.data))
            elif source and source.before == step.data:
                with self._explaining(source.path, "moved"):
                    self._rename(removals.pop(source.key), step)
            else:
                with self._explaining(step.path, "written"):
                    self.put(step.path, step.before, step.data, step.mode)
        for step in removals.values():
            with self._explaining(step.path, "deleted"):
                self._remove(step.path, step.before)
        for step, data in after_removals:
            with self._explaining(step.path, "written"):
                self.put(step.path, step.before, data, step.mode)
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
            disk.discard(disk.temporary_beside(Path(self._root.host_path(path)), self._token))
        self._drop_empty_folders(path)

    def put(self, path: str, before: bytes | None, data: bytes, mode: int | None = None) -> None:
        """Write `data` over a file that holds `before`. `mode` is for a file that moves here or comes back."""
        file = Path(self._root.host_path(path))
        # Renaming over a file needs no right to write it, but one that was made read-only is meant to stay.
        if before is not None and file.exists() and not os.access(file, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(file))

        def before_rename(temporary: Path) -> None:
            # The disk's own clock is coarse, and listings sort these times among the store's.
            with suppress(OSError):
                now = time.time_ns()
                os.utime(temporary, ns=(now, now))
            if mode is not None:
                temporary.chmod(mode)
            self._expect(path, before)

        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            if "/" in path:
                self._root.note_made(path.rpartition("/")[0])
            disk.write_atomically(
                file, data, mode=0o666 if mode is None else 0o600, token=self._token, before_rename=before_rename
            )
        except BaseException:
            self._drop_empty_folders(path)
            raise
        if before is None:
            self._root.note_made(path)
            self._reversals.append(lambda: self._remove(path, data))
        else:
            self._reversals.append(lambda: self.put(path, data, before))

    def _start(self, steps: Sequence[CommitStep]) -> None:
        """Look at the folder afresh."""
        self._root.open()
        if len(steps) > 1:
            self._root = self._root.for_many_paths()

    def _rename(self, source: CommitStep, step: CommitStep) -> None:
        old, new = self._root.host_path(source.path), self._root.host_path(step.path)

        def try_once() -> None:
            self._expect(source.path, source.before)
            # On a disk that ignores letter case, a file whose spelling changes is at the new name already.
            if source.key != step.key or (os.path.lexists(new) and not os.path.samefile(old, new)):
                self._expect(step.path, None)
            os.makedirs(os.path.dirname(new), exist_ok=True)
            os.rename(old, new)

        try:
            disk.retry_while_in_use(try_once)
        except ShelfError:
            self._drop_empty_folders(step.path)
            raise
        except OSError as error:
            self._drop_empty_folders(step.path)
            if error.errno != errno.EXDEV:
                raise
            # The two names are on different disks.
            self.put(step.path, None, source.before or b"", source.mode)
            self._remove(source.path, source.before)
        else:
            self._root.note_made(step.path)
            self._reversals.append(lambda: self._rename(replace(step, before=step.data), source))
            if source.key == step.key:
                self._insist_on_spelling(old, new)
            self._drop_empty_folders(source.path)

    def _insist_on_spelling(self, old: str, new: str) -> None:
        """Some disks that ignore letter case skip a rename that changes nothing else. Then go by a third name."""
        folder, name = os.path.split(new)
        if name in os.listdir(folder):
            return
        # Not a temporary file's name, as those are deleted after a crash.
        between = os.path.join(folder, f"renaming-{self._token}")
        disk.retry_while_in_use(lambda: os.rename(old, between))
        try:
            disk.retry_while_in_use(lambda: os.rename(between, new))
        except OSError:
            os.rename(between, old)
            raise

    def _remove(self, path: str, before: bytes | None) -> None:
        file = Path(self._root.host_path(path))

        def try_once() -> int:
            self._expect(path, before)
            mode = stat.S_IMODE(file.stat().st_mode)
            os.unlink(file)
            return mode

        mode = disk.retry_while_in_use(try_once)
        self._reversals.append(lambda: self.put(path, None, before or b"", mode))
        self._drop_empty_folders(path)

    def _expect(self, path: str, data: bytes | None) -> None:
        """Raise unless the file holds `data`. None stands for no file."""
        found = self._root.resolve(path)
        now = self._root.read(found.target) if found.status.kind == "file" else None
        if now != data:
            raise OutdatedError

    def _drop_empty_folders(self, path: str) -> None:
        with suppress(OSError):
            for folder in reversed(paths.parents(path)):
                with suppress(FileNotFoundError):
                    os.rmdir(self._root.host_path(folder))

    @contextmanager
    def _explaining(self, path: str, verb: str) -> Iterator[None]:
        """Turn a refusal by the system into an error that names the file."""
        try:
            yield
        except OSError as error:
            raise self._root.failure(path, verb, error) from None
