"""Which agents a store has, and in whose workspace the owner finds each file."""

from dataclasses import dataclass
from functools import cached_property

from agentshelf.access.homes import Homes, agent_named_by, agents_called
from agentshelf.config.settings import DEFAULT_AGENT, Agent, Config
from agentshelf.operations.activity import ChangeCounts
from agentshelf.records import OUTSIDE, OWNER, author_of
from agentshelf.shelf import Shelf
from agentshelf.storage.history import tree_names


@dataclass(frozen=True, slots=True)
class FileLocation:
    """Where a file of any tree is, in the words that its owner knows.

    Attributes:
        path: Its path in the workspace of `agent`. If no agent has it, that is None and this is its path in the tree.
        belongs_to: The agent or the tree to name beside the path. None if the file is shared, or there is one agent.
    """

    path: str
    agent: str | None
    belongs_to: str | None


@dataclass(frozen=True)
class KnownAgents:
    """The `names` of a store's agents, and those of its `trees`. `default` is the agent to show until one is chosen."""

    config: Config
    trees: list[str]
    names: list[str]
    default: str

    @cached_property
    def settings(self) -> list[Agent]:
        """The settings of each agent, the default one first."""
        return agents_called(self.config, sorted(self.names, key=lambda name: name != self.default))

    def locate(self, tree: str, path: str) -> FileLocation:
        home = next(self._homes.of(tree, path), None)
        if home is None:
            return FileLocation(path, None, tree)
        if home.is_own and len(self.names) > 1:
            return FileLocation(home.path, home.agent, home.agent)
        return FileLocation(home.path, home.agent, None)

    @cached_property
    def _homes(self) -> Homes:
        return Homes(self.settings)


async def known_agents(shelf: Shelf, counts: ChangeCounts, default: str | None) -> KnownAgents:
    """The agents that the config lists or, if it lists none, those that have used the store and the `default` one."""
    config = shelf._config
    trees = await tree_names(shelf._store.database)
    if config.agents:
        names = list(config.agents)
    else:
        found = _agents_seen(config, trees, counts)
        if default:
            found.add(default)
        names = sorted(found) or [DEFAULT_AGENT]
    if not default:
        default = DEFAULT_AGENT if DEFAULT_AGENT in names else names[0]
    return KnownAgents(config, trees, names, default)


def _agents_seen(config: Config, trees: list[str], counts: ChangeCounts) -> set[str]:
    """Agents are known by their own trees. Where they can work without one, they are known by their changes too."""
    mounted = {mount.tree for mount in config.common.mounts}
    names = {agent_named_by(tree) for tree in trees if tree not in mounted}
    if config.common.own.tree or config.common.shared:
        authors = set(counts.first_changes) - {OWNER, OUTSIDE}
        names |= {_agent_of(author) for author in authors}
    return {name for name in names if name}


def _agent_of(author: str) -> str:
    name = author.removeprefix("agent:")
    return name if author_of(name) == author else author
