"""The trigram filter never changes what a search finds."""

import random
from contextlib import suppress

import pytest

from agentshelf.access.rights import Access
from agentshelf.operations.delete import delete_file
from agentshelf.operations.search import Query, Search
from agentshelf.search.index import indexer
from agentshelf.search.literals import AllOf, AnyOf, folded, required_literals
from agentshelf.search.scan import Pattern, PatternError, searchable
from tests.rig import overwrite
from tests.search.conftest import TREE, index_all, index_file

pytestmark = pytest.mark.both_stores

WORDS = [
    "ask",
    "ASK",
    "a\u017f\u212a",
    "kiss",
    "Éte",
    "éTE",
    "straße",
    "ΣΟΦΟΣ",
    "σοφος",
    "İii",
    "京都市",
    "a.b",
    'q"t',
    "x{2}",
]
GAPS = ["", "", " ", "\n", "\r\n", "\0", "\t", "]", "|", "\uffff"]
_SYNTAX = r"""
    . * + ? *? {2} {0} {0,2} {1,} {01} { | | ^ $ \b \w \pL \p{Greek} \x61 \x{6b} \141 \0 \. \| \C \z ]
    (?i) (?-i) (?s) \Q\E \Qa.b\E \Q| [a-k] [^]a] []|] [[:alpha:]] [\]s] [+-[:alpha:]] [ask|(]
"""
SYNTAX = _SYNTAX.split()


def any_text(chance):
    return "".join(chance.choice(WORDS) + chance.choice(GAPS) for _ in range(chance.randrange(7)))


def any_bytes(chance):
    codec = chance.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16", "cp1252"])
    return any_text(chance).encode(codec, "ignore")


def any_expression(chance, depth=0):
    def piece():
        if depth < 2 and chance.random() < 0.2:
            return chance.choice(["(", "(?:", "(?i:", "(?P<n>"]) + any_expression(chance, depth + 1) + ")"
        return chance.choice(WORDS)[chance.choice([0, 0, 1]) :] if chance.random() < 0.55 else chance.choice(SYNTAX)

    return "".join(piece() for _ in range(chance.randint(1, 4)))


def any_pattern(chance):
    while True:
        literal = chance.random() < 0.15
        expression = any_text(chance)[:7] or "ask" if literal else any_expression(chance)
        options = {"literal": literal, "ignore_case": chance.random() < 0.4}
        with suppress(PatternError):
            return Query(expression, **options), Pattern(expression, **options)


def meets(required, text):
    if isinstance(required, str):
        return required in text
    return (all if isinstance(required, AllOf) else any)(meets(part, text) for part in required.parts)


@pytest.mark.parametrize(
    ("expression", "required"),
    [
        ("Zswap", "zswap"),
        (r"^\s*#include <linux/[a-z]+\.h>$", AllOf(("#include <linux/", ".h>"))),
        ("colou?r", "colo"),
        ("spin_(lock|unlock)", AllOf(("spin_", AnyOf(("lock", "unlock"))))),
        ("(abc)+(def)*", "abc"),
        ("abcd(?i)*", "abc"),
        (r"\Qa.b\E", "a.b"),
        ("(?i)caféteria", AllOf(("caf", "teria"))),
        ("(?i)内存管理", "内存管理"),
        ("abc|d", None),
        ("[[:alpha:]]abc", "abc"),
        (r"\p{Hangul}\x{1234}", None),
        ("[+-[:alpha:]|x]abc", None),
    ],
)
def test_what_an_expression_requires(expression, required):
    assert required_literals(expression, literal=False, ignore_case=False) == required


def test_a_text_with_a_match_meets_the_need():
    chance, filtered = random.Random(1), 0
    texts = [searchable(any_bytes(chance)) or b"" for _ in range(150)]
    for _ in range(2500):
        query, pattern = any_pattern(chance)
        for index in pattern.candidates(texts) if pattern.required_literals else ():
            if next(pattern.matching_lines(texts[index]), None):
                assert meets(pattern.required_literals, folded(texts[index])), (query, texts[index])
                filtered += 1
    assert filtered > 5000


@pytest.mark.parametrize("state", ["current", "behind", "lost", "damaged"])
async def test_a_search_finds_what_a_scan_finds(shelf, state):
    chance, files, narrowed, found = random.Random(state), {}, 0, 0
    view = await shelf.view(access=Access.of_owner)

    async def change(count):
        for _ in range(count):
            path = f"{chance.randrange(40):02}.txt"
            if chance.random() < 0.2:
                files.pop(path, None)
                await delete_file(view, path, None, None)
            else:
                files[path] = any_bytes(chance)
                await overwrite(view, path, files[path])

    for _ in range(3):
        await change(30)
        await index_all(view)
        if state == "behind":
            await change(8)
        elif shelf.url and state != "current":
            harm = "TRUNCATE index_sources, index_documents" if state == "lost" else "DELETE FROM index_sources"
            await view.store.database.fetch(harm)
        elif state == "lost":
            index_file(shelf).unlink()
        elif state == "damaged":
            index_file(shelf).write_bytes(index_file(shelf).read_bytes()[:5000])
        for _ in range(60):
            query, pattern = any_pattern(chance)
            scanned = [
                (path, hit.number)
                for path in sorted(files)
                for hit in pattern.matching_lines(searchable(files[path]) or b"")
            ]
            search = Search(view, query)
            searched = [(line.path, line.line) async for (line,) in search.matches()]
            assert ([] if any("plain text" in note for note in search.notes) else searched) == scanned, query
            among = (
                await view.indexer.candidates(view.reader, TREE, pattern.required_literals)
                if pattern.required_literals
                else None
            )
            narrowed += among is not None and len(among) < len(files)
            found += bool(scanned)
    assert found > 30
    assert narrowed > 30 if state in ("current", "behind") else narrowed == 0


async def test_a_search_is_exact_while_one_large_change_is_half_indexed(shelf, ann, monkeypatch):
    await shelf.put({f"old/{n}.md": "walrus\n" for n in range(6)} | {"other.md": "seal\n"})
    view = await shelf.view()
    await index_all(view)
    await ann.ok("move_file", path="old", to="new")
    monkeypatch.setattr(indexer, "BATCH_FILES", 2)
    batches = 0
    while await view.indexer._index_batch("trigrams", TREE, patience=1):
        assert await ann.grep("walrus") == [f"new/{n}.md:1:walrus" for n in range(6)]
        batches += 1
    assert batches == 6
    assert set(await view.indexer.candidates(view.reader, TREE, "walrus")) == {f"new/{n}.md" for n in range(6)}


async def test_the_filter_keeps_to_the_glob_the_policy_and_the_order_of_mounts(shelf):
    shelf.configure("policy: {deny: [read_file(hr)]}\nworkspace: {shared: {team: acme}}")
    await shelf.put(dict.fromkeys(["a.md", "hr/x.md", "shared/team/t.md", "z/z.md"], "see old.md\n") | {"old.md": ""})
    for tree in (TREE, "acme"):
        await index_all(await shelf.view(), tree)
    ann = await shelf.agent()
    assert [row.split(":")[0] for row in await ann.grep("see")] == ["a.md", "shared/team/t.md", "z/z.md"]
    assert await ann.grep("see", glob="z") == ["z/z.md:1:see old.md"]
    assert "a.md, shared/team/t.md and z/z.md" in (await ann.ok("move_file", path="old.md", to="new.md")).notes


async def test_a_small_folder_of_a_large_tree_is_read_without_the_index(shelf, ann, monkeypatch):
    monkeypatch.setattr(indexer, "SMALL_TREE_FILES", 2)
    await shelf.put(dict.fromkeys(["few/a.md", "few/b.md", "many/a.md", "many/b.md", "many/c.md"], "walrus\n"))
    view = await shelf.view()
    await index_all(view)
    assert await view.indexer.candidates(view.reader, TREE, "walrus", "few/") is None
    assert len(await view.indexer.candidates(view.reader, TREE, "walrus", "many/")) == 5
    assert await ann.grep("walrus", glob="few") == ["few/a.md:1:walrus", "few/b.md:1:walrus"]


@pytest.mark.parametrize("folder", ["notes", "app/[id]", "{a,b}"])
async def test_a_folder_means_all_its_files_whatever_they_are_called(shelf, ann, folder):
    await shelf.put(dict.fromkeys([f"{folder}/**", f"{folder}/a.md", "app/i/a.md", "a/a.md"], "walrus\n"))
    assert await ann.grep("walrus", glob=folder) == [f"{folder}/**:1:walrus", f"{folder}/a.md:1:walrus"]


@pytest.mark.sqlite_only
async def test_the_widest_and_deepest_patterns_do_the_index_no_harm(shelf):
    await shelf.put({"a.md": "w399 abc\n", "b.md": "seal\n"})
    view = await shelf.view()
    await index_all(view)
    for expression in ("|".join(f"w{n:03}" for n in range(400)), "abc." * 500, "abc(" * 8 + "abc" + "|def)" * 8):
        required = Pattern(expression).required_literals
        assert await view.indexer.candidates(view.reader, TREE, required) == {"a.md": 9}
