"""Erasing, which only the store's owner does, and which cannot be undone."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from agentshelf import paths
from agentshelf.access.draft import Draft
from agentshelf.access.rights import Place
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.operations.missing import not_found
from agentshelf.storage import erase
from agentshelf.storage.database import Transaction, from_time
from agentshelf.storage.history import ALL_CHANGES, LATEST, Revision
from agentshelf.storage.store import Store

_FINISH = "Later, `agentshelf prune --older-than 200y` clears them, and drops nothing more."


@dataclass(frozen=True, slots=True)
class Forgotten:
    """What forgetting a path erases.

    Attributes:
        places: Where the files are, or last were.
        files: Each file with the change up to which it is erased. That is its move, if it lives on elsewhere.
        moved_to: Where those that live on are.
        namesakes: How many other files have had the path, and are kept.
    """

    places: list[Place]
    files: dict[int, int]
    moved_to: list[str]
    namesakes: int


async def files_to_forget(view: View, path: str) -> Forgotten:
    """The file that is at a path, or else the last one that was. Of a folder, all that are or have been in it."""
    named = await view.past.place_of(path)
    place = Place(named.mount, named.real)
    key = paths.fold(place.inner)
    kind, on_disk = await view.all_at(place) if is_on_disk(place) else ("free", [])
    revisions = [revision async for revision in view.past.at_or_under([place], ALL_CHANGES)]
    if not revisions and not on_disk:
        view.access.check(place, "delete")
        raise await not_found(view, place)

    last_seen: dict[int, Revision] = {}
    for revision in revisions:
        for file in filter(None, (revision.file, revision.displaced)):
            last_seen.setdefault(file, revision)
    ends = {file: life[-1] for file, life in (await view.past.lives(last_seen, LATEST)).items()}
    stayed = [file for file in last_seen if f"{ends[file].key}/".startswith(f"{key}/")]
    # The one that is there now, then those that were deleted here, then those that moved away.
    ranked = sorted(last_seen, key=lambda file: (file not in stayed, file not in stayed or ends[file].blob is None))
    if kind == "file" and not (ranked and ends[ranked[0]].key == key and ends[ranked[0]].blob is not None):
        chosen = []
    elif kind != "folder" and last_seen[ranked[0]].key == key:
        chosen = ranked[:1]
    else:
        chosen = [file for file in ranked if last_seen[file].key != key]

    places = [view.past.place(last_seen[file]) for file in chosen] + on_disk
    return Forgotten(
        list({each.key: each for each in places}.values()),
        {file: LATEST if file in stayed else last_seen[file].change for file in chosen},
        [view.past.place(ends[file]).path for file in chosen if file not in stayed and ends[file].blob is not None],
        len(last_seen) - len(chosen),
    )


def is_on_disk(place: Place) -> bool:
    """Whether forgetting a file deletes it from a real folder too."""
    return bool(place.mount.writable and place.mount.folder and place.mount.folder.is_dir())


async def forget_files(view: View, forgotten: Forgotten) -> int:
    """Erase files, from a writable folder's disk too. Returns the number of revisions erased."""
    places, files = forgotten.places, dict(forgotten.files)
    mount = places[0].mount

    async def delete(draft: Draft) -> None:
        for place, file in zip(places, await draft.read_many(places), strict=True):
            if file:
                draft.remove(place, file)

    if is_on_disk(places[0]):
        change, _ = await view.change([mount], None, delete)
        if change:
            deletions, _ = await view.past.of_change(change)
            files |= {revision.file: LATEST for revision in deletions}
    return await _erase(view.store, partial(erase.erase_files, view.store, tree=mount.tree, files=files))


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
