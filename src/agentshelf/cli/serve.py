"""Running the server."""

import asyncio
import gc
import os
import sys
from dataclasses import replace
from typing import Annotated

import typer

from agentshelf.cli.app import command
from agentshelf.cli.fast_imports import collector_paused, models_built_late
from agentshelf.cli.output import say, show
from agentshelf.cli.setup import Setup, warn_of_plain_http
from agentshelf.config import default_folders, origins, projects, server_url
from agentshelf.config.settings import DEFAULT_AGENT
from agentshelf.errors import UsageError
from agentshelf.internal.store import create_first_token
from agentshelf.shelf import Shelf

_HOST = "127.0.0.1"
_PORT = 8000
_SHORT_TOKEN = 20
# While a thread runs Python code, the event loop waits this long after each system call. Python's default is 5 ms.
# Windows rounds the wait down to whole milliseconds, and a thread that waits for none would spin.
_SWITCH_SECONDS = 0.001 if sys.platform == "win32" else 0.0002
# With Python's 700, the collector keeps going through the objects of the requests that are in flight.
_OBJECTS_BETWEEN_COLLECTIONS = 10_000
# With Python's own 10, what is kept for agents that have gone quiet would then stay in memory for much longer.
_COLLECTIONS_BEFORE_DEEPER = 1


@command("serve")
async def serve(
    setup: Setup,
    http: Annotated[bool, typer.Option("--http", "--sse", help="Serve Streamable HTTP and SSE.")] = False,
    host: Annotated[str | None, typer.Option(metavar="ADDRESS", help=f"Where to listen. By default {_HOST}.")] = None,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help=f"By default {_PORT}. 0 picks a free one.")] = None,
    no_auth: Annotated[bool, typer.Option("--no-auth", help="Serve one agent with no token, on loopback.")] = False,
    public_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Where clients reach this server. It turns on OAuth.")
    ] = None,
    project_dir: Annotated[
        str | None, typer.Option(metavar="DIR", help="Take the project from this directory, not the working one.")
    ] = None,
    url: Annotated[
        str | None,
        typer.Option("--url", metavar="URL", help="Pass everything on to this server, with AGENTSHELF_TOKEN."),
    ] = None,
) -> None:
    """Run the MCP server, on standard input and output unless --http."""
    from agentshelf.server import log, shutdown

    if not http and (host is not None or port is not None or no_auth):
        raise UsageError("--host, --port and --no-auth are for HTTP. Add --http.")
    if not http and public_url is not None:
        raise UsageError("--public-url is for HTTP. Add --http.")
    if http and project_dir:
        raise UsageError("Over HTTP, each call names its project. Leave out --project-dir, or give --project-name.")
    if url is not None:
        if http:
            raise UsageError("With --url this speaks to one client, on standard input and output. Leave out --http.")
        setup.refuse_folders()
        url = server_url.read_url(url)
    # With no folder open, a client passes its variable as it stands. The server must start all the same.
    if project_dir and os.path.isdir(os.path.expanduser(project_dir)):
        setup = replace(setup, directory=os.path.expanduser(project_dir))
    stopping = shutdown.on_signal()
    with log.to_standard_error():
        if http:
            sys.setswitchinterval(_SWITCH_SECONDS)
            gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS, _COLLECTIONS_BEFORE_DEEPER, _COLLECTIONS_BEFORE_DEEPER)
            public_url = _public_url(setup, public_url)
            await _serve_http(setup, host or _HOST, _PORT if port is None else port, no_auth, public_url, stopping)
        elif url:
            await _serve_bridge(setup, url, stopping)
        else:
            await _serve_stdio(setup, stopping)


async def _serve_stdio(setup: Setup, stopping: asyncio.Event) -> None:
    async with setup.as_agent(index_when_idle=True) as workspace:
        _explain_to_a_person("agentshelf connect claude-desktop")
        with collector_paused(), models_built_late():
            from agentshelf.server.handlers import build_server
            from agentshelf.server.stdio import serve_stdio
        await serve_stdio(lambda input_ended: build_server(workspace, stopping=input_ended), stopping)


async def _serve_bridge(setup: Setup, url: str, stopping: asyncio.Event) -> None:
    """This reads no config and opens no store. The token decides the agent."""
    token = server_url.token_in(os.environ) or None
    server_url.check_token(token)
    project = setup.project
    if setup.named_project and project is None:
        project = projects.NONE
    warn_of_plain_http(url, token)
    _explain_to_a_person("agentshelf connect claude-desktop --url URL")
    with collector_paused(), models_built_late():
        from agentshelf.server.bridge import Target, serve_bridge
    await serve_bridge(Target(url, token, project), default_folders.data_folder(os.environ) / "bridge", stopping)


def _explain_to_a_person(connect_command: str) -> None:
    if sys.stdin.isatty():
        say(
            "This is an MCP server, which a client starts for itself. To add it to one, run:",
            f"    {connect_command}",
            "Waiting for MCP messages on standard input. Ctrl-C stops.",
        )


async def _serve_http(
    setup: Setup, host: str, port: int, no_auth: bool, public_url: str | None, stopping: asyncio.Event
) -> None:
    if no_auth and public_url:
        raise UsageError(f"--no-auth would open the files to all who can reach {public_url}. Drop one of the two.")
    secret = None
    if not no_auth:
        secret = _token_in_environment()
    agent = _agent_for_http(setup, is_needed=no_auth or bool(secret))
    with collector_paused():
        from agentshelf.server.http import listen, serve_http, url_of
        from agentshelf.server.http.auth import Auth

    with listen(host, port, loopback_only=no_auth) as listener:
        async with setup.open_shelf(index_when_idle=True) as shelf:
            if no_auth:
                say(f"No token is asked for: any program on this machine can act as {agent}.")
            elif not secret:
                await _offer_first_token(shelf, agent)
            auth = Auth(shelf, agent=agent, secret=secret, no_auth=no_auth, public_url=public_url)
            say(f"Serving MCP at {url_of(listener)}/mcp, and for older clients at /sse.")
            if public_url:
                say(f"Clients can sign in with OAuth. Give them {public_url}/mcp.")
            await serve_http(listener, shelf, auth, stopping)


def _public_url(setup: Setup, flag: str | None) -> str | None:
    if flag is not None:
        return origins.read_public_url(flag)
    if os.environ.get(origins.PUBLIC_URL_VARIABLE):
        return origins.read_public_url(os.environ[origins.PUBLIC_URL_VARIABLE])
    return setup.config.public_url


def _agent_for_http(setup: Setup, *, is_needed: bool) -> str | None:
    """The agent of --no-auth, of AGENTSHELF_TOKEN and of the first token. A config with agents need not have one."""
    agents = setup.config.agents
    if is_needed or setup.named_agent or agents is None or DEFAULT_AGENT in agents:
        return setup.agent.name
    return None


def _token_in_environment() -> str | None:
    secret = server_url.token_in(os.environ)
    if not all("!" <= character <= "~" for character in secret):
        raise UsageError("AGENTSHELF_TOKEN cannot be sent in a header. Use only ASCII letters, digits and punctuation.")
    if 0 < len(secret) < _SHORT_TOKEN:
        say(f"AGENTSHELF_TOKEN is short enough to guess. Use {_SHORT_TOKEN} random characters or more.")
    return secret or None


async def _offer_first_token(shelf: Shelf, agent: str | None) -> None:
    if agent is None:
        if not await shelf.list_tokens():
            say("There is no token yet, so every request is refused. Make one with `agentshelf token create AGENT`.")
        return
    secret = await create_first_token(shelf, agent)
    if secret:
        say(f"There was no token, so here is one for {agent}. Keep it now: it cannot be shown again.")
        show(secret)
