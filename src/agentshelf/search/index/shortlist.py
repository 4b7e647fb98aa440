"""Choosing the files to rank in full, where very many have a term.

The choice goes by the scores of passages. A passage's key holds its length, so those need no look-up.
"""

import heapq
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import NamedTuple

from agentshelf.search.index.counting import FILE_STEP, PASSAGE_STEP
from agentshelf.search.ranking import LENGTH_WEIGHT, SATURATION, Counts

MOST_FILES_RANKED = 200
"""If more files than this have a term, only this many, with the likeliest passages, are ranked in full."""

_LIKELY_PASSAGES_FOR_A_FILE = 4


class Group(NamedTuple):
    """The keys of passages that have one term so many `times`, in rising order."""

    times: int
    keys: list[int]


Postings = Mapping[str, list[Group]]


def keys_of(groups: list[Group]) -> Iterator[int]:
    """The passages that have a term, starting with those that have it most often."""
    most_often_first = sorted(groups, key=lambda group: group.times, reverse=True)
    return chain.from_iterable(reversed(group.keys) for group in most_often_first)


def choose_files(postings: Postings, counts: Counts) -> list[int]:
    """The numbers of the files to rank. `counts` must have the holders of each term."""
    if all(holders.files <= MOST_FILES_RANKED for holders in counts.holders.values()):
        files = {key // FILE_STEP for groups in postings.values() for key in keys_of(groups)}
        if len(files) <= MOST_FILES_RANKED:
            return sorted(files)
    best = _files_of_the_best(_scores(_likely_passages(postings, counts), postings, counts))
    if len(best) < MOST_FILES_RANKED:
        # A few long files have all the likely passages.
        every_passage = {key for groups in postings.values() for key in keys_of(groups)}
        best = _files_of_the_best(_scores(every_passage, postings, counts))
    return best


def _likely_passages(postings: Postings, counts: Counts) -> set[int]:
    """The passages that have some term most often, and those that have the rarest terms together."""
    enough = _LIKELY_PASSAGES_FOR_A_FILE * MOST_FILES_RANKED
    holders = counts.holders
    likely: set[int] = set()
    common = []
    for term in sorted(holders, key=lambda term: holders[term].passages):
        likely.update(islice(keys_of(postings[term]), enough))
        # Every passage of a rarer term is likely already.
        if holders[term].passages > enough:
            common.append(postings[term])
    if len(common) < 2:
        return likely
    together = set(keys_of(common[0]))
    for groups in common[1:]:
        if len(together) > enough:
            together = together.intersection(keys_of(groups)) or together
    return likely | together


def _scores(passages: set[int], postings: Postings, counts: Counts) -> dict[int, float]:
    """The BM25 of these passages, by key. Unlike that of a file, it needs no look-up."""
    scores: dict[int, float] = {}
    score_of = scores.get
    per_term = SATURATION * LENGTH_WEIGHT * counts.passages / counts.terms
    for term, weight in counts.passage_weights().items():
        for times, keys in postings[term]:
            above, below = weight * times, times + SATURATION * (1 - LENGTH_WEIGHT)
            for key in passages.intersection(keys):
                scores[key] = score_of(key, 0.0) + above / (below + per_term * (key % PASSAGE_STEP))
    return scores


def _files_of_the_best(scores: Mapping[int, float]) -> list[int]:
    """The `MOST_FILES_RANKED` files that have the best passages. Among equals, those that were indexed later."""
    passages = 2 * MOST_FILES_RANKED
    while True:
        least = heapq.nlargest(passages, scores.values())[-1]
        best = sorted([(score, key) for key, score in scores.items() if score >= least], reverse=True)
        files = list(dict.fromkeys(key // FILE_STEP for _, key in best))
        if len(files) >= MOST_FILES_RANKED or len(best) == len(scores):
            return files[:MOST_FILES_RANKED]
        # A few long files have most of these passages.
        passages *= 4
