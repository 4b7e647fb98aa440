"""`Place`: a path in the workspace, together with the mount that it lies in."""

from dataclasses import dataclass, replace

from agentshelf import paths
from agentshelf.config.settings import Mount


@dataclass(frozen=True, slots=True)
class Place:
    """A path in the workspace, as a mount and the path inside it.

    In a real folder `inner` has the disk's spelling, and `typed` the caller's. If links are involved, `through` is
    the path with those among its folders followed, and `target` the path with all of them followed.
    """

    mount: Mount
    inner: str
    typed: str | None = None
    through: str | None = None
    target: str | None = None

    @property
    def asked(self) -> str:
        """The path inside the mount, as the caller spelt it."""
        return self.typed or self.inner

    @property
    def entry(self) -> str:
        """The name that a deletion or move takes away."""
        return self.through or self.inner

    @property
    def real(self) -> str:
        """The name of the file that holds the bytes."""
        return self.target or self.entry

    def below(self, rest: str) -> "Place":
        """A place in this folder. `rest` is empty, or starts with `/`."""
        if not rest:
            return self
        return Place(self.mount, self.inner + rest, through=self.real + rest)

    def spelt(self, path: str) -> "Place":
        """This place under its real spelling, which is given from the top of the workspace."""
        return replace(self, inner=path.removeprefix(self.mount.prefix))

    @property
    def path(self) -> str:
        """The path from the top of the workspace."""
        return self.mount.prefix + self.inner

    @property
    def key(self) -> str:
        return paths.fold(self.path)
