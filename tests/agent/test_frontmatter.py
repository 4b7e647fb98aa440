import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentshelf.text import frontmatter, plain_yaml, yaml
from tests.effort import examples

BITS = st.sampled_from([*"ab1é _-:#,'\"[]{}\\*&!?|>~.%@\t\u00a0\u2028", "null", ": ", " #", "''", "\\\\", "x y"])
WORDS = st.sampled_from(["a", "b c", "no", "007", "null", "09:30", "c#", "'a, b'", '"a\\\\s"', "'it''s'", "it's", "x*"])
ITEMS = st.one_of(WORDS, WORDS, WORDS, st.lists(BITS, max_size=4).map(lambda bits: "a" + "".join(bits)))
VALUES = st.one_of(
    st.just(""),
    ITEMS,
    st.lists(BITS, max_size=4).map("".join),
    st.lists(ITEMS, max_size=3).map(lambda items: f"[{', '.join(items)}]"),
)
LINES = st.one_of(
    st.sampled_from(["match:\n", "tags:\n", "  keywords:\n", "  - a\n", "- b\n", "    - c\n", "\n", " # c\n"]),
    st.builds(
        "{}{} {}{}\n".format,
        st.sampled_from(["", "", "", "", " ", "  ", "  ", "    "]),
        st.sampled_from(["a:", "b:", "c:", "d-e:", "-:", "-", "state:"]),
        VALUES,
        st.sampled_from(["", "", " ", " # why: so"]),
    ),
)
SOURCES = st.lists(LINES, max_size=5).map("".join)


@settings(max_examples=examples(1000))
@given(SOURCES)
def test_the_quick_parser_agrees_with_the_full_one_or_stands_back(source):
    if (quick := plain_yaml.parse(source)) is not None:
        assert quick == (yaml.parse(source).value or {})


def test_the_quick_parser_takes_the_usual_layouts():
    source = "state: todo # now\ntags: [a, 'b c']\nrequires:\n- x\nmatch:\n  keywords:\n    - \"a\\\\b\"\n  none:\nat: 09:30\n"
    assert plain_yaml.parse(source) == {
        "state": "todo",
        "tags": ["a", "b c"],
        "requires": ["x"],
        "match": {"keywords": ["a\\b"], "none": None},
        "at": "09:30",
    }


@settings(max_examples=examples(200))
@given(st.one_of(SOURCES, st.text()), st.sampled_from(["\n", "\r\n"]))
def test_any_frontmatter_is_read_and_setting_a_field_touches_one_line(source, end):
    text = f"---\n{source}\n---\nBody\n".replace("\n", end)
    assert frontmatter.read(text).body.endswith("Body\n")
    before, after = text.split(end), frontmatter.with_field(text, "state", "done").split(end)
    changed = next(index for index, line in enumerate(after) if line != before[index])
    assert "done" in after.pop(changed)
    assert after in (before, before[:changed] + before[changed + 1 :])


def test_a_broken_field_names_its_line_and_spares_the_others():
    page = frontmatter.read("---\nstate: done\ntitle: Gate: new hinge\ntags:\n  - a\n---\nText")
    assert page.fields == {"state": "done", "title": "Gate: new hinge", "tags": ["a"]}
    assert page.problem.startswith("line 3: ")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("---\nstate:  'todo'  # mine\n---\n", "---\nstate:  'done'  # mine\n---\n"),
        ("---\r\nState:\r\n---\r\n", "---\r\nState: done\r\n---\r\n"),
        ("---\na:\n  state: x\n---\nstate: y\n", "---\nstate: done\na:\n  state: x\n---\nstate: y\n"),
        ("# Title\r\n", "---\r\nstate: done\r\n---\r\n# Title\r\n"),
    ],
)
def test_a_field_is_set_in_the_files_own_style(before, after):
    assert frontmatter.with_field(before, "state", "done") == after
