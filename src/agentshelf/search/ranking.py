"""Scoring passages by BM25. An index only counts, so every kind of store ranks alike."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from math import log
from typing import NamedTuple

MOST_OF_ONE_FILE = 2
# The textbook values: how soon repeating a word stops counting, and how much length counts against a text.
SATURATION = 1.2
LENGTH_WEIGHT = 0.75

Posting = tuple[int, int, int, int]
"""A file's number, the number of a passage in it, that passage's length in terms, and how often it has a term."""


class Holders(NamedTuple):
    """How many passages have a term, and how many files."""

    passages: int = 0
    files: int = 0


@dataclass(slots=True)
class Counts:
    """All that a score depends on. It covers the files that the caller is searching, and no others.

    Attributes:
        holders: Of each term, among all those files.
        postings: Of each term. Where very many files match, the index may give only those of the likeliest files.
        lengths: The number of terms of each file that is in `postings`.
        names: The name in the index of each of those files.
        shares: How much a term counts, for those that count less than 1, such as a guess at a misspelt word.
    """

    files: int = 0
    passages: int = 0
    terms: int = 0
    lengths: dict[int, int] = field(default_factory=dict)
    names: dict[int, str] = field(default_factory=dict)
    postings: defaultdict[str, list[Posting]] = field(default_factory=lambda: defaultdict(list))
    holders: dict[str, Holders] = field(default_factory=dict)
    shares: dict[str, float] = field(default_factory=dict)

    def passage_weights(self) -> dict[str, float]:
        """The weight of each term in a passage's score."""
        return {
            term: self.shares.get(term, 1) * _weight(holders.passages, self.passages)
            for term, holders in self.holders.items()
        }

    def file_weights(self) -> dict[str, float]:
        """The weight of each term in a file's score."""
        return {
            term: self.shares.get(term, 1) * _weight(holders.files, self.files)
            for term, holders in self.holders.items()
        }


class PassageScore(NamedTuple):
    """The score of a passage. `file` and `passage` are numbers, as in a `Posting`."""

    score: float
    file: int
    passage: int


def rank(counts: Counts, limit: int, favour: Callable[[str], float] | None = None) -> list[PassageScore]:
    """The best passages, best first.

    A passage's score is its own plus its file's, as the words of a question are often spread over a note: the
    subject in its name, the date in its heading, and the answer further down.

    `favour` gives a factor for a file's name. It counts in choosing the best, and is not in their scores.
    """
    if not counts.terms:
        return []
    file_scores: defaultdict[int, float] = defaultdict(float)
    passage_scores: defaultdict[int, dict[int, float]] = defaultdict(dict)
    # BM25 is weight * times / (times + floor + per_term * length). All but times and length is worked out first.
    floor = SATURATION * (1 - LENGTH_WEIGHT)
    slope = SATURATION * LENGTH_WEIGHT / counts.terms
    passage_weights, file_weights = counts.passage_weights(), counts.file_weights()
    for term, postings in counts.postings.items():
        times_in_file: dict[int, int] = {}
        weight = passage_weights[term]
        per_term = slope * counts.passages
        for file, passage, length, times in postings:
            scores = passage_scores[file]
            scores[passage] = scores.get(passage, 0) + weight * times / (times + floor + per_term * length)
            times_in_file[file] = times_in_file.get(file, 0) + times
        weight = file_weights[term]
        per_term = slope * counts.files
        for file, times in times_in_file.items():
            file_scores[file] += weight * times / (times + floor + per_term * counts.lengths[file])

    def best_of(files: Sequence[int]) -> Iterator[PassageScore]:
        for file in files:
            for passage, score in Counter(passage_scores[file]).most_common(MOST_OF_ONE_FILE):
                yield PassageScore(score + file_scores[file], file, passage)

    factors = {file: favour(counts.names[file]) for file in file_scores} if favour else {}

    def best_score(file: int) -> float:
        return (file_scores[file] + max(passage_scores[file].values())) * factors.get(file, 1)

    def order(each: PassageScore) -> tuple[float, int, int]:
        return each.score * factors.get(each.file, 1), each.file, -each.passage

    # Among equals, the file that was indexed later comes first.
    files = heapq.nlargest(limit, file_scores, key=lambda file: (best_score(file), file))
    return heapq.nlargest(limit, best_of(files), key=order)


def _weight(holders: int, among: int) -> float:
    """The weight of a term that `holders` of `among` texts have. The rarer it is, the more it weighs."""
    return (SATURATION + 1) * log(1 + (among - holders + 0.5) / (holders + 0.5))
