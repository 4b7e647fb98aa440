"""Choosing the files to rank in full, where very many have a term.

The choice goes by the scores of passages. A passage's key holds its length, so those need no look-up.
"""

from collections.abc import Iterator, Mapping
from itertools import chain, islice

from agentshelf.search.ranking import FILE_STEP, Counts, Group, Postings, passage_scores

MOST_FILES_RANKED = 200
"""If more files than this have a term, only this many, with the likeliest passages, are ranked in full."""

_LIKELY_PASSAGES_FOR_A_FILE = 4


def keys_of(groups: list[Group]) -> Iterator[int]:
    """The passages that have a term, starting with those that have it most often."""
    most_often_first = sorted(groups, key=lambda group: group.times, reverse=True)
    return chain.from_iterable(reversed(group.keys) for group in most_often_first)


def choose_files(postings: Postings, counts: Counts) -> list[int]:
    """The numbers of the files to rank. `counts` must have the holders of each term, and each group's keys rise."""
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
    """The score of each of these passages, by key."""
    among_them = {
        term: [Group(times, list(passages.intersection(keys))) for times, keys in groups]
        for term, groups in postings.items()
    }
    return passage_scores(counts, among_them)


def _files_of_the_best(scores: Mapping[int, float]) -> list[int]:
    """The `MOST_FILES_RANKED` files that have the best passages. Among equals, those that were indexed later."""
    latest_first = sorted(scores, reverse=True)
    files: dict[int, None] = {}
    for key in sorted(latest_first, key=scores.__getitem__, reverse=True):
        files[key // FILE_STEP] = None
        if len(files) == MOST_FILES_RANKED:
            break
    return list(files)
