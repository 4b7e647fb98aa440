"""The files that are always in the block: those that the config or a gptme.toml names, and a project's memory."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from agentshelf import paths
from agentshelf.access.view import View
from agentshelf.context import gptme, inventory, project
from agentshelf.context.parts import FilePart
from agentshelf.errors import MissingFolderError, ShelfError
from agentshelf.globs import Glob, has_magic
from agentshelf.offload import offload
from agentshelf.storage.trees.tree import File

_MEMORY = "MEMORY.md"


@dataclass(slots=True)
class ContextFiles:
    """The files that go in the block, and what stood in the way of others.

    `parts` are by key, in the config's order. `named` has the keys of those given by path, and not by a glob.
    `unwritten` has the paths that are given but do not exist. `problems` say why some files cannot be read.
    `of_project` has the keys of the project's memory files.
    `unread` has the globs that match more than could ever be shown. `lesson_folders` are the gptme.toml's.
    """

    parts: dict[str, FilePart] = field(default_factory=dict)
    named: set[str] = field(default_factory=set)
    unwritten: list[str] = field(default_factory=list)
    problems: dict[str, None] = field(default_factory=dict)
    of_project: set[str] = field(default_factory=set)
    unread: list[Glob] = field(default_factory=list)
    lesson_folders: tuple[str, ...] = ()


async def gather(view: View, max_bytes: int) -> ContextFiles:
    """Read the context files. Globs are followed only as far as a block of `max_bytes` could show."""
    settings = await gptme.read(view)
    found = ContextFiles(problems=dict.fromkeys(settings.notes), lesson_folders=settings.lesson_folders)
    for pattern in _patterns(view, settings):
        with _noting_problems(found):
            await _add(view, pattern, found, max_bytes)
    for path in _memories_of_project(view):
        # The block's list of mounts says that a folder is missing.
        with _noting_problems(found), suppress(MissingFolderError):
            await _add_memory(view, path, found)
    places = [view.access.mount_of(part.path) for part in found.parts.values()]
    await view.record_outside_changes([place for place in places if place])
    return found


async def count_unread(view: View, found: ContextFiles) -> int:
    """How many more files the globs match than were read."""
    if not found.unread:
        return 0
    unread = (key for key in await inventory.all_keys(view) if key not in found.parts)
    return sum(1 for key in unread if any(glob.matches(key) for glob in found.unread))


async def is_among(view: View, path: str, settings: gptme.Settings) -> bool:
    """Whether this is a context file. It is quick, as every write asks."""
    place = view.access.mount_of(path)
    if not place or not view.access.may(place, "read"):
        return False
    key = paths.fold(path)
    if key in map(paths.fold, _memories_of_project(view)):
        return True
    for pattern in _patterns(view, settings):
        # The block reports a pattern that is bad. It must not hide those after it.
        with suppress(ShelfError):
            if f"{key}/".startswith(f"{paths.fold(pattern)}/"):
                return True
            if has_magic(pattern) and (await view.glob(pattern)).matches(key):
                return True
    return False


@contextmanager
def _noting_problems(found: ContextFiles) -> Iterator[None]:
    try:
        yield
    except ShelfError as error:
        if error.code != "denied":
            found.problems[error.message] = None


def _memories_of_project(view: View) -> list[str]:
    return [folder + _MEMORY for folder in project.folders(view.access)]


async def _add_memory(view: View, path: str, found: ContextFiles) -> None:
    """Add one mount's memory of the project. A team need not keep one, so only the agent's own counts as unwritten."""
    place = await view.place(path, "read")
    file = await view.read(place)
    if file:
        found.named.add(place.key)
        found.of_project.add(place.key)
        found.parts[place.key] = await _part(view, file)
    elif not place.mount.name and path not in found.unwritten:
        found.unwritten.append(path)


def _patterns(view: View, settings: gptme.Settings) -> tuple[str, ...]:
    if view.access.agent.context.files is not None:
        return view.access.agent.context.files
    if settings.files is not None:
        return settings.files
    return (_MEMORY,)


async def _add(view: View, pattern: str, found: ContextFiles, max_bytes: int) -> None:
    """Add to `found` the file, the folder's files or the glob's matches that `pattern` names."""
    place = None if has_magic(pattern) else view.access.mount_of(pattern)
    if place and place.inner and view.access.may(place, "read"):
        file = await view.read_path(pattern)
        if file:
            found.named.add(place.key)
            found.parts.setdefault(place.key, await _part(view, file))
            return
        if not await view.is_folder(pattern):
            if place.path not in found.unwritten:
                found.unwritten.append(place.path)
            return
    glob = await view.glob(pattern, covering=await view.is_folder(pattern))
    room = max_bytes - sum(part.min_size for part in found.parts.values())
    async for files in view.walk(Glob(glob.prefix, lambda key: glob.matches(key) and key not in found.parts)):
        for path, data in files:
            if room < 0:
                found.unread.append(glob)
                return
            part = await _part(view, File(path, data, view.store.version_of(data)))
            found.parts[paths.fold(path)] = part
            room -= part.min_size


def is_rewritable(view: View, path: str) -> bool:
    """Whether the agent has the right and the tool to replace this file."""
    place = view.access.mount_of(path)
    return place is not None and view.access.may(place, "change") and "write_file" in view.access.tools


async def _part(view: View, file: File) -> FilePart:
    return await offload(len(file.data), lambda: FilePart(file, rewritable=is_rewritable(view, file.path)))
