"""The files that the config puts in the block."""

from dataclasses import dataclass, field

from agentshelf import paths
from agentshelf.context.parts import FilePart
from agentshelf.globs import Glob, has_magic
from agentshelf.offload import offload
from agentshelf.trees import File
from agentshelf.view import View


@dataclass(slots=True)
class ContextFiles:
    """`parts` are in the config's order. `overflow` is whether globs match more than could ever be shown."""

    parts: dict[str, FilePart] = field(default_factory=dict)
    named: set[str] = field(default_factory=set)
    unwritten: list[str] = field(default_factory=list)
    overflow: bool = False


async def gather(view: View, max_bytes: int) -> ContextFiles:
    found = ContextFiles()
    for pattern in view.access.agent.context.files:
        place = None if has_magic(pattern) else view.access.mount_of(pattern)
        if place and place.inner and view.access.may(place, "read"):
            if file := await view.read(place):
                found.named.add(place.key)
                found.parts.setdefault(place.key, await _part(view, file))
                continue
            if not await view.is_folder(pattern):
                found.unwritten += [] if place.path in found.unwritten else [place.path]
                continue
        await _add_matches(view, await view.glob(pattern, covering=await view.is_folder(pattern)), found, max_bytes)
    return found


async def is_among(view: View, path: str) -> bool:
    """Whether the config may put this file in the block. It is quick, as every write asks."""
    for pattern in view.access.agent.context.files:
        if (await view.glob(pattern, covering=True)).matches(paths.fold(path)):
            return True
    return False


async def _add_matches(view: View, glob: Glob, found: ContextFiles, max_bytes: int) -> None:
    room = max_bytes - sum(part.floor for part in found.parts.values())
    async for files in view.walk(Glob(glob.prefix, lambda key: glob.matches(key) and key not in found.parts)):
        for file in files:
            if room < 0:
                found.overflow = True
                return
            part = found.parts[paths.fold(file.path)] = await _part(view, file)
            room -= part.floor


async def _part(view: View, file: File) -> FilePart:
    place = view.access.mount_of(file.path)
    rewritable = place is not None and view.access.may(place, "change") and "write_file" in view.access.tools
    return await offload(len(file.data), lambda: FilePart(file, rewritable=rewritable))
