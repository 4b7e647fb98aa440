"""The MCP clients of this machine as the viewer knows them, and the folders that their entries mount."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from agentshelf import paths
from agentshelf.config.settings import Agent, Mount


@dataclass(frozen=True, slots=True)
class ClientEntry:
    """An entry in a client's config that starts a server on this store.

    Attributes:
        agent: The settings with which that server starts.
        project: The project that the entry keeps to, or `none`. If it is None, the working directory decides.
    """

    agent: Agent
    project: str | None
    has_hooks: bool


@dataclass(frozen=True, slots=True)
class HookLimits:
    """What a client does to the text of a hook. `max_bytes` is None if it takes any length."""

    max_bytes: int | None
    escapes_angle_brackets: bool


@dataclass(frozen=True, slots=True)
class KnownClient:
    """A client that `connect` knows. `hook` is None if it has no hooks. It has no `entries` if it is not connected."""

    name: str
    title: str
    hook: HookLimits | None
    entries: Sequence[ClientEntry]

    def entry_of(self, agent: str) -> ClientEntry | None:
        return next((entry for entry in self.entries if entry.agent.name == agent), None)


def with_folders_of(agent: Agent, clients: Sequence[KnownClient]) -> Agent:
    """An agent's settings, with the real folders that its entries in any client mount."""
    entries = [entry for client in clients for entry in client.entries if entry.agent.name == agent.name]
    folders = [mount for entry in entries for mount in entry.agent.shared if mount.folder]
    # Of two that overlap, the outer one shows both. Of two that are the same, the writable one allows an undo.
    for mount in sorted(folders, key=lambda mount: (mount.tree, not mount.writable)):
        named = replace(mount, name=_free_name(mount.name, agent.shared))
        if not named.clash_with(agent.mounts):
            agent = replace(agent, shared=(*agent.shared, named))
    return agent


def _free_name(wanted: str, mounts: Sequence[Mount]) -> str:
    """Two clients may each mount a different folder under one name."""
    taken = {paths.fold(mount.name) for mount in mounts}
    name, number = wanted, 1
    while paths.fold(name) in taken:
        number += 1
        name = f"{wanted}-{number}"
    return name
