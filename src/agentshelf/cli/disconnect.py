"""The command that removes this server from a client."""

from functools import partial

from agentshelf.cli.app import command
from agentshelf.cli.connect import ClientArgument, NameOption, ProjectOption
from agentshelf.cli.connect_plan import show_backup
from agentshelf.cli.output import say, show
from agentshelf.cli.setup import Setup
from agentshelf.clients import CLIENTS, Client, entries, files, hooks
from agentshelf.errors import ShelfError
from agentshelf.text.display import series


@command("disconnect")
async def disconnect(
    setup: Setup, which: ClientArgument, name: NameOption = entries.DEFAULT_NAME, project: ProjectOption = False
) -> None:
    """Remove this server and its hooks from an MCP client. The files stay."""
    client = CLIENTS[which]
    servers_file = files.servers_file(client, project=project)
    # Both files are read before either is changed, so that a broken one does not leave the work half done.
    edits: dict[files.ConfigFile, list[files.Edit]] = {}
    if name in entries.all_entries(servers_file.read(), client):
        edits[servers_file] = [partial(entries.without_entry, client=client, name=name)]
    if client.hooks:
        hooks_file = files.hooks_file(client, project=project)
        if hooks.has_hooks(hooks_file.read(), name):
            edits.setdefault(hooks_file, []).append(partial(hooks.without_hooks, name=name))

    for file, file_edits in edits.items():
        update = file.update(file_edits)
        if file != servers_file:
            show(f"Took the hooks of {name} out of {file.path}.")
        elif len(file_edits) > 1:
            show(f"Took {name} and its hooks out of {file.path}.")
        else:
            show(f"Took {name} out of {file.path}.")
        show_backup(file, update)
    if edits:
        show(f"Restart {client.title}. The agent's files are still in the store.")
        return
    show(f"{name} is not in {servers_file.path}.")
    others = _our_names(client, project=project)
    if others:
        say(f"That file has {series(others)}. Choose with --name.")
    if client.project_file and name in _our_names(client, project=not project):
        fix = "Leave out --project." if project else "Add --project."
        say(f"It is in {files.servers_file(client, project=not project).path}. {fix}")


def _our_names(client: Client, *, project: bool) -> list[str]:
    """The names of our entries in the user's file or the project's. A broken file has none."""
    from agentshelf.clients.connections import find_connections

    try:
        return [connection.name for connection in find_connections(client, project=project) if connection.is_ours]
    except ShelfError:
        return []
