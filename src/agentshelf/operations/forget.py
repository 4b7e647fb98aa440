"""Erasing, which only the store's owner does, and which cannot be undone."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import TypeVar

from agentshelf import paths
from agentshelf.access.draft import Draft, make_change
from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.operations.checks import check_text
from agentshelf.operations.missing import not_found
from agentshelf.records import ForgetResult
from agentshelf.storage import erase
from agentshelf.storage.database import Transaction
from agentshelf.storage.history import ALL_CHANGES, LATEST, Revision
from agentshelf.storage.store import Store
from agentshelf.text.display import counted, series

T = TypeVar("T")

OUT_OF_REACH = "Backups and exports keep what they hold."
_WHICH_FILE = (
    "This path has had several files, and the one that is there now will go."
    " To erase an earlier one, move this one away first."
)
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


async def forget_path(view: View, path: str, confirm: Callable[[str], object] | None) -> ForgetResult:
    """Erase a file or folder. `confirm` is first asked a question that names what will go, and may raise."""
    forgotten = await files_to_forget(view, path)
    names = [place.path for place in forgotten.places]
    if confirm:
        disk_too = " and from the disk" if _is_on_disk(forgotten.places[0]) else ""
        question = f"Erase {series(names, most=3)} from all history{disk_too}?"
        if forgotten.namesakes and await view.past.present(list(forgotten.files)) and not forgotten.moved_to:
            question = f"{_WHICH_FILE} {question}"
        confirm(question)
    in_other_trees = await _other_ends_of_moves(view, forgotten.files)
    count = await forget_files(view, forgotten)
    notes = []
    if forgotten.moved_to:
        notes.append(f"What was moved to {series(forgotten.moved_to, most=3)} is still there.")
    if in_other_trees:
        names_there = series(in_other_trees, most=3)
        notes.append(f"A move between mounts left the same text in the history of {names_there}. Forget that too.")
    if forgotten.namesakes:
        others = counted(forgotten.namesakes, "other file")
        notes.append(
            f"The past of {others} that had this path is kept. Look at its log, and run this again for the next one."
        )
    return ForgetResult(paths=tuple(names), count=count, notes=(*notes, OUT_OF_REACH))


async def _other_ends_of_moves(view: View, files: Collection[int]) -> list[str]:
    """The last paths of the files in other trees that these came from or became. Each tree keeps its own past."""
    if len(view.access.agent.mounts) == 1:
        return []
    versions: dict[int, set[str | None]] = defaultdict(set)
    trees = set()
    for life in (await view.past.lives(files, 0)).values():
        trees.add(life[0].tree)
        for before, after in zip([None, *life], life, strict=False):
            if before is None or before.blob is None:
                versions[after.change].add(after.version)
            elif after.blob is None:
                versions[after.change].add(before.version)
    others: set[int] = set()
    for change, moved in versions.items():
        # A change that was pruned has no other end left to tell of.
        with suppress(ShelfError):
            revisions, _ = await view.past.of_change(change)
            if any(revision.tree not in trees for revision in revisions):
                sides = [side for effect in await view.past.effects(change) for side in effect.sides]
                others |= {side.file for side in sides if side.tree not in trees and side.version in moved}
    return sorted({view.past.place(life[-1]).path for life in (await view.past.lives(others, LATEST)).values()})


async def files_to_forget(view: View, path: str) -> Forgotten:
    """The file that is at a path, or else the last one that was. Of a folder, all that are or have been in it."""
    named = await view.past.place_of(path)
    place = Place(named.mount, named.real)
    key = paths.fold(place.inner)
    kind, on_disk = await view.files_at(place) if _is_on_disk(place) else ("free", [])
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


def _is_on_disk(place: Place) -> bool:
    """Whether forgetting a file deletes it from a real folder too."""
    return bool(place.mount.writable and place.mount.folder and not place.mount.is_missing)


async def forget_files(view: View, forgotten: Forgotten) -> int:
    """Erase files, from a writable folder's disk too. Returns the number of revisions erased."""
    places, files = forgotten.places, dict(forgotten.files)
    mount = places[0].mount

    async def delete(draft: Draft) -> None:
        for place, file in zip(places, await draft.read_many(places), strict=True):
            if file:
                draft.remove(place, file)

    if _is_on_disk(places[0]):
        change, _ = await make_change(view, [mount], None, delete)
        if change:
            deletions, _ = await view.past.of_change(change)
            files |= {revision.file: LATEST for revision in deletions}
    return await erase_for_good(view, partial(erase.erase_files, tree=mount.tree, files=files))


async def forget_text(view: View, secret: str, confirm: Callable[[str], object] | None) -> ForgetResult:
    """Erase a text from the whole store, which `view` is the view of."""
    check_text(text=secret)
    erase.check_secret(secret)
    if confirm:
        confirm(f"Put {erase.MARK} in place of that text in every file, revision, name and reason?")
    count = await erase_for_good(view, partial(erase.erase_text, secret=secret))
    has_folders = any(mount.folder for mount in view.access.agent.mounts)
    return ForgetResult(count=count, notes=(f"{OUT_OF_REACH} So do real folders." if has_folders else OUT_OF_REACH,))


async def prune(view: View, before: datetime) -> int:
    """Drop the old history of every tree in a view. Returns the number of revisions dropped."""
    trees = [mount.tree for mount in view.access.agent.mounts]
    return await erase_for_good(view, partial(erase.prune, trees=trees, before=before))


async def erase_for_good(view: View, rewrite: Callable[[Store, Transaction], Awaitable[T]]) -> T:
    """Rewrite history, then clear its traces from the index, the vectors, the documents' texts and the disk."""
    store = view.store
    # Before as well, so that a process which dies after the commit has not left the words behind.
    await view.indexer.discard()
    await view.indexer.documents.erase()
    async with store.database.transaction(None) as transaction:
        await erase.note_erasure(transaction)
        erased = await rewrite(store, transaction)
    try:
        # Each is done even if one before it fails. The last to be pushed runs first.
        async with AsyncExitStack() as clearing:
            clearing.push_async_callback(store.database.scrub)
            clearing.push_async_callback(view.indexer.embedder.store.erase)
            clearing.push_async_callback(view.indexer.documents.erase)
            clearing.push_async_callback(view.indexer.discard)
    except ShelfError as error:
        raise ShelfError(error.code, f"It is erased, but traces stay on the disk. {error.message} {_FINISH}") from error
    return erased
