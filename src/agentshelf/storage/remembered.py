"""Answers that were slow to get from a store, and that its history can vouch for. Only an erasure rewrites that."""

from collections.abc import Hashable
from typing import Any
from weakref import WeakKeyDictionary

from agentshelf.storage.database import Reader

_MOST_ANSWERS = 512
_answers: WeakKeyDictionary[Reader, dict[Hashable, Any]] = WeakKeyDictionary()


def answers_of(database: Reader) -> dict[Hashable, Any]:
    """Where to keep them, by their question. Each must say after which erasure it was got, and any may be dropped."""
    answers = _answers.setdefault(database, {})
    if len(answers) > _MOST_ANSWERS:
        answers.clear()
    return answers


async def last_erasure(reader: Reader) -> int:
    return int((await reader.fetch("SELECT erased FROM shelf"))[0][0])
