"""Our hooks among a client's settings.

A hook's command names only the server's entry, and takes the agent, store, variables and token from there. So the
two cannot drift apart, and no secret stands on a command line.
"""

import re
import shlex
import sys
from copy import deepcopy
from pathlib import Path

from agentshelf.clients import Hooks
from agentshelf.clients.entries import Table, part

START_EVENT = "SessionStart"
SECONDS = 30


def command_line(hooks: Hooks, python: str, client: str, file: Path, name: str, platform: str = sys.platform) -> str:
    words = [python, "-P", "-m", "agentshelf", "context", "--hook", client, "--entry", str(file), "--name", name]
    if platform != "win32":
        return shlex.join(words)
    # Git Bash and PowerShell both take forward slashes, and only differ in how they write a quote.
    words = [word.replace("\\", "/") for word in words]
    if not hooks.powershell:
        return shlex.join(words)
    line = " ".join(word if re.fullmatch(r"[\w:/.-]+", word) else "'" + word.replace("'", "''") + "'" for word in words)
    return f"& {line}" if line.startswith("'") else line


def with_hooks(config: Table, hooks: Hooks, name: str, command: str) -> Table:
    """A copy of `config` that runs `command` at both events. Other hooks stay, as does what the user added to ours."""
    config = deepcopy(config)
    ours = re.compile(rf"agentshelf context --hook .* --name {re.escape(name)}(?: |$)")
    for event in (START_EVENT, hooks.prompt_event):
        groups = part(part(config, "hooks", {}), event, [])
        present = [
            hook
            for group in groups
            if isinstance(group, dict) and isinstance(group.get("hooks"), list)
            for hook in group["hooks"]
            if isinstance(hook, dict) and ours.search(str(hook.get("command")))
        ]
        for hook in present:
            hook["command"] = command
        if not present:
            groups.append({"hooks": [{"type": "command", "command": command, "timeout": SECONDS * hooks.per_second}]})
    return config
