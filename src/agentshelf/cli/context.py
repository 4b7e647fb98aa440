"""The command that prints the context block, for a person or for a client's hook."""

from typing import Annotated

import typer

from agentshelf.cli.app import command
from agentshelf.cli.output import show
from agentshelf.cli.setup import Setup
from agentshelf.clients import HookClientName
from agentshelf.config.settings import LEAST_CONTEXT_BYTES
from agentshelf.errors import UsageError
from agentshelf.internal import context


@command("context", remote=True, only_reads=True)
async def show_context(
    setup: Setup,
    topic: Annotated[str | None, typer.Option(metavar="TEXT", help="Add the lessons and notes on this.")] = None,
    max_bytes: Annotated[int | None, typer.Option(min=LEAST_CONTEXT_BYTES, help="Use another budget.")] = None,
    hook: Annotated[HookClientName | None, typer.Option(help="Answer this client's event on standard input.")] = None,
    entry: Annotated[
        str | None, typer.Option(metavar="FILE", help="With --hook: use the server that this client config names.")
    ] = None,
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="That server's name.")] = "agentshelf",
) -> None:
    """Print the context block, as the agent gets it."""
    if hook:
        from agentshelf.cli.hook import Hook

        await Hook(setup, hook, entry, name, topic, max_bytes).answer()
        return
    if entry:
        raise UsageError("--entry is for a hook. Add --hook, or leave it out.")

    if setup.url:
        show((await context.context_within(await setup.remote(), max_bytes, topic)).removesuffix("\n"))
        return
    async with setup.as_agent() as workspace:
        show((await context.text_within(workspace, max_bytes, topic)).removesuffix("\n"))
