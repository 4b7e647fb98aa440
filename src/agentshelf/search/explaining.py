"""Explaining a passage that was found: its best line, how well it matches, and which of its words were guessed."""

from collections.abc import Mapping, Sequence
from math import fsum

from agentshelf.search import words
from agentshelf.search.query import Query
from agentshelf.search.splitting import stretches_of, words_in
from agentshelf.search.stemming import stems
from agentshelf.text.display import clip, series


def best_line(passage: str, weights: Mapping[str, float], language: str) -> int:
    """Which line has the greatest weight of terms, counting from 0. Among equals it is the first."""
    best, best_score = 0, 0.0
    wanted = set(weights)
    for number, terms_of_line in enumerate(words.terms_by_line(passage, language)):
        terms = wanted.intersection(terms_of_line)
        if terms:
            score = fsum(weights[term] for term in terms)
            if score > best_score:
                best, best_score = number, score
            if len(terms) == len(weights):
                break
    return best


def has_most_words(text: str, weights: Mapping[str, float], query: Query, language: str) -> bool:
    """Whether the terms of a query that a text has weigh more than the words that it lacks."""
    held = weights.keys() & words.terms_of_text(text, language)
    lacking = {terms[0] for terms in query.plain_words.values() if held.isdisjoint(terms)}
    # A joined word has parts, and a date several whole forms. A text with one whole form lacks nothing of it.
    plain = {term for terms in query.plain_words.values() for term in terms}
    wholes = {term for term, share in query.terms.items() if share == 1} - plain
    if not wholes & held:
        lacking |= wholes
    # Each guess stands for a word that no file has, and those weigh most.
    guesses = len(held - query.terms.keys())
    heaviest_first = sorted((weights.get(term, 0) for term in lacking), reverse=True)
    return fsum(weights[term] for term in held) > fsum(heaviest_first[guesses:])


def notes_on_guesses(passages: Sequence[str], weights: Mapping[str, float], query: Query, language: str) -> list[str]:
    """A note if the passages have terms that were only guessed at. It names them as the passages write them."""
    guessed = weights.keys() - query.terms.keys()
    if not guessed:
        return []
    stretches = dict.fromkeys(stretch for passage in passages for stretch in stretches_of(passage))
    found = dict.fromkeys(word.text for stretch in stretches for word in words_in(stretch))
    used = [clip(word, 60) for word in found if guessed.intersection(stems(word, language))]
    if not used:
        return []
    return [
        f"No file that was searched has some of these words, so words like them were tried: {series(used, most=5)}."
    ]
