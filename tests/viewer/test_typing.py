"""The rules for text that went through a browser's text box."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentshelf.text import clashes, textbox
from agentshelf.text.merge import OverlapError, merge


def as_sent(text):
    return text.replace("\n", "\r\n")


@given(st.text("ab\r\n\0\u240d"))
def test_text_that_was_not_touched_comes_back_exactly(text):
    assert textbox.taken_back(text, as_sent(textbox.shown(text))) == text


@given(st.text("ab\r\n"), st.text("ab\n"))
def test_what_was_typed_is_what_is_shown_next(text, typed):
    assert textbox.shown(textbox.taken_back(text, as_sent(typed))) == typed


@pytest.mark.parametrize(
    ("text", "typed", "stored"),
    [
        ("a\nb\n", "a\nB\nc", "a\nB\nc"),
        ("a\r\nb", "a\nb\nc\n", "a\r\nb\r\nc\r\n"),
        ("a\r\nb\nc\r\n", "A\nB\nc\n", "A\r\nB\nc\r\n"),
        ("a\rb\0\n", "A\u240db\u2400\n", "A\rb\0\n"),
        ("", "a\n", "a\n"),
    ],
)
def test_a_changed_line_ends_as_the_one_in_its_place(text, typed, stored):
    assert textbox.taken_back(text, as_sent(typed)) == stored


def spread(words):
    return "".join(f"{word}\n" for word in words)


def offered(base, theirs, yours):
    """The marked text with a character for each line, in which the markers are `<`, `=` and `>`. Also its clashes."""
    text, found = clashes.marked(*map(spread, (base, theirs, yours)))
    return "".join(line[0] for line in text.splitlines()), [(clash.kind, clash.line) for clash in found]


@pytest.mark.parametrize(
    ("theirs", "yours", "text", "found"),
    [
        ("AbXd", "abYd", "Ab<Y=X>d", [("both changed", 3)]),
        ("abcdX", "AbcdY", "Abcd<Y=X>", [("both added", 5)]),
        ("aXdE", "abYd", "a<bY=X>dE", [("both changed", 2)]),
        ("abXcd", "ad", "a<=bXc>d", [("you deleted", 2)]),
        ("acd", "aYcd", "a<Y=>cd", [("they deleted", 2)]),
        ("abYd", "AbYd", "AbYd", [("same", 3)]),
        ("XbcZ", "Ybc", "<Y=X>bc<=Z>", [("both changed", 1), ("you deleted", 8)]),
    ],
)
def test_after_a_clash_each_place_is_marked_and_named(theirs, yours, text, found):
    with pytest.raises(OverlapError):
        merge(*map(spread, ("abcd", theirs, yours)))
    assert offered("abcd", theirs, yours) == (text, found)


def test_a_marker_counts_as_left_unless_the_file_has_it_of_its_own():
    text, _ = clashes.marked("a\n", "b\n", "c\n")
    assert clashes.markers_left(as_sent(text), "b\n") == [1, 3, 5]
    assert clashes.markers_left(as_sent(text), text) == []
    assert clashes.markers_left("Title\n=======\n<<<<<<< HEAD\n", "") == []


@given(st.data())
def test_no_new_line_of_either_side_is_left_out_and_a_text_that_merges_gets_no_marker(data):
    def edited(new):
        kept = [line for line in "abcdef" if data.draw(st.booleans())]
        for line in new[: data.draw(st.integers(0, 3))]:
            kept.insert(data.draw(st.integers(0, len(kept))), line)
        return kept

    theirs, yours = edited("XYZ"), edited("123")
    text, found = offered("abcdef", theirs, yours)
    assert set(text) >= {*theirs, *yours} - {*"abcdef"} | {*theirs} & {*yours}
    assert set(re.sub("<.*?=|>", "", text)) & {*"abcdef"} <= {*theirs}
    assert set(re.sub("<|=.*?>", "", text)) & {*"abcdef"} <= {*yours}
    try:
        assert (spread(text), found) == (merge(*map(spread, ("abcdef", theirs, yours))), [])
    except OverlapError:
        assert found
