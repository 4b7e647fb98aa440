"""Scoring passages by BM25. An index only counts, so every kind of store ranks alike."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import log
from typing import NamedTuple

MOST_OF_ONE_FILE = 2
# The textbook values: how soon repeating a word stops counting, and how much length counts against a text.
_SATURATION = 1.2
_LENGTH_WEIGHT = 0.75
# BM25 is weight * times / (times + _FLOOR + _LENGTH_SLOPE * length / usual length).
_FLOOR = _SATURATION * (1 - _LENGTH_WEIGHT)
_LENGTH_SLOPE = _SATURATION * _LENGTH_WEIGHT

LAST_PASSAGE = 2**20
LONGEST_PASSAGE = 512
"""A passage of more terms is ranked as if it had this many."""

# A passage's key is one number: file * FILE_STEP + passage * PASSAGE_STEP + length.
# The steps are odd. With powers of two, many keys would end in the same bits, and a set of them would be half as fast.
PASSAGE_STEP = LONGEST_PASSAGE + 1
FILE_STEP = (LAST_PASSAGE + 1) * PASSAGE_STEP


class Group(NamedTuple):
    """The keys of passages that have one term so many `times`."""

    times: int
    keys: list[int]


Postings = Mapping[str, list[Group]]
"""The passages that have each term."""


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
    postings: dict[str, list[Group]] = field(default_factory=dict)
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
    """The score of a passage. `file` is a number in the index, and `passage` counts from 0 within that file."""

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
    file_scores = _file_scores(counts)
    # A key is negated, so that among equals the passage that stands higher up comes first.
    passages_of: dict[int, list[tuple[float, int]]] = {file: [] for file in file_scores}
    for key, score in passage_scores(counts, counts.postings).items():
        passages_of[key // FILE_STEP].append((score, -key))

    def best_of(files: Sequence[int]) -> Iterator[PassageScore]:
        for file in files:
            for score, negated in sorted(passages_of[file])[-MOST_OF_ONE_FILE:]:
                yield PassageScore(score + file_scores[file], file, (-negated) % FILE_STEP // PASSAGE_STEP)

    factors = {file: favour(counts.names[file]) for file in file_scores} if favour else {}

    def order(each: PassageScore) -> tuple[float, int, int]:
        return each.score * factors.get(each.file, 1), each.file, -each.passage

    best_scores = [
        ((score + max(passages_of[file])[0]) * factors.get(file, 1), file) for file, score in file_scores.items()
    ]
    # Among equals, the file that was indexed later comes first.
    files = [file for _, file in sorted(best_scores, reverse=True)[:limit]]
    return sorted(best_of(files), key=order, reverse=True)[:limit]


def passage_scores(counts: Counts, postings: Postings) -> dict[int, float]:
    """The BM25 of each passage in `postings`, by its key. Unlike that of a file, it needs no look-up."""
    scores: dict[int, float] = {}
    score_of = scores.get
    per_term = _LENGTH_SLOPE / counts.terms * counts.passages
    for term, weight in counts.passage_weights().items():
        for times, keys in postings[term]:
            above, below = weight * times, times + _FLOOR
            for key in keys:
                scores[key] = score_of(key, 0.0) + above / (below + per_term * (key % PASSAGE_STEP))
    return scores


def _file_scores(counts: Counts) -> dict[int, float]:
    scores: defaultdict[int, float] = defaultdict(float)
    per_term = _LENGTH_SLOPE / counts.terms * counts.files
    for term, weight in counts.file_weights().items():
        times_in_file: defaultdict[int, int] = defaultdict(int)
        for times, keys in counts.postings[term]:
            for key in keys:
                times_in_file[key // FILE_STEP] += times
        for file, times in times_in_file.items():
            scores[file] += weight * times / (times + _FLOOR + per_term * counts.lengths[file])
    return scores


def _weight(holders: int, among: int) -> float:
    """The weight of a term that `holders` of `among` texts have. The rarer it is, the more it weighs."""
    return (_SATURATION + 1) * log(1 + (among - holders + 0.5) / (holders + 0.5))
