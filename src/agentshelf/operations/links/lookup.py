"""Finding the files that some links may mean, without listing the whole workspace. Only readable ones are found."""

import posixpath
from collections.abc import Collection, Iterable
from contextlib import suppress

from agentshelf import paths
from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.globs import Glob, Sketch
from agentshelf.operations.links.resolver import Reference, Resolver
from agentshelf.operations.listing import NO_LIMIT


async def targets_of(view: View, references: Collection[Reference]) -> dict[Reference, str]:
    """The path that each link leads to, for those that lead anywhere."""
    resolver = Resolver()
    await add_direct_targets(view, resolver, references)
    unresolved = [each for each in references if not each.is_explicit and not resolver.resolve_directly(each)]
    await add_files_called(view, resolver, file_names_of(unresolved))
    targets = {reference: resolver.resolve(reference) for reference in references}
    return {reference: target.path for reference, target in targets.items() if target}


def file_names_of(references: Iterable[Reference]) -> set[str]:
    """The folded last names that the targets of these links may have."""
    return {paths.fold(posixpath.basename(each.name)) + ending for each in references for ending in each.endings}


async def add_files_called(view: View, resolver: Resolver, names: set[str]) -> None:
    """Tell the resolver of every listed file that has one of these folded last names."""
    if not names:
        return
    sketch = Sketch.holding(_common_start(names))
    called = Glob("", lambda key: key.rpartition("/")[2] in names, sketch, with_excluded=True, for_links=True)
    for entry in await view.newest(called, limit=NO_LIMIT):
        resolver.add_file(entry.path)


def _common_start(names: set[str]) -> str:
    start, last = min(names), max(names)
    while not last.startswith(start):
        start = start[:-1]
    return start


async def add_direct_targets(view: View, resolver: Resolver, references: Collection[Reference]) -> None:
    """Tell the resolver what is at the paths that links spell out. That may be a folder, or a file that is ignored."""
    for ending in ("", ".md"):
        unresolved = {each.direct_path for each in references if not resolver.resolve_directly(each)}
        for place in await _readable_places(view, [path + ending for path in unresolved if path]):
            with suppress(ShelfError):
                (found,) = await view.locate([place])
                if found.kind == "file":
                    resolver.add_file(found.path)
                elif found.kind == "folder" and await view.is_folder(found.path):
                    resolver.folders[place.key] = found.path


async def _readable_places(view: View, wanted: list[str]) -> list[Place]:
    places = []
    for path in wanted:
        with suppress(ShelfError):
            places.append(await view.place(path, "read"))
    return places
