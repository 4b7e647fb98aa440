"""Commands for the tokens with which agents reach `serve --http`."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from agentshelf.cli.app import AsJson, app, command
from agentshelf.cli.output import say, show, show_json
from agentshelf.cli.setup import Setup
from agentshelf.config.address import MEMORY
from agentshelf.errors import UsageError
from agentshelf.text.display import moment

group = typer.Typer(help="Create, list and revoke tokens for HTTP.", rich_markup_mode=None)
app.add_typer(group, name="token")


@command("create", group)
async def create_token(
    setup: Setup,
    name: Annotated[str, typer.Argument(metavar="AGENT", help="The agent that it stands for.")],
    expires: Annotated[
        str | None, typer.Option(metavar="WHEN", help="How long it holds, such as 30d, or the date when it ends.")
    ] = None,
) -> None:
    """Print a new token for an agent."""
    agent = setup.config.agent(name)
    if setup.store == MEMORY:
        raise UsageError("A store in memory would forget the token at once. Give the server AGENTSHELF_TOKEN instead.")
    async with setup.open_shelf() as shelf:
        token, secret = await shelf.create_token(agent.name, expires=expires)
    show(secret)
    until = f", until {moment(token.expires)}" if token.expires else ""
    say(f"This is token {token.id}, for {agent.name}{until}. Keep it now: it cannot be shown again.")


@command("list", group, only_reads=True)
async def list_tokens(setup: Setup, as_json: AsJson = False) -> None:
    """List the tokens and OAuth grants by id, agent and time made, and when they expire."""
    async with setup.open_shelf() as shelf:
        found = await shelf.list_tokens()
    if as_json:
        show_json(found)
        return
    for token in found:
        columns = [token.id, token.agent, moment(token.created)]
        if token.expires:
            verb = "expires" if token.expires > datetime.now(UTC) else "expired"
            columns.append(f"{verb} {moment(token.expires)}")
        if token.client:
            columns.append(f"granted by {token.parent} to {token.client}")
        show("\t".join(columns))
    if not found:
        say("There are no tokens. Make one with `agentshelf token create AGENT`.")


@command("revoke", group)
async def revoke_token(
    setup: Setup, token_id: Annotated[str, typer.Argument(metavar="ID", help="From `agentshelf token list`.")]
) -> None:
    """Refuse a grant, or a token and its grants, from now on, and end their open streams."""
    async with setup.open_shelf() as shelf:
        token = await shelf.revoke_token(token_id)
    if token.client:
        say(f"Revoked grant {token.id} of {token.agent} to {token.client}.")
    else:
        say(f"Revoked token {token.id} of {token.agent}.")
