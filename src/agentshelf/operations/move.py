"""Moving a file, or a folder with all that is in it."""

from contextlib import aclosing

from agentshelf import paths
from agentshelf.access.draft import Draft
from agentshelf.access.rights import Place
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.globs import EVERYTHING
from agentshelf.operations.checks import check_text, free_name
from agentshelf.operations.missing import not_found
from agentshelf.operations.search import files_that_match
from agentshelf.records import MoveResult
from agentshelf.search.scan import mention_of
from agentshelf.text.display import clip, series

_MENTIONS_NAMED = 10


class _MissingError(Exception):
    pass


async def move_file(view: View, path: str, to: str, reason: str | None) -> MoveResult:
    check_text(reason=reason)
    # Rights are asked for each file, as a rule such as write_file(done/*) does not cover the folder itself.
    source, target = await view.place(path, None), await view.place(to, None)
    if target.key.startswith(f"{source.key}/"):
        raise ShelfError("bad_path", f"{source.path} cannot be moved into itself. Name a place outside it.")

    async def work(draft: Draft) -> tuple[Place, bool, int]:
        kind, sources = await draft.view.all_at(source)
        if not sources:
            view.access.check(source, "delete")
            raise _MissingError
        depth = source.inner.count("/") + 1
        rests = ["".join(f"/{name}" for name in place.inner.split("/")[depth:]) for place in sources]
        if not all(view.access.may(place, "read") for place in sources):
            view.access.check(source, "delete")
            raise ShelfError("denied", f"The policy does not let you move all of {source.path}. Move its files singly.")
        real = await _destination(draft.view, source, sources[0].inner.removesuffix(rests[0]), target, rests)
        for place, old, rest in zip(sources, await draft.read_many(sources), rests, strict=True):
            if old:
                paths.parse(real.path + rest)
                draft.move(place, old, real.below(rest), old.data)
        return real, kind == "folder", len(sources)

    try:
        change, (real, is_folder, moved) = await view.change([source.mount, target.mount], reason, work)
    except _MissingError:
        raise await not_found(view, source, or_folder=True) from None
    notes = await _mentions(view, source, is_folder) if source.key != target.key else ()
    return MoveResult(path=real.path, change=change, moved=moved, notes=notes)


async def _destination(view: View, source: Place, spelt: str, target: Place, rests: list[str]) -> Place:
    """The real spelling of the new path, which must be free, or the old path with its last name spelt anew."""
    for rest in rests:
        view.access.check(target.below(rest), "add")
    if source.key == target.key:
        respelt = spelt[: spelt.rfind("/") + 1] + target.asked.rpartition("/")[2]
        if respelt != spelt:
            return Place(target.mount, respelt)
    (found,) = await view.locate([target])
    if found.kind in ("file", "folder"):
        taken = found.path if view.access.may(target, "read") else target.path
        hint = f", such as {clip(taken)}/{clip(spelt.rpartition('/')[2])}" if found.kind == "folder" else ""
        raise ShelfError("exists", f"{taken} already exists. Give a full new path that is free{hint}.")
    return target.spelt(await free_name(view, target))


async def _mentions(view: View, source: Place, is_folder: bool) -> tuple[str, ...]:
    """A note on the files whose links the move has broken. The move is made, so this must not fail."""
    found: list[str] = []
    try:
        async with aclosing(files_that_match(view, EVERYTHING, mention_of(source.inner, is_folder))) as files:
            async for path in files:
                found.append(clip(path, 300))
                if len(found) > _MENTIONS_NAMED:
                    found[-1] = "others"
                    break
    except ShelfError:
        return ("Files that mention the old path could not be looked for.",)
    return (f"The old path is still mentioned in {series(found, most=len(found))}.",) if found else ()
