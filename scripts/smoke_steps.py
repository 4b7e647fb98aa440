"""Use an installed agentshelf, so that each of its dependencies does some work. scripts/smoke runs this.

It writes into the current folder, which is also the home of the commands that it starts.
"""

import asyncio
import importlib.resources
import json
import os
import subprocess
import sysconfig
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
from connections import ERAS, call, free_port, http_client, over_sse, over_streamable_http
from mcp import Client, StdioServerParameters

AGENTSHELF = str(Path(sysconfig.get_path("scripts"), "agentshelf"))
HERE = Path.cwd()
ENV = {name: value for name, value in os.environ.items() if not name.startswith(("AGENTSHELF_", "XDG_"))}
ENV |= {"HOME": str(HERE), "USERPROFILE": str(HERE)}
ENV |= {"AGENTSHELF_CONFIG": str(HERE / "config.yaml"), "AGENTSHELF_STORE": str(HERE / "shelf.db")}
ENV.pop("PYTHONDONTWRITEBYTECODE", None)


def run(*arguments, stdin=""):
    done = subprocess.run([AGENTSHELF, *arguments], env=ENV, input=stdin, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextmanager
def running(*arguments):
    with subprocess.Popen([AGENTSHELF, *arguments], env=ENV, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


async def try_stdio():
    for era in ERAS:
        async with Client(StdioServerParameters(command=AGENTSHELF, args=["serve"], env=ENV), mode=era) as client:
            await call(client, "write_file", path="MEMORY.md", content=f"Walruses from {era}\n", append=True)
            await call(client, "edit_file", path="MEMORY.md", old=f"from {era}", new=f"of {era}")
            assert "MEMORY.md" in await call(client, "list_files", glob="**/*.{md,txt}")
            assert f"of {era}" in await call(client, "search_files", pattern="Walrus(es)? of")
            assert "MEMORY.md" in await call(client, "recall", query="editing walruses")
            block = await call(client, "get_context")
    assert "Walruses of legacy\nWalruses of auto" in block, block


def try_the_end_of_input():
    """A call that is under way when standard input closes still gets its answer."""
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "smoke", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "get_context", "arguments": {}}},
    ]
    lines = [json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages]
    assert "Walruses of auto" in run("serve", stdin="".join(lines))


async def try_http():
    token = run("token", "create", "default").strip()
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with running("serve", "--http", "--port", str(port)):
        await page(f"{url}/readiness")
        for connect in (over_sse, over_streamable_http):
            async with connect(url, token, "legacy") as client:
                assert "Walruses of auto" in await call(client, "read_file", path="MEMORY.md")


async def try_the_viewer():
    with running("ui", "--port", str(free_port())) as viewer:
        address = next(word for line in viewer.stdout for word in line.split() if word.startswith("http://"))
        assert "MEMORY.md" in await page(address)


async def page(url):
    """The text at an address, once its server listens."""
    async with asyncio.timeout(60), http_client(follow_redirects=True) as http:
        while True:
            with suppress(httpx2.ConnectError):
                return (await http.get(url)).raise_for_status().text
            await asyncio.sleep(0.1)


def try_commands():
    assert "+Walruses of auto" in run("log", "--patch")
    assert "[mcp_servers.agentshelf]" in run("connect", "codex", "--print")
    run("export", "repository", "--git")
    run("import", "repository", "--git", "--agent", "copy")
    assert "Walruses of auto" in run("cat", "MEMORY.md", "--agent", "copy")
    run("check")


assert importlib.resources.files("agentshelf").joinpath("py.typed").is_file()
run("init", "--template", "agent")
asyncio.run(try_stdio())
try_the_end_of_input()
asyncio.run(try_http())
asyncio.run(try_the_viewer())
try_commands()
