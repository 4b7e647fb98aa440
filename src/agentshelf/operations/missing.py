"""What to say of a file that is not there."""

import asyncio

from agentshelf import paths
from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.globs import EVERYTHING, has_magic
from agentshelf.operations.checks import check_free
from agentshelf.text.display import one_line, series

_CANDIDATES = 10_000
_LEAST_SCORE = 80


async def absence(view: View, place: Place, path: str | None = None) -> str:
    """A sentence on what became of a file that is not there."""
    path = path or place.path
    last = await view.past.latest(place)
    if last is None or last.blob is not None:
        return f"There is no file {path}."
    moved = f"moved to {view.past.place(last, last.other).path}" if last.other else "moved"
    return f"{path} was {moved if last.moved_out else 'deleted'} by {one_line(last.author)} in change {last.change}."


async def not_found(view: View, place: Place, *, or_folder: bool = False) -> ShelfError:
    """With `or_folder` the caller takes folders too, so one that is there now was made since it looked."""
    (found,) = await view.locate([place])
    path = place.path if or_folder and found.kind == "folder" else check_free(view, place, found)
    said = await absence(view, place, path)
    beside = await view.children(place.key[: place.key.rfind("/") + 1], limit=_CANDIDATES)
    known = {entry.path for entry in beside + await view.newest(EVERYTHING, limit=_CANDIDATES) if entry.time}
    known = {other for other in known if f" to {other} " not in said}
    if close := await asyncio.to_thread(_close_names, place.key, sorted(known)):
        return ShelfError("not_found", f"{said} Did you mean {series(close, last='or')}?")
    hint = "A path is not a glob. " if has_magic(path) else ""
    return ShelfError("not_found", f"{said} {hint}List the files to see what there is.")


def _close_names(key: str, known: list[str]) -> list[str]:
    from rapidfuzz import fuzz

    def stem(key: str) -> str:
        name = key.rpartition("/")[2]
        return name.rpartition(".")[0] or name

    def score(path: str) -> float:
        other = paths.fold(path)
        whole = fuzz.ratio(key, other)
        return whole + 100 if stem(other) == wanted else whole * (fuzz.ratio(wanted, stem(other)) >= 60)

    wanted = stem(key)
    ranked = sorted(((score(path), path) for path in known), key=lambda pair: -pair[0])
    return [path for points, path in ranked[:3] if points >= _LEAST_SCORE]
