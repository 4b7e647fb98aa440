"""Going back to a moment, and seeing what has changed since one."""

from collections import defaultdict

from agentshelf import paths
from agentshelf.access.draft import Draft, make_change
from agentshelf.access.place import Place
from agentshelf.access.rights import SHARED_PREFIX
from agentshelf.access.view import PassedOver, View
from agentshelf.config.settings import Mount, is_folder_tree
from agentshelf.errors import ShelfError
from agentshelf.globs import Glob
from agentshelf.operations import obstacles, rewrite
from agentshelf.operations.checks import check_text
from agentshelf.operations.history import place_or_glob
from agentshelf.operations.obstacles import Obstacle
from agentshelf.operations.rewrite import Rewrite
from agentshelf.records import OUTSIDE, DiffResult, FileChange, Reversal
from agentshelf.storage.commit import Lineage
from agentshelf.storage.history import ChangeOrTime, Revision, Selection
from agentshelf.storage.trees.tree import File
from agentshelf.text.display import moment as show_time


async def restore(
    view: View, path: str | None, moment: ChangeOrTime, reason: str | None, *, dry_run: bool, version: str | None = None
) -> Reversal:
    """Make the files at a path, or those of the own tree, as they were. What this replaces stays in history.

    Args:
        version: That which the one file at `path` must still have. Empty if there must be none.
    """
    check_text(reason=reason)
    own_tree = Glob("", lambda key: not key.startswith(SHARED_PREFIX))
    chosen = await place_or_glob(view, path) if path else own_tree
    mounts = _mounts(view, chosen) if path else [view.access.agent.own]
    await _record_outside_changes(view, chosen, mounts, waits=not dry_run)

    async def work(draft: Draft) -> list[FileChange]:
        if version is not None:
            if not isinstance(chosen, Place):
                raise ShelfError("conflict", f"{path} is the name of a folder too. Move that away, or copy the text.")
            file = await draft.view.read(chosen)
            if (file.version if file else "") != version:
                raise ShelfError("conflict", f"{path} has changed since you looked. Look at its history again.")
        then = await _as_they_were(draft.view, chosen, mounts, moment)
        files = dict(zip(then, await draft.read_many(list(then)), strict=True))
        rewrites, in_the_way = await rewrite.without_clashes(draft, await _rewrites(draft.view, then, files))
        in_the_way += _twins(draft.view, then, files)
        if in_the_way:
            raise obstacles.refusal(view, "Restoring", in_the_way)
        return rewrite.draft_all(draft, rewrites)

    if dry_run:
        async with view.frozen() as frozen:
            return Reversal(change=None, files=tuple(await work(Draft(frozen))))
    when = f"change {moment}" if isinstance(moment, int) else show_time(moment)
    change, files = await make_change(view, mounts, reason or f"restore to {when}", work)
    return Reversal(change=change, files=tuple(files))


async def _rewrites(view: View, then: dict[Place, Revision | None], files: dict[Place, File | None]) -> list[Rewrite]:
    """What makes each place hold what it held then. A file goes back to its path, and is not copied there."""
    wanted: dict[Place, tuple[int, bytes]] = {}
    replaceable = {place: file for place, file in files.items() if file}
    for place, revision in then.items():
        data = await view.past.bytes_of(revision)
        if place in replaceable and replaceable[place].data == data:
            del replaceable[place]
        elif revision and data is not None:
            wanted[place] = revision.file, data

    present = await view.past.present([file for file, _ in wanted.values()])
    by_path = {(place.mount.tree, paths.fold(place.real)): place for place in replaceable}
    sources = {file: by_path.get((last.tree, last.key)) for file, last in present.items()}
    rewrites = []
    for place, (file, data) in wanted.items():
        source, lineage = sources.get(file), Lineage(file)
        if file in present and source is None:
            # The file stays where it is now, so this is a copy of its old text.
            source, lineage = place if place not in sources.values() else None, Lineage()
        old = replaceable.pop(source, None) if source else None
        source = source.spelt(old.path) if source and old else None
        rewrites.append(Rewrite(source, old, source if source and source.key == place.key else place, data, lineage))
    return rewrites + [Rewrite(place.spelt(old.path), old, None) for place, old in replaceable.items()]


def _twins(view: View, then: dict[Place, Revision | None], files: dict[Place, File | None]) -> list[Obstacle]:
    """On a disk, names that differ only in spelling can be two files, which history cannot tell apart."""
    found = []
    for place, revision in then.items():
        file = files[place]
        if not place.mount.folder:
            continue
        if file and file.path != place.path:
            found.append(Obstacle("twin", place, other=place.spelt(file.path)))
        elif revision and revision.path != place.real and revision.key == paths.fold(place.real):
            found.append(Obstacle("twin", place, other=view.past.place(revision)))
    return found


async def changed_since(view: View, path: str | None, moment: ChangeOrTime) -> DiffResult:
    """How each file now differs from what it was."""
    chosen = await place_or_glob(view, path)
    mounts = _mounts(view, chosen)
    await _record_outside_changes(view, chosen, mounts, waits=False)
    then = await _as_they_were(view, chosen, mounts, moment)
    files, passed_over = [], PassedOver()
    for place in sorted(then, key=lambda place: place.key):
        try:
            old, file = await view.past.bytes_of(then[place]), await view.read(place)
        except ShelfError as error:
            if not place.mount.folder or error.code == "storage":
                raise
            passed_over[place.path] = error.code.replace("_", " ")
            continue
        new = file.data if file else None
        if old != new:
            files.append(FileChange(place.path, old, place.path, new))
    return DiffResult(files=tuple(files), notes=tuple(passed_over.notes()))


def _mounts(view: View, chosen: Place | Glob) -> list[Mount]:
    return [chosen.mount] if isinstance(chosen, Place) else [mount for mount, _, _ in view.reach(chosen)]


async def _record_outside_changes(view: View, chosen: Place | Glob, mounts: list[Mount], *, waits: bool) -> None:
    """Other programs' work on the files that history knows is part of what has changed."""
    if isinstance(chosen, Glob) and any(mount.folder for mount in mounts):
        known = {(r.tree, r.key): view.past.place(r) async for r in view.past.of_glob(chosen) if is_folder_tree(r.tree)}
        await view.record_outside_changes(list(known.values()), waits=waits)


async def _as_they_were(
    view: View, chosen: Place | Glob, mounts: list[Mount], moment: ChangeOrTime
) -> dict[Place, Revision | None]:
    """Each chosen place that may have changed since a moment, with the revision that stood there then."""
    past = view.past
    changes = {mount: await past.change_at(mount, moment) for mount in mounts}
    if isinstance(chosen, Place):
        return {chosen: await past.at(chosen, changes[chosen.mount])}
    touched: dict[Mount, dict[str, Place]] = defaultdict(dict)
    async for revision in past.of_glob(chosen, Selection(since=min(changes.values(), default=0))):
        place = past.place(revision)
        if revision.change > changes[place.mount]:
            touched[place.mount][paths.fold(place.inner)] = place
    then: dict[Place, Revision | None] = {}
    for mount, places in touched.items():
        found = await past.as_of(mount, list(places), changes[mount])
        then |= {past.place(found[key]) if key in found else place: found.get(key) for key, place in places.items()}
    return {place: r for place, r in then.items() if not await _was_saved_before(view, place, moment)}


async def _was_saved_before(view: View, place: Place, moment: ChangeOrTime) -> bool:
    """History dates another program's save by when it was noticed. The file's own times may show it to be older."""
    last = await view.past.latest(place) if place.mount.folder else None
    if last is None or last.author != OUTSIDE:
        return False
    time = await view.past.time_of(moment) if isinstance(moment, int) else moment
    if time is None:
        return False
    return await view.folder(place.mount).was_saved_before(place.real, time)
