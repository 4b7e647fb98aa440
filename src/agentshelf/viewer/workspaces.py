"""Which agents there are to look at, and in whose workspace each tree can be found."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from agentshelf.access.rights import Access
from agentshelf.access.view import View
from agentshelf.config.settings import DEFAULT_AGENT, Agent, Config, Mount
from agentshelf.errors import UsageError
from agentshelf.operations.activity import Tally
from agentshelf.records import OUTSIDE, OWNER
from agentshelf.shelf import Shelf
from agentshelf.storage import history
from agentshelf.storage.store import Store

_OWN_TREES = "agents/"


class Spot(NamedTuple):
    """A file as people know it. `agent` is one who has it at `path`, and `owner` says whose it is, if not shared."""

    path: str
    agent: str | None
    owner: str | None


@dataclass(frozen=True)
class Workspaces:
    """`first` is the agent who is shown until another is chosen."""

    shelf: Shelf
    store: Store
    config: Config
    trees: list[str]
    names: list[str]
    first: str

    @classmethod
    async def of(cls, shelf: Shelf, tally: Tally, named: str | None) -> Self:
        store, config = shelf._store, shelf._config
        trees = await history.tree_names(store.database)
        names = list(config.agents or sorted({*_at_work(config, trees, tally), *filter(None, [named])}))
        names = names or [DEFAULT_AGENT]
        return cls(shelf, store, config, trees, names, named or (DEFAULT_AGENT if DEFAULT_AGENT in names else names[0]))

    @cached_property
    def whole_store(self) -> View:
        return self.shelf._view(Access.of_whole_store(self.config, self.trees))

    @cached_property
    def agents(self) -> list[Agent]:
        found = []
        for name in sorted(self.names, key=lambda name: name != self.first):
            # A tree or an author can have a name that no agent may.
            with suppress(UsageError):
                found.append(self.config.agent(name))
        return found

    def as_owner(self, agent: Agent) -> View:
        return self.shelf._view(Access.of_owner(agent))

    def spot(self, tree: str, path: str) -> Spot:
        if tree not in self._homes:
            return Spot(path, None, tree)
        name, mount = self._homes[tree]
        return Spot(mount.prefix + path, name, None if mount.name or len(self.names) == 1 else name)

    def spot_of(self, labelled: str) -> Spot:
        """The same, for a path as the view of the whole store gives it."""
        holders = (mount for mount in self.whole_store.access.agent.shared if labelled.startswith(mount.prefix))
        mount = max(holders, key=lambda mount: len(mount.prefix))
        return self.spot(mount.tree, labelled.removeprefix(mount.prefix))

    @cached_property
    def _homes(self) -> dict[str, tuple[str, Mount]]:
        mounted = [(agent.name, mount) for agent in self.agents for mount in agent.mounts]
        return {mount.tree: (name, mount) for name, mount in sorted(mounted, key=lambda pair: bool(pair[1].name))[::-1]}


def _at_work(config: Config, trees: list[str], tally: Tally) -> set[str]:
    """Where the config names no agents, they are known by their trees or, if they need not have one, by their work."""
    common = config.common
    mounted = {mount.tree for mount in common.mounts}
    names = {tree.removeprefix(_OWN_TREES) for tree in trees if tree.startswith(_OWN_TREES) and tree not in mounted}
    return names | (set(tally.authors) - {OWNER, OUTSIDE} if common.own.tree or common.shared else set())
