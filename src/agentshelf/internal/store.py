"""What a server asks of the store as a whole."""

from agentshelf.config.settings import Config
from agentshelf.shelf import Shelf
from agentshelf.storage import tokens
from agentshelf.storage.tokens import hash_of as hash_of_token

__all__ = ["agent_of_token", "check_writable", "config_of", "create_first_token", "hash_of_token"]


def config_of(shelf: Shelf) -> Config:
    return shelf._config


async def check_writable(shelf: Shelf) -> None:
    await shelf._store.check_writable()


async def agent_of_token(shelf: Shelf, token_hash: str) -> str | None:
    return await tokens.agent_of(shelf._store.database, token_hash)


async def create_first_token(shelf: Shelf, agent: str) -> str | None:
    """The secret of a new token, if the store had none at all."""
    return await tokens.create_first(shelf._store.database, agent)
