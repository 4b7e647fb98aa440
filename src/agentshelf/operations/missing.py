"""What to say of a file that is not there."""

import asyncio

from agentshelf import paths
from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.globs import has_magic
from agentshelf.operations.checks import check_free
from agentshelf.storage.history import Revision
from agentshelf.text.display import one_line, series

# How many names are looked at: in the mount that the caller seems to mean, and in all the others together.
_NAMES_NEARBY = 5000
_NAMES_ELSEWHERE = 1000
_LEAST_SCORE = 80


async def absence(view: View, place: Place) -> str:
    """A sentence on what became of a file that is not there."""
    return _describe(view, place.path, await view.past.latest(place))


def _describe(view: View, path: str, last: Revision | None) -> str:
    if last is None or last.blob is not None:
        return f"There is no file {path}."
    moved_to = _moved_to(view, last)
    if moved_to:
        what = f"moved to {moved_to}"
    elif last.moved_out:
        what = "moved"
    else:
        what = "deleted"
    return f"{path} was {what} by {one_line(last.author)} in change {last.change}."


def _moved_to(view: View, last: Revision | None) -> str | None:
    """Where a revision moved its file, if it did and the caller may know."""
    if last and last.moved_out and last.other:
        return view.past.place(last, last.other).path
    return None


async def not_found(view: View, place: Place, *, or_folder: bool = False) -> ShelfError:
    """The error for a missing file. It says what became of the file, and offers names that are like it.

    With `or_folder` the caller takes folders too, so one that is there now was made since it looked.
    """
    (found,) = await view.locate([place])
    is_a_new_folder = or_folder and found.kind == "folder"
    path = place.path if is_a_new_folder else check_free(view, place, found)
    last = await view.past.latest(place)
    said = _describe(view, path, last)
    # The path that the file moved to has been named already.
    known = await _candidates(view, place) - {_moved_to(view, last)}
    close = await asyncio.to_thread(_close_names, place.key, sorted(known))
    if close:
        return ShelfError("not_found", f"{said} Did you mean {series(close, last='or')}?")
    hint = "A path is not a glob. " if has_magic(path) else ""
    return ShelfError("not_found", f"{said} {hint}List the files to see what there is.")


async def _candidates(view: View, place: Place) -> set[str]:
    """Paths that the caller may have meant. However large the mounts are, only so many names are looked at."""
    folder = paths.fold(place.inner[: place.inner.rfind("/") + 1])
    mounts = view.access.visible_mounts()
    # A caller who leaves out `shared/` means that mount.
    top = place.key.partition("/")[0]
    nearby = [mount for mount in mounts if mount == place.mount or paths.fold(mount.name) == top]
    found = set()
    for mount in mounts:
        most = _NAMES_NEARBY if mount in nearby else max(1, _NAMES_ELSEWHERE // (len(mounts) - len(nearby)))
        found.update(await view.some_paths(mount, "", most))
        if folder and mount == place.mount:
            found.update(await view.some_paths(mount, folder, most))
    return found


def _close_names(key: str, known: list[str]) -> list[str]:
    """Up to three of the `known` paths that are most like `key`."""
    from rapidfuzz import fuzz

    def stem(key: str) -> str:
        name = key.rpartition("/")[2]
        return name.rpartition(".")[0] or name

    def score(path: str) -> float:
        other = paths.fold(path)
        whole = fuzz.ratio(key, other)
        if stem(other) == wanted:
            return whole + 100
        if fuzz.ratio(wanted, stem(other)) < 60:
            return 0
        return whole

    wanted = stem(key)
    ranked = sorted(((score(path), path) for path in known), key=lambda pair: -pair[0])
    return [path for points, path in ranked[:3] if points >= _LEAST_SCORE]
