"""In whose workspace, and by which path, a file of any tree can be reached."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agentshelf import paths
from agentshelf.config.settings import DEFAULT_AGENT, Agent, Config, Mount
from agentshelf.errors import UsageError

_OWN_TREES = "agents/"


class Home(NamedTuple):
    """A path in an agent's workspace, once `folder` is mounted if there is one. With no agent, it is `tree:path`.

    `is_own` is whether the file is in that agent's own tree, and not in one of its mounts.
    """

    path: str
    agent: str | None
    folder: Path | None = None
    is_own: bool = False

    @property
    def options(self) -> list[str]:
        """What a command needs to be given beside the path."""
        options = [] if self.agent in (None, DEFAULT_AGENT) else ["--agent", str(self.agent)]
        if self.folder:
            options += ["--folder", str(self.folder)]
        return options


class Homes:
    """Where each tree is in the workspaces of some agents."""

    def __init__(self, agents: Iterable[Agent]) -> None:
        self._mounts: dict[str, list[tuple[str, Mount]]] = {}
        mounted = [(agent.name, mount) for agent in agents for mount in agent.mounts]
        for name, mount in sorted(mounted, key=lambda pair: bool(pair[1].name)):
            self._mounts.setdefault(mount.tree, []).append((name, mount))

    def of(self, tree: str, path: str) -> Iterator[Home]:
        """The homes of a file. Agents whose own tree holds it come first, and the others keep their order."""
        for name, mount in self._mounts.get(tree, []):
            yield Home(mount.prefix + path, name, is_own=not mount.name)


def agent_named_by(tree: str) -> str | None:
    """The agent that gets this tree as its own when the config gives it no other: `ann` for `agents/ann`."""
    return tree.removeprefix(_OWN_TREES) if tree.startswith(_OWN_TREES) else None


def agents_called(config: Config, names: Iterable[str]) -> list[Agent]:
    """The settings of these agents. A tree or an author can have a name that no agent may, and that is left out."""
    agents = []
    for name in names:
        with suppress(UsageError):
            agents.append(config.agent(name))
    return agents


def homes_of(config: Config, tree: Mount, path: str) -> list[Home]:
    """The homes of the file at a path of a tree. There is always one."""
    agents = _agents(config, tree.tree)
    homes = list(Homes(agents).of(tree.tree, path))
    if homes:
        return homes
    if tree.folder and agents:
        return [Home(f"{paths.SHARED}/{tree.folder.name}/{path}", agents[0].name, tree.folder)]
    return [Home(tree.prefix + path, None)]


def _agents(config: Config, tree: str) -> list[Agent]:
    """The agents that may have a tree. Where the config lists none, one stands for all but the tree's own."""
    if config.agents is not None:
        return list(config.agents.values())
    name = agent_named_by(tree)
    return agents_called(config, [name, DEFAULT_AGENT] if name else [DEFAULT_AGENT])
