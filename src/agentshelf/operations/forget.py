"""Erasing, which only the store's owner does, and which cannot be undone."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial

from agentshelf import paths
from agentshelf.errors import ShelfError
from agentshelf.globs import compile_glob
from agentshelf.operations.missing import not_found
from agentshelf.store import Store, erase
from agentshelf.view import View
from agentshelf.view.access import Place


async def files_to_forget(view: View, path: str) -> list[Place]:
    """The file at a path, or the files under it, of now and of the past."""
    place = await view.place(path, "read")
    glob = compile_glob(place.path, literal=place.path.count("/") + 1, covering=True)
    found = {revision.key: view.past.place(revision) async for revision in view.past.of_glob(glob)}
    if not found:
        if await view.read(place):
            raise ShelfError("not_found", f"The store holds nothing of {place.path}. It is only on the disk.")
        raise await not_found(view, place)
    return list(found.values())


async def forget_files(store: Store, places: Sequence[Place]) -> int:
    """Erase files of one mount. Returns the number of revisions erased."""
    tree, keys = places[0].mount.tree, [paths.fold(place.inner) for place in places]
    count = await store.database.write([tree], partial(erase.erase_files, store, tree=tree, keys=keys))
    await store.database.scrub()
    return count


async def forget_text(store: Store, trees: Sequence[str], secret: str) -> int:
    """Returns the number of revisions, names and records that held it."""
    count = await store.database.write(trees, partial(erase.erase_text, store, secret=secret))
    await store.database.scrub()
    return count


async def prune(store: Store, trees: Sequence[str], before: datetime) -> int:
    """Returns the number of revisions dropped."""
    count = await store.database.write(trees, partial(erase.prune, store, trees=trees, before=before))
    await store.database.scrub()
    return count
