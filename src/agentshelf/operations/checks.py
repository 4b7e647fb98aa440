"""Checks that several operations make."""

from agentshelf.access.draft import Draft
from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.storage.names import PathStatus
from agentshelf.text import encoding


def check_range(name: str, value: int, least: int = 1, most: int | None = None) -> None:
    """Refuse the argument `name` if its value is out of bounds."""
    if value < least or (most is not None and value > most):
        bounds = f"{least} or more" if most is None else f"from {least} to {most}"
        raise ShelfError("bad_argument", f"{name} must be {bounds}.")


def check_text(**arguments: str | None) -> None:
    """Refuse half of a surrogate pair, which Python and JSON can carry and no encoding can."""
    for name, text in arguments.items():
        try:
            if text and not text.isascii():
                text.encode()
        except UnicodeEncodeError as error:
            message = f"{name} is not valid Unicode at character {error.start + 1}. Send whole characters."
            raise ShelfError("bad_argument", message) from None


async def free_name(draft: Draft, place: Place) -> str:
    """The real spelling of a place that holds no file, or `bad_path` if it could not hold one."""
    (found,) = await draft.locate([place])
    return check_free(draft.view, place, found)


def check_free(view: View, place: Place, found: PathStatus) -> str:
    """Like `free_name`, for a place that has been looked up already."""
    path = found.path if view.access.may(place, "read") else place.path
    if found.kind == "folder":
        raise ShelfError("bad_path", f"{path} is a folder. List it, or name a file in it.")
    if found.kind == "under a file":
        raise ShelfError("bad_path", f"{place.path} lies under a file, which cannot be a folder too. Use another path.")
    return path


def exact_text(path: str, data: bytes) -> encoding.Decoded:
    """Decode a file in order to change a part of it. Raises `not_text` if that could damage the rest."""
    decoded = encoding.decode(data)
    if decoded is None:
        raise ShelfError("not_text", f"{path} is binary, so it can only be replaced whole.")
    if not decoded.exact:
        message = f"{path} is not UTF-8 or UTF-16, so a part cannot be changed safely. Replace it whole, by version."
        raise ShelfError("not_text", message)
    return decoded


def line_numbers_error(name: str) -> ShelfError:
    """The error for an argument that was copied from a read with its line numbers."""
    message = f"{name} carries the line numbers that a read shows. Send each line without its number and tab."
    return ShelfError("bad_argument", message)
