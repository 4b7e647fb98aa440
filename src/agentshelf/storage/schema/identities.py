"""From format 1 to 2: working out which file each revision belongs to, and what each undo took back."""

import re
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from typing import NamedTuple

from agentshelf import paths
from agentshelf.storage.database import Transaction, from_time

_CHANGES_AT_ONCE = 1000
_USUAL_REASON = re.compile(r"undo of change (\d{1,18})")


class _Revision(NamedTuple):
    change: int
    key: str
    action: str
    blob: int | None
    version: str | None
    other: str | None


async def fill_in(transaction: Transaction) -> None:
    """Fill in the columns and the table that format 2 adds, from the history that format 1 kept."""
    for (tree,) in await transaction.fetch("SELECT id FROM trees"):
        files = _FileTracker()
        async for changes in _changes_of(transaction, tree):
            rows = []
            for change in changes:
                for revision, file, displaced in files.follow(change):
                    rows.append((file, displaced, revision.change, tree, revision.key))
            update = "UPDATE revisions SET file = ?, displaced = ? WHERE change = ? AND tree = ? AND key = ?"
            await transaction.execute_many(update, rows)
    await transaction.execute(
        "UPDATE files SET file = (SELECT file FROM revisions AS r"
        " WHERE r.change = files.change AND r.tree = files.tree AND r.key = files.key)"
    )
    await _record_undos(transaction)
    # When these came in is not known, only that it was before now. One that is dated later than that stays unknown.
    now = from_time(datetime.now(UTC))
    await transaction.execute("UPDATE changes SET imported = ? WHERE client LIKE 'git %' AND time <= ?", now, now)


async def _changes_of(transaction: Transaction, tree: int) -> AsyncIterator[list[list[_Revision]]]:
    """The revisions of each of a tree's changes, oldest first and a page of changes at a time."""
    query = "SELECT DISTINCT change FROM revisions WHERE tree = ? ORDER BY change"
    numbers = [number for (number,) in await transaction.fetch(query, tree)]
    for start in range(0, len(numbers), _CHANGES_AT_ONCE):
        page: dict[int, list[_Revision]] = {number: [] for number in numbers[start : start + _CHANGES_AT_ONCE]}
        rows = await transaction.fetch(
            "SELECT change, key, action, blob, version, other FROM revisions"
            " WHERE tree = ? AND change >= ? AND change <= ? ORDER BY change, key",
            *(tree, min(page), max(page)),
        )
        for row in rows:
            page[row[0]].append(_Revision(*row))
        yield list(page.values())


async def _record_undos(transaction: Transaction) -> None:
    """Fill in the table `undos`.

    Format 1 tells what an undo took back only by its reason, and only if it was given no other.
    """
    rows = []
    for undo, reason in await transaction.fetch("SELECT id, reason FROM changes WHERE reason LIKE 'undo of change %'"):
        found = _USUAL_REASON.fullmatch(reason)
        if found:
            rows.append((undo, int(found[1])))
    await transaction.execute_many(
        "INSERT INTO undos (file, change, undo) SELECT DISTINCT u.file, r.change, u.change"
        " FROM revisions AS u JOIN revisions AS r ON r.file = u.file"
        " WHERE u.change = ? AND u.action = 'undo' AND r.change = ? AND r.change < u.change",
        rows,
    )


class _FileTracker:
    """Follows which file is at each key of one tree, through its changes from the oldest on."""

    def __init__(self) -> None:
        self._file_at: dict[str, int] = {}
        self._present: set[int] = set()
        self._last_file_at: dict[str, int] = {}
        # The files that have held each version, with the key that they then had.
        self._holders: dict[str | None, dict[tuple[int, str], None]] = {}

    def follow(self, change: list[_Revision]) -> list[tuple[_Revision, int, int | None]]:
        """Each revision of the next change, with its file and the file that it displaced."""
        touched = [revision.key for revision in change]
        before = {key: self._file_at.pop(key) for key in touched if key in self._file_at}
        self._present.difference_update(before.values())
        self._last_file_at.update(before)

        files: dict[str, int] = {}
        puts = [revision for revision in change if revision.blob is not None]
        # Those that are sure come first, so that no guess takes their file.
        for find in (self._moved_or_changed, self._brought_back, self._carried_on):
            for revision in puts:
                if revision.key in files:
                    continue
                file = find(revision, before)
                if file is not None:
                    files[revision.key] = self._file_at[revision.key] = file
                    self._present.add(file)
                    self._holders.setdefault(revision.version, {})[file, revision.key] = None

        found: list[tuple[_Revision, int, int | None]] = []
        for revision in change:
            # A removal whose file was erased belongs to none.
            was = before.get(revision.key, 0)
            file = files.get(revision.key, was)
            displaced = None if was in (0, file) else was
            found.append((revision, file, displaced))
        return found

    def _moved_or_changed(self, revision: _Revision, before: dict[str, int]) -> int | None:
        """The file that a revision moved here, or changed in place."""
        if revision.other:
            return before.get(paths.fold(revision.other))
        file = before.get(revision.key)
        had_these_bytes = any(holder == file for holder, _ in self._holders.get(revision.version, ()))
        return file if revision.action != "undo" or had_these_bytes else None

    def _brought_back(self, revision: _Revision, before: dict[str, int]) -> int | None:
        """The file that last held these bytes at this path, if it is nowhere else."""
        if revision.action != "undo":
            return None
        holders = reversed(self._holders.get(revision.version, {}))
        return next((file for file, key in holders if key == revision.key and file not in self._present), None)

    def _carried_on(self, revision: _Revision, before: dict[str, int]) -> int | None:
        """The file of any other revision. That is a new one, numbered like its first blob.

        But an undo that brings new bytes changed the file that was last at its path.
        """
        last = self._last_file_at.get(revision.key)
        if revision.action == "undo" and last is not None and last not in self._present:
            return last
        return revision.blob
