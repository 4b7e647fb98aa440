"""The command that adds this server to a client."""

import os
import re
from typing import Annotated

import typer

from agentshelf.cli import launch
from agentshelf.cli.app import command
from agentshelf.cli.connect_plan import Plan, needs_bridge
from agentshelf.cli.model import offer_model
from agentshelf.cli.output import say
from agentshelf.cli.setup import Setup
from agentshelf.clients import CLIENTS, Client, ClientName, entries, files
from agentshelf.clients.servers import TOKEN, Remote, Server
from agentshelf.config import server_url
from agentshelf.errors import UsageError
from agentshelf.text.display import series

ClientArgument = Annotated[ClientName, typer.Argument(metavar="CLIENT", help=f"{series(list(CLIENTS), last='or')}.")]
NameOption = Annotated[str, typer.Option("--name", metavar="NAME", help="What the client calls it.")]
ProjectOption = Annotated[bool, typer.Option("--project", help="For this directory alone.")]


@command("connect")
async def connect(
    setup: Setup,
    which: ClientArgument,
    name: NameOption = entries.DEFAULT_NAME,
    project: ProjectOption = False,
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help=f"Use a running server, with the token in {TOKEN}.")
    ] = None,
    only_print: Annotated[bool, typer.Option("--print", help="Only print the entry.")] = False,
    with_hooks: Annotated[bool, typer.Option("--hooks", help="Load the context when a conversation starts.")] = False,
) -> None:
    """Add this server to an MCP client, and check that it answers."""
    client = CLIENTS[which]
    # This is the narrowest rule of any client. The name becomes a part of each tool's name.
    if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
        raise UsageError("--name may hold only ASCII letters, digits, - and _.")
    if with_hooks and not client.hooks:
        raise UsageError(f"There are no hooks for {client.title}. Leave out --hooks: its model calls get_context.")
    file = files.servers_file(client, project=project)
    server = launch.launch_of(setup, client.open_folder) if url is None else _remote(setup, client, url)
    plan = Plan(setup, which, name, file, _for_project(server) if project else server, with_hooks)

    if only_print:
        plan.print()
        say(*plan.notes())
        return
    plan.write()
    say(*plan.notes(), *_clashing_hooks(client))
    # A failure leaves the exit status at 0: the entry is written, and its server may simply not be up yet.
    say(await _try_entry(client, name, server, project))
    if url is None:
        offer_model(setup)


def _remote(setup: Setup, client: Client, url: str) -> Remote:
    setup.refuse_folders()
    # The token goes into the user's own file, as an app that no shell started would not see the variable.
    remote = Remote.at(url, server_url.token_in(os.environ))
    if remote.transport not in client.transports and not needs_bridge(client):
        raise UsageError(f"{client.title} does not speak SSE. Give the address that ends in /mcp.")
    return remote


def _for_project(server: Server) -> Server:
    """`server` without the secrets, which must not go in a project's file."""
    if isinstance(server, Remote):
        return Remote(server.url)
    return launch.for_project(server)


def _clashing_hooks(client: Client) -> list[str]:
    from agentshelf.clients.clashes import warnings_on_hooks

    return warnings_on_hooks(client)


async def _try_entry(client: Client, name: str, server: Server, project: bool) -> str:
    from agentshelf.clients.connections import find_connections
    from agentshelf.clients.probe import probe

    if project:
        # Only our own part is tried. Others may have added variables to a project's entry, which could run their code.
        return (await probe(client, server)).message
    connection = next(found for found in find_connections(client, project=False) if found.name == name)
    return (await connection.probe()).message
