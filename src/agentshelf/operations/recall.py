"""Finding what is half remembered: passages, ranked against some words or a question."""

from collections.abc import Sequence
from itertools import islice

from agentshelf.access.indexed import Recalled, best_passages
from agentshelf.access.view import View
from agentshelf.offload import offload
from agentshelf.operations.checks import check_range
from agentshelf.operations.listing import passed_over_note
from agentshelf.operations.search import glob_to_search
from agentshelf.records import BODY_BYTES, Passage, RecallResult
from agentshelf.search import passages
from agentshelf.search.scan import searchable
from agentshelf.storage.database import to_time
from agentshelf.text.display import byte_length, moment

MOST_PASSAGES = 50
QUERY_LENGTH = 10_000
_UNFINISHED = "The index is still being built, so some files were left out. Ask again in a moment."


async def recall(view: View, query: str, glob: str | None, limit: int, *, capped: bool = True) -> RecallResult:
    """Unless `capped`, the passages need not fit in one answer."""
    # Not at the top, where the stemmer would slow every start.
    from agentshelf.search import words

    check_range("limit", limit, 1, MOST_PASSAGES)
    view = view.noting()
    within, notes = await glob_to_search(view, glob)
    terms = words.terms_of_query(query[:QUERY_LENGTH])
    if not terms:
        notes.append("The query has no words. To find symbols, search for them as text.")
        return RecallResult(passages=(), count=0, notes=tuple(notes))
    if len(terms) > words.MOST_QUERY_TERMS or len(query) > QUERY_LENGTH:
        notes.append("The query is long, so only its start was used.")
    recalled, complete = await best_passages(view, within, terms[: words.MOST_QUERY_TERMS], limit)
    found = await offload(sum(len(each.file.data) for each in recalled), _quote, recalled)
    if capped and (fitting := _fitting(found)) < len(found):
        notes.append(f"Only the best {fitting} of {len(found)} passages fit in one answer. Narrow the query or glob.")
        found = found[:fitting]
    notes += [_UNFINISHED] * (not complete) + passed_over_note(view)
    return RecallResult(passages=tuple(found), count=len(found), notes=tuple(notes))


def passage_rows(passage: Passage) -> list[str]:
    heading = f"{passage.path}:{passage.first}-{passage.last}\t{passage.score:.2f}\t{moment(passage.time)}"
    return [heading, *(f"  {line}" for line in passage.text.split("\n"))]


def _quote(recalled: Sequence[Recalled]) -> list[Passage]:
    found = []
    for file, hit in recalled:
        text = searchable(file.data) or b""
        *_, span = islice(passages.spans(text), hit.number + 1)
        first, last, body = passages.quote(text, *span)
        found.append(Passage(file.path, first, last, round(hit.score, 2), to_time(hit.file.time), body))
    return found


def _fitting(found: Sequence[Passage]) -> int:
    room = BODY_BYTES
    for count, passage in enumerate(found):
        room -= byte_length("\n".join(passage_rows(passage))) + 1
        if room < 0:
            return count
    return len(found)
