"""The rules for text that went through a browser's text box."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentshelf.text import textbox
from agentshelf.text.merge import OverlapError, merge, merge_over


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


@pytest.mark.parametrize(
    ("theirs", "mine", "offered"),
    [
        ("A b X d", "a b Y d", "A b Y d"),
        ("a b c d X", "A b c d Y", "A b c d Y"),
        ("a X d E", "a b Y d", "a b Y d E"),
        ("a b X c d", "a d", "a d"),
    ],
)
def test_after_a_clash_the_person_is_offered_their_text_with_the_others_work_elsewhere(theirs, mine, offered):
    base, theirs, mine, offered = (words.replace(" ", "\n") + "\n" for words in ("a b c d", theirs, mine, offered))
    with pytest.raises(OverlapError):
        merge(base, theirs, mine)
    assert merge_over(base, theirs, mine) == offered
