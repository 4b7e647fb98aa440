"""What the tests drive the product with: the SDK's real client, real processes and a scratch home."""

import asyncio
import json
import os
import re
import subprocess
import sys
import textwrap
import threading
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace

import httpx2
import pytest
import yaml
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import Implementation

from agentshelf import open_workspace
from agentshelf.access.rights import Access
from agentshelf.config import load_config
from agentshelf.operations.write import Write, write_file
from agentshelf.server.handlers import build_server
from agentshelf.server.http import listen, serve_http, url_of
from agentshelf.server.http.auth import Auth
from agentshelf.shelf import open_configured
from agentshelf.storage import tokens
from tests import forks
from tests.bridges import bridge_to
from tests.commands import run_in_this_process
from tests.effort import RUNS_ALL
from tests.forks import CAN_FORK, COMMAND, stdio_transport

ERAS = {"handshake": "legacy", "stateless": "auto"}
FIND = """
import contextlib, pathlib, sys
forms = [sys.argv[2].encode(), sys.argv[2].lower().encode(), sys.argv[2].encode("utf-16-le")]
for file in pathlib.Path(sys.argv[1]).iterdir():
    # PostgreSQL makes and deletes files as it runs.
    with contextlib.suppress(FileNotFoundError):
        if any(map(file.read_bytes().count, forms)):
            print(file.name)
"""
PNG = b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR\xff"


def do_without(reason):
    """Skip a test for a program that is not installed, or fail it where all tests must run."""
    (pytest.fail if RUNS_ALL else pytest.skip)(reason)


def masked(text):
    """Text without what differs from run to run."""
    text = re.sub(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", "<time>", text)
    text = re.sub(r"(?<=Today is )\d{4}-\d\d-\d\d", "<date>", text)
    return re.sub(r'"[0-9a-f]{12}"', '"<version>"', text)


async def overwrite(view, path, data):
    """Store exact bytes, whatever is there."""
    return await write_file(view, path, Write(data, overwrite=True), None)


@asynccontextmanager
async def view_in_memory(agent, address="memory"):
    """The view of an agent whose settings come from no config."""
    async with open_configured(load_config(None, {}), address, index_when_idle=False) as library:
        yield library._view(Access.of_agent(agent))


class Answer:
    """A tool's answer, checked against the rules that hold for all. Index it for the fields of its JSON line."""

    def __init__(self, result):
        assert result.structured_content is None
        self.blocks = result.content
        self.text = result.content[0].text
        assert len(self.text.encode()) <= 30_000
        line, _, self.body = self.text.partition("\n")
        self.head = json.loads(line)
        assert self.head["ok"] is not result.is_error
        self.error = self.head.get("error", {})
        self.code = self.error.get("code")
        self.notes = " ".join(self.head.get("notes", []))
        self.rows = self.body.split("\n") if self.body else []
        self.masked = masked(self.text)

    def __getitem__(self, field):
        return self.head[field]

    def __repr__(self):
        return self.text[:1000]

    def column(self, index):
        return [row.split("\t")[index] for row in self.rows]


class Agent:
    """A connected MCP client. `ok` insists on success; `call` does not."""

    def __init__(self, client):
        self.client = client

    async def call(self, tool, /, **arguments):
        return Answer(await self.client.call_tool(tool, arguments))

    async def ok(self, tool, /, **arguments):
        answer = await self.call(tool, **arguments)
        assert answer.code is None, answer
        return answer

    async def code(self, tool, /, **arguments):
        return (await self.call(tool, **arguments)).code

    async def write(self, path, content="x\n", **more):
        return await self.ok("write_file", path=path, content=content, **more)

    async def edit(self, path, old, new, **more):
        return await self.ok("edit_file", path=path, old=old, new=new, **more)

    async def read(self, path, **more):
        return await self.ok("read_file", path=path, **more)

    async def lines(self, path, **more):
        return [row.split("\t", 1)[1] for row in (await self.read(path, **more)).rows]

    async def paths(self, pattern="**"):
        return (await self.ok("list_files", pattern=pattern)).column(0)

    async def grep(self, pattern, **more):
        return (await self.ok("search_files", pattern=pattern, **more)).rows

    async def move(self, path, to, **more):
        return await self.ok("move_file", path=path, to=to, **more)

    async def history(self, path=None, **more):
        return await self.ok("file_history", path=path, **more)

    async def undo(self, answer, **more):
        """Undo the change that an earlier call made."""
        return await self.call("undo_change", change=answer["change"], **more)

    async def files(self):
        """Each file with its lines, joined by spaces."""
        return {path: " ".join(await self.lines(path)) for path in await self.paths()}

    async def context(self):
        return (await self.ok("get_context")).body

    async def tools(self):
        return {tool.name: tool for tool in (await self.client.list_tools()).tools}


def http_client(**options):
    """A client for loopback: no proxy, and no time spent on loading certificates."""
    return httpx2.AsyncClient(**options | {"trust_env": False, "verify": False, "timeout": 60})


class Web:
    """The HTTP server, in this process and on loopback."""

    def __init__(self, url, store):
        self.url, self.store = url, store

    @classmethod
    @asynccontextmanager
    async def serving(cls, config, **auth):
        stopping = asyncio.Event()
        async with open_configured(config, config.store, index_when_idle=True) as library:
            with listen("127.0.0.1", 0) as listener:
                server = asyncio.create_task(serve_http(listener, library, Auth(library, **auth), stopping))
                try:
                    yield cls(url_of(listener), library._store)
                finally:
                    stopping.set()
                    await server

    async def token(self, agent):
        return (await tokens.create(self.store.database, agent))[1]

    @asynccontextmanager
    async def transport(self, kind, agent):
        headers = {"Authorization": f"Bearer {await self.token(agent)}"}
        if kind == "sse":
            async with sse_client(f"{self.url}/sse", headers, httpx_client_factory=http_client) as streams:
                yield streams
        else:
            async with (
                http_client(headers=headers) as client,
                streamable_http_client(f"{self.url}/mcp", http_client=client) as streams,
            ):
                yield streams


class TaskStack(AsyncExitStack):
    """An exit stack that holds each async context in a task of its own.

    The SDK's client must be left by the task that entered it. But pytest-asyncio sets a fixture up, runs the test and
    tears the fixture down in three different tasks.
    """

    async def enter_async_context(self, context):
        entered = asyncio.get_running_loop().create_future()
        leaving = asyncio.Event()

        async def hold():
            async with context as value:
                entered.set_result(value)
                await leaving.wait()

        async def leave():
            leaving.set()
            await task

        task = asyncio.create_task(hold())
        try:
            await asyncio.wait([entered, task], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            task.cancel()
            raise
        if not entered.done():
            raise task.exception()
        self.push_async_callback(leave)
        return entered.result()


class Shelf:
    """A scratch home, config and store. Agents reach the server by `route`: a transport and a protocol era.

    If `kind` is "folder", a real folder takes the place of every tree that the config names or implies.
    With a `url`, the store is that database of `cluster` and not the file `store`.
    """

    def __init__(self, root, route="memory-handshake", kind="tree", cluster=None, url=None):
        self.cluster, self.url = cluster, url
        self.root, self.route, self.kind, self.stack = root, route, kind, TaskStack()
        self.home, self.config, self.store = root / "home", root / "config.yaml", root / "data" / "shelf.db"
        self.home.mkdir()
        kept = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT", "TEMP") if name in os.environ}
        self.env = kept | {"HOME": str(self.home), "USERPROFILE": str(self.home), "AGENTSHELF_CONFIG": str(self.config)}
        # Windows finds the per-user folders without the environment, so those are named outright.
        self.env |= {"AGENTSHELF_CONFIG_DIR": str(self.home / "config"), "AGENTSHELF_DATA_DIR": str(self.home / "data")}
        self.launcher, self._webs = [], {}
        self.configure("")

    def configure(self, text):
        """Write the config. `text` starts on its second line."""
        store = self.url or "data/shelf.db"
        self.config.write_text(f"store: {store}\n{textwrap.dedent(text).strip()}\n", encoding="utf-8")
        if self.kind == "folder":
            self.config.write_text(json.dumps(self._on_disk(yaml.safe_load(self.config.read_bytes()))))

    def _on_disk(self, config):
        def place(tree):
            (folder := self.root / "trees" / tree.replace("/", "-")).mkdir(parents=True, exist_ok=True)
            return {"folder": str(folder)}

        agents = config.setdefault("agents", {name: {} for name in ("ann", "bob", "default")})
        for name, agent in agents.items():
            agent.setdefault("workspace", {}).update(place(f"agents/{name}"))
        for section in (config, *agents.values()):
            shared = section.get("workspace", {}).get("shared", {})
            for name, mount in shared.items():
                mount = {"tree": mount} if isinstance(mount, str) else mount
                shared[name] = place(mount.pop("tree")) | mount
        return config

    def folder(self, name, files):
        top = self.root / name
        top.mkdir(exist_ok=True)
        for path, data in files.items():
            (top / path).parent.mkdir(parents=True, exist_ok=True)
            (top / path).write_bytes(data.encode() if isinstance(data, str) else data)
        return top

    async def library(self):
        """The store, opened with the config as it is now."""
        config = load_config(self.config, self.env)
        return await self.stack.enter_async_context(open_configured(config, config.store, index_when_idle=True))

    async def view(self, name="ann", access=Access.of_agent):
        library = await self.library()
        return library._view(access(library._config.agent(name)))

    async def web(self, **auth):
        """An HTTP server on the config as it is now. `auth` holds the options of its `Auth`."""
        key = (self.config.read_bytes(), *auth.items())
        if key not in self._webs:
            serving = Web.serving(load_config(self.config, self.env), **auth)
            self._webs[key] = await self.stack.enter_async_context(serving)
        return self._webs[key]

    async def agent(self, name="ann", **options):
        transport, era = self.route.split("-")
        # A server's process starts where the tests do, which is in this repository.
        env = {"AGENTSHELF_PROJECT": "none"} | self.env
        if transport == "stdio" and CAN_FORK:
            server = stdio_transport(["--agent", name], env)
        elif transport == "stdio":
            server = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "serve", "--agent", name], env=env)
        elif transport == "memory":
            server = build_server((await self.library()).workspace(name))
        elif transport == "library":
            web = await self.web()
            remote = open_workspace(url=web.url, token=await web.token(name))
            server = build_server(await self.stack.enter_async_context(remote))
        elif transport == "bridge":
            web = await self.web()
            bridge = bridge_to(web.url, await web.token(name), self.home / "data" / "bridge")
            server = await self.stack.enter_async_context(bridge)
        else:
            server = (await self.web()).transport(transport, name)
        about = Implementation(name="tests", version="1")
        client = Client(server, mode=ERAS[era], client_info=about, cache=None, **options)
        return Agent(await self.stack.enter_async_context(client))

    async def put(self, files, agent="ann"):
        """Store exact bytes as the owner, a change for each file, even in a read-only folder."""
        view = await self.view(
            agent, lambda it: Access.of_owner(replace(it, shared=[replace(m, writable=True) for m in it.shared]))
        )
        for path, data in files.items():
            await overwrite(view, path, data.encode() if isinstance(data, str) else data)

    async def bytes_of(self, path, agent="ann"):
        view = await self.view(agent, Access.of_owner)
        return (await view.read(view.access.place(path, "read"))).data

    def traces(self, text):
        """The names of the store's files that hold a text. Of PostgreSQL's, those of the tables and not its log."""
        folder = self.store.parent
        if self.url:
            self.cluster.sql("ANALYZE; CHECKPOINT", self.url)
            query = "SELECT oid FROM pg_database WHERE datname = current_database()"
            folder = self.cluster.data / "base" / self.cluster.sql(query, self.url)
        # In another process, as closing a file of SQLite's in this one would drop the locks of its connections.
        found = subprocess.run([sys.executable, "-c", FIND, folder, text], capture_output=True, text=True, check=True)
        return found.stdout.split()

    def run(self, *arguments, stdin=b"", status=0, process=False):
        """Run a command. Its output is in `.out` and `.err`, with the scratch folder written as <root>.

        It runs in this process unless it needs one of its own. Pass `process=True` where the process is the point.
        A `status` of None allows any.
        """
        words = [str(argument) for argument in arguments]
        needs_new_python = process or self.launcher or any(name.startswith("PYTHON") for name in self.env)
        if needs_new_python or (_needs_a_process(words) and not CAN_FORK):
            command = [*self.launcher, *COMMAND, *words]
            done = subprocess.run(command, env=self.env, cwd=self.home, input=stdin, capture_output=True, timeout=120)
        elif _needs_a_process(words):
            done = forks.run(words, self.env, self.home, stdin)
        else:
            done = run_in_this_process(words, self.env, self.home, stdin)
        done.out, done.err = (self._tidy(stream) for stream in (done.stdout, done.stderr))
        assert status in (None, done.returncode), done.err
        assert "Traceback" not in done.err, done.err
        return done

    def _tidy(self, output):
        text = masked(output.decode(errors="replace")).replace(str(self.root), "<root>")
        return re.sub(r"<root>\S*", lambda found: found[0].replace("\\", "/"), text)


def _needs_a_process(words):
    is_server = words[:1] in (["serve"], ["ui"])
    # From another thread, the test goes on meanwhile, and must keep its own environment and streams.
    return is_server or threading.current_thread() is not threading.main_thread()
