"""Commands for the tokens with which agents reach `serve --http`."""

from typing import Annotated

import typer

from agentshelf.cli.app import AsJson, app, command
from agentshelf.cli.output import say, show, show_json
from agentshelf.cli.setup import Setup
from agentshelf.config.address import MEMORY
from agentshelf.errors import ShelfError, UsageError
from agentshelf.storage import tokens
from agentshelf.text.display import moment, printable

group = typer.Typer(help="Create, list and revoke tokens for HTTP.", rich_markup_mode=None)
app.add_typer(group, name="token")


@command("create", group)
async def create_token(
    setup: Setup, name: Annotated[str, typer.Argument(metavar="AGENT", help="The agent that it stands for.")]
) -> None:
    """Print a new token for an agent."""
    agent = setup.config.agent(name)
    if setup.store == MEMORY:
        raise UsageError("A store in memory would forget the token at once. Give the server AGENTSHELF_TOKEN instead.")
    async with setup.open_store() as store:
        token, secret = await tokens.create(store.database, agent.name)
    show(secret)
    say(f"This is token {token.id}, for {agent.name}. Keep it now: it cannot be shown again.")


@command("list", group)
async def list_tokens(setup: Setup, as_json: AsJson = False) -> None:
    """List the tokens by id, agent and time made."""
    async with setup.open_store() as store:
        found = await tokens.listed(store.database)
    if as_json:
        show_json(found)
        return
    for token in found:
        show(f"{token.id}\t{token.agent}\t{moment(token.created)}")
    if not found:
        say("There are no tokens. Make one with `agentshelf token create AGENT`.")


@command("revoke", group)
async def revoke_token(
    setup: Setup, token_id: Annotated[str, typer.Argument(metavar="ID", help="From `agentshelf token list`.")]
) -> None:
    """Refuse a token from now on, and end its open streams."""
    async with setup.open_store() as store:
        agent = await tokens.revoke(store.database, printable(token_id))
    if agent is None:
        # What was given is not repeated, as it may well be the token itself.
        raise ShelfError("not_found", "No token has that id. See the ids with `agentshelf token list`.")
    say(f"Revoked token {token_id} of {agent}.")
