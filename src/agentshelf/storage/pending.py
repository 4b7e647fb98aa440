"""What is about to be done to a real folder, written down first so that a crash cannot hide it."""

import json
from dataclasses import asdict, dataclass

from agentshelf.storage.commit import Action, Lineage, Stamp
from agentshelf.storage.database import Reader, Transaction


@dataclass(frozen=True, slots=True)
class Intent:
    """One step, with the versions before and after it. None is no file."""

    path: str
    action: Action
    expected: str | None
    version: str | None
    other: str | None
    lineage: Lineage


@dataclass(frozen=True, slots=True)
class Pending:
    """A change to a real folder that has begun and is not yet committed.

    `token` names the temporary files. `feeds_store` is whether the change touches a stored tree too.
    """

    stamp: Stamp
    token: str
    feeds_store: bool
    intents: list[Intent]


async def begin(transaction: Transaction, tree: str, pending: Pending) -> None:
    plan = asdict(pending) | {"stamp": [pending.stamp.author, pending.stamp.client, pending.stamp.reason]}
    await transaction.execute("INSERT INTO pending (tree, plan) VALUES (?, ?)", tree, json.dumps(plan))


async def end(transaction: Transaction, tree: str) -> None:
    await transaction.execute("DELETE FROM pending WHERE tree = ?", tree)


async def find(reader: Reader, tree: str) -> Pending | None:
    rows = await reader.fetch("SELECT plan FROM pending WHERE tree = ?", tree)
    if not rows:
        return None
    plan = json.loads(rows[0][0])
    # Format 1 kept no lineage.
    intents = []
    for fields in plan["intents"]:
        lineage = Lineage(**fields.pop("lineage", {}))
        intents.append(Intent(**fields, lineage=lineage))
    return Pending(Stamp(*plan["stamp"]), plan["token"], plan["feeds_store"], intents)


async def trees(reader: Reader) -> list[str]:
    """The names of the trees that have a pending change."""
    return [tree for (tree,) in await reader.fetch("SELECT tree FROM pending")]
