"""A tree that lives in the store."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from operator import itemgetter

from agentshelf import paths
from agentshelf.globs import Sketch
from agentshelf.records import Entry
from agentshelf.storage import history
from agentshelf.storage.database import TREE, Reader, Row, in_chunks, placeholders, to_time
from agentshelf.storage.names import Names, PathStatus
from agentshelf.storage.trees.tree import BATCH_BYTES, Content, File, Keep, Name

_FEW_ROWS = 32
_MOST_ROWS = 2000
_SMALL_FOLDER = 200
_BATCH_FILES = 900
_FIRST_BATCH_BYTES = 512 * 1024
_ENTRY = "key, path, size, time, author, change"
_CHANGE = itemgetter(5)
_NAME = "key, path, size, time"
_RANGE = f"FROM files WHERE tree = {TREE} AND key >= ? AND key < ?"
_WITH_CONTENTS = f"files JOIN contents ON contents.id = blob WHERE tree = {TREE}"
_FILES = f"SELECT path, data, version FROM {_WITH_CONTENTS}"


@dataclass(frozen=True, slots=True)
class StoredTree:
    """A tree in the store's database, read as a `Tree`.

    `among`, if it is set, holds the key and size of the only files that a walk need visit.
    """

    reader: Reader
    name: str
    among: dict[str, int] | None = None

    async def resolve(self, path: str) -> None:
        return None

    async def read(self, wanted: Sequence[str]) -> list[File | None]:
        keys = [paths.fold(path) for path in wanted]
        found = {paths.fold(file.path): file for chunk in in_chunks(keys) for file in await self._files(chunk)}
        return [found.get(key) for key in keys]

    async def locate(self, wanted: Sequence[str]) -> list[PathStatus]:
        names = await Names.around(self.reader, self.name, wanted)
        return [names.locate(path) for path in wanted]

    async def versions(self, prefix: str, keep: Keep) -> list[tuple[str, str, str]]:
        rows = await self.reader.fetch(f"SELECT key, path, version {_RANGE}", self.name, prefix, paths.end_of(prefix))
        return [row for row in rows if keep(row[0])]

    async def names(self, most_on_disk: int, sampled: Keep | None) -> list[Name]:
        return await self.reader.fetch(f"SELECT {_NAME} {_RANGE} ORDER BY key", self.name, "", paths.end_of(""))

    async def last_names(self, folder: str) -> AsyncIterator[str]:
        prefix = paths.fold(f"{folder}/")
        query = f"SELECT key {_RANGE} ORDER BY key DESC LIMIT {_FEW_ROWS}"
        bound = paths.end_of(prefix)
        while rows := await self.reader.fetch(query, self.name, prefix, bound):
            for (key,) in rows:
                if key < bound:
                    name, slash, _ = key.removeprefix(prefix).partition("/")
                    bound = prefix + name + slash
                    yield name

    async def paths_under(self, folder: str) -> list[str]:
        prefix = paths.fold(f"{folder}/")
        return [path for _, path, *_ in await self._in_order(prefix, prefix, history.LATEST)]

    async def children(self, prefix: str, keep: Keep, limit: int) -> list[Entry]:
        found: list[Entry] = []
        depth = prefix.count("/")
        start = prefix
        count = _FEW_ROWS
        while len(found) < limit:
            rows = await self._in_order(start, prefix, count)
            for row in rows:
                key, path = row[0], row[1]
                if key < start or not keep(key):
                    continue
                if key.count("/") == depth:
                    found.append(_entry(row))
                else:
                    found.append(Entry(paths.parents(path)[depth] + "/"))
                    start = paths.end_of(paths.parents(key)[depth] + "/")
            if len(rows) < count:
                break
            last_key = rows[-1][0]
            if start > last_key:
                # After a jump over the rest of a subfolder, most of a long page would be thrown away again.
                count = _FEW_ROWS
            else:
                start = _after(last_key)
                count = min(4 * count, _MOST_ROWS)
        return found[:limit]

    async def some_paths(self, prefix: str, keep: Keep, most: int) -> list[str]:
        # Passing over a key in a subfolder costs a tenth of fetching one.
        rows = await self.reader.fetch(
            f"SELECT key, path FROM (SELECT key, path {_RANGE} ORDER BY key LIMIT ?) AS first"
            f" WHERE instr(substr(key, {len(prefix) + 1}), '/') = 0 LIMIT ?",
            *(self.name, prefix, paths.end_of(prefix), 10 * most, most),
        )
        if not prefix:
            newest = f"SELECT key, path FROM files WHERE tree = {TREE} ORDER BY change DESC, key LIMIT ?"
            rows += await self.reader.fetch(newest, self.name, most)
        return [path for key, path in rows if keep(key)]

    async def newest(self, prefix: str, keep: Keep, limit: int, sketch: Sketch) -> list[Entry]:
        if prefix:
            # A small folder is sorted here. To find its files by their age, the whole tree would be gone through.
            rows = await self._in_order(prefix, prefix, _SMALL_FOLDER + 1)
            if len(rows) <= _SMALL_FOLDER:
                rows.sort(key=_CHANGE, reverse=True)
                kept = [row for row in rows if keep(row[0])]
                return [_entry(row) for row in kept[:limit]]
        found: list[Entry] = []
        within, bounds = _test_of(sketch)
        if prefix:
            within += " AND key >= ? AND key < ?"
            bounds += [prefix, paths.end_of(prefix)]
        # Each page starts after this change and key.
        change, key = history.LATEST, ""
        count = min(limit, _MOST_ROWS)
        while len(found) < limit:
            # The inner query needs only the index. As one, it would look up the row of each name that it rules out.
            rows = await self.reader.fetch(
                f"SELECT {_ENTRY} FROM (SELECT tree AS home, key AS name FROM files WHERE tree = {TREE}{within}"
                " AND change <= ? AND (change < ? OR key > ?) ORDER BY change DESC, key LIMIT ?) AS page"
                " CROSS JOIN files WHERE tree = home AND key = name ORDER BY change DESC, key",
                *(self.name, *bounds, change, change, key, count),
            )
            found += [_entry(row) for row in rows if keep(row[0])][: limit - len(found)]
            if len(rows) < count:
                break
            key, *_, change = rows[-1]
            count = min(4 * count + _FEW_ROWS, _MOST_ROWS)
        return found

    async def walk(self, prefix: str, keep: Keep) -> AsyncIterator[list[Content]]:
        async for keys, adjacent in self._batches(prefix, keep):
            # A range is a fifth faster than a list. A file may have come into it, which `keep` has not seen.
            if adjacent:
                test, values = "BETWEEN ? AND ?", [keys[0], keys[-1]]
            else:
                test, values = f"IN ({placeholders(keys)})", keys
            query = f"SELECT key, path, data FROM {_WITH_CONTENTS} AND key {test} ORDER BY key"
            rows = await self.reader.fetch(query, self.name, *values)
            wanted = set(keys)
            files = [Content(path, data) for key, path, data in rows if key in wanted]
            if files:
                yield files

    async def _batches(self, prefix: str, keep: Keep) -> AsyncIterator[tuple[list[str], bool]]:
        """Keys, and whether none was left out between them. The first are few, as they often fill a search's page."""
        keys: list[str] = []
        total = 0
        most = _FIRST_BATCH_BYTES
        adjacent = self.among is None
        async for sizes in self._sizes(prefix):
            for key, size in sizes:
                if not keep(key):
                    if keys:
                        adjacent = False
                    continue
                keys.append(key)
                total += size
                if total >= most or len(keys) >= _BATCH_FILES:
                    yield keys, adjacent
                    keys = []
                    total = 0
                    most = BATCH_BYTES
                    adjacent = self.among is None
        if keys:
            yield keys, adjacent

    async def _sizes(self, prefix: str) -> AsyncIterator[list[Row]]:
        if self.among is not None:
            yield sorted(item for item in self.among.items() if item[0].startswith(prefix))
            return
        query = f"SELECT key, size {_RANGE} ORDER BY key LIMIT ?"
        start = prefix
        while rows := await self.reader.fetch(query, self.name, start, paths.end_of(prefix), _MOST_ROWS):
            yield rows
            if len(rows) < _MOST_ROWS:
                return
            start = _after(rows[-1][0])

    async def _files(self, keys: Sequence[str]) -> list[File]:
        rows = await self.reader.fetch(f"{_FILES} AND key IN ({placeholders(keys)}) ORDER BY key", self.name, *keys)
        return [File(*row) for row in rows]

    async def _in_order(self, start: str, prefix: str, count: int) -> list[Row]:
        query = f"SELECT {_ENTRY} {_RANGE} ORDER BY key LIMIT ?"
        return await self.reader.fetch(query, self.name, start, paths.end_of(prefix), count)


def _test_of(sketch: Sketch) -> tuple[str, list[str]]:
    """A sketch as tests that each start with AND, and their parameters."""
    like = "CAST(? AS TEXT) || key LIKE ?"
    tests = ""
    patterns = []
    if sketch.most_slashes is not None:
        tests += f" AND NOT ({like})"
        patterns.append("%/" * (sketch.most_slashes + 1) + "%")
    if sketch.patterns:
        tests += f" AND ({' OR '.join(like for _ in sketch.patterns)})"
        patterns += sketch.patterns
    return tests, [value for pattern in patterns for value in (sketch.top, pattern)]


def _entry(row: Row) -> Entry:
    _key, path, size, time, author, _change = row
    return Entry(path, size, to_time(time), author)


def _after(key: str) -> str:
    """A bound between `key` and the next key, as no key holds a control character."""
    return key + "\x01"
