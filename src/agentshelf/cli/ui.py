"""Running the viewer."""

import os
import sys
import threading
from typing import Annotated

import typer

from agentshelf.cli.app import command
from agentshelf.cli.output import say, show
from agentshelf.cli.setup import Setup


@command("ui")
async def run_viewer(
    setup: Setup,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8001,
) -> None:
    """See the files and their history in your browser, and undo changes."""
    from agentshelf import web
    from agentshelf.cli.client_reader import ClientReader
    from agentshelf.server import log, shutdown
    from agentshelf.viewer import Auth, create_app

    agent = setup.agent.name if setup.named_agent else None
    stopping = shutdown.on_signal()
    with log.to_standard_error(), web.listen(host, port) as listener:
        async with setup.open_shelf(index_when_idle=True) as shelf:
            auth = Auth(listener)
            if not auth.on_loopback:
                say(
                    f"Listening on {host} without TLS. Whoever learns the address below can read and change every file."
                )
            say("The viewer is at this address, which holds its secret. Ctrl-C stops it.")
            show(auth.address())
            sys.stdout.flush()
            if sys.stdin and sys.stdin.isatty() and sys.stdout.isatty():
                _open_browser(auth.one_time_address())
            app = create_app(shelf, agent, auth, ClientReader(setup.store).read)
            await web.serve(listener, app, stopping, shutdown.GRACE_SECONDS)


def _open_browser(address: str) -> None:
    import webbrowser

    # With no display, Python would start a text browser in this very terminal.
    if sys.platform in ("win32", "darwin") or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))):
        # In a thread, as some browsers do not return until they are closed.
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
