"""Answering a client's hook: its event comes on standard input, and what the model should know goes out as JSON."""

import asyncio
import json
import os
import sys
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from agentshelf import disk
from agentshelf.cli.output import say, show
from agentshelf.cli.setup import Setup
from agentshelf.clients import CLIENTS, HookClientName, entries, hooks
from agentshelf.clients.conversations import Conversation
from agentshelf.clients.servers import TOKEN, Launch, Remote
from agentshelf.context import briefing
from agentshelf.context.briefing import Briefing
from agentshelf.context.lessons import TOPIC_CHARACTERS
from agentshelf.context.parts import for_escaping
from agentshelf.errors import ShelfError, UsageError
from agentshelf.text.display import clip, one_line


@dataclass(frozen=True, slots=True)
class Hook:
    """With an `entry`, the server called `name` in that file decides whose context it is, and not `setup`."""

    setup: Setup
    client: HookClientName
    entry: str | None
    name: str
    topic: str | None
    max_bytes: int | None

    async def answer(self) -> None:
        """A failure is one line, and the exit status stays 0: a conversation without its memory is better than none."""
        try:
            async with asyncio.timeout(hooks.SECONDS - 5):
                await self._answer(_event())
        except Exception as error:
            why = str(error) if isinstance(error, ShelfError) else repr(error)
            line = f"agentshelf: The context was not loaded. {clip(one_line(why), 600)}"
            show(json.dumps({"systemMessage": line}))
            say(line)

    async def _answer(self, event: dict[str, Any]) -> None:
        client = CLIENTS[self.client]
        assert client.hooks
        kind = event.get("hook_event_name") or (client.hooks.prompt_event if "prompt" in event else hooks.START_EVENT)
        if kind not in (hooks.START_EVENT, client.hooks.prompt_event):
            raise UsageError(
                f"This hook is for {hooks.START_EVENT} and {client.hooks.prompt_event}. Take it off {kind}."
            )
        server = entries.server_in(Path(self.entry), client, self.name) if self.entry else None
        setup = _setup_of(server) if isinstance(server, Launch) else self.setup
        whose = (server.url, self.name) if isinstance(server, Remote) else (setup.store, setup.agent.name)
        folder = Path(setup.default_store).parent / "conversations"
        conversation = Conversation(folder, self.client, str(event.get("session_id")), *whose)

        told = None if kind == hooks.START_EVENT else conversation.told()
        topic = " ".join(filter(None, (self.topic, str(event.get("prompt") or ""))))[:TOPIC_CHARACTERS]
        topic = topic.encode(errors="replace").decode()
        cap = min(filter(None, (client.hooks.cap, self.max_bytes)), default=None)
        if isinstance(server, Remote):
            said = _ask(server, topic, told, cap)
        else:
            async with setup.as_agent() as view:
                said = await briefing.brief(view, topic, told, cap)
        if text := for_escaping(said.text) if client.hooks.escapes else said.text:
            show(json.dumps({"hookSpecificOutput": {"hookEventName": kind, "additionalContext": text}}))
        try:
            conversation.remember([m for m in said.told if client.hooks.lasting or not m.startswith(briefing.LESSON)])
        except OSError as error:
            say(f"agentshelf: {folder} cannot be written ({disk.explain(error)}), so this hook will repeat itself.")


def _event() -> dict[str, Any]:
    data = b"" if sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer.read()
    try:
        event = json.loads(data) if data.strip() else {}
    except ValueError:
        event = None
    if not isinstance(event, dict):
        raise UsageError("Standard input is not a hook's event. Pipe in a JSON object, or leave out --hook.")
    return event


def _setup_of(launch: Launch) -> Setup:
    """What that server starts with. This process takes on its variables, as the config may use them."""
    os.environ.update(launch.env)
    words = [part for word in launch.args for part in (word.split("=", 1) if word.startswith("--") else [word])]

    def values(flag: str) -> tuple[str, ...]:
        return tuple(value for before, value in pairwise(words) if before == flag)

    def named(option: str) -> str | None:
        return next(reversed(values(f"--{option}")), os.environ.get(f"AGENTSHELF_{option.upper()}"))

    return Setup(named("config"), named("store"), named("agent"), values("--folder"), values("--read-folder"))


def _ask(server: Remote, topic: str, told: list[str] | None, cap: int | None) -> Briefing:
    from agentshelf.clients import remote

    server = server if server.token else Remote.at(server.url, os.environ.get(TOKEN, "").strip())
    arguments = {"start": told is None, "topic": topic, "told": " ".join(told or ()), "cap": cap}
    head, text = remote.call(server, briefing.CALL, arguments)
    return Briefing(text, head["told"])
