"""Our entry among a client's servers. A config is plain data here, whatever the syntax of its file."""

import json
from contextlib import suppress
from copy import deepcopy
from itertools import pairwise
from pathlib import Path
from typing import Any

from agentshelf.clients import Client, jsonc
from agentshelf.clients.servers import TOKEN, Launch, Remote, Server
from agentshelf.errors import ShelfError
from agentshelf.text import encoding

Table = dict[str, Any]

DEFAULT_NAME = "agentshelf"

# Clients refuse or misread an entry that mixes these, so those of the other transport have to go.
_LAUNCH_KEYS = ("command", "args", "env", "env_vars", "envFile", "cwd")
_REMOTE_KEYS = ("url", "httpUrl", "headers", "http_headers", "env_http_headers", "bearer_token_env_var")


def with_entry(config: Table, client: Client, name: str, server: Server) -> Table:
    """A copy of `config` in which `name` leads to `server`. What the user added to that entry stays."""
    config = deepcopy(config)
    entry = part(part(config, client.key, {}), name, {})
    if name != DEFAULT_NAME and _is_another_servers(entry, server):
        message = f"{client.title} has another server called {name}. Choose a different --name, or delete that entry."
        raise ShelfError("exists", message)
    if client.typed or "type" in entry:
        entry["type"] = server.transport
    if isinstance(server, Launch):
        _set_launch(entry, client, server)
    elif server.token or not (server.private and entry.get("url") == server.url and _is_authorised(entry)):
        token = server.token or (_ask_for_token(config, name) if client.asks_for_token else _refer(client, TOKEN))
        _set_remote(entry, client, server, token)
    for key, value in client.defaults.items():
        entry.setdefault(key, value)
    return config


def server_in(file: Path, client: Client, name: str) -> Server:
    """Where the entry `name` in a client's file leads. Values that only refer to a variable are left out."""
    try:
        entry = _read(file, client)[client.key][name]
        if "url" not in entry:
            env = {key: value for key, value in entry.get("env", {}).items() if value != _refer(client, key)}
            return Launch(entry["command"], list(entry["args"]), env)
        headers = {key.lower(): value for key, value in entry.get(_headers_key(client), {}).items()}
        token = headers.get("authorization", "").removeprefix("Bearer ")
        return Remote.at(entry["url"], None if token == _refer(client, TOKEN) else token)
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        raise ShelfError(
            "not_found", f"{file} has no usable entry {name}. Connect again, or delete the hook."
        ) from None


def _read(file: Path, client: Client) -> Any:
    decoded = encoding.decode(file.read_bytes())
    text = decoded.text if decoded else ""
    if client.syntax == "TOML":
        import tomllib

        return tomllib.loads(text)
    try:
        # Claude Code's file runs to megabytes, and a hook reads it at every prompt.
        return json.loads(text)
    except ValueError:
        return jsonc.read(text)


def _headers_key(client: Client) -> str:
    return "http_headers" if client.syntax == "TOML" else "headers"


def folders_in(config: Table, client: Client, name: str) -> list[str]:
    """The folders that an entry mounts by its flags."""
    with suppress(LookupError, TypeError):
        arguments = config[client.key][name]["args"]
        return [str(folder) for flag, folder in pairwise(arguments) if flag in ("--folder", "--read-folder")]
    return []


def _is_another_servers(entry: Table, server: Server) -> bool:
    """An entry for another host may hold that host's secrets, which must not be sent to ours."""
    if "command" in entry:
        return DEFAULT_NAME not in f"{entry['command']} {entry.get('args')}"
    url = entry.get("httpUrl") or entry.get("url")
    return bool(url) and not (isinstance(server, Remote) and str(url).split("/")[:3] == server.url.split("/")[:3])


def _is_authorised(entry: Table) -> bool:
    headers = entry.get("headers") or entry.get("http_headers")
    return isinstance(headers, dict) and "authorization" in map(str.lower, headers)


def _set_launch(entry: Table, client: Client, launch: Launch) -> None:
    _drop(entry, *_REMOTE_KEYS)
    entry.update(command=launch.command, args=launch.args)
    env = part(entry, "env", {})
    # These would lead the client to other files than the shell that ran `connect` sees.
    _drop(env, "AGENTSHELF_STORE", "AGENTSHELF_CONFIG")
    env.update(launch.env)
    for variable in launch.forwarded:
        if reference := _refer(client, variable):
            env[variable] = reference
        else:
            _drop(env, variable)
            if variable not in part(entry, "env_vars", []):
                entry["env_vars"].append(variable)


def _set_remote(entry: Table, client: Client, remote: Remote, token: str | None) -> None:
    # Gemini CLI prefers httpUrl to url, and Codex a variable to a header.
    _drop(entry, *_LAUNCH_KEYS, "httpUrl")
    entry["url"] = remote.url
    headers = _headers_key(client)
    if token:
        _drop(entry, "bearer_token_env_var")
        _set_authorization(entry, headers, f"Bearer {token}")
    else:
        entry["bearer_token_env_var"] = TOKEN
        _set_authorization(entry, headers, None)


def _set_authorization(entry: Table, key: str, value: str | None) -> None:
    headers = part(entry, key, {})
    spelling = next((header for header in headers if header.lower() == "authorization"), "Authorization")
    if value:
        headers[spelling] = value
    else:
        _drop(headers, spelling)
    if not headers:
        del entry[key]


def _ask_for_token(config: Table, name: str) -> str:
    """Have VS Code ask for the token once, and return what stands for the answer."""
    identifier = f"{name}-token"
    inputs = part(config, "inputs", [])
    if not any(isinstance(other, dict) and other.get("id") == identifier for other in inputs):
        inputs.append({"type": "promptString", "id": identifier, "description": f"Token for {name}", "password": True})
    return f"${{input:{identifier}}}"


def _refer(client: Client, variable: str) -> str | None:
    return client.variable and client.variable.replace("NAME", variable)


def part(table: Table, key: str, empty: Any) -> Any:
    """The table or list at `key`, which starts as `empty` if it is missing or null."""
    if table.get(key) is None:
        table[key] = empty
    if not isinstance(table[key], type(empty)):
        raise ValueError(f"its {key} is not a {'list' if isinstance(empty, list) else 'table of names and values'}")
    return table[key]


def _drop(table: Table, *keys: str) -> None:
    for key in keys:
        table.pop(key, None)
