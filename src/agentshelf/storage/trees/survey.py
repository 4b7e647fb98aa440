"""Choosing and counting a tree's files by their names. Keys, paths and folded prefixes start at that tree's top."""

from bisect import bisect_left
from collections.abc import Iterator
from operator import itemgetter
from typing import NamedTuple, Protocol

from agentshelf import paths
from agentshelf.storage import history, remembered
from agentshelf.storage.database import TREE, Reader, from_time
from agentshelf.storage.trees.tree import Name

# The columns of a `Name`.
KEY, TIME = itemgetter(0), itemgetter(3)

_NAME = "key, path, size, time"
_RANGE = f"FROM files WHERE tree = {TREE} AND key >= ? AND key < ?"
_ALL = 2**31 - 1
_FEW_FILES = 100
_MOST_REVISIONS = 200


class Choice(NamedTuple):
    """The files `under` a prefix that have one of the `endings`, and are neither hidden nor in the folders `besides`.

    A file is hidden if its name, or that of a folder above it, starts with a dot.
    """

    endings: tuple[str, ...]
    under: str = ""
    besides: tuple[str, ...] = ()

    def has(self, key: str) -> bool:
        is_in_range = key.startswith(self.under) and not key.startswith(self.besides)
        return is_in_range and key.endswith(self.endings) and "/." not in f"/{key}"

    def ranges(self) -> Iterator[tuple[str, str]]:
        """The spans of keys that `under` and `besides` leave, in order. Each is its start, and the key just past it."""
        start, end = self.under, paths.end_of(self.under)
        for folder in sorted(self.besides):
            if start < folder < end:
                yield start, folder
            if folder < end:
                start = max(start, paths.end_of(folder))
        if start < end:
            yield start, end


class Chosen(NamedTuple):
    """A file that was chosen. Its `version` is None if it would have to be read to tell."""

    key: str
    path: str
    size: int
    time: int
    version: str | None = None


class _Newest(NamedTuple):
    """How many files were chosen and the newest of them, just after a change to their tree and an erasure."""

    total: int
    files: list[Chosen]
    change: int = 0
    erasure: int = 0


def newest_first(file: Chosen) -> tuple[int, str]:
    """The key to sort by."""
    return -file.time, file.key


class Survey(Protocol):
    """The names in one tree. Lists of them are in key order."""

    def covers(self, key: str) -> bool:
        """Whether a file that exists is among these. In a real folder, it may be ignored."""

    async def under(self, prefix: str) -> list[Name]:
        """Every file under a folder."""

    async def firsts(self, prefix: str) -> list[Name]:
        """The files that are directly in a folder, and the first file of each of its subfolders."""

    async def count_at_top(self) -> int:
        """How many files and folders are directly at the top."""

    async def newest(self, choice: Choice, limit: int) -> tuple[int, list[Chosen]]:
        """How many files are chosen, and the newest of them. Those of one time are in key order."""


class ListedSurvey:
    """A `Survey` of names that are all at hand."""

    def __init__(self, names: list[Name]) -> None:
        self.names = names

    def covers(self, key: str) -> bool:
        index = bisect_left(self.names, key, key=KEY)
        return index < len(self.names) and KEY(self.names[index]) == key

    async def under(self, prefix: str) -> list[Name]:
        return self._between(prefix, paths.end_of(prefix))

    async def firsts(self, prefix: str) -> list[Name]:
        names = await self.under(prefix)
        found, index = [], 0
        while index < len(names):
            found.append(names[index])
            key = KEY(names[index])
            slash = key.find("/", len(prefix))
            if slash < 0:
                index += 1
            else:
                index = bisect_left(names, paths.end_of(key[: slash + 1]), key=KEY)
        return found

    async def count_at_top(self) -> int:
        return len(await self.firsts(""))

    async def newest(self, choice: Choice, limit: int) -> tuple[int, list[Chosen]]:
        endings = choice.endings
        chosen = [
            name
            for start, end in choice.ranges()
            for name in self._between(start, end)
            if name[0].endswith(endings) and "/." not in name[0] and name[0][0] != "."
        ]
        return len(chosen), [Chosen(*name) for name in sorted(chosen, key=TIME, reverse=True)[:limit]]

    def _between(self, start: str, end: str) -> list[Name]:
        return self.names[bisect_left(self.names, start, key=KEY) : bisect_left(self.names, end, key=KEY)]


class StoredSurvey:
    """A `Survey` of a stored tree. The database chooses and counts, which is far quicker than fetching each name."""

    def __init__(self, reader: Reader, tree: str) -> None:
        self._reader = reader
        self._tree = tree

    def covers(self, key: str) -> bool:
        return True

    async def has(self, key: str) -> bool:
        """Whether there is a file or a folder with this key."""
        query = f"SELECT 1 {_RANGE} AND (key = ? OR key > ?) LIMIT 1"
        return bool(await self._reader.fetch(query, self._tree, key, paths.end_of(f"{key}/"), key, f"{key}/"))

    async def under(self, prefix: str) -> list[Name]:
        query = f"SELECT {_NAME} {_RANGE} ORDER BY key"
        return await self._reader.fetch(query, self._tree, prefix, paths.end_of(prefix))

    async def firsts(self, prefix: str, limit: int = _ALL) -> list[Name]:
        tree, end = self._tree, paths.end_of(prefix)
        slash = f"instr(substr(previous.key, {len(prefix) + 1}), '/')"
        # Each step seeks past the subfolder that the one before is in, so the other files are never visited.
        past = f"CASE {slash} WHEN 0 THEN previous.key ELSE substr(previous.key, 1, {len(prefix)} + {slash}) || ? END"
        first = f"SELECT min(key) FROM files WHERE tree = {TREE} AND key < ? AND key >"
        return await self._reader.fetch(
            f"SELECT {_NAME} FROM files WHERE tree = {TREE} AND key IN ("
            f"WITH RECURSIVE previous (step, key) AS (SELECT 1, ({first} ?) UNION ALL"
            f" SELECT step + 1, ({first} {past}) FROM previous WHERE previous.key IS NOT NULL AND step < ?)"
            " SELECT key FROM previous) ORDER BY key",
            *(tree, tree, end, prefix, tree, end, paths.end_of(""), limit),
        )

    async def count_at_top(self) -> int:
        folder = "CASE WHEN instr(key, '/') > 0 THEN substr(key, 1, instr(key, '/')) END"
        query = f"SELECT count(*) - count({folder}) + count(DISTINCT {folder}) FROM files WHERE tree = {TREE}"
        return int((await self._reader.fetch(query, self._tree))[0][0])

    async def newest(self, choice: Choice, limit: int) -> tuple[int, list[Chosen]]:
        """It takes a look at every name. So in a large tree, the last answer is kept and brought up to date."""
        question = (self._tree, choice, limit)
        answers = remembered.answers_of(self._reader)
        found = answers.get(question)
        if found:
            found = await self._up_to_date(found, choice, limit)
        if not found:
            found = await self._look_at_all(choice, limit)
        if found.total > _FEW_FILES:
            answers[question] = found
        return found.total, found.files

    async def _look_at_all(self, choice: Choice, limit: int) -> _Newest:
        ranges = list(choice.ranges())
        if not ranges:
            return _Newest(0, [])
        endings = " OR ".join(f"key LIKE '%{ending}'" for ending in choice.endings)
        one_range = f"{_RANGE} AND ({endings}) AND key NOT LIKE '%/.%' AND key NOT LIKE '.%'"
        count = " + ".join(f"(SELECT count(*) {one_range})" for _ in ranges)
        files = " UNION ALL ".join(f"SELECT {_NAME}, version {one_range}" for _ in ranges)
        values = [value for bounds in ranges for value in (self._tree, *bounds)]
        # One query, so that all of it is of one moment.
        rows = await self._reader.fetch(
            f"SELECT *, (SELECT {count}), (SELECT max(change) FROM revisions WHERE tree = {TREE}),"
            f" (SELECT erased FROM shelf) FROM ({files} ORDER BY time DESC, key LIMIT ?) AS newest"
            " ORDER BY time DESC, key",
            *(*values, self._tree, *values, limit),
        )
        if not rows:
            return _Newest(0, [])
        total, change, erasure = rows[0][-3:]
        return _Newest(total, [Chosen(*row[:-3]) for row in rows], change, erasure)

    async def _up_to_date(self, known: _Newest, choice: Choice, limit: int) -> _Newest | None:
        """An earlier answer with the revisions since then laid over it, or None if they do not settle it."""
        since = f" AND tree = {TREE} AND change > ? ORDER BY change LIMIT {_MOST_REVISIONS}"
        revisions = await history.select(self._reader, since, self._tree, known.change)
        touched = {revision.key: revision for revision in revisions if choice.has(revision.key)}
        before = await history.as_of(self._reader, self._tree, list(touched), known.change)
        if len(revisions) == _MOST_REVISIONS or await remembered.last_erasure(self._reader) != known.erasure:
            return None
        written = [
            Chosen(key, revision.path, revision.size, from_time(revision.time), revision.version)
            for key, revision in touched.items()
            if revision.size is not None
        ]
        total = known.total + len(written) - sum(1 for revision in before.values() if revision.size is not None)
        files = sorted([*(file for file in known.files if file.key not in touched), *written], key=newest_first)[:limit]
        # The files that the earlier answer left out come after its last. One of them may now be among the newest.
        if len(files) < limit or newest_first(files[-1]) > newest_first(known.files[-1]):
            return None
        return _Newest(total, files, revisions[-1].change if revisions else known.change, known.erasure)
