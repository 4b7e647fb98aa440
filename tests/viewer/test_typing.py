"""The rules for text that went through a browser's text box."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentshelf.text import textbox
from agentshelf.text.merge import OverlapError, merge, merge_keeping_both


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


@pytest.mark.parametrize(
    ("theirs", "mine", "offered", "line"),
    [
        ("AbXd", "abYd", "AbYXd", 3),
        ("abcdX", "AbcdY", "AbcdYX", 5),
        ("abcXEF", "abcY", "abcYXEF", 4),
        ("aXdE", "abYd", "aXYdE", 2),
        ("abXcd", "ad", "aXd", 2),
        ("abYd", "abYd", "abYd", 3),
    ],
)
def test_after_a_clash_the_person_is_offered_the_lines_of_both(theirs, mine, offered, line):
    base, theirs, mine, offered = map(spread, ("abcd", theirs, mine, offered))
    with pytest.raises(OverlapError):
        merge(base, theirs, mine)
    assert merge_keeping_both(base, theirs, mine) == (offered, line)


@given(st.data())
def test_no_new_line_of_either_side_is_left_out_and_no_line_that_both_kept(data):
    def edited(new):
        kept = [line for line in "abcdef" if data.draw(st.booleans())]
        for line in new[: data.draw(st.integers(0, 3))]:
            kept.insert(data.draw(st.integers(0, len(kept))), line)
        return kept

    theirs, mine = edited("XYZ"), edited("123")
    offered = merge_keeping_both(*map(spread, ("abcdef", theirs, mine)))[0].split()
    assert sorted(offered) == sorted({*theirs, *mine} - {*"abcdef"} | {*theirs} & {*mine})
