"""Erasing, which only the store's owner does, and which cannot be undone."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime
from functools import partial

from agentshelf import paths
from agentshelf.errors import ShelfError
from agentshelf.globs import compile_glob
from agentshelf.operations.missing import not_found
from agentshelf.store import Store, erase
from agentshelf.store.database import Transaction, from_time
from agentshelf.view import View
from agentshelf.view.access import Place
from agentshelf.view.draft import Draft

_FINISH = "Later, `agentshelf prune --older-than 200y` clears them, and drops nothing more."


async def files_to_forget(view: View, path: str) -> list[Place]:
    """The file at a path, or the files under it, of now and of the past."""
    named = await view.past.place_of(path)
    place = Place(named.mount, named.real)
    glob = compile_glob(place.path, literal=place.path.count("/") + 1, covering=True)
    found = {view.past.place(revision).key: view.past.place(revision) async for revision in view.past.of_glob(glob)}
    if is_on_disk(place):
        found |= {there.key: there for there in (await view.all_at(place))[1]}
    if not found:
        view.access.check(place, "delete")
        raise await not_found(view, place)
    return list(found.values())


def is_on_disk(place: Place) -> bool:
    """Whether forgetting a file deletes it from a real folder too."""
    return bool(place.mount.writable and place.mount.folder and place.mount.folder.is_dir())


async def forget_files(view: View, places: Sequence[Place]) -> int:
    """Erase files of one mount, from a writable folder's disk too. Returns the number of revisions erased."""
    mount, store = places[0].mount, view.store

    async def delete(draft: Draft) -> None:
        for place, file in zip(places, await draft.read_many(places), strict=True):
            if file:
                draft.remove(place, file)

    if is_on_disk(places[0]):
        await view.change([mount], None, delete)
    keys = [paths.fold(place.inner) for place in places]
    return await _erase(store, partial(erase.erase_files, store, tree=mount.tree, keys=keys))


async def forget_text(store: Store, secret: str) -> int:
    """Returns the number of revisions, names and records that held it."""
    return await _erase(store, partial(erase.erase_text, store, secret=secret))


async def prune(store: Store, trees: Sequence[str], before: datetime) -> int:
    """Returns the number of revisions dropped."""
    return await _erase(store, partial(erase.prune, store, trees=trees, before=before))


async def _erase(store: Store, work: Callable[[Transaction], Awaitable[int]]) -> int:
    """Rewrite history, then clear its traces from the index and the disk."""

    async def dated(transaction: Transaction) -> int:
        await transaction.execute("UPDATE shelf SET erased = ?", from_time(datetime.now(UTC)))
        return await work(transaction)

    # Before as well, so that a process which dies after the commit has not left the words behind.
    await store.indexer.discard()
    count = await store.database.write(None, dated)
    try:
        try:
            await store.indexer.discard()
        finally:
            await store.database.scrub()
    except ShelfError as error:
        raise ShelfError(error.code, f"It is erased, but traces stay on the disk. {error.message} {_FINISH}") from error
    return count
