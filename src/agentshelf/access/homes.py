"""In whose workspace, and by which path, a file of any tree can be reached."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agentshelf import paths
from agentshelf.config.settings import DEFAULT_AGENT, Agent, Config, Mount
from agentshelf.errors import UsageError

_OWN_TREES = "agents/"


class Home(NamedTuple):
    """A path in an agent's workspace, once `folder` is mounted if there is one. With no agent, it is `tree:path`."""

    path: str
    agent: str | None
    folder: Path | None = None

    @property
    def options(self) -> list[str]:
        """What a command needs to be given beside the path."""
        options = [] if self.agent in (None, DEFAULT_AGENT) else ["--agent", str(self.agent)]
        if self.folder:
            options += ["--folder", str(self.folder)]
        return options


def homes_of(config: Config, tree: Mount, path: str) -> list[Home]:
    """The homes of the file at a path of a tree. There is always one."""
    agents = _agents(config, tree.tree)
    homes = [
        Home(mount.prefix + path, agent.name) for agent in agents for mount in agent.mounts if mount.tree == tree.tree
    ]
    if homes:
        return homes
    if tree.folder and agents:
        return [Home(f"{paths.SHARED}/{tree.folder.name}/{path}", agents[0].name, tree.folder)]
    return [Home(tree.prefix + path, None)]


def _agents(config: Config, tree: str) -> list[Agent]:
    """The agents that may have a tree. Where the config lists none, one stands for all but the tree's own."""
    if config.agents is not None:
        return list(config.agents.values())
    agents = []
    names = [tree.removeprefix(_OWN_TREES), DEFAULT_AGENT] if tree.startswith(_OWN_TREES) else [DEFAULT_AGENT]
    for name in names:
        # A tree can have a name that no agent may.
        with suppress(UsageError):
            agents.append(config.agent(name))
    return agents
