"""Connecting a client."""

import os
import re
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from agentshelf.cli.app import command
from agentshelf.cli.output import say, show
from agentshelf.cli.setup import CONFIG_FOLDER, DATA_FOLDER, Setup
from agentshelf.clients import CLIENTS, Client, ClientName, Hooks, Machine
from agentshelf.clients.entries import DEFAULT_NAME, Table, folders_in, with_entry
from agentshelf.clients.servers import TOKEN, Launch, Remote, Server
from agentshelf.config.address import has_password, is_postgres, shown
from agentshelf.errors import ShelfError, UsageError
from agentshelf.text.display import series

_STORE = "AGENTSHELF_STORE"
_LEFT_OUT = "FILL THIS IN"


@command("connect")
async def connect(
    setup: Setup,
    which: Annotated[ClientName, typer.Argument(metavar="CLIENT", help=f"{series(list(CLIENTS), last='or')}.")],
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="What the client calls it.")] = DEFAULT_NAME,
    project: Annotated[bool, typer.Option("--project", help="Connect this directory alone.")] = False,
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help=f"Use a running server, with the token in {TOKEN}.")
    ] = None,
    only_print: Annotated[bool, typer.Option("--print", help="Only print the entry.")] = False,
    with_hooks: Annotated[bool, typer.Option("--hooks", help="Load the context when a conversation starts.")] = False,
) -> None:
    """Add this server to an MCP client."""
    from agentshelf.clients import files, hooks

    client = CLIENTS[which]
    # The narrowest rule of any client, as the name becomes part of each tool's.
    if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
        raise UsageError("--name may hold only ASCII letters, digits, - and _.")
    if url is not None and (setup.folders or setup.read_folders):
        raise UsageError("A running server has its own mounts. Leave out the folders, or --url.")
    if with_hooks and not client.hooks:
        raise UsageError(f"There are no hooks for {client.title}. Leave out --hooks: its model calls get_context.")
    file = _file(client, project)
    server = _launch(setup, project) if url is None else _remote(client, url, project)
    dropped: set[str] = set()

    def with_our_entry(config: Table, server: Server = server) -> Table:
        revised = with_entry(config, client, name, server)
        dropped.update(set(folders_in(config, client, name)) - set(folders_in(revised, client, name)))
        return revised

    revisions: dict[Path, list[files.Revision]] = {file: [with_our_entry]}
    if with_hooks and client.hooks:
        line = hooks.command_line(client.hooks, sys.executable, which, file, name)
        revise = partial(hooks.with_hooks, hooks=client.hooks, name=name, command=line)
        revisions.setdefault(_file(client, project, client.hooks), []).append(revise)
    for target, steps in revisions.items():
        syntax, revise_all = client.syntax if target == file else "JSON", partial(_in_turn, steps)
        printable: list[files.Revision] = [partial(with_our_entry, server=_without_password(server, setup)), *steps[1:]]
        entry = files.revised("", syntax, partial(_in_turn, printable if target == file else steps)).rstrip()
        if only_print:
            say(*[f"For {target}:"] * (len(revisions) > 1))
            show(entry)
            continue
        try:
            outcome = files.update(target, syntax, revise_all, mode=0o666 if project else 0o600)
        except ShelfError as error:
            if error.code == "exists":
                raise
            show(entry)
            raise ShelfError(
                error.code, f"{error} Mend that and run this again, or paste in the entry above."
            ) from None
        if target != file:
            show(f"Put its hooks in {target}." if outcome.changed else f"Its hooks are already in {target}.")
        elif outcome.changed:
            step = f" and {client.project_step}" if project and client.project_step else ""
            show(f"Put {name}{' and its hooks' * (len(steps) > 1)} in {file}. Restart {client.title}{step} to use it.")
        else:
            show(f"{name} is already in {file}.")
        if outcome.backup:
            show(f"The file as it was is in {outcome.backup.name}.")
        if target == file and (secret := _secret_in(server, setup)) and _others_can_read(file):
            say(f"That file now holds the {secret}, and other users may read it. Make it private with chmod 600.")
    if with_hooks and client.hooks and client.hooks.step:
        say(client.hooks.step)
    if dropped:
        say(f"The entry no longer mounts {series(sorted(dropped))}. To keep a folder, name it each time you connect.")
    say(*_notes(setup, client, server))


def _in_turn(steps: Sequence[Callable[[Table], Table]], config: Table) -> Table:
    for step in steps:
        config = step(config)
    return config


def _file(client: Client, project: bool, hooks: Hooks | None = None) -> Path:
    """The file that holds the client's servers or, if they are given, its hooks."""
    places = hooks or client
    if not project:
        return places.user_file(Machine(Path.home(), os.environ)).absolute()
    if places.project_file is None:
        raise UsageError(f"{client.title} has one config for all directories. Leave out --project.")
    return Path.cwd() / places.project_file


def _launch(setup: Setup, project: bool) -> Launch:
    """A start that finds the same config and store from any folder and environment."""
    arguments = ["-P", "-m", "agentshelf", "serve", "--agent", setup.agent.name]
    arguments += ["--config", str(setup.config_file)] if setup.named_config else []
    # Every user of a machine can read the arguments of its processes.
    secret = {_STORE: setup.store} if setup.named_store and has_password(setup.store) else {}
    arguments += ["--store", setup.store] if setup.named_store and not secret else []
    for flag, named in (("--folder", setup.folders), ("--read-folder", setup.read_folders)):
        for folder in (os.path.abspath(os.path.expanduser(text)) for text in named):
            if not os.path.isdir(folder):
                raise UsageError(f"{folder} is not a folder. Check the path given to {flag}.")
            arguments += [flag, folder]
    # Folders and not files, so that a config that is written later, and a store that it names, still count.
    folders = {CONFIG_FOLDER: str(setup.config_folder), DATA_FOLDER: str(Path(setup.default_store).parent)}
    # They fill in what a database's URL leaves out.
    libpq = {name: value for name, value in os.environ.items() if name.startswith("PG") and is_postgres(setup.store)}
    env = {**setup.config.variables, **folders, **libpq, **secret}
    # A project's file gets committed, and the config's variables are where people keep passwords.
    forwarded = tuple(name for name in env if project and name not in (*folders, "HOME", "USERPROFILE"))
    return Launch(sys.executable, arguments, {name: env[name] for name in env if name not in forwarded}, forwarded)


def _without_password(server: Server, setup: Setup) -> Server:
    if not isinstance(server, Launch):
        return server
    urls = [url for url in (setup.store, setup.config.store) if url and has_password(url)]
    secret = [
        name
        for name, value in server.env.items()
        if name == "PGPASSWORD" or any(value in url and value not in shown(url) for url in urls)
    ]
    return replace(server, env={**server.env, **dict.fromkeys(secret, _LEFT_OUT)})


def _secret_in(server: Server, setup: Setup) -> str | None:
    if isinstance(server, Remote):
        return server.token and "token"
    return "database's password" if _without_password(server, setup) != server else None


def _remote(client: Client, url: str, project: bool) -> Remote:
    if "http" not in client.transports:
        raise UsageError(f"{client.title}'s config holds only servers that it starts itself. Leave out --url.")
    # The token goes into the user's own file, as an app that no shell started would not see the variable.
    remote = Remote.at(url, None if project else os.environ.get(TOKEN, "").strip())
    if remote.transport not in client.transports:
        raise UsageError(f"{client.title} does not speak SSE. Give the address that ends in /mcp.")
    return remote


def _others_can_read(file: Path) -> bool:
    return os.name == "posix" and bool(file.stat().st_mode & stat.S_IROTH)


def _notes(setup: Setup, client: Client, server: Server) -> Iterator[str]:
    if isinstance(server, Launch):
        if server.forwarded:
            yield f"The entry names {series(list(server.forwarded))} with no value, so set that for {client.title}."
        return
    if not server.token:
        source = "will ask for it" if client.asks_for_token else f"will read it from {TOKEN} when it starts"
        yield f"No token was given. Unless the entry had one, {client.title} {source}."
    if server.in_the_clear:
        yield "Over http, anyone on the network can read the token and the files. Prefer https."
    if setup.named_agent:
        yield f"The agent {setup.named_agent} is not in the entry: on a running server, the token decides the agent."
