"""Taking things out of history for good. After any of these, `Database.scrub` clears the traces from the disk."""

import json
import re
import secrets
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from agentshelf import paths
from agentshelf.errors import ShelfError
from agentshelf.storage import chains, deltas, history
from agentshelf.storage.database import TREE, Transaction, from_time, in_chunks, placeholders
from agentshelf.storage.history import Revision
from agentshelf.storage.store import Store
from agentshelf.text import encoding, lines

MARK = "[erased]"
_LEAST_SECRET = 4


class _Base(NamedTuple):
    """What the blobs that were built on one are to be built on after a rewrite, and whether that is as before."""

    blob: int | None = None
    data: bytes | None = None
    is_as_before: bool = True


async def note_erasure(transaction: Transaction) -> None:
    """Record when history was rewritten, so that an index that was made before can be told from one made after."""
    await transaction.execute("UPDATE shelf SET erased = ?", from_time(datetime.now(UTC)))


async def erase_files(store: Store, transaction: Transaction, tree: str, files: Mapping[int, int]) -> int:
    """Erase each file's life up to a change. Returns the number of revisions erased."""
    doomed: list[Revision] = []
    for chunk in in_chunks(list(files)):
        revisions = await history.select(transaction, f" AND file IN ({placeholders(chunk)})", *chunk)
        # Of a move that is the last of them, the file goes on from where it arrived.
        doomed += [r for r in revisions if r.change < files[r.file] or (r.change == files[r.file] and r.blob is None)]
    await transaction.execute_many(
        "UPDATE revisions SET displaced = NULL WHERE displaced = ? AND change <= ?", list(files.items())
    )
    await transaction.execute_many("DELETE FROM undos WHERE file = ? AND change <= ?", list(files.items()))

    at = f"change = ? AND tree = {TREE} AND key = ?"
    places = [(revision.change, tree, revision.key) for revision in doomed]
    await transaction.execute_many(f"DELETE FROM files WHERE {at}", places)
    await transaction.execute_many(f"DELETE FROM revisions WHERE {at} AND displaced IS NULL", places)
    # A revision that put this file in the place of another is also the record that the other one went.
    await transaction.execute_many(
        "UPDATE revisions SET file = displaced, displaced = NULL, blob = NULL, size = NULL, version = NULL,"
        f" touched = NULL WHERE {at}",
        places,
    )
    halves = [(revision.change, tree, paths.fold(revision.other)) for revision in doomed if revision.other]
    await transaction.execute_many(f"UPDATE revisions SET other = '' WHERE {at}", halves)
    await _tidy(store, transaction)
    return len(doomed)


async def erase_tree(transaction: Transaction, tree: str) -> int:
    """Erase a tree with all its history. Returns the number of revisions erased."""
    of_tree = f"FROM revisions WHERE tree = {TREE}"
    ((count,),) = await transaction.fetch(f"SELECT count(*) {of_tree}", tree)
    # No blob is in two trees, or is built on one of another tree. So no delta has to be made again.
    for table in ("contents", "deltas"):
        await transaction.execute(f"DELETE FROM {table} WHERE id IN (SELECT blob {of_tree})", tree)
    await transaction.execute(f"DELETE FROM undos WHERE file IN (SELECT file {of_tree})", tree)
    await transaction.execute(f"DELETE FROM files WHERE tree = {TREE}", tree)
    await transaction.execute(f"DELETE {of_tree}", tree)
    await transaction.execute("DELETE FROM trees WHERE name = ?", tree)
    await _drop_empty_changes(transaction)
    return int(count)


async def prune(store: Store, transaction: Transaction, trees: Sequence[str], before: datetime) -> int:
    """Keep of the time up to `before` only the files as they then stood. Returns the number of revisions dropped."""
    count = "SELECT count(*) FROM revisions"
    ((had,),) = await transaction.fetch(count)
    for tree in trees:
        last = await history.change_at(transaction, tree, before)
        ((horizon,),) = await transaction.fetch(
            f"SELECT coalesce(max(change), 0) FROM revisions WHERE tree = {TREE} AND change <= ?", tree, last
        )
        await transaction.execute(
            f"DELETE FROM revisions AS r WHERE tree = {TREE} AND change <= ? AND (blob IS NULL OR change <"
            " (SELECT max(change) FROM revisions WHERE tree = r.tree AND key = r.key AND change <= ?))",
            *(tree, horizon, horizon),
        )
        await transaction.execute("UPDATE trees SET pruned = ? WHERE name = ? AND pruned < ?", horizon, tree, horizon)
    await _tidy(store, transaction)
    return int(had - (await transaction.fetch(count))[0][0])


def check_secret(secret: str) -> None:
    if len(secret.strip()) < _LEAST_SECRET or secret.lower() in MARK:
        message = f"The text to erase must be {_LEAST_SECRET} characters or more, and no part of {MARK}."
        raise ShelfError("bad_argument", message)


async def erase_text(store: Store, transaction: Transaction, secret: str) -> int:
    """Put `MARK` in place of a text in all bytes, names and records. Returns how many of those held it."""
    spellings = {secret, lines.with_endings(secret, "\n"), lines.with_endings(secret, "\r\n")}

    def without_secret(blob: int, data: bytes) -> bytes:
        codec = encoding.marked_codec(data)
        for each in ("utf-8", "cp1252") if codec == "utf-8" else (codec,):
            for spelling in spellings:
                with suppress(UnicodeEncodeError):
                    data = data.replace(spelling.encode(each), MARK.encode(each))
        return data

    count = await _rewrite(store, transaction, await chains.all_chains(transaction), without_secret)
    count += await _erase_in_names(transaction, secret)
    records = [
        (*(field and field.replace(secret, MARK) for field in fields), change)
        for change, *fields in await transaction.fetch("SELECT id, author, client, reason FROM changes")
        if any(secret in field for field in fields if field)
    ]
    await transaction.execute_many("UPDATE changes SET author = ?, client = ?, reason = ? WHERE id = ?", records)
    if records:
        await transaction.execute("UPDATE files SET author = (SELECT author FROM changes WHERE id = change)")
    plans = await transaction.fetch("SELECT tree, plan FROM pending")
    stale = [(tree,) for tree, plan in plans if json.dumps(secret)[1:-1] in plan]
    await transaction.execute_many("DELETE FROM pending WHERE tree = ?", stale)
    await _tidy(store, transaction)
    return count + len(records)


async def _erase_in_names(transaction: Transaction, secret: str) -> int:
    # In any letter case, as a key would give it away. The mark is one that no other name holds.
    pattern, mark = re.compile(re.escape(secret), re.IGNORECASE), f"erased-{secrets.token_hex(3)}"
    known = await transaction.fetch("SELECT path FROM revisions UNION SELECT other FROM revisions WHERE other <> ''")
    renamed = [(new, old) for (old,) in known if (new := pattern.sub(mark, old)) != old]
    for table in ("revisions", "files"):
        rows = [(new, paths.fold(new), old) for new, old in renamed]
        await transaction.execute_many(f"UPDATE {table} SET path = ?, key = ? WHERE path = ?", rows)
    await transaction.execute_many("UPDATE revisions SET other = ? WHERE other = ?", renamed)
    return len(renamed)


async def _tidy(store: Store, transaction: Transaction) -> None:
    """Drop the blobs and changes that no revision needs, and count the trees' sizes again."""
    needed = {blob for (blob,) in await transaction.fetch("SELECT DISTINCT blob FROM revisions")}
    touched = [chain for chain in await chains.all_chains(transaction) if not needed.issuperset(chain.bases)]
    await _rewrite(store, transaction, touched, lambda blob, data: data if blob in needed else None)
    await _drop_empty_changes(transaction)
    await transaction.execute("UPDATE trees SET bytes = (SELECT coalesce(sum(size), 0) FROM files WHERE tree = id)")


async def _drop_empty_changes(transaction: Transaction) -> None:
    # The latest stays as a bare number, by which "just after change N" is told from a change yet to come.
    unneeded = "NOT EXISTS (SELECT 1 FROM revisions WHERE change = id)"
    await transaction.execute(f"DELETE FROM changes WHERE {unneeded} AND id < (SELECT max(id) FROM changes)")
    await transaction.execute(f"UPDATE changes SET author = '', client = NULL, reason = NULL WHERE {unneeded}")
    await transaction.execute("DELETE FROM undos WHERE NOT EXISTS (SELECT 1 FROM changes WHERE id = change)")


async def _rewrite(
    store: Store,
    transaction: Transaction,
    targets: Sequence[chains.Chain],
    rewritten: Callable[[int, bytes], bytes | None],
) -> int:
    """Give blobs other bytes, or drop those for which there are none. Returns how many got other bytes."""
    altered: dict[int, tuple[int, str]] = {}
    for chain in targets:
        bases: chains.Bases[_Base] = chains.Bases(chain.bases.values())
        async for blob, old in chains.unroll(transaction, chain):
            if old is None:
                raise ShelfError("storage", "The store is damaged, so nothing was erased. Run `agentshelf check`.")
            base = bases.take(chain.bases[blob]) or _Base()
            new = rewritten(blob, old)
            table = "contents" if chain.current and chain.bases[blob] is None else "deltas"
            if new is None:
                await transaction.execute(f"DELETE FROM {table} WHERE id = ?", blob)
                bases.keep(blob, base._replace(is_as_before=False))
                continue
            if new != old:
                altered[blob] = len(new), store.version_of(new)
            if table == "contents" and new != old:
                await transaction.execute("UPDATE contents SET data = ? WHERE id = ?", new, blob)
            elif table == "deltas" and (new != old or not base.is_as_before):
                frame = deltas.pack(new, base.data)
                await transaction.execute("UPDATE deltas SET base = ?, data = ? WHERE id = ?", base.blob, frame, blob)
            if len(new) >= deltas.LEAST_BASE:
                bases.keep(blob, _Base(blob, new, is_as_before=new == old))
            else:
                bases.keep(blob, _Base(is_as_before=False))
    if altered:
        await _relabel(transaction, altered)
    return len(altered)


async def _relabel(transaction: Transaction, altered: dict[int, tuple[int, str]]) -> None:
    places = defaultdict(list)
    for blob, *place in await transaction.fetch("SELECT blob, change, tree, key FROM revisions"):
        places[blob].append(place)
    rows = [(*label, *place) for blob, label in altered.items() for place in places[blob]]
    for table in ("revisions", "files"):
        update = f"UPDATE {table} SET size = ?, version = ? WHERE change = ? AND tree = ? AND key = ?"
        await transaction.execute_many(update, rows)
