"""The part of `check` that lists the connected clients and tries their entries."""

import asyncio

from agentshelf.cli.output import say, show
from agentshelf.clients import CLIENTS, Client, files
from agentshelf.clients.connections import Connection, find_connections
from agentshelf.config.address import without_passwords
from agentshelf.errors import ShelfError
from agentshelf.text.display import one_line


async def show_connected_clients() -> None:
    """Print each entry of ours, with what became of trying it. Nothing that is found here is an error."""
    connections = [connection for client in CLIENTS.values() for connection in _connections_of(client)]
    verdicts = await asyncio.gather(*map(_verdict, connections))
    for connection, verdict in zip(connections, verdicts, strict=True):
        heading = f"Client {connection.client.title}: {one_line(connection.name)} in {connection.file.path}"
        if connection.has_hooks:
            heading += ", with hooks"
        show(f"{heading}\n  {without_passwords(verdict)}")


def _connections_of(client: Client) -> list[Connection]:
    found = _our_connections(client, project=False)
    if client.project_file:
        # In the home directory, a project's file may be the user's own.
        user_file = files.servers_file(client, project=False).path
        if files.servers_file(client, project=True).path.resolve() != user_file.resolve():
            found += _our_connections(client, project=True)
    return found


def _our_connections(client: Client, *, project: bool) -> list[Connection]:
    try:
        return [connection for connection in find_connections(client, project=project) if connection.is_ours]
    except ShelfError as error:
        say(f"{client.title} was not checked. {error.message}")
        return []


async def _verdict(connection: Connection) -> str:
    if not connection.file.private:
        return "Not tried, as it is in a project's file."
    if connection.is_turned_off:
        return "Not tried, as it is turned off."
    verdict = (await connection.probe()).message
    if connection.file.has_refused_encoding():
        verdict += " But the file starts with a byte-order mark, so the client may REFUSE it. Save it as plain UTF-8."
    return verdict
