"""Scoring passages by BM25. An index only counts, so every kind of store ranks alike."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import log
from typing import NamedTuple

MOST_OF_ONE_FILE = 2
# The textbook values: how soon repeating a word stops counting, and how much length counts against a text.
_SATURATION = 1.2
_LENGTH_WEIGHT = 0.75

Posting = tuple[int, int, int, int]
"""A file's number, the number of a passage in it, that passage's length in terms, and how often it has a term."""


@dataclass(slots=True)
class Counts:
    """All that a score depends on. It covers the files that the caller is searching, and no others.

    `lengths` has the number of terms of each file that is in `postings`.
    """

    files: int = 0
    passages: int = 0
    terms: int = 0
    lengths: dict[int, int] = field(default_factory=dict)
    postings: defaultdict[str, list[Posting]] = field(default_factory=lambda: defaultdict(list))


class PassageScore(NamedTuple):
    """The score of a passage. `file` and `passage` are numbers, as in a `Posting`."""

    score: float
    file: int
    passage: int


def rank(counts: Counts, limit: int) -> list[PassageScore]:
    """The best passages, best first.

    A passage's score is its own plus its file's, as the words of a question are often spread over a note: the
    subject in its name, the date in its heading, and the answer further down.
    """
    if not counts.terms:
        return []
    file_scores: defaultdict[int, float] = defaultdict(float)
    passage_scores: defaultdict[int, dict[int, float]] = defaultdict(dict)
    # BM25 is weight * times / (times + floor + per_term * length). All but times and length is worked out first.
    floor = _SATURATION * (1 - _LENGTH_WEIGHT)
    slope = _SATURATION * _LENGTH_WEIGHT / counts.terms
    for postings in counts.postings.values():
        times_in_file: dict[int, int] = {}
        weight = _weight(len(postings), counts.passages)
        per_term = slope * counts.passages
        for file, passage, length, times in postings:
            scores = passage_scores[file]
            scores[passage] = scores.get(passage, 0) + weight * times / (times + floor + per_term * length)
            times_in_file[file] = times_in_file.get(file, 0) + times
        weight = _weight(len(times_in_file), counts.files)
        per_term = slope * counts.files
        for file, times in times_in_file.items():
            file_scores[file] += weight * times / (times + floor + per_term * counts.lengths[file])

    def best_of(files: Sequence[int]) -> Iterator[PassageScore]:
        for file in files:
            for passage, score in Counter(passage_scores[file]).most_common(MOST_OF_ONE_FILE):
                yield PassageScore(score + file_scores[file], file, passage)

    def best_score(file: int) -> float:
        return file_scores[file] + max(passage_scores[file].values())

    # Among equals, the file that was indexed later comes first.
    files = heapq.nlargest(limit, file_scores, key=lambda file: (best_score(file), file))
    return heapq.nlargest(limit, best_of(files), key=lambda each: (each.score, each.file, -each.passage))


def _weight(holders: int, among: int) -> float:
    """The weight of a term that `holders` of `among` texts have. The rarer it is, the more it weighs."""
    return (_SATURATION + 1) * log(1 + (among - holders + 0.5) / (holders + 0.5))
