"""Checking every stored hash, and that the tables agree."""

from collections.abc import Callable

from agentshelf.reports import CheckReport
from agentshelf.storage import chains
from agentshelf.storage.database import Reader
from agentshelf.storage.sqlite.rescue import notes_on_rescues
from agentshelf.storage.store import Store

# Each finds the name of a tree and, where there is one, a path. None has NOT IN, which PostgreSQL makes quadratic.
_DISAGREEMENTS = {
    "its recorded size is not the sum of its files": (
        "SELECT name, '' FROM trees WHERE bytes <> (SELECT coalesce(sum(size), 0) FROM files WHERE tree = trees.id)"
    ),
    "its content is missing": (
        "SELECT name, path FROM files JOIN trees ON trees.id = tree"
        " WHERE NOT EXISTS (SELECT 1 FROM contents WHERE contents.id = blob)"
    ),
    "it is not what its history ends with": (
        "SELECT name, path FROM files AS f JOIN trees ON trees.id = tree WHERE NOT EXISTS (SELECT 1 FROM revisions AS r"
        " WHERE (r.change, r.tree, r.key, r.blob, r.size, r.version, r.file)"
        " = (f.change, f.tree, f.key, f.blob, f.size, f.version, f.file))"
        " OR change <> (SELECT max(change) FROM revisions AS r WHERE r.tree = f.tree AND r.key = f.key)"
    ),
    "it is missing, though history does not delete it": (
        "SELECT name, path FROM revisions AS r JOIN trees ON trees.id = tree WHERE blob IS NOT NULL"
        " AND change = (SELECT max(change) FROM revisions AS l WHERE l.tree = r.tree AND l.key = r.key)"
        " AND NOT EXISTS (SELECT 1 FROM files AS f WHERE f.tree = r.tree AND f.key = r.key)"
    ),
    "history takes it for another file too": (
        "SELECT name, path FROM files JOIN trees ON trees.id = tree"
        " WHERE file IN (SELECT file FROM files GROUP BY file HAVING count(*) > 1)"
    ),
    "the record of one of its changes is missing": (
        "SELECT DISTINCT name, path FROM revisions JOIN trees ON trees.id = tree"
        " WHERE NOT EXISTS (SELECT 1 FROM changes WHERE changes.id = change)"
    ),
}


async def check(store: Store, report: CheckReport, progress: Callable[[int], object]) -> None:
    """Check one moment of a store that may be in use, and fill in the report. Raises if it cannot be read at all."""
    report.damage += await store.database.damage()
    if store.is_stand_in:
        report.notes.append("There is no store there yet. The first use makes it.")
    if store.own_files:
        report.notes += notes_on_rescues(store.own_files[0])
    async with store.database.snapshot() as reader:
        ((report.files,),) = await reader.fetch("SELECT count(*) FROM files")
        for problem, query in _DISAGREEMENTS.items():
            report.damage += [f"{_name(tree, path)}: {problem}." for tree, path in await reader.fetch(query)]
        found = await _hash_blobs(store, reader, progress)
        for tree, path, change, blob, size, version in await reader.fetch(
            "SELECT name, path, change, blob, size, version FROM revisions JOIN trees ON trees.id = tree"
        ):
            report.revisions += 1
            if blob is not None and found.get(blob) != (size, version):
                report.damage.append(f"{_name(tree, path)}: its bytes at change {change} are damaged.")


def _name(tree: str, path: str) -> str:
    return f"{path} in the tree {tree}" if path else f"The tree {tree}"


async def _hash_blobs(store: Store, reader: Reader, progress: Callable[[int], object]) -> dict[int, tuple[int, str]]:
    """The size and version of every blob that can be rebuilt."""
    found: dict[int, tuple[int, str]] = {}
    for chain in await chains.all_chains(reader):
        async for blob, data in chains.unroll(reader, chain):
            if data is not None:
                found[blob] = len(data), store.version_of(data)
        progress(len(found))
    return found
