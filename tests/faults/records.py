"""The two sides that the checker compares: the calls as the clients saw them, and the changes as the store has them."""

import math
from dataclasses import dataclass, field

ACKNOWLEDGED, REFUSED, UNKNOWN = "acknowledged", "refused", "unknown"
TROUBLE = {"unavailable", "storage", "busy"}
"""The refusals that only a fault may cause."""


@dataclass(slots=True)
class Call:
    """Its `tag` is the reason that it gives and in the title of the task that it adds, so it can be found again.

    `text` is what a read returned or, in a call that sends a version, the text that came with that version.
    """

    tag: str
    client: str
    action: str
    arguments: dict
    text: str | None = None
    started: float = 0.0
    ended: float = math.inf
    outcome: str = UNKNOWN
    change: int | None = None
    code: str | None = None
    message: str = ""
    cut_off: bool = False
    """Whether the server's connection to the database broke in the middle of it."""

    @property
    def writes(self):
        return self.action not in ("read", "list")

    @property
    def disturbed(self):
        return self.cut_off or self.code in TROUBLE or (self.outcome == UNKNOWN and self.ended < math.inf)

    def __str__(self):
        return f"{self.tag} ({self.action} {self.arguments.get('path') or self.arguments.get('change', '')})"


@dataclass(slots=True)
class Change:
    """`before` and `after` have the text at each path that it touched, or None where there was no file."""

    number: int
    author: str
    tag: str
    before: dict[str, str | None] = field(default_factory=dict)
    after: dict[str, str | None] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Finding:
    kind: str
    detail: str
