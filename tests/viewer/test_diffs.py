"""The rows of the table that shows how a file changed."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentshelf.viewer.diffs import diff_rows


def table(old, new, start=0, count=1000):
    rows, _ = diff_rows(old, new, start, count)
    return [(row.kind, row.old, row.new, "".join(text for text, _ in row.pieces)) for row in rows]


def test_lines_are_numbered_on_both_sides_of_a_gap():
    old = "".join(f"{n}\n" for n in range(1, 13))
    new = "new\n" + old.replace("12\n", "@@ -1 +1 @@")
    assert table(old.encode(), new.encode()) == [
        ("added", None, 1, "new"),
        *[("same", n, n + 1, str(n)) for n in (1, 2, 3)],
        ("gap", None, None, ""),
        *[("same", n, n + 1, str(n)) for n in (9, 10, 11)],
        ("removed", 12, None, "12"),
        ("added", None, 13, "@@ -1 +1 @@"),
        ("remark", None, None, "No newline at end of file"),
    ]


@pytest.mark.parametrize(
    ("old", "new", "remarks"),
    [
        (b"a\n", b"a\n", []),
        (None, b"", ["The file is empty"]),
        (b"a\n", b"\xef\xbb\xbfa\n", ["Only the encoding differs"]),
        (b"a\n", b"\0\1\2", ["A binary file, so there are no lines to show"]),
    ],
)
def test_a_change_to_no_line_is_told_in_words(old, new, remarks):
    assert table(old, new) == [("remark", None, None, remark) for remark in remarks]


@given(*[st.lists(st.sampled_from(["a", "b c", "b d", "", "--- x", "\\ y"]), max_size=20)] * 2, st.integers(1, 9))
def test_each_row_holds_the_line_of_its_number_and_pages_leave_none_out(old_lines, new_lines, count):
    old, new = ("".join(f"{line}\n" for line in each).encode() for each in (old_lines, new_lines))
    rows = table(old, new)
    for _, old_number, new_number, text in rows:
        assert old_number is None or old_lines[old_number - 1] == text
        assert new_number is None or new_lines[new_number - 1] == text
    assert table(old, new, 0, count) + table(old, new, count) == rows
    assert diff_rows(old, new, 0, count)[1] == (len(rows) > count)
