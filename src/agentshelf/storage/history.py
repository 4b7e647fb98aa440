"""Reading the past."""

import json
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, Self

from agentshelf import paths
from agentshelf.config import projects
from agentshelf.records import OUTSIDE
from agentshelf.storage import remembered
from agentshelf.storage.database import TREE, Reader, Row, from_time, in_chunks, placeholders, to_time
from agentshelf.text.diff import Hunk

LATEST = 2**62
_MOST_ROWS = 2000
_CLOCKS_APART = timedelta(seconds=5)
_QUARTER_HOUR = 15 * 60 * 10**6

ChangeOrTime = int | datetime
"""A point in history: just after the change with this number, or a time."""


class Revision(NamedTuple):
    """What a change left at one path of a tree. `blob`, `size` and `version` are None if it left nothing.

    In a move, `other` is the path at the other end, or `""` if that was erased. The schema describes the rest.
    """

    change: int
    time: datetime
    author: str
    client: str | None
    reason: str | None
    tree: str
    key: str
    path: str
    stored_action: str
    blob: int | None
    size: int | None
    version: str | None
    other: str | None
    mode: int | None
    file: int
    displaced: int | None
    touched: str | None
    imported: int | None

    @property
    def action(self) -> str:
        return "create" if self.stored_action == "first append" else self.stored_action

    @property
    def is_append(self) -> bool:
        return self.stored_action in ("append", "first append")

    @property
    def touched_lines(self) -> list[Hunk] | None:
        return None if self.touched is None else [Hunk(*numbers) for numbers in json.loads(self.touched)]

    @property
    def moved_in(self) -> bool:
        return self.other is not None and self.blob is not None

    @property
    def moved_out(self) -> bool:
        return self.other is not None and self.blob is None


@dataclass(frozen=True, slots=True)
class Selection:
    """A filter on changes. A field that is None lets all through.

    Attributes:
        author: Only the changes by this author.
        client: Only those made through this client.
        since: Only those after this change or time.
        before: Only those with a lower number than this.
        besides: None by this author.
        after: Only those with a higher number than this.
        until: Only those earlier than this time.
        project: Of the revisions under `projects/`, only those in the project with this folded name.
        key_holds: Only the revisions with this folded text in their path.
        baselines: Whether the revisions count that only say how a file was when it was first seen.
    """

    author: str | None = None
    client: str | None = None
    since: ChangeOrTime = 0
    before: int | None = None
    besides: str | None = None
    after: int | None = None
    until: datetime | None = None
    project: str | None = None
    key_holds: str | None = None
    baselines: bool = True

    @property
    def last(self) -> int:
        """The highest number that a change among them can have."""
        return self.before - 1 if self.before else LATEST

    def up_to(self, moment: ChangeOrTime) -> Self:
        """Those of these changes that had been made at a moment."""
        return self.between(1, moment) if isinstance(moment, int) else replace(self, until=moment)

    def between(self, first: int, last: int) -> Self:
        """Those of these changes whose numbers are from `first` to `last`."""
        return replace(self, after=max(first - 1, self.after or 0), before=min(last + 1, self.before or LATEST))

    def sql(self) -> tuple[str, list[object]]:
        """The filter as tests that each start with AND, and their parameters."""
        after = self.after
        since_time = None
        if isinstance(self.since, int):
            after = max(self.since, self.after or 0)
        else:
            since_time = from_time(self.since)
        tests = {
            "change >": after,
            "time >": since_time,
            # An imported change may be dated later than it can have been made.
            "coalesce(imported, time) >": since_time,
            "time <": from_time(self.until) if self.until else None,
            "change <": self.before,
            "author <>": self.besides,
            "author =": self.author,
            "client =": self.client,
            "action <>": None if self.baselines else "baseline",
        }
        given = {test: value for test, value in tests.items() if value is not None}
        where, values = "".join(f" AND {test} ?" for test in given), list(given.values())
        if self.key_holds:
            where += " AND instr(key, ?) > 0"
            values.append(self.key_holds)
        project_test, project_values = _outside_other_projects(self.project)
        return where + project_test, [*values, *project_values]


def _outside_other_projects(project: str | None) -> tuple[str, list[str]]:
    if project is None:
        return "", []
    folder = projects.folder_of(project)
    bounds = [projects.FOLDER, paths.end_of(projects.FOLDER), folder, paths.end_of(folder)]
    # A file that lies directly in the folder of projects is in none.
    is_loose = f"instr(substr(key, {len(projects.FOLDER) + 1}), '/') = 0"
    return f" AND (key < ? OR key >= ? OR (key >= ? AND key < ?) OR {is_loose})", bounds


ALL_CHANGES = Selection()

# CROSS JOIN makes SQLite start from the revisions, whose indexes give the order.
_SELECT = (
    "SELECT change, time, author, client, reason, name, key, path, action, blob, size, version, other, mode,"
    " file, displaced, touched, imported"
    " FROM revisions AS r CROSS JOIN changes CROSS JOIN trees WHERE changes.id = change AND trees.id = tree"
)
_SELECT_BY_AUTHOR = _SELECT.replace("revisions AS r CROSS JOIN changes", "changes CROSS JOIN revisions AS r")


async def select(reader: Reader, rest: str, *parameters: object, start: str = _SELECT) -> list[Revision]:
    """The revisions that the `rest` of a query chooses. That starts with AND."""
    return [Revision(row[0], to_time(row[1]), *row[2:]) for row in await reader.fetch(f"{start}{rest}", *parameters)]


async def newest_first(reader: Reader, where: str, values: Sequence[object], until: int) -> AsyncGenerator[Revision]:
    """The revisions that a test chooses, from the change `until` back. It chooses one of a change at most."""
    limit = 4
    while True:
        page = await select(reader, f"{where} AND change <= ? ORDER BY change DESC LIMIT ?", *values, until, limit)
        for revision in page:
            yield revision
        if len(page) < limit:
            return
        until = page[-1].change - 1
        limit = min(16 * limit, _MOST_ROWS)


def at_path(reader: Reader, tree: str, key: str, selection: Selection = ALL_CHANGES) -> AsyncGenerator[Revision]:
    """The revisions at one path, of whichever files were there, newest first."""
    where, values = selection.sql()
    return newest_first(reader, f" AND tree = {TREE} AND key = ?{where}", [tree, key, *values], selection.last)


async def of_tree(reader: Reader, tree: str | None, prefix: str, selection: Selection) -> AsyncGenerator[Revision]:
    """The revisions under a folder of one tree, or of every tree, newest first."""
    if tree is not None and prefix:
        selection = await _within_life_of(reader, tree, prefix, selection)
    where, values = selection.sql()
    if tree is not None:
        where += f" AND tree = {TREE}"
        values.append(tree)
    if prefix:
        where += " AND key >= ? AND key < ?"
        values += [prefix, paths.end_of(prefix)]
    where += " AND change <= ? AND (change < ? OR (name, key) > (?, ?))"
    order = "change DESC, key" if tree is not None else "change DESC, name, key"
    query = _SELECT
    if selection.author is not None and tree is None:
        # One author's changes may lie far apart, under all the others'.
        query = _SELECT_BY_AUTHOR
        order = "changes.id DESC, name, key"
    # SQLite seeks by only one of two upper bounds.
    start = selection.before or LATEST
    after = (start, start, "", "")
    limit = 6
    while True:
        page = await select(reader, f"{where} ORDER BY {order} LIMIT ?", *values, *after, limit, start=query)
        for revision in page:
            yield revision
        if len(page) < limit:
            return
        last = page[-1]
        after = (last.change, last.change, last.tree, last.key)
        limit = min(12 * limit, _MOST_ROWS)


async def _within_life_of(reader: Reader, tree: str, prefix: str, selection: Selection) -> Selection:
    """The selection, narrowed to the span from a folder's first change to its last if it has few.

    A quiet folder's revisions are few enough to look at first, which saves going through all the rest.
    """
    ((count, first, last),) = await reader.fetch(
        "SELECT count(*), coalesce(min(change), 1), coalesce(max(change), 0) FROM"
        f" (SELECT change FROM revisions WHERE tree = {TREE} AND key >= ? AND key < ? LIMIT ?) AS few",
        *(tree, prefix, paths.end_of(prefix), _MOST_ROWS),
    )
    return selection.between(first, last) if count < _MOST_ROWS else selection


async def keys_changed(reader: Reader, tree: str, change: int, project: str | None) -> list[Row]:
    """The key of each revision of a change, with the path that its file was moved away to, or else None.

    Baselines are left out. So are other projects' files, if the folded name of a `project` is given.
    """
    where, values = _outside_other_projects(project)
    return await reader.fetch(
        "SELECT key, CASE WHEN blob IS NULL THEN other END FROM revisions"
        f" WHERE change = ? AND tree = {TREE} AND action <> 'baseline'{where}",
        *(change, tree, *values),
    )


async def count_changed(
    reader: Reader, tree: str, changes: Sequence[int], project: str | None, besides: str | None
) -> dict[int, int]:
    """How many files `keys_changed` gives for each change, if a move counts once.

    The file or folder with the key `besides` does not count, and a move into it counts as a deletion.
    """
    question = (await remembered.last_erasure(reader), tree, tuple(changes), project, besides)
    answers = remembered.answers_of(reader)
    if question in answers:
        return dict(answers[question])
    where, values = _outside_other_projects(project)
    is_deletion = "coalesce(other, '') = ''"
    if besides:
        where += " AND NOT (key >= ? AND key < ? AND (key = ? OR key > ?))"
        is_deletion += " OR lower(other) || '/' LIKE ?"
        values += [besides, paths.end_of(f"{besides}/"), besides, f"{besides}/", f"{besides}/%"]
    rows = await reader.fetch(
        f"SELECT id, (SELECT count(*) FROM revisions WHERE change = changes.id AND tree = {TREE}"
        f" AND action <> 'baseline'{where} AND (blob IS NOT NULL OR {is_deletion}))"
        f" FROM changes WHERE id IN ({placeholders(changes)})",
        *(tree, *values, *changes),
    )
    answers[question] = rows
    return dict(rows)


async def of_change(reader: Reader, change: int) -> list[Revision]:
    return await select(reader, " AND change = ? ORDER BY name, key", min(change, LATEST))


async def as_of(reader: Reader, tree: str, keys: Sequence[str], change: int) -> dict[str, Revision]:
    """The revision that stood at each key just after a change. A later baseline stands for all time before it."""
    found: dict[str, Revision] = {}
    for chunk in in_chunks(keys):
        at_key = "FROM revisions WHERE tree = wanted.tree AND key = wanted.key"
        revisions = await select(
            reader,
            " AND (change, tree, key) IN (SELECT coalesce("
            f"(SELECT max(change) {at_key} AND change <= ?), (SELECT min(change) {at_key})), tree, key FROM"
            f" (SELECT {TREE} AS tree, column1 AS key FROM (VALUES {placeholders(chunk, '(?)')}) AS v) AS wanted)",
            *(change, tree, *chunk),
        )
        found |= {r.key: r for r in revisions if r.change <= change or r.action == "baseline"}
    return found


async def last_move_to(reader: Reader, tree: str, key: str) -> int:
    """The last change that moved a file to a path, or 0."""
    where = f"tree = {TREE} AND key = ? AND other IS NOT NULL AND blob IS NOT NULL"
    ((change,),) = await reader.fetch(f"SELECT coalesce(max(change), 0) FROM revisions WHERE {where}", tree, key)
    return int(change)


async def change_at(reader: Reader, tree: str, moment: ChangeOrTime) -> int:
    """The number of a change just after which the tree was as at that moment."""
    if isinstance(moment, int):
        return moment
    # Dates do not always rise with the numbers: imported changes keep theirs, and clocks are wrong. So all up to the
    # last change that the store took in by that time counts as earlier, and so does one that is dated in the future.
    time, now = from_time(moment), from_time(datetime.now(UTC) + _CLOCKS_APART)
    changes = f"FROM revisions JOIN changes ON id = change WHERE tree = {TREE}"
    ((first,),) = await reader.fetch(
        f"SELECT min(change) {changes} AND time > ? AND coalesce(imported, time) <= ?"
        f" AND change > (SELECT coalesce(max(change), 0) {changes} AND coalesce(imported, time) <= ?)",
        *(tree, time, now, tree, time),
    )
    return LATEST if first is None else int(first) - 1


async def last_change(reader: Reader) -> int:
    ((change,),) = await reader.fetch("SELECT coalesce(max(id), 0) FROM changes")
    return int(change)


class TimeBucket(NamedTuple):
    """One author's changes in one quarter of an hour: how many there were, and the first and last of them."""

    start: datetime
    author: str
    changes: int
    first: int
    last: int


async def time_buckets(reader: Reader, after: int, until: int) -> list[TimeBucket]:
    """A count of the changes with numbers in a range, less those that only recorded baselines.

    In every time zone, each bucket lies within one day.
    """
    rows = await reader.fetch(
        f"SELECT time / {_QUARTER_HOUR}, author, count(*), min(id), max(id) FROM changes"
        " WHERE id > ? AND id <= ? AND author <> '' AND (author <> ? OR EXISTS"
        " (SELECT 1 FROM revisions WHERE change = changes.id AND action <> 'baseline')) GROUP BY 1, 2",
        *(after, until, OUTSIDE),
    )
    return [TimeBucket(to_time(quarter * _QUARTER_HOUR), *rest) for quarter, *rest in rows]


async def state_since(reader: Reader, after: int) -> tuple[int, int, int]:
    """When history was last rewritten, how many changes follow one, and the last of those. Any change shows in this."""
    ((erased, count, last),) = await reader.fetch(
        "SELECT (SELECT erased FROM shelf), count(*), coalesce(max(id), 0) FROM changes WHERE id > ?", after
    )
    return erased, count, last


async def tree_names(reader: Reader) -> list[str]:
    return [name for (name,) in await reader.fetch("SELECT name FROM trees ORDER BY name")]


async def horizon(reader: Reader, tree: str) -> int:
    """The change up to which a tree was pruned. Of earlier times, only what still stood just after it is known."""
    return max((row[0] for row in await reader.fetch("SELECT pruned FROM trees WHERE name = ?", tree)), default=0)
