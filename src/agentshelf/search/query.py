"""A query, as the index takes it."""

from collections.abc import Mapping
from typing import NamedTuple


class Query(NamedTuple):
    """What a recall looks for.

    Attributes:
        terms: Each distinct term, with the word that it came from.
        is_cut: Whether the query had more terms than are used.
    """

    terms: Mapping[str, str]
    is_cut: bool = False
