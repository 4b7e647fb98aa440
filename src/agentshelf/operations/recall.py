"""Finding what is half remembered: passages, ranked against some words or a question."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from agentshelf.access.documents import name_unreadable_pdfs
from agentshelf.access.indexed import Recalled, best_passages
from agentshelf.access.meaning import Meaning
from agentshelf.access.view import PassedOver, View
from agentshelf.globs import Glob
from agentshelf.offload import Job
from agentshelf.operations.checks import check_range
from agentshelf.operations.search import glob_to_search
from agentshelf.operations.tags import with_tag
from agentshelf.records import Passage
from agentshelf.search import passages
from agentshelf.search.meaning.fusion import WEAK_LIKENESS
from agentshelf.search.query import Query
from agentshelf.search.scan import searchable
from agentshelf.storage.database import to_time
from agentshelf.storage.trees.tree import File
from agentshelf.text import costs
from agentshelf.text.display import counted
from agentshelf.text.moments import read_moment

MOST_PASSAGES = 50
QUERY_LENGTH = 10_000
_UNFINISHED = "The index is still being built, so some files were left out. Ask again in a moment."
_WEAK = "These matches are weak, so this may never have been written. Check them, or ask in other words."


class Found(NamedTuple):
    """The best passages, best first. `pending` is how many files could be found only by their words for now."""

    passages: list[Passage]
    notes: list[str]
    pending: int = 0


class _ToQuote(NamedTuple):
    """A hit, without its scope, which cannot go to a worker process. `closest_line` is the closest in meaning."""

    file: File
    number: int
    score: float
    time: int
    weights: Mapping[str, float]
    closest_line: int | None


async def recall(
    view: View,
    query: str,
    glob: str | None,
    limit: int,
    since: str | int | datetime | None = None,
    tag: str | None = None,
    *,
    advises_on_nothing: bool = True,
) -> Found:
    """The best passages, best first, and notes on them. `since` keeps to files that changed after that moment.

    The advice on finding nothing names the tool's arguments, so a caller with other controls gives its own.
    """
    # Not at the top, where the stemmer would slow every start.
    from agentshelf.search import explaining, words

    check_range("limit", limit, 1, MOST_PASSAGES)
    moment = read_moment(since or 0, view.access.agent.timezone)
    language = view.indexer.settings.language
    within, notes = await glob_to_search(view, glob)
    if tag:
        within, tag_notes = await with_tag(view, within, tag)
        notes += tag_notes
    parsed = words.parse_query(query[:QUERY_LENGTH], language)
    if not parsed.terms:
        return Found([], [*notes, "The query has no words. To find symbols, search for them as text."])
    if parsed.is_cut or len(query) > QUERY_LENGTH:
        notes.append("The query is long, so only its start was used.")
    passed_over = PassedOver()
    question = query[:QUERY_LENGTH]
    recalled, is_complete, meaning = await best_passages(view, within, moment, parsed, question, limit, passed_over)
    if not is_complete:
        notes.append(_UNFINISHED)
    found = await _quoted(view, recalled, parsed, meaning, language)
    if recalled:
        # With meaning, a question in other words is usual. A guess is then worth a note only in the best passage.
        explained = found[:1] if meaning.is_on else found
        texts = [each.text for each in explained]
        notes += explaining.notes_on_guesses(texts, recalled[0].hit.weights, parsed, language)
    if meaning.pending:
        notes.append(_pending(meaning.pending, is_stuck=bool(view.indexer.embedder.failure)))
    if not found and is_complete:
        await name_unreadable_pdfs(view, within, passed_over)
        if advises_on_nothing:
            notes.append(_nothing_found(meaning, is_narrowed=bool(glob or moment or tag)))
    if found and _are_weak(recalled, found, parsed, meaning, language):
        notes.append(_WEAK)
    return Found(found, list(dict.fromkeys(notes + passed_over.notes())), meaning.pending)


async def recall_among(
    view: View, question: str, within: Glob, limit: int, seconds: float, *, by_meaning: bool
) -> list[Passage]:
    """Only the best passages, for a caller that cannot wait more than `seconds` for files to be indexed."""
    from agentshelf.search import words

    language, question = view.indexer.settings.language, question[:QUERY_LENGTH]
    parsed = words.parse_query(question, language)
    if not parsed.terms:
        return []
    recalled, _, meaning = await best_passages(
        view, within, 0, parsed, question, limit, PassedOver(), seconds, by_meaning=by_meaning
    )
    return await _quoted(view, recalled, parsed, meaning, language)


def _pending(count: int, *, is_stuck: bool) -> str:
    note = f"For now, {counted(count, 'file')} can be found only by words, and not by meaning."
    if is_stuck:
        return f"{note} The owner can see why with `agentshelf check`."
    return f"{note} Ask again later if you miss something."


def _are_weak(
    recalled: Sequence[Recalled], found: Sequence[Passage], query: Query, meaning: Meaning, language: str
) -> bool:
    """Whether no passage is close in meaning, and none has most of the question's words."""
    from agentshelf.search.explaining import has_most_words

    for (_, hit), passage in zip(recalled, found, strict=True):
        likeness = meaning.of(hit)
        if likeness and likeness.best >= WEAK_LIKENESS:
            return False
        if has_most_words(f"{passage.path} {passage.text}", hit.weights, query, language):
            return False
    return True


def _nothing_found(meaning: Meaning, *, is_narrowed: bool) -> str:
    note = "No passage has these words. Recall goes by words, so try others that the note may use, or list the files."
    if meaning.is_on and not meaning.pending:
        note = "No passage has these words or a like meaning, so it may never have been written. Try listing the files."
    if is_narrowed:
        note += " Only some files were searched: try without glob, since or tag."
    return note


async def _quoted(
    view: View, recalled: Sequence[Recalled], query: Query, meaning: Meaning, language: str
) -> list[Passage]:
    job = Job(view.access.author, "Ask for fewer passages, or leave out the largest files with a glob.")
    cost = costs.of_splitting(*(each.file.data for each in recalled))
    wanted = []
    for file, hit in recalled:
        likeness = meaning.of(hit)
        closest_line = likeness.line if likeness else None
        wanted.append(_ToQuote(file, hit.number, hit.score, hit.file.time, hit.weights, closest_line))
    return await job.run(cost, _quote, wanted, query, language)


def _quote(wanted: Sequence[_ToQuote], query: Query, language: str) -> list[Passage]:
    from agentshelf.search.explaining import best_line, has_most_words

    found = []
    for file, number, score, time, weights, closest_line in wanted:
        text = searchable(file.data) or b""
        *_, span = islice(passages.spans(text), number + 1)
        first, last, body = passages.quote(text, *span)
        if closest_line is not None and not has_most_words(body, weights, query, language):
            line = first + closest_line
        else:
            line = first + best_line(body, weights, language)
        found.append(Passage(file.path, first, last, round(score, 2), to_time(time), body, line))
    return found
