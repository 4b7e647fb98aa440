"""Running the server."""

import gc
import signal
import sys

from agentshelf.cli.app import command
from agentshelf.cli.output import say
from agentshelf.cli.setup import Setup


@command("serve")
async def serve(setup: Setup) -> None:
    """Run the MCP server on standard input and output."""
    async with setup.as_agent() as view:
        if sys.stdin.isatty():
            say(
                "This is an MCP server, which a client starts for itself. To add it to one, run:",
                "    agentshelf connect claude-desktop",
                "Waiting for MCP messages on standard input. Ctrl-C stops.",
            )
        # Clients wait only a second or two for a server, and collecting garbage is a third of the SDK's import.
        gc.disable()
        from agentshelf.server.handlers import build_server
        from agentshelf.server.stdio import serve_stdio

        gc.freeze()
        gc.enable()
        # The thread that reads standard input cannot be cancelled. Dying at once loses nothing acknowledged.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        await serve_stdio(build_server(view))
