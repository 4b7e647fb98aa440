"""Gathering what an index has on a query's terms, and making of it the `Counts` that passages are ranked by."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence, Set
from itertools import islice

from agentshelf.search.index.counting import Totals, is_wordlike
from agentshelf.search.index.interface import FILE_COLUMNS, IndexedFile, RankedPassage, Ranking, Scope
from agentshelf.search.index.shortlist import choose_files, keys_of
from agentshelf.search.query import Query
from agentshelf.search.ranking import FILE_STEP, Counts, Group, Holders
from agentshelf.storage.database import Row, in_chunks, placeholders

SHORTLIST_COLUMNS = f"id, source, terms, {FILE_COLUMNS}"

# A binary search for one file's keys costs as much as testing this many keys in turn.
_KEYS_FOR_A_SEARCH = 10
_SHORTEST_GUESSED = 4
_LONGEST_GUESSED = 40
_MOST_WORDS_GUESSED = 8
_GUESSES_FOR_A_WORD = 5
_SHARE_OF_A_GUESS = 0.5

Sieve = Callable[[list[int]], list[int]]
"""Keeps those passage keys whose files are in a scope."""


def only(files: Set[int]) -> Sieve:
    return lambda keys: [key for key in keys if key // FILE_STEP in files]


def all_but(files: Set[int]) -> Sieve:
    if not files:
        return lambda keys: keys
    return lambda keys: [key for key in keys if key // FILE_STEP not in files]


class QueryCounter:
    """One recall's counts. Nothing outside its scopes gets in, so no hidden file sways a score or a guess.

    An index adds each scope's totals and the postings of `query.terms`. If there are `unknown_words`, it looks up the
    `vocabulary_conditions`, adds the postings of what `guess` gives, and calls `choose_guesses`. Last, it looks up the
    `shortlist` for `ranked`.
    """

    def __init__(self, query: Query, language: str) -> None:
        self._query = query
        self._language = language
        self._counts = Counts(shares=dict(query.terms))
        self._postings: defaultdict[str, list[Group]] = defaultdict(list)
        self._files_with: Counter[str] = Counter()
        self._guesses: list[list[tuple[str, ...]]] = []

    def add_totals(self, totals: Totals) -> None:
        self._counts.files += totals.files
        self._counts.passages += totals.passages
        self._counts.terms += totals.terms

    def add_postings(self, term: str, signed_count: int, keys: list[int]) -> None:
        """Add the keys of passages that have a term so many times. They must have passed their scope's sieve."""
        if keys:
            keys.sort()
            self._postings[term].append(Group(abs(signed_count), keys))
        if signed_count < 0:
            self._files_with[term] += len(keys)

    def unknown_words(self) -> list[str]:
        """The words of the query that no file has, and that are worth a guess."""
        unknown = [
            word
            for word, terms in self._query.plain_words.items()
            if _SHORTEST_GUESSED <= len(word) <= _LONGEST_GUESSED
            and is_wordlike(word)
            and not any(self._postings[term] for term in terms)
        ]
        return unknown[:_MOST_WORDS_GUESSED]

    def vocabulary_conditions(self) -> list[tuple[str, Sequence[object]]]:
        """Conditions in SQL on a `term`, each with its values. A term that may be a guess meets one of them."""
        # Imported late, as most commands guess nothing.
        from agentshelf.search import guesses

        words = [guesses.Clues.of(word, self._language) for word in self.unknown_words()]
        conditions: list[tuple[str, Sequence[object]]] = []
        for clues in words:
            conditions += [(f"term IN ({placeholders(terms)})", terms) for terms in in_chunks(clues.terms)]
            values = [clues.first_letter, chr(ord(clues.first_letter) + 1), *clues.lengths]
            conditions.append(("term >= ? AND term < ? AND length(term) BETWEEN ? AND ?", values))
        # This one reads the whole vocabulary, so it is asked once for all the words.
        conditions.append((" OR ".join("term LIKE ?" for _ in words), [f"%{clues.part}%" for clues in words]))
        return conditions

    def guess(self, vocabulary: Set[str]) -> set[str]:
        """More terms to add the postings of. The vocabulary may also have terms of hidden and deleted files."""
        from agentshelf.search.guesses import guesses_at

        self._guesses = [guesses_at(word, vocabulary, self._language) for word in self.unknown_words()]
        terms = {term for guesses in self._guesses for guess in guesses for term in guess}
        return terms - self._query.terms.keys()

    def choose_guesses(self) -> None:
        """Count the likeliest guesses among those that the scopes have."""
        for guesses in self._guesses:
            for guess in islice(filter(self._is_in_a_passage, guesses), _GUESSES_FOR_A_WORD):
                for term in guess:
                    self._counts.shares.setdefault(term, _SHARE_OF_A_GUESS)

    def shortlist(self) -> list[int]:
        """The numbers of the files to rank."""
        postings = {term: self._postings[term] for term in self._counts.shares}
        for term, groups in postings.items():
            self._counts.holders[term] = Holders(sum(len(group.keys) for group in groups), self._files_with[term])
        return choose_files(postings, self._counts)

    def ranked(self, rows: Sequence[Row], scope_of_source: Mapping[int, Scope], rank: Ranking) -> list[RankedPassage]:
        """The passages that `rank` picks. `rows` has the `SHORTLIST_COLUMNS` of each file of the shortlist."""
        counts, row_of = self._counts, {}
        for row in rows:
            number, source, terms, name = row[:4]
            # Even in a whole tree, a mount may cover a file.
            if scope_of_source[source].keep(name):
                row_of[number] = row
                counts.lengths[number] = terms
                counts.names[number] = name
        for term in counts.shares:
            groups = self._postings[term]
            counts.postings[term] = [Group(times, _keys_in_files(keys, row_of.keys())) for times, keys in groups]
        weights = counts.passage_weights()
        best = []
        for score, number, passage in rank(counts):
            _, source, _, *fields = row_of[number]
            best.append(RankedPassage(scope_of_source[source], IndexedFile(*fields), passage, score, weights))
        return best

    def _is_in_a_passage(self, terms: Sequence[str]) -> bool:
        holders = [set(keys_of(self._postings[term])) for term in terms]
        return bool(set.intersection(*holders))


def _keys_in_files(keys: list[int], files: Set[int]) -> list[int]:
    """Those of some rising keys that belong to these files."""
    if len(keys) < _KEYS_FOR_A_SEARCH * len(files):
        return [key for key in keys if key // FILE_STEP in files]
    found = []
    for file in files:
        start = bisect_left(keys, file * FILE_STEP)
        found += keys[start : bisect_left(keys, (file + 1) * FILE_STEP, start)]
    return found
