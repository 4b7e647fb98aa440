"""Sharing the block's bytes out among its parts."""

from collections.abc import Sequence
from typing import Protocol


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
