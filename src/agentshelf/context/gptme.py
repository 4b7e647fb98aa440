"""The `gptme.toml` at the top of a workspace. An agent can write it, so it chooses files and never a command."""

from dataclasses import dataclass
from functools import lru_cache

from agentshelf import paths
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.text import encoding
from agentshelf.text.display import clip, one_line, size

NAME = "gptme.toml"
_MOST_BYTES = 64 * 1024
_MOST_FILES = 100


@dataclass(frozen=True, slots=True)
class Project:
    """What a gptme.toml asks for, and notes on what in it is ignored. `files` is None if it has no such list."""

    files: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()


async def read(view: View) -> Project:
    try:
        file = await view.read(await view.place(NAME, "read"))
    except ShelfError as error:
        if error.code in ("storage", "busy"):
            raise
        if error.code == "too_large":
            return Project(notes=(error.message,))
        return Project()
    if file is None:
        return Project()
    if len(file.data) > _MOST_BYTES:
        return Project(notes=(f"{NAME} is ignored, as it is over {size(_MOST_BYTES)}.",))
    return _parse(file.data)


@lru_cache(maxsize=32)
def _parse(data: bytes) -> Project:
    import tomllib

    decoded = encoding.decode(data)
    try:
        # A binary file is made to fail as TOML, which allows no NUL.
        top = tomllib.loads(decoded.text if decoded else "\0")
    except (ValueError, RecursionError) as error:
        return Project(notes=(f"{NAME} is ignored, as it is not valid TOML: {clip(one_line(str(error)))}.",))
    # Older files have these keys at the top, and a `prompt` that is text.
    settings = top | top["prompt"] if isinstance(top.get("prompt"), dict) else top
    notes = []
    if "context_cmd" in settings:
        notes.append(f"The context_cmd in {NAME} is ignored: only the config can name a command.")
    named = settings.get("files")
    if named is None:
        return Project(notes=tuple(notes))
    if not isinstance(named, list) or not all(isinstance(name, str) for name in named):
        return Project(notes=(*notes, f'files in {NAME} is ignored. Write it as a list, such as ["MEMORY.md"].'))
    files, outside = [], []
    for name in named[:_MOST_FILES]:
        try:
            files.append(paths.parse_pattern(name))
        except ShelfError:
            outside.append(one_line(name))
    if outside:
        notes.append(f"{NAME} names files outside the workspace: {clip(', '.join(outside), 200)}.")
    if len(named) > _MOST_FILES:
        notes.append(f"Only the first {_MOST_FILES} files in {NAME} count.")
    return Project(tuple(filter(None, files)), tuple(notes))
