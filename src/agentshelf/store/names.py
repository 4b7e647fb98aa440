"""What a path means in a stored tree, whose folders exist only as the starts of its files' keys."""

from dataclasses import dataclass
from typing import Literal

from agentshelf import paths
from agentshelf.store.database import TREE, Reader, placeholders


@dataclass(frozen=True, slots=True)
class Location:
    """What is at a path, and its real spelling. For `under a file`, the path is that file's."""

    kind: Literal["file", "folder", "under a file", "free"]
    path: str


async def locate(reader: Reader, tree: str, path: str) -> Location:
    key = paths.fold(path)
    above = [*paths.parents(key), key]
    # The keys of a folder are neighbours. So if any folder of this path exists, a neighbour of the path is in it.
    rows = await reader.fetch(
        f"SELECT key, path FROM files WHERE tree = {TREE} AND key IN ({placeholders(above)}) UNION ALL"
        f" SELECT * FROM (SELECT key, path FROM files WHERE tree = {TREE} AND key < ? ORDER BY key DESC LIMIT 1) AS a"
        " UNION ALL"
        f" SELECT * FROM (SELECT key, path FROM files WHERE tree = {TREE} AND key > ? ORDER BY key LIMIT 1) AS b",
        *(tree, *above, tree, f"{key}/", tree, f"{key}/"),
    )
    segments = path.split("/")
    for found, real in rows:
        if found in above:
            return Location("file" if found == key else "under a file", real)
        shared = sum(found.startswith(f"{folder}/") for folder in above)
        segments[:shared] = real.split("/")[:shared]
    is_folder = any(found.startswith(f"{key}/") for found, _ in rows)
    return Location("folder" if is_folder else "free", "/".join(segments))
