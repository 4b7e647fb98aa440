"""Starting `serve --http`."""

import asyncio
import socket
import subprocess
import sys

import pytest
from inline_snapshot import snapshot

from agentshelf.storage import tokens
from tests.server.wire import Caller, Process, call


async def test_of_two_servers_that_start_at_once_one_prints_the_first_token(shelf):
    servers = await asyncio.gather(*(Process.http(shelf, "--agent", "ann") for _ in range(2)))
    (first,) = [server for server in servers if "There was no token" in server.log]
    token = (await first.process.stdout.readline()).decode().strip()
    for number, server in enumerate(servers):
        await Caller(shelf, server.url, token).post(call("write_file", path="a", content=f"{number}\n", append=True))
        await server.kill()
        assert (server.out, token in server.log) == ("", False)
    assert await shelf.bytes_of("a", "ann") == b"0\n1\n"


async def test_with_agents_in_the_config_none_need_be_named(shelf):
    shelf.configure("agents: {ann: , bob: }")
    server = await Process.http(shelf)
    assert "Make one with `agentshelf token create AGENT`." in server.log
    database = (await shelf.view()).store.database
    assert await tokens.listed(database) == []
    assert await Caller(shelf, server.url, (await tokens.create(database, "bob"))[1]).status() == 200


async def test_the_token_in_the_environment_is_the_named_agents_and_is_not_stored(shelf):
    server = await Process.http(shelf, "--agent", "bob", AGENTSHELF_TOKEN="guess\n")
    assert "short enough to guess" in server.log
    await Caller(shelf, server.url, "guess").post(call("write_file", path="a", content="x"))
    assert await shelf.bytes_of("a", "bob") == b"x"
    assert await Caller(shelf, server.url, "guesses").status() == 401
    assert await tokens.listed((await shelf.view()).store.database) == []


def test_a_port_in_use_is_one_line(scratch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = scratch.run("serve", "--sse", "--port", port, status=1)
    assert (done.out, done.err.replace(str(port), "N")) == snapshot(
        (
            "",
            "agentshelf: Cannot listen on 127.0.0.1 port N: the port is in use. Stop what is using it, or choose another --port.\n",
        )
    )


def test_no_auth_is_for_loopback_only(scratch):
    assert scratch.run("serve", "--http", "--no-auth", "--host", "192.0.2.1", status=2).err == snapshot(
        "agentshelf: --no-auth would open the files to all who can reach 192.0.2.1. Use a token, or drop --host.\n"
    )


def test_options_for_http_are_not_ignored_on_stdio(scratch):
    assert scratch.run("serve", "--port", "1", status=2).err == snapshot(
        "agentshelf: --host, --port and --no-auth are for HTTP. Add --http.\n"
    )


def test_a_token_in_the_environment_needs_an_agent_to_stand_for(scratch):
    scratch.configure("agents: {ann: }")
    scratch.env["AGENTSHELF_TOKEN"] = "k" * 40
    assert scratch.run("serve", "--http", status=2).err == snapshot(
        "agentshelf: <root>/config.yaml has no agent called default. Choose ann with --agent, or add it there.\n"
    )


@pytest.mark.parametrize("command", [["token", "list"], ["serve"]])
def test_only_what_is_needed_is_imported(scratch, command):
    traced = [sys.executable, "-X", "importtime", "-m", "agentshelf", *command]
    done = subprocess.run(traced, env=scratch.env, input="", capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "agentshelf.server.http" not in imported
    assert bool(imported & {"mcp", "starlette", "uvicorn"}) == (command == ["serve"])
