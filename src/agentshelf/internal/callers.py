"""Who is using a workspace, and what they are offered."""

from dataclasses import replace

from agentshelf.config.settings import Agent, Mount
from agentshelf.remote.workspace import About, RemoteWorkspace
from agentshelf.workspace import Workspace


def about_of(workspace: Workspace) -> About:
    """What its server has said of a remote workspace."""
    assert isinstance(workspace, RemoteWorkspace)
    assert workspace._about
    return workspace._about


def agent_of(workspace: Workspace) -> Agent:
    """The settings of the agent whose workspace it is. Of one on a server, only its name and `tool_prefix`."""
    if isinstance(workspace, RemoteWorkspace):
        return Agent(about_of(workspace).agent, tool_prefix=about_of(workspace).tool_prefix)
    return workspace._view.access.agent


def tools_of(workspace: Workspace) -> frozenset[str]:
    """The names of the tools on offer, without their prefix."""
    if isinstance(workspace, RemoteWorkspace):
        return frozenset(about_of(workspace).tools)
    return workspace._view.access.tools


def shared_mounts(workspace: Workspace) -> list[Mount]:
    """The mounts under `shared/` that the policy does not close."""
    if isinstance(workspace, RemoteWorkspace):
        return [Mount(mount.name, "", mount.writable) for mount in about_of(workspace).shared]
    return [mount for mount in workspace._view.access.visible_mounts() if mount.name]


def through_client(workspace: Workspace, client: str | None) -> Workspace:
    """The same workspace, whose changes are recorded as made through this MCP client."""
    if isinstance(workspace, RemoteWorkspace):
        return workspace._naming("client", client)
    view = workspace._view
    if view.access.client == client:
        return workspace
    return Workspace(replace(view, access=replace(view.access, client=client)))


def in_project(workspace: Workspace, name: str | None) -> Workspace:
    """The same workspace, for a caller who is working in this project."""
    if isinstance(workspace, RemoteWorkspace):
        return workspace._naming("project", name)
    return Workspace(workspace._view.in_project(name))


def recalls_by_meaning(workspace: Workspace) -> bool:
    """Whether there is a model, as far as is known without loading it."""
    if isinstance(workspace, RemoteWorkspace):
        return about_of(workspace).recalls_by_meaning
    return not workspace._view.indexer.embedder.loader.obstacle()
