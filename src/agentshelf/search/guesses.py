"""What a word that no file has may stand for: another spelling, two words, or a part of a compound."""

from collections.abc import Iterator, Set
from itertools import chain, groupby
from string import ascii_lowercase
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from agentshelf.search.folding import plain_letters
from agentshelf.search.stemming import stems

Guess = tuple[str, ...]
"""Terms that may stand for a word, if one passage has them all."""

# The shorter a word is, the more other words are near it by chance. So each kind of guess needs some length.
_FOR_ONE_TYPO = 5
_FOR_A_WRONG_FIRST_LETTER = 7
_FOR_TWO_TYPOS = 8
_FOR_THE_MIDDLE_OF_A_COMPOUND = 5
_SHORTEST_PART = 3


class Clues(NamedTuple):
    """What the guesses at a word may look like, so that an index need not hand over its whole vocabulary.

    A guess is one of `terms`, or has the `first_letter` and a length within `lengths`, or holds `part`.
    """

    terms: list[str]
    first_letter: str
    lengths: tuple[int, int]
    part: str

    @classmethod
    def of(cls, word: str, language: str) -> "Clues":
        word = plain_letters(word)
        terms = {*_mended(word, language), *chain.from_iterable(_splits(word, language))}
        stem = stems(word, language)[0]
        return cls(sorted(terms), stem[0], (len(stem) - 2, len(stem) + 2), word[:_SHORTEST_PART])


def guesses_at(word: str, vocabulary: Set[str], language: str) -> list[Guess]:
    """The guesses that the vocabulary has the terms for, likeliest first. Each is made without regard to the others."""
    word = plain_letters(word)
    guesses: list[Guess] = [(term,) for term in _respellings(word, vocabulary, language)]
    guesses += [pair for pair in _splits(word, language) if pair[0] in vocabulary and pair[1] in vocabulary]
    guesses += [(term,) for term in _compounds(word, vocabulary, language)]
    return list(dict.fromkeys(guesses))


def _respellings(word: str, vocabulary: Set[str], language: str) -> list[str]:
    found = [term for term in _mended(word, language) if term in vocabulary]
    stem = stems(word, language)[0]
    if len(stem) >= _FOR_ONE_TYPO:
        near = process.extract_iter(stem, vocabulary, scorer=OSA.distance, score_cutoff=2)
        for typos, term in sorted((typos, term) for term, typos, _ in near if term[0] == stem[0]):
            if typos == 1 or len(stem) >= _FOR_TWO_TYPOS or _without_doubles(term) == _without_doubles(stem):
                found.append(term)
    return found


def _mended(word: str, language: str) -> list[str]:
    # A typo in an ending keeps the stemmer from cutting it off, so the word is mended before it is stemmed.
    return [stems(spelling, language)[0] for spelling in _one_typo_away(word)]


def _without_doubles(word: str) -> str:
    return "".join(letter for letter, _ in groupby(word))


def _one_typo_away(word: str) -> Iterator[str]:
    """The word with two letters swapped, or with one left out, added or replaced."""
    for at in range(len(word) - 1):
        yield word[:at] + word[at + 1] + word[at] + word[at + 2 :]
    letters = ascii_lowercase if word.isascii() else sorted(set(word))
    first = 0 if len(word) >= _FOR_A_WRONG_FIRST_LETTER else 1
    if len(word) >= _FOR_ONE_TYPO:
        for at in range(first, len(word) + 1):
            yield word[:at] + word[at + 1 :]
            for letter in letters:
                yield word[:at] + letter + word[at:]
                yield word[:at] + letter + word[at + 1 :]


def _splits(word: str, language: str) -> Iterator[Guess]:
    """The ways to read a word as two, such as `watertank`."""
    for at in range(_SHORTEST_PART, len(word) - _SHORTEST_PART + 1):
        yield stems(word[:at], language)[0], stems(word[at:], language)[0]


def _compounds(word: str, vocabulary: Set[str], language: str) -> list[str]:
    """The longer terms that a word is a part of, shortest first."""
    stem = stems(word, language)[0]
    part = stem if len(stem) >= _FOR_THE_MIDDLE_OF_A_COMPOUND else word
    start = word[:_SHORTEST_PART]
    found = []
    for term in [term for term in vocabulary if start in term]:
        is_first = term.startswith(part) and len(term) >= len(part) + _SHORTEST_PART
        is_inside = len(part) >= _FOR_THE_MIDDLE_OF_A_COMPOUND and part in term[_SHORTEST_PART:]
        # A compound may lose more of its end than the word alone does: `rainwater` has the stem `rainwat`.
        at = term.rfind(start)
        is_last = at >= _SHORTEST_PART and term in (term[:at] + stem, stems(term[:at] + word, language)[0])
        if is_first or is_inside or is_last:
            found.append(term)
    return sorted(found, key=lambda term: (len(term), term))
