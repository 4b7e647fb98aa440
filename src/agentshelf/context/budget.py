"""Sharing the block's bytes out among its parts."""

from collections.abc import Container, Sequence
from typing import Protocol

from agentshelf.text.display import byte_length

_LEFT_OUT = "There was no room for the rest. List the files to see all there is.\n"


class Part(Protocol):
    """A piece of the block that can be told at more or less length. Sizes are in UTF-8 bytes."""

    @property
    def size(self) -> int:
        """What it takes whole."""

    @property
    def floor(self) -> int:
        """The least in which it can say anything."""

    def fit(self, room: int) -> str:
        """Its text within `room`, which is at least `floor`."""


def compose(
    heading: str, parts: Sequence[Part], max_bytes: int, *, spare: Container[Part] = (), overflow: bool = False
) -> tuple[str, dict[Part, str]]:
    """The parts in order under a heading, within `max_bytes`, and the text that each one got.

    If even the shortest telling of everything is too long, the `spare` parts are the first to go. `overflow` is
    whether something was left out already.
    """
    room = max_bytes - byte_length(heading)
    overflow = overflow or sum(part.floor for part in parts) > room
    room -= len(_LEFT_OUT) * overflow
    texts = share(admit(sorted(parts, key=lambda part: part in spare), room), room)
    text = heading + "".join(texts.get(part, "") for part in parts) + _LEFT_OUT * overflow
    return text.rstrip("\n") + "\n", texts


def admit(parts: Sequence[Part], room: int) -> list[Part]:
    """The parts that can be shown at all, with the earlier ones preferred."""
    admitted = []
    for part in parts:
        if part.floor <= room:
            admitted.append(part)
            room -= part.floor
    return admitted


def share(parts: Sequence[Part], room: int) -> dict[Part, str]:
    """The text of each admitted part. The smallest goes first, and what it leaves of its share passes to the rest."""
    texts = {}
    reserved = sum(part.floor for part in parts)
    for done, part in enumerate(sorted(parts, key=lambda part: part.size)):
        reserved -= part.floor
        texts[part] = part.fit(max(part.floor, min(room // (len(parts) - done), room - reserved)))
        room -= len(texts[part].encode())
    return texts
