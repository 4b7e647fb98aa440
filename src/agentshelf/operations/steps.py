"""Reading what each of a file's revisions did to its lines, for undo and blame."""

from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass
from typing import NamedTuple, Self

from agentshelf.access.view import View
from agentshelf.offload import offload
from agentshelf.storage.history import Revision
from agentshelf.text import encoding, lines, weave
from agentshelf.text.weave import Replacement, Step


class Text(NamedTuple):
    """A file's bytes as lines can be followed through them. A binary file is one line, and no file is none."""

    text: str = ""
    codec: str = "utf-8"
    mark: bytes = b""
    is_binary: bool = False

    @classmethod
    def of(cls, data: bytes | None, version: str | None) -> Self:
        decoded = encoding.decode_losslessly(data or b"")
        if decoded is None:
            return cls(f"\0{version}\n", is_binary=True)
        return cls(decoded.text, decoded.codec, decoded.mark)

    @property
    def lines(self) -> list[str]:
        """Its lines, each with a line end."""
        return lines.split(lines.finished(self.text, lines.ending_near(self.text, len(self.text)) or "\n"))

    @property
    def sample(self) -> Self:
        """Its last line end and what follows, which is enough to tell how it is written."""
        return self._replace(text=self.text[max(self.text.rfind("\n") - 1, 0) :][:3])


@dataclass(frozen=True, slots=True)
class Difference:
    """What one revision did to a file's lines, and a sample of the text before and after."""

    replacements: list[Replacement]
    before: Text
    after: Text


class StepReader:
    """Remembers what it has read, so that asking again after a few more changes costs only those.

    `sure` is whether lines that may be another record's count as changed.
    """

    def __init__(self, *, sure: bool) -> None:
        self._sure = sure
        self._known: dict[tuple[str | None, str | None, int], Difference] = {}

    async def differences(
        self, view: View, before: Revision | None, revisions: Sequence[Revision], now: bytes | None
    ) -> list[Difference]:
        """`revisions` are oldest first, and come after `before`. The last of them left the bytes `now`."""
        earlier = [before, *revisions[:-1]]
        versions = [revision.version if revision else None for revision in earlier]
        keys = [(version, new.version, new.change) for version, new in zip(versions, revisions, strict=True)]
        oldest = next((index for index, key in enumerate(keys) if key not in self._known), len(keys))
        wanted = [revision for revision in reversed(earlier[oldest:]) if revision]
        new = Text.of(now, revisions[-1].version)
        async with aclosing(view.past.going_back(wanted)) as past:
            for index in reversed(range(oldest, len(keys))):
                data = await anext(past) if earlier[index] else None
                size = len(data or b"") + len(new.text)
                old, difference = await offload(size // 2, self._compare, data, versions[index], new, revisions[index])
                self._known[keys[index]], new = difference, old
        return [self._known[key] for key in keys]

    def _compare(self, data: bytes | None, version: str | None, new: Text, made: Revision) -> tuple[Text, Difference]:
        old = Text.of(data, version)
        replacements = weave.replacements(old.text, new.text, made.touched_lines, sure=self._sure)
        return old, Difference(replacements, old.sample, new.sample)


def step_of(revision: Revision, difference: Difference, reverses: Sequence[int]) -> Step:
    return Step(revision.change, difference.replacements, revision.is_append, revision.action == "undo", reverses)
