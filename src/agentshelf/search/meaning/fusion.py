"""Adding what a passage means to the score of its words.

Scores are added, and not ranks. So words decide where they match well, and meaning decides where they do not.
"""

from collections import defaultdict
from collections.abc import Mapping
from math import sqrt
from typing import NamedTuple

from agentshelf.search.index.interface import IndexedFile, Scope
from agentshelf.search.ranking import MOST_OF_ONE_FILE

MEANING_WEIGHT = 25.0
"""What a likeness of 1 is worth in points of BM25."""

LEAST_LIKENESS = 0.15
"""A passage that has none of the words is left out below this."""

WEAK_LIKENESS = 0.35
"""Most questions on what was never written stay below this."""


class PassageKey(NamedTuple):
    scope: Scope
    file: IndexedFile
    number: int


class Likeness(NamedTuple):
    """How like a question a passage is, from about 0 for nothing in common to 1.

    Attributes:
        line: Its best line, counting from 0.
    """

    of_whole: float
    of_line: float
    line: int

    @property
    def mean(self) -> float:
        return (self.of_whole + self.of_line) / 2

    @property
    def best(self) -> float:
        return max(self.of_whole, self.of_line)


class Scored(NamedTuple):
    key: PassageKey
    score: float


def trust_in_words(best_score: float, weights: Mapping[str, float]) -> float:
    """How much the scores of words count, up to 1. It is less if even the best passage has few of the terms."""
    total = sum(weights.values())
    if best_score >= total:
        return 1.0
    return sqrt(best_score / total)


def fuse(words: Mapping[PassageKey, float], likeness: Mapping[PassageKey, Likeness]) -> list[Scored]:
    """The passages that were found by their `words` or by their `likeness`, best first."""
    known = {key: each for key, each in likeness.items() if key in words or each.best >= LEAST_LIKENESS}
    # A passage with no vector yet is taken to mean as much as its words suggest, so that it is not pushed out.
    best_mean = max((each.mean for each in known.values()), default=0)
    best_words = max(words.values(), default=0) or 1
    for key in words.keys() - known.keys():
        guess = best_mean * words[key] / best_words
        known[key] = Likeness(guess, guess, 0)
    by_file: defaultdict[tuple[Scope, IndexedFile], dict[PassageKey, Likeness]] = defaultdict(dict)
    for key, each in known.items():
        by_file[key.scope, key.file][key] = each
    scored = [each for of_file in by_file.values() for each in _best_of_file(words, of_file)]
    # Among equals, the newer file comes first.
    return sorted(scored, key=lambda each: (each.score, each.key.file.time, each.key.file.name), reverse=True)


def _best_of_file(words: Mapping[PassageKey, float], likeness: Mapping[PassageKey, Likeness]) -> list[Scored]:
    """The first gets the best that any of the file's passages has, as an answer is often spread over a note."""
    scored = [Scored(key, _score(words.get(key, 0), each)) for key, each in likeness.items()]
    first, *others = sorted(scored, key=lambda each: (-each.score, each.key.number))[:MOST_OF_ONE_FILE]
    of_whole = max(each.of_whole for each in likeness.values())
    of_line = max(each.of_line for each in likeness.values())
    of_words = max(words.get(key, 0) for key in likeness)
    return [Scored(first.key, _score(of_words, Likeness(of_whole, of_line, 0))), *others]


def _score(of_words: float, likeness: Likeness) -> float:
    return of_words + MEANING_WEIGHT * max(likeness.mean, 0)
