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
_MOST_LISTED = 100


@dataclass(frozen=True, slots=True)
class Settings:
    """What a gptme.toml asks for, and notes on what in it is ignored. `files` is None if it has no such list.

    `lesson_folders` are the folded prefixes of the folders in `[lessons] dirs`.
    """

    files: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()
    lesson_folders: tuple[str, ...] = ()


async def read(view: View) -> Settings:
    try:
        file = await view.read_path(NAME)
    except ShelfError as error:
        if error.code in ("storage", "busy"):
            raise
        if error.code == "too_large":
            return Settings(notes=(error.message,))
        return Settings()
    if file is None:
        return Settings()
    if len(file.data) > _MOST_BYTES:
        return Settings(notes=(f"{NAME} is ignored, as it is over {size(_MOST_BYTES)}.",))
    return _parse(file.data)


@lru_cache(maxsize=32)
def _parse(data: bytes) -> Settings:
    import tomllib

    decoded = encoding.decode(data)
    try:
        # A binary file is made to fail as TOML, which allows no NUL.
        top = tomllib.loads(decoded.text if decoded else "\0")
    except (ValueError, RecursionError) as error:
        return Settings(notes=(f"{NAME} is ignored, as it is not valid TOML: {clip(one_line(str(error)))}.",))
    # Older files have these keys at the top, and a `prompt` that is text.
    settings = top | top["prompt"] if isinstance(top.get("prompt"), dict) else top
    notes = []
    if "context_cmd" in settings:
        notes.append(f"The context_cmd in {NAME} is ignored: only the config can name a command.")
    files = _read_paths(settings.get("files"), "files", '["MEMORY.md"]', notes)
    lessons = top.get("lessons")
    folders = _read_paths(lessons.get("dirs"), "dirs", '["lessons"]', notes) if isinstance(lessons, dict) else None
    return Settings(files, tuple(notes), tuple(f"{paths.fold(folder)}/" for folder in folders or ()))


def _read_paths(named: object, key: str, example: str, notes: list[str]) -> tuple[str, ...] | None:
    """The paths in the list `key`, or None if it is no list. What is ignored is added to `notes`."""
    if named is None:
        return None
    if not isinstance(named, list) or not all(isinstance(name, str) for name in named):
        notes.append(f"{key} in {NAME} is ignored. Write it as a list, such as {example}.")
        return None
    inside, outside = [], []
    for name in named[:_MOST_LISTED]:
        try:
            inside.append(paths.parse_pattern(name))
        except ShelfError:
            outside.append(one_line(name))
    if outside:
        notes.append(f"{NAME} names {key} outside the workspace: {clip(', '.join(outside), 200)}.")
    if len(named) > _MOST_LISTED:
        notes.append(f"Only the first {_MOST_LISTED} {key} in {NAME} count.")
    return tuple(filter(None, inside))
