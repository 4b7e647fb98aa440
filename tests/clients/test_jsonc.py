import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentshelf.clients import jsonc

# Few keys, so that two values share some, and strings that look like syntax.
KEYS = st.sampled_from(["a", "b", "c", "//", '"}', "é"])
STRINGS = st.text('a/*,]"\\\n\u2028é😀', max_size=4)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 2) | st.floats(-1e30, 1e30) | STRINGS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)
OBJECTS = st.dictionaries(KEYS, VALUES, max_size=4)
GAPS = st.sampled_from(["", "", " ", "\n", "\n  ", " \n\t", "\r\n", ' // note, "}\n', "/* note\n ,] */", "/* note */"])


@st.composite
def documents(draw):
    """An object, and its text with comments, gaps and trailing commas wherever they may stand."""

    def spell(value):
        if isinstance(value, dict):
            brackets, members = "{}", [f"{spell(key)}:{spell(item)}" for key, item in value.items()]
        elif isinstance(value, list):
            brackets, members = "[]", [spell(item) for item in value]
        else:
            return draw(GAPS) + json.dumps(value, ensure_ascii=draw(st.booleans())) + draw(GAPS)
        comma = "," if members and draw(st.booleans()) else ""
        return f"{draw(GAPS)}{brackets[0]}{','.join(members)}{comma}{draw(GAPS)}{brackets[1]}{draw(GAPS)}"

    value = draw(OBJECTS)
    return value, spell(value)


def exactly(value):
    return json.dumps(value, sort_keys=True)


def grown(value):
    if isinstance(value, dict):
        return {key: grown(item) for key, item in value.items()} | {"new": {"k": [1]}}
    return [*map(grown, value), "new"] if isinstance(value, list) else value


@given(documents())
def test_a_document_reads_as_its_value_and_is_untouched_by_it(document):
    value, text = document
    assert exactly(jsonc.read(text)) == exactly(value)
    assert jsonc.rewrite(text, value) == text


@given(documents(), OBJECTS)
def test_any_document_can_be_rewritten_to_any_value(document, wanted):
    assert exactly(jsonc.read(jsonc.rewrite(document[1], wanted))) == exactly(wanted)


@given(documents())
def test_adding_keeps_every_character_in_order(document):
    value, text = document
    after = jsonc.rewrite(text, grown(value))
    assert exactly(jsonc.read(after)) == exactly(grown(value))
    remaining = iter(after)
    assert all(character in remaining for character in text)
    assert re.findall(r"// note.*\n", after) == re.findall(r"// note.*\n", text)


@given(OBJECTS, OBJECTS, st.sampled_from([None, 0, 2, "\t"]))
def test_strict_json_stays_strict(value, wanted, indent):
    assert exactly(json.loads(jsonc.rewrite(json.dumps(value, indent=indent), wanted))) == exactly(wanted)


@given(OBJECTS.filter(bool), st.sampled_from([2, 4, "\t"]), st.sampled_from(["\n", "\r\n"]))
def test_additions_look_as_if_the_files_own_formatter_wrote_them(value, indent, line_end):
    def formatted(value):
        return json.dumps(value, indent=indent, ensure_ascii=False).replace("\n", line_end)

    assert jsonc.rewrite(formatted(value), grown(value)) == formatted(grown(value))


@given(st.text('{}[]",:1-.eatrun \n\\', max_size=8).filter(str.strip))
def test_without_comments_and_trailing_commas_it_accepts_only_json(text):
    def outcome(read, text):
        try:
            return exactly(read(text))
        except ValueError:
            return "refused"

    if not re.search(r",\s*[]}]", text):
        assert outcome(jsonc.read, text) == outcome(json.loads, text)


@pytest.mark.parametrize(
    ("before", "wanted", "after"),
    [
        ("", {"a": 1}, '{\n  "a": 1\n}\n'),
        ("// mine", {"a": 1}, '// mine\n{\n  "a": 1\n}\n'),
        ('{"a":1}', {"a": 1, "b": [2]}, '{"a":1, "b": [2]}'),
        ('{\n\t"a": 1 // one\n}', {"a": 1, "b": 2}, '{\n\t"a": 1, // one\n\t"b": 2\n}'),
        ('{\n "a": 1.50,\n}', {"a": 1.5, "b": 2}, '{\n "a": 1.50,\n "b": 2,\n}'),
        ('{\r\n "a": 1, // one\r\n "b": 2\r\n}', {"a": 1}, '{\r\n "a": 1 // one\r\n}'),
        ('{\n "a": 1, // one\n "b": 2\n}', {"b": 2}, '{\n  // one\n "b": 2\n}'),
        ('{"a": /* was */ 1}', {"a": True}, '{"a": /* was */ true}'),
        ('{"a": 1, "a": 2}', {"a": 3}, '{"a": 1, "a": 3}'),
        ('{"a": 1,"a": 2}', {}, "{}"),
        ('[\n {"a": 1},\n // mine\n {"b": 2.0 /* two */}\n]', [{"b": 2.0}], '[\n // mine\n {"b": 2.0 /* two */}\n]'),
        ("[\n 1,\n 2, // two\n 3,\n 4 // four\n]", [2, 4], "[\n 2, // two\n 4 // four\n]"),
    ],
)
def test_layout(before, wanted, after):
    assert jsonc.rewrite(before, wanted) == after


@pytest.mark.parametrize("text", ['{\n"a": 1 "b": 2}', "{\n'a': 1}", '{\n"a" 1}', '{\n"a": NaN}', "{}\n{}", "{\n,}", "[\n", "{}\n/* open"])  # fmt: skip
def test_a_mistake_is_given_its_line(text):
    with pytest.raises(ValueError, match="line 2 should have"):
        jsonc.read(text)
