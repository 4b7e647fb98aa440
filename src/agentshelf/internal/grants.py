"""What the server's OAuth asks of the store."""

import hmac

from agentshelf.shelf import Shelf
from agentshelf.storage import grants, tokens
from agentshelf.storage.grants import ACCESS_LIFE, Consent, Grant, Issued, id_in

__all__ = ["ACCESS_LIFE", "Consent", "Grant", "Grants", "Issued", "id_in"]


class Grants:
    """The grants of one store. `storage/grants.py` says what each method does."""

    def __init__(self, shelf: Shelf) -> None:
        self._store = shelf._store

    def signature(self, text: str) -> bytes:
        """What every server of this store can work out from a text, and nobody else."""
        # Versions are made with the same secret and SHA-256. With another hash, they give away nothing of this.
        return hmac.digest(self._store.secret, text.encode(), "sha512")

    async def id_of_parent(self, token_hash: str) -> str | None:
        return await tokens.id_of(self._store.database, token_hash)

    async def create(self, consent: Consent) -> str:
        return await grants.create(self._store.database, consent)

    async def find(self, grant_id: str) -> Grant | None:
        return await grants.find(self._store.database, grant_id)

    async def redeem_code(self, grant_id: str) -> Issued | None:
        return await grants.redeem_code(self._store.database, grant_id)

    async def refresh(self, grant_id: str, secret: str) -> Issued | None:
        return await grants.refresh(self._store.database, grant_id, secret)

    async def revoke(self, grant_id: str) -> None:
        await grants.revoke(self._store.database, grant_id)
