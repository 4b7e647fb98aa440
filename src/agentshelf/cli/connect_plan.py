"""What `connect` writes into a client's files, and what it tells the user about that."""

import os
import stat
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from agentshelf.cli import launch
from agentshelf.cli.import_hints import import_hints
from agentshelf.cli.output import say, show
from agentshelf.cli.setup import Setup
from agentshelf.clients import CLIENTS, Client, ClientName, entries, files, hooks, pitfalls
from agentshelf.clients.files import ConfigFile, Edit, FileUpdate
from agentshelf.clients.servers import TOKEN, Launch, Remote, Server
from agentshelf.config import projects
from agentshelf.errors import ShelfError
from agentshelf.text.display import series


@dataclass(frozen=True, slots=True)
class Plan:
    """The entry `name` that is to go in `file`, with or without hooks."""

    setup: Setup
    which: ClientName
    name: str
    file: ConfigFile
    server: Server
    with_hooks: bool

    @property
    def client(self) -> Client:
        return CLIENTS[self.which]

    def print(self) -> None:
        texts = self._texts_to_paste()
        for file, text in texts.items():
            if len(texts) > 1:
                say(f"For {file.path}:")
            show(text)

    def write(self) -> None:
        folders_before = self._mounted_folders()
        for file, edits in self._edits(self.server).items():
            try:
                update = file.update(edits)
            except ShelfError as error:
                if error.code == "exists":
                    raise
                show(self._texts_to_paste()[file])
                fix = "Mend that and run this again, or paste in the entry above."
                raise ShelfError(error.code, f"{error} {fix}") from None
            show(self._summary(file, update))
            show_backup(file, update)

        secret = self._secret()
        if secret and os.name == "posix" and self.file.path.stat().st_mode & stat.S_IROTH:
            say(f"That file now holds the {secret}, and other users may read it. Make it private with chmod 600.")
        dropped = sorted(folders_before - self._mounted_folders())
        if dropped:
            say(f"The entry no longer mounts {series(dropped)}. To keep a folder, name it each time you connect.")

    def notes(self) -> Iterator[str]:
        """What the user still has to do, and what may go wrong."""
        client, server = self.client, self.server
        if self.with_hooks and client.hooks and client.hooks.trust_advice:
            yield client.hooks.trust_advice
        yield from pitfalls.expansion_warnings(client, server)
        yield from self._notes_on_project()
        if isinstance(server, Launch):
            yield from pitfalls.protected_folder_warnings(client, launch.paths_needed(self.setup), Path.home())
            if server.forwarded:
                yield f"The entry names {series(server.forwarded)} with no value, so set that for {client.title}."
            yield from import_hints(self.setup)
            return
        if needs_bridge(client):
            yield from pitfalls.protected_folder_warnings(client, launch.installed_paths(), Path.home())
            if not server.token:
                yield f"No token was given. Unless the entry had one for this address, set {TOKEN} and connect again."
        elif not server.token:
            source = "will ask for it" if client.asks_for_token else f"will read it from {TOKEN} when it starts"
            yield f"No token was given. Unless the entry had one, {client.title} {source}."
        if server.is_unencrypted:
            yield "Over http, anyone on the network can read the token and the files. Prefer https."
        agent = self.setup.named_agent
        if agent:
            yield f"The agent {agent} is not in the entry: on a running server, the token decides the agent."

    def _notes_on_project(self) -> Iterator[str]:
        if not self.setup.named_project:
            if self.client.hides_open_folder and self.file.private and isinstance(self.server, Launch):
                fix = "To give a repository its own memory, connect there with --project."
                yield f"{self.client.title} starts this server in your home folder, so it is in no project. {fix}"
            return
        project = self.setup.project or projects.NONE
        if isinstance(self.server, Remote) and not self.with_hooks and not needs_bridge(self.client):
            yield f"The project {project} is not in the entry: on a running server, each call or hook names its own."
        elif self.file.private:
            fix = f"For each repository to have its own, connect without --project-name and {projects.VARIABLE}."
            yield f"In every directory, the project will be {project}. {fix}"

    def _edits(self, server: Server) -> dict[ConfigFile, list[Edit]]:
        """What to do to each file. Gemini CLI keeps its servers and its hooks in the same one."""
        if isinstance(server, Remote) and needs_bridge(self.client):
            server = launch.bridge_to(server, self.setup)
        edits: dict[ConfigFile, list[Edit]] = {}
        edits[self.file] = [partial(entries.with_entry, client=self.client, name=self.name, server=server)]
        support = self.client.hooks
        if self.with_hooks and support:
            # An entry with a URL has no place for a project's name.
            more = launch.project_arguments(self.setup) if isinstance(server, Remote) else []
            hook = hooks.command_for(support, sys.executable, self.which, self.file.path, self.name, more_args=more)
            add_hooks = partial(hooks.with_hooks, support=support, name=self.name, command=hook)
            edits.setdefault(files.hooks_file(self.client, project=not self.file.private), []).append(add_hooks)
        return edits

    def _texts_to_paste(self) -> dict[ConfigFile, str]:
        """Our part of each file. The database's password is left for the user to fill in."""
        server = self.server
        if isinstance(server, Launch):
            blanks = dict.fromkeys(launch.secret_variables(server, self.setup), "FILL THIS IN")
            server = replace(server, env={**server.env, **blanks})
        return {file: files.edited("", file.syntax, edits).rstrip() for file, edits in self._edits(server).items()}

    def _summary(self, file: ConfigFile, update: FileUpdate) -> str:
        if file != self.file:
            return f"Put its hooks in {file.path}." if update.changed else f"Its hooks are already in {file.path}."
        if not update.changed:
            return f"{self.name} is already in {file.path}."
        added = self.name
        if self.with_hooks and file == files.hooks_file(self.client, project=not file.private):
            added += " and its hooks"
        next_step = f"Restart {self.client.title}"
        if not file.private and self.client.project_approval:
            next_step += f" and {self.client.project_approval}"
        return f"Put {added} in {file.path}. {next_step} to use it."

    def _secret(self) -> str | None:
        """The kind of secret that the entry holds, if any."""
        if isinstance(self.server, Remote):
            return "token" if self.server.token else None
        return "database's password" if launch.secret_variables(self.server, self.setup) else None

    def _mounted_folders(self) -> set[str]:
        """The folders that the entry in the file mounts now. A broken file has none."""
        try:
            entry = entries.all_entries(self.file.read(), self.client).get(self.name)
        except ShelfError:
            return set()
        server = entries.server_of(entry, self.client)
        return set(server.folders) if isinstance(server, Launch) else set()


def needs_bridge(client: Client) -> bool:
    """Whether the client's config holds only servers that it starts itself."""
    return "http" not in client.transports


def show_backup(file: ConfigFile, update: FileUpdate) -> None:
    if update.backup:
        show(f"The file as it was is in {update.backup.name}.")
    if update.reencoded:
        say(f"{file.path.name} had a byte-order mark, for which a client may refuse it. It is now plain UTF-8.")
