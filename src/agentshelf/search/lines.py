"""What the words of a query say about a passage that was found."""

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
    for number, line in enumerate(passage.split("\n")):
        terms = weights.keys() & words.terms_of_text(line, language)
        if terms:
            score = fsum(weights[term] for term in terms)
            if score > best_score:
                best, best_score = number, score
            if len(terms) == len(weights):
                break
    return best


def notes_on_guesses(passages: Sequence[str], weights: Mapping[str, float], query: Query, language: str) -> list[str]:
    """A note if terms were looked for that the query does not have. It names them as the passages write them."""
    guessed = weights.keys() - query.terms.keys()
    if not guessed:
        return []
    stretches = dict.fromkeys(stretch for passage in passages for stretch in stretches_of(passage))
    found = dict.fromkeys(word.text for stretch in stretches for word in words_in(stretch))
    used = [clip(word, 60) for word in found if guessed.intersection(stems(word, language))]
    note = "No file that was searched has some of these words, so words like them were tried"
    if used:
        note += f": {series(used, most=5)}"
    return [f"{note}."]
