"""What the words of a query say about a passage that was found."""

from collections.abc import Mapping, Sequence

from agentshelf.search import words
from agentshelf.search.query import Query
from agentshelf.search.splitting import stretches_of, words_in
from agentshelf.search.stemming import stems
from agentshelf.text.display import clip, series


def best_line(passage: str, weights: Mapping[str, float], language: str) -> int:
    """Which line has the greatest weight of terms, counting from 0. Among equals it is the first."""
    scores = []
    for line in passage.split("\n"):
        terms = set(words.terms_of_text(line, language))
        scores.append(sum(weight for term, weight in weights.items() if term in terms))
    return scores.index(max(scores))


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
