"""Finding the entries in clients' configs that lead to agentshelf."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace

from agentshelf.clients import entries, files, hooks
from agentshelf.clients.catalog import Client
from agentshelf.clients.files import ConfigFile
from agentshelf.clients.probe import ProbeResult, probe
from agentshelf.clients.servers import TOKEN, Remote
from agentshelf.clients.tables import Table
from agentshelf.errors import ShelfError


@dataclass(frozen=True, slots=True)
class Connection:
    """The entry `name` in a client's file."""

    client: Client
    file: ConfigFile
    name: str
    entry: Table
    has_hooks: bool = False

    @property
    def is_ours(self) -> bool:
        """Whether the entry can be seen to be agentshelf's. A URL alone does not show that."""
        if self.name == entries.DEFAULT_NAME or self.has_hooks or entries.refers_to_token(self.entry, self.client):
            return True
        server = entries.server_of(self.entry, self.client)
        if isinstance(server, Remote):
            # The tokens that `token create` makes start with this.
            return (server.token or "").startswith("shelf_")
        return server is not None and server.runs_agentshelf

    @property
    def is_turned_off(self) -> bool:
        return self.entry.get("enabled") is False or self.entry.get("disabled") is True

    async def probe(self) -> ProbeResult:
        """Try the entry. Never do so for a project's file: anyone who commits to it could choose what runs."""
        server = entries.server_of(self.entry, self.client)
        if server is None:
            return ProbeResult(False, "The entry is NOT usable. Run `agentshelf connect` again.")
        if isinstance(server, Remote) and entries.refers_to_token(self.entry, self.client):
            server = replace(server, token=os.environ.get(TOKEN))
        cwd = self.entry.get("cwd")
        return await probe(self.client, server, cwd if isinstance(cwd, str) else None)


def find_connections(client: Client, *, project: bool) -> list[Connection]:
    """Every server in the user's file or the project's, ours or not. A broken file raises `ShelfError`."""
    file = files.servers_file(client, project=project)
    hook_settings: Table = {}
    if client.hooks:
        # The servers work without their hooks, so they are still worth listing.
        with suppress(ShelfError):
            hook_settings = files.hooks_file(client, project=project).read()
    return [
        Connection(client, file, name, entry, hooks.has_hooks(hook_settings, name))
        for name, entry in entries.all_entries(file.read(), client).items()
        if isinstance(entry, dict)
    ]
