"""Sharing the block's bytes out among its parts."""

from collections.abc import Container, Sequence
from typing import Protocol

from agentshelf.text.display import byte_length

_LEFT_OUT = "There was no room for the rest. List the files to see all there is.\n"


class Part(Protocol):
    """A piece of the block that can be shortened to fit. Sizes are in UTF-8 bytes."""

    @property
    def size(self) -> int:
        """What it takes whole."""

    @property
    def min_size(self) -> int:
        """The least in which it can say anything."""

    def fit(self, room: int) -> str:
        """Its text within `room`, which is at least `min_size`."""


def compose(
    heading: str, parts: Sequence[Part], max_bytes: int, *, spare: Container[Part] = (), overflow: bool = False
) -> tuple[str, dict[Part, str]]:
    """The parts in order under a heading, within `max_bytes`, and the text that each one got.

    If even the shortest form of everything is too long, the `spare` parts are the first to go. `overflow` is
    whether something was left out already.
    """
    room = max_bytes - byte_length(heading)
    footer = ""
    if overflow or sum(part.min_size for part in parts) > room:
        footer = _LEFT_OUT
    room -= len(footer)
    spare_last = sorted(parts, key=lambda part: part in spare)
    texts = _share_out(_admit(spare_last, room), room)
    text = heading + "".join(texts.get(part, "") for part in parts) + footer
    return text.rstrip("\n") + "\n", texts


def _admit(parts: Sequence[Part], room: int) -> list[Part]:
    """The parts that can be shown at all, with the earlier ones preferred."""
    admitted = []
    for part in parts:
        if part.min_size <= room:
            admitted.append(part)
            room -= part.min_size
    return admitted


def _share_out(parts: Sequence[Part], room: int) -> dict[Part, str]:
    """The text of each admitted part. The smallest goes first, and what it leaves of its share passes to the rest."""
    texts = {}
    reserved = sum(part.min_size for part in parts)
    for done, part in enumerate(sorted(parts, key=lambda part: part.size)):
        reserved -= part.min_size
        equal_share = room // (len(parts) - done)
        allowed = min(equal_share, room - reserved)
        texts[part] = part.fit(max(part.min_size, allowed))
        room -= len(texts[part].encode())
    return texts
