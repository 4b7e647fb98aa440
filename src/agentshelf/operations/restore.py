"""Going back to a moment, and seeing what has changed since one."""

from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import timedelta

from agentshelf import paths
from agentshelf.config.settings import Mount, is_folder_tree
from agentshelf.errors import ShelfError
from agentshelf.globs import Glob, compile_glob
from agentshelf.operations.checks import check_text
from agentshelf.operations.history import choose
from agentshelf.operations.rework import Held, Outcome, Rework
from agentshelf.operations.undo import Reversal
from agentshelf.records import OUTSIDE
from agentshelf.store.history import Moment, Revision, Selection
from agentshelf.text.display import moment as show_time
from agentshelf.view import View
from agentshelf.view.access import SHARED_PREFIX, Place
from agentshelf.view.draft import Draft

# Some disks keep times to two seconds.
_CLOCK_SLACK = timedelta(seconds=2)


async def restore(
    view: View, path: str | None, moment: Moment, reason: str | None, *, dry_run: bool, version: str | None = None
) -> Reversal:
    """Make the files at a path, or those of the own tree, as they were. What this replaces stays in history.

    Args:
        version: That which the one file at `path` must still have. Empty if there must be none.
    """
    check_text(reason=reason)
    own_tree = Glob("", lambda key: not key.startswith(SHARED_PREFIX))
    chosen = await choose(view, path) if path else own_tree
    mounts = _mounts(view, chosen) if path else [view.access.agent.own]
    await _catch_up(view, chosen, mounts)

    async def work(draft: Draft) -> list[Outcome]:
        if version is not None:
            if not isinstance(chosen, Place):
                raise ShelfError("conflict", f"{path} is the name of a folder too. Move that away, or copy the text.")
            file = await draft.view.read(chosen)
            if (file.version if file else "") != version:
                raise ShelfError("conflict", f"{path} has changed since you looked. Look at its history again.")
        rework, then = Rework(draft), await _as_they_were(draft.view, chosen, mounts, moment)
        await rework.load(then)
        for place, revision in then.items():
            if (
                revision
                and place.mount.folder
                and revision.path != place.real
                and revision.key == paths.fold(place.real)
            ):
                rework.mistakable(place.path, view.past.place(revision).path)
            data = await draft.view.past.bytes_of(revision)
            rework.set(place, None if data is None else Held(place, data))
        outcomes = await rework.finish("Restoring")
        if dry_run:
            draft.steps.clear()
        return outcomes

    when = f"change {moment}" if isinstance(moment, int) else show_time(moment)
    return Reversal(*await view.change(mounts, reason or f"restore to {when}", work))


async def changed_since(view: View, path: str | None, moment: Moment) -> AsyncIterator[Outcome]:
    """How each file now differs from what it was."""
    chosen = await choose(view, path)
    await _catch_up(view, chosen, mounts := _mounts(view, chosen))
    then = await _as_they_were(view, chosen, mounts, moment)
    for place in sorted(then, key=lambda place: place.key):
        try:
            old, file = await view.past.bytes_of(then[place]), await view.read(place)
        except ShelfError as error:
            if view.passed_over is None or not place.mount.folder or error.code == "storage":
                raise
            view.passed_over[place.path] = error.code.replace("_", " ")
            continue
        if old != (new := file and file.data):
            yield Outcome(place.path, old, place.path, new)


def _mounts(view: View, chosen: Place | Glob) -> list[Mount]:
    return [chosen.mount] if isinstance(chosen, Place) else [mount for mount, _, _ in view.reach(chosen)]


async def _catch_up(view: View, chosen: Place | Glob, mounts: list[Mount]) -> None:
    """Other programs' work on the files that history knows is part of what has changed."""
    if isinstance(chosen, Glob) and any(mount.folder for mount in mounts):
        known = {(r.tree, r.key): view.past.place(r) async for r in view.past.of_glob(chosen) if is_folder_tree(r.tree)}
        await view.catch_up(list(known.values()))


async def _as_they_were(
    view: View, chosen: Place | Glob, mounts: list[Mount], moment: Moment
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


async def _was_saved_before(view: View, place: Place, moment: Moment) -> bool:
    """History dates another program's save by when it was noticed. The file's own time may show it to be older."""
    last = await anext(view.past.of_file(place), None) if place.mount.folder else None
    if last is None or last.author != OUTSIDE:
        return False
    time = await view.past.time_of(moment) if isinstance(moment, int) else moment
    with suppress(ShelfError):
        itself = compile_glob(place.path, literal=place.path.count("/") + 1)
        return any(time and e.time and e.time < time - _CLOCK_SLACK for e in await view.newest(itself, limit=1))
    return False
