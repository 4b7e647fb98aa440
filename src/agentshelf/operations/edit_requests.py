"""The edits that a caller asks for: one, or a list of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from agentshelf.errors import ShelfError
from agentshelf.text.display import clip

MOST_EDITS = 100
_KEYS = ("old", "new", "all", "path")


@dataclass(frozen=True, slots=True)
class Edit:
    """Put `new` in the one place of a file that holds `old`, or in `all` of them."""

    path: str
    old: str
    new: str
    all: bool = False


def single(path: str | None, old: str | None, new: str | None, everywhere: bool) -> Edit:
    if path is not None and old is not None and new is not None:
        return Edit(path, old, new, bool(everywhere))
    missing = [name for name, value in (("path", path), ("old", old), ("new", new)) if value is None]
    raise ShelfError("bad_argument", " ".join(f"{name} is missing. Give it as a string." for name in missing))


def listed(path: str | None, edits: Sequence[Mapping[str, object]], *, has_single_too: bool) -> list[Edit]:
    """The edits of a list. `path` is the file of those that name none."""
    if has_single_too:
        raise ShelfError("bad_argument", "With edits, give old, new and all only inside each edit.")
    if not 1 <= len(edits) <= MOST_EDITS:
        raise ShelfError("bad_argument", f"edits takes 1 to {MOST_EDITS} edits, not {len(edits):,}.")
    return [_read(f"In edit {number}", given, path) for number, given in enumerate(edits, 1)]


def _read(where: str, given: object, default_path: str | None) -> Edit:
    if not isinstance(given, Mapping):
        raise ShelfError("bad_argument", "edits must be a list of objects, each with old and new.")
    for key in given:
        if key not in _KEYS:
            message = f"{where}: There is no argument {clip(ascii(key))}. Use old, new, all or path."
            raise ShelfError("bad_argument", message)
    path, old, new = given.get("path") or default_path or None, given.get("old"), given.get("new")
    if not (isinstance(path, str) and isinstance(old, str) and isinstance(new, str)):
        name = next(name for name, value in (("path", path), ("old", old), ("new", new)) if not isinstance(value, str))
        raise ShelfError("bad_argument", f"{where}: Give {name} as a string.")
    if not isinstance(given.get("all"), int | None):
        raise ShelfError("bad_argument", f"{where}: all must be true or false.")
    return Edit(path, old, new, bool(given.get("all")))
