"""Finding hooks of the user's and of this directory's that would both speak in one conversation."""

from agentshelf.clients import entries, files
from agentshelf.clients.catalog import Client
from agentshelf.clients.connections import Connection, find_connections
from agentshelf.clients.servers import Launch
from agentshelf.config.settings import DEFAULT_AGENT
from agentshelf.errors import ShelfError
from agentshelf.text.display import clip, one_line


def warnings_on_hooks(client: Client) -> list[str]:
    """A warning for each such pair that is for different agents. The project's files are only read."""
    if not client.hooks:
        return []
    users_file, projects_file = (files.hooks_file(client, project=project).path for project in (False, True))
    # In the home directory, a project's file is the user's own.
    if users_file.resolve() == projects_file.resolve():
        return []
    warnings = []
    for name, agent in _speakers(client, project=False).items():
        for project_name, project_agent in _speakers(client, project=True).items():
            if agent != project_agent:
                warnings.append(
                    f"In this directory two hooks will speak, so the model gets the memory of two agents: {agent} by "
                    f"{users_file}, and {project_agent} by {projects_file}. Keep one: disconnect with --name {name}, "
                    f"or with --project --name {project_name}. One agent has a memory for each repository anyway."
                )
    return warnings


def _speakers(client: Client, *, project: bool) -> dict[str, str]:
    """The agent of each entry that has hooks, by the entry's name. A broken file has none."""
    try:
        connections = [connection for connection in find_connections(client, project=project) if connection.has_hooks]
    except ShelfError:
        return {}
    agents = {_shown(connection.name): _agent_of(connection) for connection in connections}
    return {name: _shown(agent) for name, agent in agents.items() if agent}


def _agent_of(connection: Connection) -> str | None:
    """An entry's agent in words. On a running server the token decides, so only its address can be told."""
    server = entries.server_of(connection.entry, connection.client)
    if server is None:
        return None
    if isinstance(server, Launch) and server.bridged_to:
        server = server.bridged_to
    if isinstance(server, Launch):
        names = server.values_of("--agent")
        return names[-1] if names else server.env.get("AGENTSHELF_AGENT") or DEFAULT_AGENT
    return f"the agent at {server.url.partition('?')[0]}"


def _shown(text: str) -> str:
    return clip(one_line(text), 200)
