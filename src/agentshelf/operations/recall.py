"""Finding what is half remembered: passages, ranked against some words or a question."""

from collections.abc import Sequence
from datetime import datetime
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
from agentshelf.text.moments import read_moment

MOST_PASSAGES = 50
QUERY_LENGTH = 10_000
_UNFINISHED = "The index is still being built, so some files were left out. Ask again in a moment."


async def recall(
    view: View, query: str, glob: str | None, limit: int, since: str | int | datetime | None = None
) -> tuple[list[Passage], list[str]]:
    """The best passages, best first, and notes on them. `since` keeps to files that changed after that moment."""
    # Not at the top, where the stemmer would slow every start.
    from agentshelf.search import lines, words

    check_range("limit", limit, 1, MOST_PASSAGES)
    moment = read_moment(since or 0, view.access.agent.timezone)
    language = view.indexer.settings.language
    within, notes = await glob_to_search(view, glob)
    parsed = words.parse_query(query[:QUERY_LENGTH], language)
    if not parsed.terms:
        return [], [*notes, "The query has no words. To find symbols, search for them as text."]
    if parsed.is_cut or len(query) > QUERY_LENGTH:
        notes.append("The query is long, so only its start was used.")
    passed_over = PassedOver()
    recalled, is_complete = await best_passages(view, within, moment, parsed, limit, passed_over)
    if not is_complete:
        notes.append(_UNFINISHED)
    found = await offload(sum(len(each.file.data) for each in recalled), _quote, recalled, language)
    if recalled:
        notes += lines.notes_on_guesses([each.text for each in found], recalled[0].hit.weights, parsed, language)
    if not found and is_complete:
        notes.append(_nothing_found(is_narrowed=bool(glob or moment)))
    return found, notes + passed_over.notes()


def _nothing_found(*, is_narrowed: bool) -> str:
    note = "No passage has these words. Recall goes by words, so try others that the note may use, or list the files."
    if is_narrowed:
        note += " Only some files were searched: try without glob or since."
    return note


def _quote(recalled: Sequence[Recalled], language: str) -> list[Passage]:
    from agentshelf.search.lines import best_line

    found = []
    for file, hit in recalled:
        text = searchable(file.data) or b""
        *_, span = islice(passages.spans(text), hit.number + 1)
        first, last, body = passages.quote(text, *span)
        line = first + best_line(body, hit.weights, language)
        found.append(Passage(file.path, first, last, round(hit.score, 2), to_time(hit.file.time), body, line))
    return found
