"""A change in the making."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from agentshelf.access.rights import Place
from agentshelf.errors import ShelfError
from agentshelf.storage.commit import NO_LINEAGE, Action, Lineage, Step
from agentshelf.storage.trees.tree import File
from agentshelf.text.display import size

if TYPE_CHECKING:
    from agentshelf.access.view import View


class Draft:
    """Each step is checked against the policy and the limit on a file's size. `view` reads inside the lock."""

    def __init__(self, view: "View") -> None:
        self.view = view
        self.steps: list[Step] = []

    async def read(self, place: Place) -> File | None:
        """The file to build on, even one that may only be added to. The caller must not show such a file."""
        return (await self.read_many([place]))[0]

    async def read_many(self, places: Sequence[Place]) -> list[File | None]:
        return await self.view.read_unchecked(places)

    def put(self, place: Place, old: File | None, data: bytes, action: Action, lineage: Lineage = NO_LINEAGE) -> None:
        """Leave `data` in place of `old`. That is no step at all if they are the same bytes of the same file."""
        self.view.access.check(place, "add" if old is None or action == "append" else "change")
        self.check_size(place, old, len(data))
        if old and old.data == data and lineage.file is None:
            return
        version, before = (old.version, old.data) if old else (None, None)
        self.steps.append(Step(place.mount.tree, place.real, action, data, version, before=before, lineage=lineage))

    def remove(self, place: Place, old: File, action: Action = "delete", lineage: Lineage = NO_LINEAGE) -> None:
        self.view.access.check(place, "delete")
        self.steps.append(
            Step(place.mount.tree, place.entry, action, None, old.version, before=old.data, lineage=lineage)
        )

    def move(
        self, source: Place, old: File, to: Place, data: bytes, action: Action = "move", lineage: Lineage = NO_LINEAGE
    ) -> None:
        """Move a file to a free place. Between trees that is a deletion and a creation, as each keeps its own past."""
        self.view.access.check(source, "delete")
        self.view.access.check(to, "add")
        self.check_size(to, old, len(data))
        within = source.mount.tree == to.mount.tree
        gone, come = (action, action) if within or action != "move" else ("delete", "create")
        self.steps += (
            Step(source.mount.tree, source.entry, gone, None, old.version, to.entry if within else None, old.data),
            Step(to.mount.tree, to.entry, come, data, None, source.entry if within else None, lineage=lineage),
        )

    def check_size(self, place: Place, old: File | None, length: int) -> None:
        """A file that is over a limit that was lowered may still shrink."""
        limit = self.view.store.limits.file_bytes
        if length > max(limit, len(old.data) if old else 0):
            raise too_large(place.path, limit)


def too_large(path: str, limit: int) -> ShelfError:
    message = f"{path} would be over {size(limit)}, the most for a file (limits.file_bytes). Split it."
    return ShelfError("too_large", message)
