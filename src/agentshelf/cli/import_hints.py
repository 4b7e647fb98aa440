"""What `connect` says of memory on this machine that could be imported. It looks, and reads none of that memory."""

import os
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from agentshelf.cli.setup import Setup
from agentshelf.clients import CLIENTS, Client, entries, files
from agentshelf.clients.catalog import Machine
from agentshelf.clients.servers import Launch
from agentshelf.errors import ShelfError
from agentshelf.text.display import counted, one_line, series

_MEMORY_SERVER = "server-memory"
# Where the server keeps its file if it is told no other: beside its own code, which npx unpacks into a cache.
_IN_NPX_CACHE = "_npx/*/node_modules/@modelcontextprotocol/server-memory/dist/memory.json*"


def claude_code_folder() -> Path:
    machine = Machine.current()
    return machine.folder("CLAUDE_CONFIG_DIR", machine.home / ".claude")


def import_hints(setup: Setup) -> Iterator[str]:
    """A sentence for each find, with the command that brings it into the workspace that is being connected."""
    # Slow to import, and only this command and `import` need it.
    from agentshelf.internal import imports

    home = claude_code_folder()
    found = []
    if os.path.isfile(home / imports.PERSONAL_FILE):
        found.append(f"a {imports.PERSONAL_FILE}")
    folders = imports.memory_folders(home)
    if folders:
        found.append(f"the memory of {counted(len(folders), 'project')}")
    if found:
        yield f"Claude Code has {series(found)}. To bring that in: {_command(setup, '--from', 'claude-code')}"
    for file in dict.fromkeys(_memory_server_files()):
        command = _command(setup, str(file), "--from", "memory-server")
        yield f"The reference memory server has a file. To bring that in: {command}"


def _memory_server_files() -> Iterator[Path]:
    for client in CLIENTS.values():
        for server in _launched_by(client):
            named = server.env.get("MEMORY_FILE_PATH")
            is_memory_server = any(_MEMORY_SERVER in word for word in (server.command, *server.args))
            if is_memory_server and named and os.path.isfile(named):
                yield Path(named)
    machine = Machine.current()
    caches = (machine.home / ".npm", machine.folder("LOCALAPPDATA", machine.home) / "npm-cache")
    for cache in caches:
        with suppress(OSError):
            yield from sorted(file for file in cache.glob(_IN_NPX_CACHE) if file.suffix in (".json", ".jsonl"))


def _launched_by(client: Client) -> list[Launch]:
    """The servers that a client starts for this user. A config that cannot be read has none."""
    try:
        listed = entries.all_entries(files.servers_file(client, project=False).read(), client)
    except ShelfError:
        return []
    servers = [entries.server_of(entry, client) for entry in listed.values()]
    return [server for server in servers if isinstance(server, Launch)]


def _command(setup: Setup, *arguments: str) -> str:
    words = ["agentshelf", "import", *arguments]
    if setup.named_config:
        words += ["--config", setup.named_config]
    if setup.named_store:
        # A database's address may hold its password.
        words += ["--store", "URL" if "://" in setup.named_store else setup.named_store]
    if setup.named_agent:
        words += ["--agent", setup.named_agent]
    return one_line(subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words))
