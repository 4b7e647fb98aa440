"""Trying a server in the way that a client would reach it."""

import asyncio
import json
import os
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import anyio
from anyio.abc import ByteReceiveStream, Process
from anyio.streams.buffered import BufferedByteReceiveStream

from agentshelf import disk
from agentshelf.clients import remote
from agentshelf.clients.catalog import Client
from agentshelf.clients.servers import TOKEN, Launch, Remote, Server
from agentshelf.clients.variables import expand
from agentshelf.errors import ShelfError
from agentshelf.text.display import clip, counted, one_line

START_SECONDS = 30
_EXIT_SECONDS = 5
_MOST_LINE_BYTES = 2**20
_LOG_BYTES_KEPT = 4096

# What the MCP SDKs pass on to a server, besides the PATH.
_POSIX_VARIABLES = ("HOME", "LOGNAME", "SHELL", "TERM", "USER")
_WINDOWS_VARIABLES = (
    *("APPDATA", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PROCESSOR_ARCHITECTURE"),
    *("SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "USERNAME", "USERPROFILE"),
)
_DESKTOP_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"


@dataclass(frozen=True, slots=True)
class ProbeResult:
    """Whether the server answered, and a sentence that says so or says why not."""

    answered: bool
    message: str


async def probe(client: Client, server: Server, cwd: str | None = None) -> ProbeResult:
    """Ask the server for its tools. A local one is started for that, in `cwd` or else the root folder, and stopped."""
    try:
        if isinstance(server, Launch):
            tools = await _count_local_tools(client, server, cwd or Path.home().anchor)
        else:
            tools = await _count_remote_tools(client, server)
    except ShelfError as error:
        if error.code == "denied" and isinstance(server, Remote) and not server.token:
            return ProbeResult(True, "The server answered, and asks for a token. There is none here to try.")
        return ProbeResult(False, f"The server did NOT answer. {error.message}")
    if isinstance(server, Launch) and server.bridged_to:
        # A bridge lists tools even while its server is away, so that one is asked too.
        token = _environment(client, server).get(TOKEN)
        return await probe(client, replace(server.bridged_to, token=token))
    return ProbeResult(True, f"The server answered, with {counted(tools, 'tool')}.")


async def _count_remote_tools(client: Client, server: Remote) -> int:
    if server.token:
        server = replace(server, token=expand(server.token, client, os.environ).strip())
    return await asyncio.to_thread(remote.count_tools, server)


def _environment(client: Client, launch: Launch) -> dict[str, str]:
    """A bare environment, with the variables that the entry sets or forwards."""
    inherited = _WINDOWS_VARIABLES if sys.platform == "win32" else _POSIX_VARIABLES
    env = {name: os.environ[name] for name in ("PATH", *inherited, *launch.forwarded) if name in os.environ}
    if not client.has_shell_path and sys.platform != "win32":
        env["PATH"] = _DESKTOP_PATH
    for name, value in launch.env.items():
        env[name] = expand(value, client, os.environ)
    return env


async def _count_local_tools(client: Client, launch: Launch, cwd: str) -> int:
    if not os.path.isdir(cwd):
        raise ShelfError("unavailable", f"The entry's cwd, {one_line(cwd)}, is not a folder. Correct or delete it.")
    env = _environment(client, launch)
    program, *args = (expand(word, client, os.environ, keep_unset=True) for word in (launch.command, *launch.args))
    try:
        if not os.path.dirname(program):
            # Windows would search our own PATH and working directory.
            program = shutil.which(program, path=env.get("PATH")) or program
        process = await anyio.open_process([program, *args], env=env, cwd=cwd)
    except (OSError, ValueError) as error:
        why = disk.explain(error) if isinstance(error, OSError) else error
        fix = "Run `agentshelf connect` again."
        raise ShelfError("unavailable", f"{one_line(program)} cannot be started ({why}). {fix}") from None

    assert process.stderr
    log = bytearray()
    log_reader = asyncio.create_task(_keep_end(process.stderr, log))
    try:
        async with asyncio.timeout(START_SECONDS):
            return await _ask_for_tools(process)
    except TimeoutError:
        problem = f"It said nothing for {START_SECONDS} seconds."
        with suppress(ProcessLookupError):
            process.kill()
    except (anyio.IncompleteRead, anyio.BrokenResourceError, anyio.ClosedResourceError, OSError):
        problem = "It stopped."
    except (anyio.DelimiterNotFound, ValueError, LookupError, TypeError):
        problem = "What it printed is not an MCP server's answer."
    finally:
        await _stop(process, log_reader)
    last_line = log.decode(errors="replace").strip().rpartition("\n")[2]
    if last_line:
        problem += f" Its last message was: {clip(one_line(last_line), 600)}"
    raise ShelfError("unavailable", problem)


async def _ask_for_tools(process: Process) -> int:
    assert process.stdin
    assert process.stdout
    requests = process.stdin
    replies = BufferedByteReceiveStream(process.stdout)

    async def send(**message: object) -> None:
        await requests.send(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    async def call(method: str, params: dict[str, object]) -> Any:
        await send(id=method, method=method, params=params)
        while True:
            reply = json.loads(await replies.receive_until(b"\n", _MOST_LINE_BYTES))
            if "id" not in reply or reply["id"] != method:
                continue
            if "error" in reply:
                why = clip(one_line(str(reply["error"]["message"])), 600)
                raise ShelfError("unavailable", f"It refused {method}: {why}")
            return reply["result"]

    about = {"name": "agentshelf-probe", "version": "1"}
    await call("initialize", {"protocolVersion": remote.PROTOCOL_VERSION, "capabilities": {}, "clientInfo": about})
    await send(method="notifications/initialized")
    return len((await call("tools/list", {}))["tools"])


async def _keep_end(stream: ByteReceiveStream, kept: bytearray) -> None:
    """Read a stream to its end, so that the server never waits on a full pipe, and keep its last bytes."""
    async for data in stream:
        kept += data
        del kept[:-_LOG_BYTES_KEPT]


async def _stop(process: Process, log_reader: asyncio.Task[None]) -> None:
    """Close the server's input, which tells it to exit. Kill it if it does not."""
    assert process.stdin
    with suppress(anyio.BrokenResourceError, OSError):
        await process.stdin.aclose()
    with suppress(TimeoutError):
        async with asyncio.timeout(_EXIT_SECONDS):
            await log_reader
            await process.wait()
    if process.returncode is None:
        with suppress(ProcessLookupError):
            process.kill()
    await process.aclose()
