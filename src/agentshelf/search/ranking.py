"""Scoring passages by BM25. An index only counts, so every kind of store ranks alike."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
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

    def add(self, sums: Sequence[int], lengths: Mapping[int, int], found: Mapping[str, Sequence[Posting]]) -> None:
        """Take in one tree: its files, passages and terms in all, and what was `found` in the files of `lengths`."""
        self.files += sums[0]
        self.passages += sums[1]
        self.terms += sums[2]
        self.lengths |= lengths
        for term, postings in found.items():
            self.postings[term] += [posting for posting in postings if posting[0] in lengths]


class Ranked(NamedTuple):
    score: float
    file: int
    passage: int


def rank(counts: Counts, limit: int) -> list[Ranked]:
    """The best passages, best first.

    A passage's score is its own plus its file's, as the words of a question are often spread over a note: the
    subject in its name, the date in its heading, and the answer further down.
    """
    if not counts.terms:
        return []
    of_files: defaultdict[int, float] = defaultdict(float)
    of_passages: defaultdict[int, dict[int, float]] = defaultdict(dict)
    floor, slope = _SATURATION * (1 - _LENGTH_WEIGHT), _SATURATION * _LENGTH_WEIGHT / counts.terms
    for postings in counts.postings.values():
        in_files: dict[int, int] = {}
        weight, per_term = _weight(len(postings), counts.passages), slope * counts.passages
        for file, passage, length, times in postings:
            scores = of_passages[file]
            scores[passage] = scores.get(passage, 0) + weight * times / (times + floor + per_term * length)
            in_files[file] = in_files.get(file, 0) + times
        weight, per_term = _weight(len(in_files), counts.files), slope * counts.files
        for file, times in in_files.items():
            of_files[file] += weight * times / (times + floor + per_term * counts.lengths[file])

    def best_of(files: Sequence[int]) -> Iterator[Ranked]:
        for file in files:
            for passage, score in Counter(of_passages[file]).most_common(MOST_OF_ONE_FILE):
                yield Ranked(score + of_files[file], file, passage)

    # Among equals, the file that was indexed later comes first.
    files = heapq.nlargest(limit, of_files, key=lambda file: (of_files[file] + max(of_passages[file].values()), file))
    return heapq.nlargest(limit, best_of(files), key=lambda hit: (hit.score, hit.file, -hit.passage))


def _weight(holders: int, among: int) -> float:
    return (_SATURATION + 1) * log(1 + (among - holders + 0.5) / (holders + 0.5))
