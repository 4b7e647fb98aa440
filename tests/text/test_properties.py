"""The parsers and text functions, each against a slower and plainer way to the same answer."""

import re
import unicodedata

from hypothesis import given, settings
from hypothesis import strategies as st

from agentshelf import paths
from agentshelf.errors import ShelfError
from agentshelf.search.scan import Pattern, searchable
from agentshelf.text import diff, encoding, forgiving, lines, splicing, yaml


def texts(*pieces, most=12):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


PROSE = texts("a", "b", "é", " ", "\n", "\r\n")


@given(st.text())
def test_lines_end_at_lf_only_and_lose_nothing(text):
    assert lines.split(text) == re.findall(r"[^\n]*\n|[^\n]+", text)


@given(st.one_of(st.binary(), st.builds(str.encode, st.text(), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))))
def test_exact_text_encodes_back_to_its_bytes_and_all_text_can_be_sent(data):
    if decoded := encoding.decode(data):
        decoded.text.encode()
        assert not decoded.exact or decoded.encode(decoded.text) == data


@settings(max_examples=300)
@given(st.one_of(st.text(), texts("a", "A", ".", "/", "\\", "~", ":", "..", ".git", " ", "İ", "ß")))
def test_a_parsed_path_is_clean_and_parses_to_itself(text):
    try:
        path = paths.parse(text)
    except ShelfError:
        return
    assert paths.parse(path) == path
    assert not {"", ".", "..", ".git"} & set(path.split("/"))
    assert paths.fold(paths.fold(path)) == paths.fold(unicodedata.normalize("NFD", path)) == paths.fold(path)
    assert paths.fold(path).split("/") == [paths.fold(name) for name in path.split("/")]


@settings(max_examples=300)
@given(PROSE, PROSE.filter(bool), PROSE)
def test_an_edit_is_a_plain_replacement_but_for_line_ends(text, old, new):
    def flat(text):
        return text.replace("\r\n", "\n")

    splices = list(splicing.find(text, old, new, overlapping=False))
    assert [flat(text[splice.start : splice.end]) for splice in splices] == [flat(old)] * flat(text).count(flat(old))
    assert flat(splicing.apply(text, splices)) == flat(text).replace(flat(old), flat(new))


@settings(max_examples=400)
@given(*[texts("a", "b", " ", "  ", "\t", "\n", "'", "’", most=most) for most in (14, 4)])
def test_a_forgiven_place_differs_from_the_quote_only_in_spacing_and_quotes(text, old):
    for splice in forgiving.find(text, old, old):
        found = text[splice.start : splice.end]
        assert found.replace("’", "'").split() == old.replace("’", "'").split()
        assert splice.new == found


@given(*[st.lists(st.sampled_from("abcd"), max_size=30)] * 2)
def test_hunks_lead_from_the_old_lines_to_the_new(old, new):
    patched = list(old)
    for hunk in reversed(diff.hunks(old, new)):
        patched[hunk.start : hunk.end] = new[hunk.new_start : hunk.new_end]
    assert patched == new


def test_a_diff_of_very_long_texts_still_finds_the_small_changes():
    old = [str(n) for n in range(300_000)]
    new = ["first", *old[1:100_000], *old[100_001:-1], "last"]
    assert diff.hunks(old, new) == [
        (0, 1, 0, 1),
        (100_000, 100_001, 100_000, 100_000),
        (299_999, 300_000, 299_998, 299_999),
    ]


def test_a_unified_diff_is_as_git_writes_it():
    old = "".join(f"{n}\n" for n in range(1, 13))
    assert list(diff.unified(old, "0\n" + old[:-3] + "end", "a/f", "b/f")) == [
        *("--- a/f", "+++ b/f", "@@ -1,3 +1,4 @@", "+0", " 1", " 2", " 3"),
        *("@@ -9,4 +10,4 @@", " 9", " 10", " 11", "-12", "+end", "\\ No newline at end of file"),
    ]
    assert list(diff.unified("", "a\n", "a/f", "b/f"))[2:] == ["@@ -0,0 +1 @@", "+a"]


@settings(max_examples=400)
@given(PROSE, texts("a", "é", ".", "a*", "^", "$", r"\s", "[^a]", "|", "(a|b)+", r"\A", most=4))
def test_a_scan_of_the_whole_file_agrees_with_matching_each_line(text, expression):
    expected = [number for number, line in enumerate(lines.split(text), 1) if re.search(expression, lines.bare(line))]
    assert [hit.number for hit in Pattern(expression).matching_lines(searchable(text.encode()))] == expected


@settings(max_examples=400)
@given(
    texts(
        "a",
        ": ",
        "\n",
        "  ",
        "- ",
        "[",
        "]",
        "{",
        "}",
        ",",
        "'",
        '"',
        "*",
        "&",
        "!",
        "\\",
        "\t",
        "? ",
        "---",
        "%",
        "\0",
    )
)
def test_any_yaml_is_read_or_refused_with_a_line_that_it_has(text):
    try:
        lines_named = yaml.parse(text).lines.values()
    except yaml.YamlError as error:
        lines_named = [error.line]
    assert all(1 <= line <= text.count("\n") + 1 for line in lines_named)
