"""Starts `agentshelf serve` quickly, by forking a process that has imported everything already.

A server spends a second on importing the SDK, and the tests need over a hundred servers. The tests of starting and
stopping, in tests/server, do not use this.
"""

import multiprocessing
import os
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager, suppress
from types import SimpleNamespace

import anyio
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from agentshelf.cli import main

CAN_FORK = sys.platform == "linux"


@contextmanager
def server_process(arguments, env):
    """A server with text streams `stdin` and `stdout`, and `kill()`. Where forking is not safe it starts as usual."""
    if CAN_FORK:
        with _forked(["serve", *arguments], env) as server:
            yield server
        return
    command = [sys.executable, "-m", "agentshelf", "serve", *arguments]
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as server:
        try:
            yield server
        finally:
            _close_input(server)


@asynccontextmanager
async def stdio_transport(arguments, env):
    """A new server, as a transport for the SDK's client."""
    to_client, incoming = anyio.create_memory_object_stream()
    outgoing, from_client = anyio.create_memory_object_stream()

    async def receive():
        with to_client, suppress(anyio.BrokenResourceError):
            async for line in anyio.wrap_file(server.stdout):
                await to_client.send(SessionMessage(jsonrpc_message_adapter.validate_json(line, by_name=False)))

    async def send():
        stdin = anyio.wrap_file(server.stdin)
        try:
            async for sent in from_client:
                await stdin.write(sent.message.model_dump_json(by_alias=True, exclude_unset=True) + "\n")
                await stdin.flush()
        finally:
            _close_input(server)

    with server_process(arguments, env) as server, from_client:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(receive)
            tasks.start_soon(send)
            with incoming, outgoing:
                yield incoming, outgoing


@contextmanager
def _forked(arguments, env):
    forks = multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload(["tests.rig", __name__])
    its_input, to_it = forks.Pipe(duplex=False)
    from_it, its_output = forks.Pipe(duplex=False)
    process = forks.Process(target=_become_command, args=(arguments, env, its_input, its_output))
    with its_input, its_output:
        process.start()
    with (
        to_it,
        from_it,
        open(os.dup(to_it.fileno()), "w", encoding="utf-8") as stdin,
        open(os.dup(from_it.fileno()), encoding="utf-8") as stdout,
    ):
        # The server sees the end of its input only once every copy is closed.
        to_it.close()
        server = SimpleNamespace(stdin=stdin, stdout=stdout, kill=process.kill)
        try:
            yield server
        finally:
            _close_input(server)
            process.join(30)
            process.kill()


def _close_input(server):
    # A server that was killed cannot take what is left in the buffer.
    with suppress(OSError):
        server.stdin.close()


def _become_command(arguments, env, stdin, stdout):
    with stdin, stdout:
        os.dup2(stdin.fileno(), 0)
        os.dup2(stdout.fileno(), 1)
    sys.stdout = open(1, "w", closefd=False)  # noqa: SIM115
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["agentshelf", *arguments]
    main()
