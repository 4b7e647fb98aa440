"""Finding what is half remembered: passages, ranked against some words or a question."""

from collections.abc import Sequence
from itertools import islice

from agentshelf.access.indexed import Recalled, best_passages
from agentshelf.access.view import PassedOver, View
from agentshelf.offload import offload
from agentshelf.operations.checks import check_range
from agentshelf.operations.search import glob_to_search
from agentshelf.records import Passage
from agentshelf.search import passages
from agentshelf.search.scan import searchable
from agentshelf.storage.database import to_time

MOST_PASSAGES = 50
QUERY_LENGTH = 10_000
_UNFINISHED = "The index is still being built, so some files were left out. Ask again in a moment."


async def recall(view: View, query: str, glob: str | None, limit: int) -> tuple[list[Passage], list[str]]:
    """The best passages, best first, and notes on them."""
    # Not at the top, where the stemmer would slow every start.
    from agentshelf.search import words

    check_range("limit", limit, 1, MOST_PASSAGES)
    within, notes = await glob_to_search(view, glob)
    terms = words.terms_of_query(query[:QUERY_LENGTH])
    if not terms:
        return [], [*notes, "The query has no words. To find symbols, search for them as text."]
    if len(terms) > words.MOST_QUERY_TERMS or len(query) > QUERY_LENGTH:
        notes.append("The query is long, so only its start was used.")
    passed_over = PassedOver()
    recalled, is_complete = await best_passages(view, within, terms[: words.MOST_QUERY_TERMS], limit, passed_over)
    if not is_complete:
        notes.append(_UNFINISHED)
    found = await offload(sum(len(each.file.data) for each in recalled), _quote, recalled)
    return found, notes + passed_over.notes()


def _quote(recalled: Sequence[Recalled]) -> list[Passage]:
    found = []
    for file, hit in recalled:
        text = searchable(file.data) or b""
        *_, span = islice(passages.spans(text), hit.number + 1)
        first, last, body = passages.quote(text, *span)
        found.append(Passage(file.path, first, last, round(hit.score, 2), to_time(hit.file.time), body))
    return found
