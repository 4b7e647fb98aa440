"""The Search page: where a hit leads, what is marked, and what it says of what it leaves out."""

import json

from playwright.async_api import expect

from agentshelf.search import words
from agentshelf.search.marking import word_spans
from tests.effort import slow
from tests.viewer.controls import PHONE, enter, type_over


def test_words_are_marked_in_any_script():
    for query, text, marked in [
        ("simmer", "Simmering, not summer", ["Simmering"]),
        ("cafe", "un cafe\u0301 noir", ["cafe\u0301"]),
        ("wifi", "The Wi-Fi key", ["Wi-Fi"]),
        ("tank", "water-tank, refillTank", ["tank", "refillTank"]),
        ("C++ 3.12", "In C++ and 3.12.", ["C++", "3.12"]),
        ("книга", "Эти книги мои", ["книги"]),
        ("किताब", "यह किताब मेरी है", ["किताब"]),
        ("كتاب", "هذا كِتَاب جميل", ["كِتَاب"]),
        ("東京", "明日は東京で会う。京都ではない", ["東京"]),
        ("猫", "我的猫叫Tom", ["猫"]),
        ("tom", "我的猫叫Tom", ["Tom"]),
        ("서울", "내일 서울에서 만나요", ["서울"]),
        ("ข้าว", "ฉันกินข้าวผัด", ["ข้าว"]),
    ]:
        spans = word_spans(text, set(words.terms_of_query(query, "english")), "english")
        assert [text[start:end] for start, end in spans] == marked


@slow
async def test_a_hit_is_a_link_to_its_best_line(ann, visit):
    await ann.write("house.md", "# House\n" + "Some filler.\n" * 30 + "The boiler code is 4471.\n明日は東京で会う。\n")
    await ann.write("wide.txt", "x " * 4000 + "needle\n")
    cells = [{"cell_type": "markdown", "source": [text]} for text in ("First", "A heron came.")]
    await ann.write("birds.ipynb", json.dumps({"cells": cells, "nbformat": 4}))
    you = await visit()
    await you.page.set_viewport_size(PHONE)
    await you.go("/search")
    await type_over(you, "boiler code")
    await enter(you)
    assert await you.texts(".best") == ["32 The boiler code is 4471."]
    assert await you.texts(".passage .n") == ["29", "30", "31", "32", "33"]
    await enter(you, "house.md")
    assert await you.text(":target") == "32 The boiler code is 4471."
    await expect(you.page.locator(":target")).to_be_in_viewport()

    for query, marked, landed_on in [
        ("東京", "東京", "明日は東京で会う。"),
        ("code is&how=exact", "code is", "4471."),
        ("needle&how=exact", "needle", "x needle"),
        ("heron", "heron", "A heron came."),
    ]:
        await you.go(f"/search?q={query}")
        assert await you.texts("mark") == [marked]
        async with you.page.expect_navigation():
            await you.page.click("mark")
        assert (await you.text(":target")).endswith(landed_on)


@slow
async def test_it_says_what_it_left_out_and_names_only_its_own_controls(shelf, ann, visit):
    shelf.run("import", shelf.folder("in", {f"{n}.md": "apple\n" * 4 for n in range(60)}), "--agent", "ann")
    await ann.write("one.md", "Dear Jun,\nthe key is under the pot\n")
    you = await visit()
    for query, said in {
        "apple": "These are the best 20 passages. There are more.",
        "apple&all=1": "Only the best 50 passages can be shown.",
        "apple&how=exact": "These are matches 1 to 200. There are more.",
        "apple&how=exact&offset=201": "These are matches 201 to 240, the last.",
        "apple&how=exact&offset=999": "There are no more matches.",
        "zzzqqq&glob=one.md": "Only those under In were searched.",
        "(zzz&how=regex": "That is no regular expression",
    }.items():
        await you.go(f"/search?q={query}")
        assert said in await you.text()
        words_said = (await you.text(".notice, .empty")).replace(",", " ").replace(".", " ").split()
        assert {"since", "tag", "literal", "offset", "limit", "Recall"}.isdisjoint(words_said)
    await you.go("/search?q=pot")
    assert await you.texts(".notice") == []

    await you.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    await you.go("/search?how=exact")
    await you.page.evaluate("navigator.clipboard.writeText('Dear Jun,\\r\\nthe key is under the pot\\r\\n')")
    await you.page.keyboard.press("ControlOrMeta+v")
    await enter(you)
    assert (await you.text(".notice")).startswith("The text has 2 lines. Each line is matched alone")
    assert await you.texts("mark") == ["the key is under the pot"]
    await you.page.fill("[name=q]", "Dear")
    await enter(you)
    assert (await you.texts(".notice"), await you.texts("mark")) == ([], ["Dear"])
