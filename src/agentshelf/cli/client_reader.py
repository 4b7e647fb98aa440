"""Learning from the clients' own configs which agents use a store, and with which folders."""

import os
from contextlib import suppress
from dataclasses import replace

from agentshelf.cli.launch import project_named_in, setup_of
from agentshelf.clients import CLIENTS, Client, ClientName, entries, files
from agentshelf.clients.connections import Connection, find_connections
from agentshelf.clients.servers import Launch
from agentshelf.config.address import MEMORY, is_postgres
from agentshelf.errors import ShelfError
from agentshelf.internal.clients import ClientEntry, HookLimits, KnownClient

# A client does not get these from the shell that runs the viewer, unless its entry asks for them.
_OF_THIS_SHELL = ("AGENTSHELF_STORE", "AGENTSHELF_CONFIG", "AGENTSHELF_AGENT")


class ClientReader:
    """Reads the user's own config of each client, and reads it again when it has changed.

    A project's file is not read. Anyone who commits to it could choose which folders are opened and what runs.
    """

    def __init__(self, store: str) -> None:
        self._store = store
        self._files = {name: _files_of(client) for name, client in CLIENTS.items()}
        self._known: dict[ClientName, tuple[object, KnownClient]] = {}

    def read(self) -> list[KnownClient]:
        for name, paths in self._files.items():
            state = [_state_of(path) for path in paths]
            if name not in self._known or self._known[name][0] != state:
                self._known[name] = state, self._read_client(name)
        return [self._known[name][1] for name in CLIENTS]

    def _read_client(self, name: ClientName) -> KnownClient:
        """A file or an entry that is broken is passed over. `agentshelf check` says what is wrong with it."""
        client = CLIENTS[name]
        found = []
        with suppress(ShelfError):
            for connection in find_connections(client, project=False):
                with suppress(ShelfError):
                    found.append(self._read_entry(connection))
        hook = HookLimits(client.hooks.max_bytes, client.hooks.escapes_angle_brackets) if client.hooks else None
        return KnownClient(name, client.title, hook, [entry for entry in found if entry])

    def _read_entry(self, connection: Connection) -> ClientEntry | None:
        """None unless it starts a server on the store."""
        launch = entries.server_of(connection.entry, connection.client)
        if not isinstance(launch, Launch) or not launch.runs_agentshelf:
            return None
        if connection.is_turned_off or launch.values_of("--url"):
            return None
        env = {key: value for key, value in os.environ.items() if key not in _OF_THIS_SHELL or key in launch.forwarded}
        setup = setup_of(launch, env | dict(launch.env))
        setup = replace(
            setup,
            folders=_absolute(setup.folders),
            read_folders=_absolute(setup.read_folders),
            named_project=project_named_in(launch),
        )
        if not _is_same_store(setup.store, self._store):
            return None
        return ClientEntry(setup.agent, setup.named_project, connection.has_hooks)


def _files_of(client: Client) -> list[os.PathLike[str]]:
    found: list[os.PathLike[str]] = [files.servers_file(client, project=False).path]
    if client.hooks:
        found.append(files.hooks_file(client, project=False).path)
    return found


def _state_of(path: os.PathLike[str]) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def _absolute(folders: tuple[str, ...]) -> tuple[str, ...]:
    """Only the client knows where any other path starts."""
    return tuple(folder for folder in folders if os.path.isabs(os.path.expanduser(folder)))


def _is_same_store(one: str, other: str) -> bool:
    if MEMORY in (one, other):
        return False
    if is_postgres(one) or is_postgres(other):
        return one == other
    return os.path.realpath(one) == os.path.realpath(other)
