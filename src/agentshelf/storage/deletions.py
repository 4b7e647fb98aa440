"""Finding the files that history has and their tree has not."""

from agentshelf.storage.database import TREE, Reader
from agentshelf.storage.history import Revision, horizon, select


async def standing(reader: Reader, tree: str, limit: int) -> list[Revision]:
    """The last deletions of files that have not come back, newest first. Those that were pruned are left out."""
    return await select(
        reader,
        f" AND tree = {TREE} AND change > ? AND blob IS NULL AND other IS NULL AND NOT EXISTS"
        " (SELECT 1 FROM revisions AS later WHERE later.file = r.file AND later.change >= r.change"
        " AND later.blob IS NOT NULL) ORDER BY change DESC, key LIMIT ?",
        *(tree, await horizon(reader, tree), limit),
    )


async def last_seen(reader: Reader, tree: str) -> list[Revision]:
    """The latest revision of each file that history takes to be there. In a real folder, it may have gone since."""
    files = f"SELECT change, tree, key FROM files WHERE tree = {TREE}"
    return await select(reader, f" AND (change, tree, key) IN ({files}) ORDER BY key", tree)
