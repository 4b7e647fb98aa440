"""Which agents a store has, and in whose workspace the owner finds each file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from agentshelf.access.homes import Homes, agent_named_by, agents_called
from agentshelf.config.settings import DEFAULT_AGENT, Agent, Config, folder_of_tree, is_folder_tree
from agentshelf.internal.clients import KnownClient, with_folders_of
from agentshelf.operations.activity import ChangeCounts
from agentshelf.records import OUTSIDE, OWNER, author_of
from agentshelf.shelf import Shelf
from agentshelf.storage.history import tree_names


@dataclass(frozen=True, slots=True)
class FileLocation:
    """Where a file of any tree is, in the words that its owner knows.

    Attributes:
        path: Its path in the workspace of `agent`. If no agent has it, that is None and this is its path in the tree.
        belongs_to: The agent, tree or folder to name beside it. None if the file is shared, or there is one agent.
    """

    path: str
    agent: str | None
    belongs_to: str | None


@dataclass(frozen=True)
class KnownAgents:
    """The `names` of a store's agents, and those of its `trees`.

    Attributes:
        config: The config, with the folders that the `clients` mount.
        shown: The agent whose workspace is shown.
        is_empty: Whether there is no agent yet. Then `names` has only the default one.
    """

    config: Config
    trees: list[str]
    names: list[str]
    clients: Sequence[KnownClient]
    shown: str
    is_empty: bool

    @cached_property
    def settings(self) -> list[Agent]:
        """The settings of each agent, the shown one first."""
        return agents_called(self.config, sorted(self.names, key=lambda name: name != self.shown))

    def has(self, name: str) -> bool:
        """Unless the config lists its agents, the default one is always there, as it is for the commands."""
        if name in self.names:
            return True
        return name == DEFAULT_AGENT and (self.config.agents is None or name in self.config.agents)

    def locate(self, tree: str, path: str) -> FileLocation:
        home = next(self._homes.of(tree, path), None)
        if home is None:
            return FileLocation(path, None, str(folder_of_tree(tree)) if is_folder_tree(tree) else tree)
        if home.is_own and len(self.names) > 1:
            return FileLocation(home.path, home.agent, home.agent)
        return FileLocation(home.path, home.agent, None)

    @cached_property
    def _homes(self) -> Homes:
        return Homes(self.settings)


async def known_agents(
    shelf: Shelf, counts: ChangeCounts, clients: Sequence[KnownClient], named: str | None
) -> KnownAgents:
    """The agents that the config lists. If it lists none, those that have used the store, are connected or `named`."""
    config = shelf._config
    trees = await tree_names(shelf._store.database)
    connected = {entry.agent.name for client in clients for entry in client.entries}
    if config.agents:
        found = list(config.agents)
    else:
        found = sorted(_agents_seen(config, trees, counts) | connected | set(filter(None, [named])))
    names = found or [DEFAULT_AGENT]
    shown = named or (DEFAULT_AGENT if DEFAULT_AGENT in names else names[0])
    return KnownAgents(_with_connected_folders(config, names, clients), trees, names, clients, shown, not found)


def shelf_of(shelf: Shelf, agents: KnownAgents) -> Shelf:
    """The same store, in which the agents also have the folders that their clients mount."""
    if agents.config is shelf._config:
        return shelf
    return Shelf(agents.config, shelf._store, shelf._indexer)


def _with_connected_folders(config: Config, names: list[str], clients: Sequence[KnownClient]) -> Config:
    """Only a config that lists its agents can give each one mounts of its own."""
    mounts = [mount for client in clients for entry in client.entries for mount in entry.agent.shared]
    if not any(mount.folder for mount in mounts):
        return config
    agents = agents_called(config, [*names, DEFAULT_AGENT])
    return replace(config, agents={agent.name: with_folders_of(agent, clients) for agent in agents})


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
