"""Our hooks among a client's settings.

A hook's command names only the server's entry, and takes the agent, store, variables and token from there. So the
two cannot drift apart, and no secret stands on a command line.

The settings hold a list of groups for each event, and each group holds a list of hooks.
"""

import re
import shlex
import sys
from collections.abc import Sequence
from copy import deepcopy
from pathlib import PurePath
from typing import Any

from agentshelf.clients.catalog import HookSupport
from agentshelf.clients.tables import Table, drop, ensure_list, ensure_table

START_EVENT = "SessionStart"
TIMEOUT_SECONDS = 30

_NEEDS_NO_QUOTES = re.compile(r"[\w:/.-]+")
# PowerShell takes the curly quotes for single quotes too.
_POWERSHELL_QUOTE = re.compile("['\u2018-\u201b]")


def command_for(
    support: HookSupport,
    python: str,
    client: str,
    entry_file: PurePath,
    name: str,
    platform: str = sys.platform,
    *,
    more_args: Sequence[str] = (),
) -> Table:
    """The keys of a hook that say what it runs: `command` and, if the client can do without a shell, `args`."""
    args = ["-P", "-m", "agentshelf", "context", "--hook", client, "--entry", str(entry_file), "--name", name]
    args += more_args
    if support.takes_args:
        return {"command": python, "args": args}
    if platform == "win32":
        return {"command": _windows_command_line([python, *args])}
    return {"command": shlex.join([python, *args])}


def has_hooks(config: Table, name: str) -> bool:
    return any(_our_hooks(groups, name) for groups in _events(config).values())


def with_hooks(config: Table, support: HookSupport, name: str, command: Table) -> Table:
    """A copy of `config` that runs `command` at both events. Other hooks stay, as does what the user added to ours."""
    config = deepcopy(config)
    timeout = TIMEOUT_SECONDS * support.timeout_units_per_second
    for event in (START_EVENT, support.prompt_event):
        groups = ensure_list(ensure_table(config, "hooks"), event)
        ours = _our_hooks(groups, name)
        for hook in ours:
            drop(hook, "args")
            hook.update(command)
        if not ours:
            groups.append({"hooks": [{"type": "command", **command, "timeout": timeout}]})
    return config


def without_hooks(config: Table, name: str) -> Table:
    """A copy of `config` without the hooks of the entry `name`, and without the groups and events that this empties."""
    config = deepcopy(config)
    if not has_hooks(config, name):
        return config
    events = _events(config)
    for event, groups in list(events.items()):
        if not _our_hooks(groups, name):
            continue
        for group in list(groups):
            for hook in _our_hooks([group], name):
                group["hooks"].remove(hook)
                if not group["hooks"]:
                    groups.remove(group)
        if not groups:
            del events[event]
    if not events:
        del config["hooks"]
    return config


def _windows_command_line(words: list[str]) -> str:
    """A line that any shell can run, unless a word needs quotes.

    Shells on Windows agree on no way to quote a program. PowerShell's is used, as Codex and Gemini CLI run hooks in it.
    """
    line = " ".join(_quote_for_powershell(word.replace("\\", "/")) for word in words)
    if line.startswith("'"):
        return f"& {line}"
    return line


def _quote_for_powershell(word: str) -> str:
    if _NEEDS_NO_QUOTES.fullmatch(word):
        return word
    doubled = _POWERSHELL_QUOTE.sub(r"\g<0>\g<0>", word)
    return f"'{doubled}'"


def _events(config: Table) -> Table:
    events = config.get("hooks")
    return events if isinstance(events, dict) else {}


def _our_hooks(groups: Any, name: str) -> list[Table]:
    """The hooks of the entry `name` in an event's groups. What has another shape is passed over."""
    if not isinstance(groups, list):
        return []
    found = []
    for group in groups:
        if isinstance(group, dict) and isinstance(group.get("hooks"), list):
            found += [hook for hook in group["hooks"] if isinstance(hook, dict) and _is_ours(hook, name)]
    return found


def _is_ours(hook: Table, name: str) -> bool:
    """Whether a hook runs our command for the entry `name`, either as one line for a shell or with `args`."""
    words = [hook.get("command")]
    if isinstance(hook.get("args"), list):
        words += hook["args"]
    line = " ".join(map(str, words))
    return re.search(rf"agentshelf context --hook .* --name {re.escape(name)}(?: |$)", line) is not None
