import shutil
import subprocess
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentshelf.errors import UsageError
from agentshelf.text.merge import OverlapError, merge, merge_bytes
from agentshelf.text.moments import parse_moment
from tests.text import records


def spaced(text):
    return text.replace(" ", "\n")


@pytest.mark.parametrize(
    ("base", "current", "incoming", "expected"),
    [
        ("a b c ", "A b c ", "a B c ", "A B c "),
        ("a b c ", "a x b c ", "a B c ", "a x B c "),
        ("a b c ", "a b x c ", "a c ", "a x c "),
        ("a b", "a b c", "A b", "A b c"),
        ("a b", "a b c ", "a B", "a B c "),
        ("a b", "a b ", "a B", "a B "),
        ("a b ", "A b ", "a b", "A b"),
        ("a b ", "b ", "a ", ""),
        ("a b c ", "a B c ", "a x c ", "line 2"),
        ("a b c ", "a B c ", "a B c ", "line 2"),
        ("a b ", "a x b ", "a y b ", "line 2"),
        ("a b c d ", "a b x c d ", "a d ", "line 3"),
        ("a b c d e ", "x a B C d E ", "a 2 c d 5 ", "lines 3-4 and 6"),
        ("a b ", "x A b ", "x a b ", "lines 1-2"),
        ("a b ", "A x b ", "a x b ", "lines 1-2"),
        ("", "a ", "b ", "line 1"),
    ],
)
def test_neighbours_merge_and_overlaps_name_their_lines(base, current, incoming, expected):
    try:
        outcome = merge(*map(spaced, (base, current, incoming))).replace("\n", " ")
    except OverlapError as overlap:
        outcome = overlap.where().removeprefix(" at ")
    assert outcome == expected


@pytest.mark.parametrize("twist", records.MOST_REFUSED)
def test_a_merge_never_lands_on_another_record(twist):
    cases = [case for shape in records.SHAPES for case in records.cases(shape, 25, twist)]
    refused = 0
    for base, theirs, mine, right in cases:
        try:
            assert merge(base, theirs, mine) == right, (base, theirs, mine)
        except OverlapError:
            refused += right is not None
    assert 100 * refused <= records.MOST_REFUSED[twist] * len(cases)


def test_a_record_that_moved_up_is_not_taken_for_one_that_was_renamed():
    def plist(**states):
        record = (
            "<dict>\n\t<key>name</key>\n\t<string>{}</string>\n\t<key>state</key>\n\t<string>{}</string>\n</dict>\n"
        )
        return "".join(record.format(name, state) for name, state in states.items())

    base = plist(shed="closed", drain="open", well="closed")
    theirs = plist(drain="open", gate="open", well="closed")
    with pytest.raises(OverlapError):
        merge(base, theirs, plist(shed="closed", drain="started", well="closed"))


def test_bytes_merge_in_any_encoding_and_binary_does_not():
    assert merge_bytes(b"a\nb\n", "A\nb\n".encode("utf-16"), b"a\nB\n") == "A\nB\n".encode("utf-16")
    assert merge_bytes(b"\xe9\na\nb\n", b"\xe9\nA\nb\n", b"\xe9\na\nB\n") == b"\xe9\nA\nB\n"
    with pytest.raises(OverlapError):
        merge_bytes(b"\0\xff\na\nb\n", b"\0\xff\nA\nb\n", b"\0\xff\na\nB\n")


REGIONS = st.lists(
    st.tuples(st.sampled_from([1, 2]), st.integers(0, 3), st.integers(0, 3), st.integers(1, 3)), max_size=6
)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@settings(max_examples=200)
@given(REGIONS, st.sampled_from(["\n", "\r\n"]))
def test_changes_that_are_apart_merge_as_git_merges_them(regions, end):
    """Each region is some lines that one side replaces with others, and then some that both leave alone."""
    sides = ["", "", ""]
    for region, (changer, removed, added, kept) in enumerate(regions):
        for side in range(3):
            word, count = ("new", added) if side == changer else ("old", removed)
            sides[side] += "".join(f"{word} {region}.{n}{end}" for n in range(count))
            sides[side] += "".join(f"same {region}.{n}{end}" for n in range(kept))
    with tempfile.TemporaryDirectory() as folder:
        for side, text in enumerate(sides):
            Path(folder, str(side)).write_bytes(text.encode())
        theirs = subprocess.run(["git", "merge-file", "-p", "1", "0", "2"], cwd=folder, capture_output=True, check=True)
    assert merge(*sides).encode() == theirs.stdout


@given(*[st.text("ab\n", max_size=12)] * 2)
def test_a_side_that_changed_nothing_takes_nothing_away(base, other):
    assert merge(base, base, other) == other == merge(base, other, base)


def test_moments():
    now, zone = datetime(2026, 7, 2, tzinfo=UTC), ZoneInfo("Europe/Lisbon")
    assert parse_moment("2026", now, zone) == 2026
    texts = ("90m", "1d", "2026-07-01", "2026-07-01 09:30", "2026-07-01T09:30:00Z")
    assert [f"{parse_moment(text, now, zone):%d %H:%M}" for text in texts] == [
        "01 22:30",
        "01 00:00",
        "30 23:00",
        "01 08:30",
        "01 09:30",
    ]
    for text, minutes in [("2 days ago", 2880), ("1 hour", 60), ("90m ago", 90), ("1 week ago", 10_080)]:
        assert (now - parse_moment(text, now, zone)).total_seconds() == 60 * minutes
    for text in ("", "01/07/2026", "2026-02-30", "-1", "2 months", "ago", "9999999y", "9" * 30, "٣"):
        with pytest.raises(UsageError):
            parse_moment(text, now, zone)
