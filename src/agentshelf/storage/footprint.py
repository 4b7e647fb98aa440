"""What one tree holds, and where one author has written."""

from agentshelf.storage.database import TREE, Reader, in_chunks, placeholders


async def paths_in(reader: Reader, tree: str) -> list[str]:
    """The paths of a tree's current files, in order."""
    return [path for (path,) in await reader.fetch(f"SELECT path FROM files WHERE tree = {TREE} ORDER BY key", tree)]


async def authors_in(reader: Reader, tree: str) -> set[str]:
    """Everyone who has a change in a tree's history."""
    query = f"SELECT DISTINCT author FROM changes WHERE id IN (SELECT change FROM revisions WHERE tree = {TREE})"
    return {author for (author,) in await reader.fetch(query, tree)}


async def files_written_by(reader: Reader, author: str) -> set[tuple[str, str]]:
    """The tree and the last path of each file that an author has changed."""
    query = "SELECT DISTINCT file FROM revisions WHERE change IN (SELECT id FROM changes WHERE author = ?)"
    files = [file for (file,) in await reader.fetch(query, author)]
    last_places: dict[int, tuple[str, str]] = {}
    for chunk in in_chunks(files):
        # Of the two halves of a move, the arrival comes last.
        rows = await reader.fetch(
            "SELECT file, name, path FROM revisions JOIN trees ON id = tree"
            f" WHERE file IN ({placeholders(chunk)}) ORDER BY change, blob IS NOT NULL",
            *chunk,
        )
        last_places |= {file: (tree, path) for file, tree, path in rows}
    return set(last_places.values())
