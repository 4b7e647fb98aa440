"""Answering a client's hook: its event comes on standard input, and what the model should know goes out as JSON."""

import asyncio
import json
import os
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast, get_args

from agentshelf import disk
from agentshelf.cli.launch import project_named_in, setup_of
from agentshelf.cli.output import say, show
from agentshelf.cli.setup import Setup, warn_of_plain_http
from agentshelf.clients import CLIENTS, HookClientName, entries, hooks
from agentshelf.clients.conversations import Conversation
from agentshelf.clients.files import ConfigFile
from agentshelf.clients.servers import Launch, Remote, Server
from agentshelf.config import default_folders, projects, server_url
from agentshelf.errors import ShelfError, UsageError
from agentshelf.internal.hooks import LESSON_MARK, TOPIC_CHARACTERS, Briefing, brief_from_store, for_escaping
from agentshelf.text.display import clip, one_line

# Those of `agentshelf context` that take one piece of text.
_USUAL_FLAGS = {"--hook", "--entry", "--name", "--config", "--store", "--agent", "--project-name"}


@dataclass(frozen=True, slots=True)
class Hook:
    """One run of a hook.

    If `entry` names a client's file, the server called `name` in it decides whose context is given, and not `setup`.
    """

    setup: Setup
    client: HookClientName
    entry: str | None
    name: str
    topic: str | None
    max_bytes: int | None

    def run(self) -> int:
        """Answer the event in a loop of its own, and return the exit status."""
        asyncio.run(self.answer())
        return 0

    async def answer(self) -> None:
        """Answer the event. A failure is one line with exit status 0, so that the conversation still goes on."""
        try:
            async with asyncio.timeout(hooks.TIMEOUT_SECONDS - 5):
                await self._answer(_read_event())
        except Exception as error:
            why = str(error) if isinstance(error, ShelfError) else repr(error)
            line = f"agentshelf: The context was not loaded. {clip(one_line(why), 600)}"
            show(json.dumps({"systemMessage": line}))
            say(line)

    async def _answer(self, event: dict[str, Any]) -> None:
        support = CLIENTS[self.client].hooks
        assert support
        kind = _kind_of(event, support.prompt_event)
        server = self._server()
        if self.setup.url and self.setup.named_agent and not self.entry:
            # This refuses a token that is another agent's.
            await self.setup.remote()
        setup = self._setup_for(server, event)
        if isinstance(server, Launch) and server.bridged_to:
            server = server.bridged_to
        whose = (server.url, self.name) if isinstance(server, Remote) else (setup.store, setup.agent.name)
        folder = default_folders.data_folder(os.environ) / "conversations"
        conversation = Conversation(folder, self.client, str(event.get("session_id")), *whose)

        told = None if kind == hooks.START_EVENT else conversation.told()
        topic = self._topic(event)
        max_bytes = min(filter(None, (support.max_bytes, self.max_bytes)), default=None)
        if isinstance(server, Remote):
            news = await _ask_server(server, setup.project, topic, told, max_bytes)
        else:
            news = await brief_from_store(setup.config, setup.store, setup.agent, setup.project, topic, told, max_bytes)

        text = for_escaping(news.text) if support.escapes_angle_brackets else news.text
        if text:
            show(json.dumps({"hookSpecificOutput": {"hookEventName": kind, "additionalContext": text}}))
        marks = list(news.told)
        if not support.keeps_prompt_context:
            marks = [mark for mark in marks if not mark.startswith(LESSON_MARK)]
        try:
            conversation.remember(marks)
        except OSError as error:
            say(f"agentshelf: {folder} cannot be written ({disk.explain(error)}), so this hook will repeat itself.")

    def _server(self) -> Server | None:
        if not self.entry:
            return Remote.at(self.setup.url, None) if self.setup.url else None
        client = CLIENTS[self.client]
        config = ConfigFile(Path(self.entry), client.syntax).read()
        server = entries.server_of(entries.all_entries(config, client).get(self.name), client)
        if server is None:
            fix = "Connect again, or delete the hook."
            raise ShelfError("not_found", f"{self.entry} has no usable entry {self.name}. {fix}")
        return server

    def _setup_for(self, server: Server | None, event: dict[str, Any]) -> Setup:
        """The entry's options, in the event's directory. That chooses the project, and nothing else."""
        setup = self.setup
        if isinstance(server, Launch):
            # The config may use the entry's variables.
            os.environ.update(server.env)
            setup = replace(setup_of(server), named_project=project_named_in(server) or setup.named_project)
        directory = event.get("cwd")
        if directory and isinstance(directory, str):
            return replace(setup, directory=directory)
        return setup

    def _topic(self, event: dict[str, Any]) -> str:
        words = [self.topic, str(event.get("prompt") or "")]
        topic = " ".join(filter(None, words))[:TOPIC_CHARACTERS]
        # JSON can carry half of a surrogate pair, which UTF-8 cannot.
        return topic.encode(errors="replace").decode()


def usual_hook(arguments: list[str]) -> Hook | None:
    """The hook that these arguments of `agentshelf context` mean, or None if only typer can parse them.

    Arguments are usual if each flag stands once and its value follows it. `connect` writes no others.
    """
    flags = dict(zip(arguments[::2], arguments[1::2], strict=False))
    if len(arguments) != 2 * len(flags) or not flags.keys() <= _USUAL_FLAGS:
        return None
    if flags.get("--hook") not in get_args(HookClientName) or os.environ.get(server_url.URL_VARIABLE):
        return None

    def option(flag: str, variable: str) -> str | None:
        return flags.get(flag, os.environ.get(variable)) or None

    setup = Setup(
        named_config=option("--config", "AGENTSHELF_CONFIG"),
        named_store=option("--store", "AGENTSHELF_STORE"),
        named_agent=option("--agent", "AGENTSHELF_AGENT"),
        named_project=option("--project-name", projects.VARIABLE),
        only_reads=True,
    )
    client = cast("HookClientName", flags["--hook"])
    return Hook(
        setup, client, flags.get("--entry"), flags.get("--name", entries.DEFAULT_NAME), topic=None, max_bytes=None
    )


def _kind_of(event: dict[str, Any], prompt_event: str) -> str:
    kind = event.get("hook_event_name")
    if not kind:
        return prompt_event if "prompt" in event else hooks.START_EVENT
    if kind not in (hooks.START_EVENT, prompt_event):
        raise UsageError(f"This hook is for {hooks.START_EVENT} and {prompt_event}. Take it off {kind}.")
    return str(kind)


def _read_event() -> dict[str, Any]:
    if sys.stdin is None or sys.stdin.isatty():
        return {}
    data = sys.stdin.buffer.read()
    try:
        event = json.loads(data) if data.strip() else {}
    except ValueError:
        event = None
    if not isinstance(event, dict):
        raise UsageError("Standard input is not a hook's event. Pipe in a JSON object, or leave out --hook.")
    return event


async def _ask_server(
    server: Remote, project: str | None, topic: str, told: list[str] | None, cap: int | None
) -> Briefing:
    from agentshelf.internal import context
    from agentshelf.remote.connection import NoApiError
    from agentshelf.remote.workspace import reach

    if not server.token:
        server = Remote.at(server.url, server_url.token_in(os.environ))
    warn_of_plain_http(server.url, server.token)
    try:
        workspace = reach(server.url, server.token, server_url.COMMAND_CLIENT)
        return await context.brief(workspace, topic, told, cap, project)
    except NoApiError:
        return _ask_over_mcp(server, project, topic, told, cap)


def _ask_over_mcp(server: Remote, project: str | None, topic: str, told: list[str] | None, cap: int | None) -> Briefing:
    """For a server from before there was an API, and for a proxy that passes on only /mcp."""
    from agentshelf.clients import remote
    from agentshelf.internal import context

    arguments = {"start": told is None, "topic": topic, "told": " ".join(told or ()), "cap": cap}
    try:
        head, text = remote.call(server, context.BRIEFING_CALL, arguments | ({"project": project} if project else {}))
    except ShelfError as error:
        if not project or error.code != "bad_argument":
            raise
        # A server from before there were projects refuses that argument.
        head, text = remote.call(server, context.BRIEFING_CALL, arguments)
    return Briefing(text, head["told"])
