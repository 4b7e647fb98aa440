"""Sharing the block's bytes out among its parts."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from agentshelf.access.view import View
from agentshelf.config.settings import MOST_CONTEXT_BYTES
from agentshelf.text.display import byte_length, counted, series


class Amount(NamedTuple):
    """So many things of one kind, such as 48 tasks. `noun` is in the singular."""

    number: int = 0
    noun: str = ""

    def __str__(self) -> str:
        return counted(self.number, self.noun)


NOTHING = Amount()


class Shown(NamedTuple):
    """The text that a part got, and how much of the part is not in it."""

    text: str
    left_out: Amount = NOTHING


class Part(Protocol):
    """A piece of the block that can be shortened to fit. Sizes are in UTF-8 bytes."""

    @property
    def size(self) -> int:
        """What it takes whole."""

    @property
    def min_size(self) -> int:
        """The least in which it can say anything."""

    @property
    def amount(self) -> Amount:
        """What is left out if there is no room for it at all."""

    def fit(self, room: int) -> Shown:
        """Its text within `room`, which is at least `min_size`."""


@dataclass(frozen=True, slots=True)
class Share:
    """The bytes that a section got. A file's section is named by its path.

    `left_out` counts what is not shown, for lack of room or because a list has a limit, such as 48 tasks and 12 lines.
    """

    name: str
    used: int
    is_file: bool = False
    left_out: tuple[Amount, ...] = ()


@dataclass(frozen=True, slots=True)
class Block:
    """The text of the context block, and an account of what went into it.

    `whole` holds the keys of the context files that are in the text with nothing left out.
    `overflow` is how many more files globs match than were read. They have no share.
    """

    text: str
    whole: frozenset[str]
    shares: tuple[Share, ...]
    overflow: int


def budget_of(view: View, max_bytes: int | None = None) -> int:
    """The most bytes that the block may take: `max_bytes`, or else what the config says."""
    return min(max_bytes or view.access.agent.context.max_bytes, MOST_CONTEXT_BYTES)


def compose(
    heading: str, parts: Sequence[Part], max_bytes: int, *, spare: Container[Part] = (), overflow: Amount = NOTHING
) -> tuple[str, dict[Part, Shown]]:
    """The parts in order under a heading, within `max_bytes`, and what became of each one.

    If even the shortest form of everything is too long, the `spare` parts are the first to go, and a last line counts
    what went. `overflow` is what was left out already.
    """
    room = max_bytes - byte_length(heading)
    if overflow.number or sum(part.min_size for part in parts) > room:
        room -= len(_last_line([overflow, *(part.amount for part in parts)]))
    spare_last = sorted(parts, key=lambda part: part in spare)
    shown = _share_out(_admit(spare_last, room), room)
    dropped = {part: Shown("", part.amount) for part in parts if part not in shown}
    shown |= dropped
    if room < 0:
        return "", shown
    text = heading + "".join(shown[part].text for part in parts)
    text += _last_line([overflow, *(part.amount for part in dropped)])
    return text.rstrip("\n") + "\n", shown


def totals(amounts: Iterable[Amount]) -> tuple[Amount, ...]:
    """The sum for each noun, without those that come to nothing."""
    sums: Counter[str] = Counter()
    for number, noun in amounts:
        sums[noun] += number
    return tuple(Amount(number, noun) for noun, number in sums.items() if number)


def _last_line(left_out: Iterable[Amount]) -> str:
    sums = totals(left_out)
    if not sums:
        return ""
    return f"There was no room for the rest: {series(sums, most=len(sums))}.\n"


def _admit(parts: Sequence[Part], room: int) -> list[Part]:
    """The parts that can be shown at all, with the earlier ones preferred."""
    admitted = []
    for part in parts:
        if part.min_size <= room:
            admitted.append(part)
            room -= part.min_size
    return admitted


def _share_out(parts: Sequence[Part], room: int) -> dict[Part, Shown]:
    """The text of each admitted part. The smallest goes first, and what it leaves of its share passes to the rest."""
    shown = {}
    reserved = sum(part.min_size for part in parts)
    for done, part in enumerate(sorted(parts, key=lambda part: part.size)):
        reserved -= part.min_size
        equal_share = room // (len(parts) - done)
        allowed = min(equal_share, room - reserved)
        shown[part] = part.fit(max(part.min_size, allowed))
        room -= byte_length(shown[part].text)
    return shown
