"""Words as people and code write them: each query, the note that it must find first, and notes that come close."""

import math
import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentshelf import open_workspace
from agentshelf.access.rights import Access
from agentshelf.operations import forget
from agentshelf.search import words
from agentshelf.search.index import query_counter, shortlist
from tests.search.conftest import in_index
from tests.search.test_recall import files

FORMS = [
    ("water tank", "Call refillWaterTank before dawn.", []),
    ("refillwatertank", "Call refillWaterTank before dawn.", ["Refill the water tank."]),
    ("refill_water_tank", "Call refillWaterTank before dawn.", ["Refill the water tank."]),
    ("server", "Start the HTTPServer.", []),
    ("url", "Two URLs.", []),
    ("größe", "Setze dateiGröße.", []),
    ("python", "Use python3.", []),
    ("iPhone", "The iphone is in the drawer.", ["A phone."]),
    ("wifi", "The Wi-Fi key.", []),
    ("wifi", "The Wi\u2011Fi key.", []),
    ("Wi-Fi", "The wifi key.", []),
    ("nodejs", "It runs on Node.js.", []),
    ("C++", "The sensor driver is written in C++.", ["Billing is in C#.", "Vitamin C."]),
    ("c++", "The sensor driver is written in (C/C++17).", ["Vitamin C."]),
    ("C#", "All of the billing is in C#.", ["In C++.", "Vitamin C."]),
    (".NET", "All of the billing is on .NET now.", ["A net."]),
    ("2026-03-04", "On 2026-03-04T09:30 we sowed kale and leeks.", ["On 2026-04-03."]),
    ("2026/3/4", "On 2026-03-04 we sowed kale and leeks.", ["On 2026-04-03."]),
    ("2026", "On 2026-03-04.", []),
    ("1.2.3", "We moved all the hosts to v1.2.3 today.", ["3.2.1", "1.2.4"]),
    ("3.12", "We moved all the hosts to 3.12.1 today.", ["12.3"]),
    ("acme", "Acme™ glue", []),
    ("21", "It is 21℃.", []),
    ("claim", "A claim¹ with a footnote", []),
    ("co2", "CO₂ is up", []),
    ("tip", "\u2139\ufe0fTip🎉here", []),
    ("500", "ราคา฿500", []),
    ("zoe", "Zoe\u02bcs bike", []),
    ("invoice", "An in\u00advoi\u200dce", []),
    ("\u0643\u0644\u064a\u062f", "\u06a9\u0644\u06cc\u062f", []),
    ("مدرسه", "مـدرسـة", []),
    ("احمد", "أَحْمَد", []),
    ("میخواهم", "می\u200cخواهم", []),
    ("4729", "\u06f4\u06f7\u06f2\u06f9", []),
    ("\u0664\u0667\u0662\u0669", "४७२९", []),
    ("4729", "รหัส๔๗๒๙", []),
    ("теплица", "Мы купили новую теплицу.", []),
    ("новый", "Мы купили новую теплицу.", []),
    ("елка", "Две ёлки", []),
    ("άνθρωπος", "των ανθρώπων", []),
    ("كتاب", "الكتاب", []),
    ("किताब", "किताबें", []),
]
GUESSES = [
    ("greenhuose", "The greenhouse needs a pane.", "greenhouse"),
    ("termostatt", "A thermostat", "thermostat"),
    ("acomodation", "Book accommodation.", "accommodation"),
    ("meetign", "The meeting is off.", "meeting"),
    ("tnak", "The tank leaks.", "tank"),
    ("тепилца", "Мы купили теплицу.", "теплицу"),
    ("house", "The greenhouse needs a pane.", "greenhouse"),
    ("green", "The greenhouse needs a pane.", "greenhouse"),
    ("water", "We keep rainwater.", "rainwater"),
    ("Schlüssel", "Der Haustürschlüsselbund liegt da.", "haustürschlüsselbund"),
    ("watertank", "The water tank leaks.", "water and tank"),
]


async def recall_among(notes, query, language="english"):
    async with open_workspace(store="memory", config={"recall": {"language": language}}) as workspace:
        for number, text in enumerate([*notes, "Mowed the lawn and oiled the gate."]):
            await workspace.write_file(f"{'abcdef'[number]}.md", text)
        return await workspace.recall(query)


@pytest.mark.parametrize(("query", "wanted", "others"), FORMS)
async def test_a_word_is_found_however_it_is_written(query, wanted, others):
    result = await recall_among([wanted, *others], query)
    assert (result.passages[0].text, result.notes) == (wanted, ())


@pytest.mark.parametrize(
    ("language", "query", "wanted"),
    [
        ("German", "Haus", "Zwei Häuser"),
        ("german", "hauser", "Ein Haus"),
        ("french", "cheval", "Des chevaux"),
        ("spanish", "comer", "Ya comió"),
        ("polish", "książka", "Mam książkę"),
        ("persian", "کتاب", "کتاب\u200cها"),
        ("serbian", "kuća", "у кући"),
        ("russian", "buy", "We bought it"),
        ("german", "теплица", "теплицу"),
    ],
)
async def test_the_language_stems_the_words_of_its_script(language, query, wanted):
    result = await recall_among([wanted], query, language)
    assert ([passage.text for passage in result.passages], result.notes) == ([wanted], ())


@pytest.mark.parametrize(
    "sentence",
    [
        "先週の火曜日に田中さんと一緒に駅前の喫茶店で話し合った新しい温室の設計についての記録はどこに保存されていますか",
        "เมื่อสัปดาห์ที่แล้วเราคุยกันเรื่องการซ่อมหลังคาเรือนกระจกหลังบ้านและตกลงกันว่าจะเรียกช่างมาดูในวันไหนและต้องจ่ายเงินเท่าไร",
    ],
)
async def test_the_end_of_a_sentence_without_spaces_counts(sentence):
    result = await recall_among(["boiler"], f"{sentence}boiler")
    assert result.count == 1
    assert "only its start" not in " ".join(result.notes)


async def test_a_note_says_when_only_a_small_part_of_the_question_was_found():
    notes = ["The date of the audit is 4 May.", "The boiler was serviced."]
    (weak,) = (await recall_among(notes, "what is the date of my sister's wedding")).notes
    assert "matches are weak" in weak
    assert not (await recall_among(notes, "what is the date of the audit")).notes


@pytest.mark.parametrize(("query", "wanted", "named"), GUESSES)
async def test_a_word_that_no_file_has_is_guessed_at(query, wanted, named):
    result = await recall_among([wanted], query)
    assert [passage.text for passage in result.passages] == [wanted]
    (note,) = result.notes
    assert note.endswith(f"were tried: {named}.")


@pytest.mark.parametrize(
    ("query", "notes"),
    [("task", ["tank"]), ("cat", ["category"]), ("12345", ["12354"]), ("carpet", ["A car", "A pet"]), ("zeppelin", [])],
)
async def test_short_words_numbers_and_far_words_are_not_guessed_at(query, notes):
    result = await recall_among(notes, query)
    assert result.count == 0
    assert "try others" in result.notes[0]


async def test_a_word_that_a_file_has_is_taken_as_it_is():
    result = await recall_among(["house", "horse", "greenhouse"], "house")
    assert [passage.text for passage in result.passages] == ["house"]


@pytest.mark.both_stores
async def test_hidden_and_deleted_words_are_no_guesses_and_stop_none(shelf):
    shelf.configure("policy: {deny: [read_file(hr)]}")
    ann = await shelf.agent()
    await shelf.put({"a.md": "The greenhouse, in C++ 1.2.3.\n"})
    queries = ["greenhuose", "house", "redundnacy", "severance", "walrsu", "c++ 1.2.3"]
    before = [await ann.ok("recall", query=query) for query in queries]
    assert [answer["count"] for answer in before] == [1, 1, 0, 0, 0, 1]
    hidden = "greenhuose redundancy severancepay madhouse doghouse henhouse icehouse teahouse outhouse\n"
    await shelf.put({"hr/x.md": hidden})
    await ann.write("gone.md", "walrus\n")
    assert await files(ann, "walrsu") == ["gone.md"]
    await ann.ok("delete_file", path="gone.md")
    assert [(await ann.ok("recall", query=query)).text for query in queries] == [answer.text for answer in before]


@pytest.mark.both_stores
async def test_a_replaced_text_counts_for_nothing(ann):
    await ann.write("a.md", "house\n")
    assert await files(ann, "house") == ["a.md"]
    await ann.edit("a.md", "house", "greenhouse")
    assert await files(ann, "house") == ["a.md"]


@pytest.mark.both_stores
@pytest.mark.parametrize("place", ["", "workspace: {folder: docs}\n"])
async def test_processes_with_different_languages_share_a_store(shelf, place):
    shelf.folder("docs", {})
    shelf.configure(place)
    english = await shelf.agent("ann")
    await english.write("a.md", "chevaux, bought\n")
    assert [await files(english, query) for query in ("buy", "cheval")] == [["a.md"], []]
    settings = {"recall": {"language": "french"}}
    if place:
        settings["workspace"] = {"folder": shelf.folder("docs", {})}
    async with open_workspace(store=shelf.url or shelf.store, agent="ann", config=settings) as french:
        assert [(await french.recall(query)).count for query in ("buy", "cheval")] == [0, 1]
    assert [await files(english, query) for query in ("buy", "cheval")] == [["a.md"], []]


@pytest.mark.both_stores
async def test_a_shortlist_has_the_best_files_with_their_usual_scores(shelf, ann, monkeypatch):
    long = ("tea pot tea pot " * 50 + "\n\n") * 9
    await shelf.put({f"{n}.md": "tea " + "pot " * (n % 3) + "lorem " * n for n in range(20)} | {"long.md": long})
    in_full = await ann.ok("recall", query="tea pot", limit=4)
    monkeypatch.setattr(shortlist, "MOST_FILES_RANKED", 4)
    assert (await ann.ok("recall", query="tea pot", limit=4)).text == in_full.text
    monkeypatch.setattr(query_counter, "_KEYS_FOR_A_SEARCH", 0)
    assert (await ann.ok("recall", query="tea pot", limit=4)).text == in_full.text
    assert len(set(await files(ann, "tea pot", limit=50))) == 4


@pytest.mark.both_stores
async def test_a_score_is_the_bm25_of_the_passage_and_of_its_file(shelf, ann):
    """The file `a` has two passages, and each has `tea`. A path adds one term to a file's first passage."""
    await shelf.put({"a": "tea " + "pot " * 199 + "\n\ntea tea\n", "b": "tea cup\n", "c": "cup\n"})

    def bm25(times, length, mean_length, holders, among):
        weight = math.log(1 + (among - holders + 0.5) / (holders + 0.5))
        return weight * times * 2.2 / (times + 1.2 * (0.25 + 0.75 * length / mean_length))

    of_passage = bm25(times=2, length=2, mean_length=208 / 4, holders=3, among=4)
    of_file = bm25(times=3, length=203, mean_length=208 / 3, holders=2, among=3)
    rows = [row.split("\t") for row in (await ann.ok("recall", query="tea")).rows]
    assert [float(row[1]) for row in rows if row[0] == "a:3-3"] == [round(of_passage + of_file, 2)]


@pytest.mark.parametrize("query", ["walrus narwhal", "narwhal walrus"])
async def test_of_equal_passages_those_higher_up_are_given_whatever_the_order_of_the_words(ann, query):
    words = ["start", "walrus", "walrus", "narwhal", "narwhal"]
    await ann.write("a.md", "\n".join(f"# {word}\n\n{'filler ' * 40}\n" for word in words))
    assert re.findall(r"a\.md:(\d+-\d+)", (await ann.ok("recall", query=query)).body) == ["5-7", "9-11"]


def test_the_terms_are_those_that_stored_indexes_hold():
    """If this must change, so must the number of the rules."""
    assert words.edition("english").startswith("3 english ")
    assert words.terms_of_file("Notes/a.md", b"Wi-Fi getURLs (C++) 1.2.3", "english") == [
        Counter(["note", "a", "md", "wifi", "wi", "fi", "geturl", "get", "url", "c++", "c", "1.2.3", "1.2", *"123"])
    ]


@given(st.text(st.one_of(st.characters(), st.sampled_from("aB1-_.+#/: é")), max_size=30))
def test_any_text_gives_terms_that_an_index_can_hold_and_a_query_can_ask_for(text):
    terms = set(words.terms_of_text(text, "english"))
    assert terms >= words.parse_query(text, "english").terms.keys()
    for term in terms:
        assert term
        assert {each for each in term if each.isascii() or each.isspace()} <= set(
            "abcdefghijklmnopqrstuvwxyz0123456789-./:+#"
        )


@pytest.mark.both_stores
async def test_forgetting_a_text_erases_it_from_the_vocabulary(shelf, ann):
    def vocabulary():
        if shelf.url:
            return str(shelf.cluster.sql("SELECT term FROM index_vocabulary", shelf.url))
        return str(in_index(shelf, "SELECT term FROM vocabulary"))

    await shelf.put({"a.md": "walrus\n", "b.md": "badger\n"})
    assert await files(ann, "walrsu") == ["a.md"]
    assert "walrus" in vocabulary()
    await forget.forget_text(await shelf.view(access=Access.of_owner), "walrus", None)
    assert await files(ann, "walrsu") == []
    assert ("walrus" in vocabulary(), "badger" in vocabulary()) == (False, True)
