"""Starts `agentshelf` quickly, by forking a process that has imported everything already.

A server spends a second on importing the SDK, and the tests need hundreds of processes. The tests of how Python
starts and ends do not use this.
"""

import asyncio
import multiprocessing
import os
import subprocess
import sys
import tempfile
from contextlib import asynccontextmanager, contextmanager, suppress
from multiprocessing.connection import Connection
from types import SimpleNamespace

import anyio
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from agentshelf.cli import main

COMMAND = [sys.executable, "-m", "agentshelf"]
CAN_FORK = sys.platform == "linux"
_PRELOADED = ["tests.rig", "agentshelf.cli.commands", "agentshelf.viewer.app", __name__]


def run(arguments, env, cwd, stdin):
    """Like `subprocess.run` of `agentshelf`, with its output captured."""
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        given.write(stdin)
        given.seek(0)
        process = _fork(arguments, env, cwd, [given.fileno(), out.fileno(), err.fileno()])
        process.join(120)
        process.kill()
        out.seek(0)
        err.seek(0)
        return subprocess.CompletedProcess(arguments, process.exitcode, out.read(), err.read())


async def start(arguments, env, cwd=None, *, may_fork=True):
    """Like `asyncio.create_subprocess_exec` of `agentshelf`, with a pipe for each of its three streams."""
    if not (CAN_FORK and may_fork):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return await asyncio.create_subprocess_exec(*COMMAND, *arguments, env=env, cwd=cwd, **pipes)
    (its_input, to_it), (from_it, its_output), (its_log, its_errors) = os.pipe(), os.pipe(), os.pipe()
    process = _fork(arguments, env, cwd, [its_input, its_output, its_errors])
    for descriptor in (its_input, its_output, its_errors):
        os.close(descriptor)
    stdin, _ = await asyncio.get_running_loop().connect_write_pipe(asyncio.Protocol, open(to_it, "wb"))  # noqa: SIM115
    return _AsyncProcess(process, stdin, await _reader(from_it), await _reader(its_log))


class _AsyncProcess:
    """What the tests use of asyncio's `Process`."""

    def __init__(self, process, stdin, stdout, stderr):
        self._process, self.stdin, self.stdout, self.stderr = process, stdin, stdout, stderr
        self.pid, self.kill, self.terminate = process.pid, process.kill, process.terminate

    @property
    def returncode(self):
        return self._process.exitcode

    def send_signal(self, number):
        os.kill(self.pid, number)

    async def wait(self):
        while self.returncode is None:
            await asyncio.sleep(0.005)
        self.stdin.close()
        return self.returncode

    async def communicate(self):
        self.stdin.close()
        out, err, _ = await asyncio.gather(self.stdout.read(), self.stderr.read(), self.wait())
        return out, err


async def _reader(descriptor):
    reader = asyncio.StreamReader()
    pipe = open(descriptor, "rb")  # noqa: SIM115
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), pipe)
    return reader


@contextmanager
def server_process(arguments, env):
    """A server with text streams `stdin` and `stdout`, and `kill()`. Where forking is not safe it starts as usual."""
    if CAN_FORK:
        with _forked(["serve", *arguments], env) as server:
            yield server
        return
    command = [*COMMAND, "serve", *arguments]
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
    (its_input, to_it), (from_it, its_output) = os.pipe(), os.pipe()
    process = _fork(arguments, env, None, [its_input, its_output])
    os.close(its_input)
    os.close(its_output)
    with open(to_it, "w", encoding="utf-8") as stdin, open(from_it, encoding="utf-8") as stdout:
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


def context():
    """The `multiprocessing` context whose processes are forked where they can be."""
    if not CAN_FORK:
        return multiprocessing.get_context("spawn")
    forks = multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload(_PRELOADED)
    return forks


def start_early(*more_modules):
    """Start the process that others are forked from, and have it import some more."""
    from multiprocessing import forkserver

    forkserver.set_forkserver_preload([*_PRELOADED, *more_modules])
    forkserver.ensure_running()


def _fork(arguments, env, cwd, descriptors):
    """Start a command with copies of these descriptors as its first standard streams."""
    # A `Connection` is how multiprocessing hands over a descriptor.
    streams = [Connection(os.dup(descriptor)) for descriptor in descriptors]
    process = context().Process(target=_become_command, args=(list(map(str, arguments)), env, cwd, streams))
    process.start()
    for stream in streams:
        stream.close()
    return process


def _become_command(arguments, env, cwd, streams):
    for number, stream in enumerate(streams):
        with stream:
            os.dup2(stream.fileno(), number)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115
    sys.stdout = open(1, "w", closefd=False)  # noqa: SIM115
    sys.stderr = open(2, "w", buffering=1, closefd=False)  # noqa: SIM115
    os.environ.clear()
    os.environ.update(env)
    if cwd:
        os.chdir(cwd)
    sys.argv = ["agentshelf", *arguments]
    main()
