"""A query, as the index takes it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Query(NamedTuple):
    """What a recall looks for.

    Attributes:
        terms: Each distinct term, with how much it counts: 1, or less if it is only a part of a word.
        plain_words: The words that may be guessed at if no file has them, each with its terms.
        is_cut: Whether the query had more terms than are used.
    """

    terms: Mapping[str, float]
    plain_words: Mapping[str, Sequence[str]]
    is_cut: bool = False
