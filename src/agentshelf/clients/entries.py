"""Our entry among a client's servers. A config is plain data here, whatever the syntax of its file."""

from copy import deepcopy

from agentshelf.clients.catalog import Client
from agentshelf.clients.servers import TOKEN, Launch, Remote, Server
from agentshelf.clients.tables import Table, drop, ensure_list, ensure_table
from agentshelf.errors import ShelfError, UsageError

DEFAULT_NAME = "agentshelf"

# Clients refuse or misread an entry that mixes these, so those of the other transport have to go.
_LAUNCH_KEYS = ("command", "args", "env", "env_vars", "envFile", "cwd")
_REMOTE_KEYS = ("url", "httpUrl", "headers", "http_headers", "env_http_headers", "bearer_token_env_var")


def all_entries(config: Table, client: Client) -> Table:
    """Every server's entry, by its name."""
    entries = config.get(client.key)
    return entries if isinstance(entries, dict) else {}


def server_of(entry: object, client: Client) -> Server | None:
    """Where an entry leads, or None if it is not a usable entry.

    A variable or token whose value only refers to the variable of the same name is left out.
    """
    if not isinstance(entry, dict):
        return None
    if "url" in entry or "httpUrl" in entry:
        return _remote_of(entry, client)
    command = entry.get("command")
    args = entry.get("args") or []
    env = entry.get("env") or {}
    if not (isinstance(command, str) and isinstance(args, list) and isinstance(env, dict)):
        return None
    values = {name: str(value) for name, value in env.items() if value not in (None, client.reference_to(name))}
    forwarded = [name for name in env if name not in values]
    if isinstance(entry.get("env_vars"), list):
        forwarded += map(str, entry["env_vars"])
    return Launch(command, [str(argument) for argument in args], values, tuple(forwarded))


def with_entry(config: Table, client: Client, name: str, server: Server) -> Table:
    """A copy of `config` in which `name` leads to `server`. What the user added to that entry stays."""
    config = deepcopy(config)
    entry = ensure_table(ensure_table(config, client.key), name)
    if _starts_another_program(entry, client, name) or _calls_another_host(entry, name, server):
        message = f"{client.title} has another server called {name}. Choose a different --name, or delete that entry."
        raise ShelfError("exists", message)
    if client.names_transport or "type" in entry:
        entry["type"] = server.transport
    if isinstance(server, Launch):
        _set_launch(entry, client, server)
    elif server.token:
        _set_remote(entry, client, server.url, server.token)
    elif server.private and entry.get("url") == server.url and _authorization(entry, client):
        pass  # The entry keeps the token that it has.
    elif client.asks_for_token:
        _set_remote(entry, client, server.url, _add_token_prompt(config, name))
    else:
        _set_remote(entry, client, server.url, client.reference_to(TOKEN))
    for key, value in client.defaults.items():
        entry.setdefault(key, value)
    return config


def without_entry(config: Table, client: Client, name: str) -> Table:
    """A copy of `config` without the entry `name`, and without the prompt for its token."""
    config = deepcopy(config)
    entries = all_entries(config, client)
    if name not in entries:
        return config
    entry = entries.pop(name)
    if isinstance(entry, dict):
        if _starts_another_program(entry, client, name):
            raise ShelfError("exists", f"{client.title}'s server {name} is not agentshelf, so it stays. Check --name.")
        if _calls_without_token(entry, client, name):
            fix = "Check --name, or delete it by hand."
            raise ShelfError("exists", f"`connect` did not write {client.title}'s server {name}, so it stays. {fix}")
    if not entries:
        del config[client.key]
    prompts = config.get("inputs")
    if client.asks_for_token and isinstance(prompts, list) and any(_asks_for(prompt, name) for prompt in prompts):
        config["inputs"] = [prompt for prompt in prompts if not _asks_for(prompt, name)]
    return config


def refers_to_token(entry: Table, client: Client) -> bool:
    """Whether an entry takes its token from AGENTSHELF_TOKEN."""
    if entry.get("bearer_token_env_var") == TOKEN:
        return True
    return _authorization(entry, client) == f"Bearer {client.reference_to(TOKEN)}"


def _remote_of(entry: Table, client: Client) -> Remote | None:
    token = _authorization(entry, client).removeprefix("Bearer ")
    if refers_to_token(entry, client) or token.startswith("${input:"):
        token = ""
    try:
        return Remote.at(str(entry.get("httpUrl") or entry.get("url")), token)
    except UsageError:
        return None


def _starts_another_program(entry: Table, client: Client, name: str) -> bool:
    if name == DEFAULT_NAME or "command" not in entry:
        return False
    server = server_of(entry, client)
    return not (isinstance(server, Launch) and server.runs_agentshelf)


def _calls_without_token(entry: Table, client: Client, name: str) -> bool:
    """Whether the entry has a URL and no place for a token. `connect` gives one to every entry with a URL."""
    if name == DEFAULT_NAME or not (entry.get("httpUrl") or entry.get("url")):
        return False
    return not _authorization(entry, client) and not refers_to_token(entry, client)


def _calls_another_host(entry: Table, name: str, server: Server) -> bool:
    """Whether the entry is for another host. It may then hold that host's secrets, which ours must not be sent."""
    url = entry.get("httpUrl") or entry.get("url")
    if name == DEFAULT_NAME or "command" in entry or not url:
        return False
    return isinstance(server, Launch) or _scheme_and_host(str(url)) != _scheme_and_host(server.url)


def _scheme_and_host(url: str) -> list[str]:
    return url.split("/")[:3]


def _set_launch(entry: Table, client: Client, launch: Launch) -> None:
    drop(entry, *_REMOTE_KEYS)
    leads_elsewhere = _bridged_url(server_of(entry, client)) != _bridged_url(launch)
    entry.update(command=launch.command, args=launch.args)
    env = ensure_table(entry, "env")
    if leads_elsewhere:
        # One server's token must not be sent to another.
        drop(env, TOKEN)
    # These would lead the client to other files than the shell that ran `connect` sees.
    drop(env, "AGENTSHELF_STORE", "AGENTSHELF_CONFIG")
    env.update(launch.env)
    for variable in launch.forwarded:
        reference = client.reference_to(variable)
        if reference:
            env[variable] = reference
            continue
        # Codex has a list of the variables to pass on.
        drop(env, variable)
        if variable not in ensure_list(entry, "env_vars"):
            entry["env_vars"].append(variable)


def _bridged_url(server: Server | None) -> str | None:
    if isinstance(server, Launch) and server.bridged_to:
        return server.bridged_to.url
    return None


def _set_remote(entry: Table, client: Client, url: str, token: str | None) -> None:
    """With no `token`, the entry names the variable that holds it, in Codex's way."""
    # Gemini CLI prefers httpUrl to url, and Codex a variable to a header.
    drop(entry, *_LAUNCH_KEYS, "httpUrl")
    entry["url"] = url
    headers = ensure_table(entry, _headers_key(client))
    header = _authorization_key(headers)
    if token:
        drop(entry, "bearer_token_env_var")
        headers[header] = f"Bearer {token}"
    else:
        entry["bearer_token_env_var"] = TOKEN
        drop(headers, header)
    if not headers:
        del entry[_headers_key(client)]


def _headers_key(client: Client) -> str:
    return "http_headers" if client.syntax == "TOML" else "headers"


def _authorization_key(headers: Table) -> str:
    """The name of the Authorization header, in the letter case that the user chose."""
    return next((name for name in headers if name.lower() == "authorization"), "Authorization")


def _authorization(entry: Table, client: Client) -> str:
    """The value of the entry's Authorization header, or an empty string."""
    headers = entry.get(_headers_key(client))
    if not isinstance(headers, dict):
        return ""
    return str(headers.get(_authorization_key(headers), ""))


def _add_token_prompt(config: Table, name: str) -> str:
    """Have VS Code ask for the token once, and return the text that stands for the answer."""
    prompts = ensure_list(config, "inputs")
    if not any(_asks_for(prompt, name) for prompt in prompts):
        description = f"Token for {name}"
        prompts.append({"type": "promptString", "id": f"{name}-token", "description": description, "password": True})
    return f"${{input:{name}-token}}"


def _asks_for(prompt: object, name: str) -> bool:
    """Whether one of VS Code's prompts is for the token of the entry `name`."""
    return isinstance(prompt, dict) and prompt.get("id") == f"{name}-token"
