"""What the words of a query say about a passage that was found."""

from collections.abc import Mapping

from agentshelf.search import words


def best_line(passage: str, weights: Mapping[str, float], language: str) -> int:
    """Which line has the greatest weight of terms, counting from 0. Among equals it is the first."""
    scores = []
    for line in passage.split("\n"):
        terms = set(words.terms_of_text(line, language))
        scores.append(sum(weight for term, weight in weights.items() if term in terms))
    return scores.index(max(scores))
