import pytest

from agentshelf.clients import CLIENTS
from agentshelf.clients.entries import with_entry, without_entry
from agentshelf.clients.servers import Launch, Remote
from agentshelf.errors import ShelfError, UsageError

URL = "https://shelf.test/mcp"
LAUNCH = Launch("/py", ["-m", "agentshelf"], {"A": "1"})
STARTED = {"command": "/py", "args": ["-m", "agentshelf"], "env": {"A": "1"}}


def entry(which, server, old=None):
    client = CLIENTS[which]
    config = with_entry({client.key: {"agentshelf": old}}, client, "agentshelf", server)
    assert with_entry(config, client, "agentshelf", server) == config
    return config[client.key]["agentshelf"]


def bearing(token):
    return {"type": "http", "url": URL, "headers": {"Authorization": f"Bearer {token}"}}


@pytest.mark.parametrize(
    ("client", "server", "expected"),
    [
        ("claude-desktop", LAUNCH, STARTED),
        ("claude-code", LAUNCH, {"type": "stdio", **STARTED, "alwaysLoad": True}),
        ("vscode", LAUNCH, {"type": "stdio", **STARTED}),
        ("codex", LAUNCH, STARTED),
        ("cursor", Remote(URL, "t"), bearing("t")),
        ("vscode", Remote(URL, "t"), bearing("t")),
        ("codex", Remote(URL, "t"), {"url": URL, "http_headers": {"Authorization": "Bearer t"}}),
        ("claude-code", Remote(URL), bearing("${AGENTSHELF_TOKEN}") | {"alwaysLoad": True}),
        ("cursor", Remote(URL), bearing("${env:AGENTSHELF_TOKEN}")),
        ("vscode", Remote(URL), bearing("${input:agentshelf-token}")),
        ("codex", Remote(URL), {"url": URL, "bearer_token_env_var": "AGENTSHELF_TOKEN"}),
        ("gemini", Remote(URL), bearing("${AGENTSHELF_TOKEN}")),
    ],
)
def test_each_client_gets_its_own_spelling(client, server, expected):
    assert entry(client, server) == expected


def test_vscode_is_told_to_ask_for_the_token_beside_its_other_questions():
    config = with_entry({"inputs": [{"id": "other"}]}, CLIENTS["vscode"], "shelf", Remote(URL))
    question = {"type": "promptString", "id": "shelf-token", "description": "Token for shelf", "password": True}
    assert config["inputs"] == [{"id": "other"}, question]


@pytest.mark.parametrize("server", [Launch("/py", ["-m", "agentshelf", "serve"], {}), Remote(URL), Remote(URL, "t")])
def test_removing_an_entry_undoes_adding_it(server):
    before = {"servers": {"other": {"command": "x"}}, "inputs": [{"id": "other"}]}
    assert without_entry(with_entry(before, CLIENTS["vscode"], "shelf", server), CLIENTS["vscode"], "shelf") == before


def test_what_the_user_added_to_the_entry_stays():
    old = {"command": "old", "env": {"A": "0", "MINE": "x"}, "timeout": 9, "alwaysLoad": False}
    assert entry("claude-code", LAUNCH, old) == old | STARTED | {"type": "stdio", "env": {"A": "1", "MINE": "x"}}
    old = {"httpUrl": "https://old.test", "headers": {"authorization": "old", "X-Mine": "x"}}
    assert entry("gemini", Remote(URL, "t"), old) == bearing("t") | {"headers": {"authorization": "Bearer t", "X-Mine": "x"}}  # fmt: skip


@pytest.mark.parametrize("client", ["claude-code", "cursor", "vscode", "codex", "gemini"])
def test_changing_the_way_to_connect_leaves_nothing_of_the_old_way(client):
    ways = [LAUNCH, Remote(URL, "secret"), Remote(URL)]
    for first in ways:
        for second in ways:
            assert entry(client, second, entry(client, first)) == entry(client, second)


def test_a_forwarded_variable_replaces_its_value():
    launch, old = Launch("/py", [], {}, ("KEY",)), {"env": {"KEY": "secret"}}
    assert entry("cursor", launch, old)["env"] == {"KEY": "${env:KEY}"}
    assert entry("codex", launch, old) == {"command": "/py", "args": [], "env": {}, "env_vars": ["KEY"]}


@pytest.mark.parametrize(
    "theirs",
    [
        {"command": "npx"},
        {"command": "npx", "args": ["server-filesystem", "/home/ann/agentshelf"]},
        {"command": "/home/ann/agentshelf/.venv/bin/python", "args": ["-m", "other", "serve"]},
        {"command": "/home/ann/other/scripts/run"},
        {"url": "https://other.test/mcp"},
    ],
)
def test_another_server_is_neither_replaced_nor_removed(theirs):
    config = {"mcpServers": {"memory": theirs}}
    with pytest.raises(ShelfError, match="another server called memory"):
        with_entry(config, CLIENTS["cursor"], "memory", LAUNCH)
    with pytest.raises(ShelfError, match="so it stays"):
        without_entry(config, CLIENTS["cursor"], "memory")


@pytest.mark.parametrize(
    "ours",
    [
        {"command": "/py", "args": ["-P", "-m", "agentshelf", "serve"]},
        {"command": "C:\\bin\\agentshelf.exe", "args": ["serve"]},
        {"command": "/home/ann/agentshelf/scripts/run"},
        {"command": "py", "args": ["C:\\agentshelf-main\\scripts\\run", "--agent", "ann"]},
        {"command": "sh", "args": ["-c", "cd /srv && agentshelf serve --agent ann"]},
        {"command": "docker", "args": ["run", "-i", "agentshelf:latest", "serve"]},
    ],
)
def test_each_way_to_start_agentshelf_can_be_replaced_and_removed(ours):
    config = {"mcpServers": {"memory": ours}}
    assert with_entry(config, CLIENTS["cursor"], "memory", Remote(URL))["mcpServers"]["memory"]["url"] == URL
    assert without_entry(config, CLIENTS["cursor"], "memory") == {}


@pytest.mark.parametrize("client", ["claude-code", "cursor", "codex", "gemini"])
def test_an_entry_that_was_given_no_token_can_be_removed(client):
    assert without_entry(with_entry({}, CLIENTS[client], "far", Remote(URL)), CLIENTS[client], "far") == {}


@pytest.mark.parametrize(
    ("typed", "url", "transport", "in_the_clear"),
    [
        ("https://shelf.test", URL, "http", False),
        ("http://[::1]:8000/", "http://[::1]:8000/mcp", "http", False),
        ("http://localhost.shelf.test/a/sse/", "http://localhost.shelf.test/a/sse/", "sse", True),
    ],
)
def test_addresses(typed, url, transport, in_the_clear):
    remote = Remote.at(typed, "")
    assert (remote, remote.transport, remote.is_unencrypted) == (Remote(url, private=True), transport, in_the_clear)


@pytest.mark.parametrize("url", ["", "shelf.test:8000", "ftp://a", "http://", "http://a:b", "http://[", "http://a b", "https://me:pw@a"])  # fmt: skip
def test_what_is_not_an_address_is_refused(url):
    with pytest.raises(UsageError, match="--url"):
        Remote.at(url, None)


def test_a_token_that_cannot_go_in_a_header_is_refused():
    with pytest.raises(UsageError, match="AGENTSHELF_TOKEN"):
        Remote.at(URL, "two\nlines")
