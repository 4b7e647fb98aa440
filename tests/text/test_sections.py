"""Finding headings and sections, and following where a list of edits acted."""

import random

from markdown_it import MarkdownIt

from agentshelf.text import headings, lines, splicing
from agentshelf.text.align import are_all_differences
from agentshelf.text.diff import Hunk
from agentshelf.text.sections import Sectioned

BLOCKS = [
    *("# One", "## Two ##", "  ### C#", "####### seven", "#tag", "#", "##\tTab  ", "    # code", "\\# escaped"),
    *("Title\n=====", "Two\nlines\n---", "Short\n-", "Not\n= =", "text", "---", "* * *", "text\n***"),
    *("```\n# no\n```", "````md\n```\n# no\n```\n````", "~~~\n# no\n```\n~~~~", "``` a ` b\n# yes", " ```\n# no\n   ```"),
    *("- item\n---", "- a\n  b\n---", "> quote\n---", "> # quoted", "- ```\n  # no\n  ```", "1. a\n   ```\n   # no\n   ```"),
    *("<!--\n# no\n-->", "<!-- one line -->\n# yes", "<pre>\n\n# no\n</PRE>", "- ```\n  # no\n# yes"),
]  # fmt: skip


def test_headings_are_those_that_a_commonmark_parser_finds():
    chance, parser = random.Random(1), MarkdownIt()
    for _ in range(400):
        # The line at the margin ends any list.
        text = "start\n\n" + "\n\nend\n\n".join(chance.choices(BLOCKS, k=5)) + chance.choice(["", "\n", "\n```\n# no"])
        tokens = parser.parse(text)
        expected = [
            (int(token.tag[1]), tokens[index + 1].content.replace("\n", " "), *token.map)
            for index, token in enumerate(tokens)
            if token.type == "heading_open" and token.level == 0
        ]
        assert headings.find(text) == headings.find(text.replace("\n", "\r\n")) == expected, text


def test_frontmatter_tables_formulas_and_obsidians_comments_hold_no_heading():
    text = "---\n# a comment\ntitle: x\n---\n# A\n$$\nx\n=\ny\n$$\n%%\n# hidden\n%%\n| a |\n---\n\n$$5 each\n# B"
    assert [(heading.title, heading.start) for heading in headings.find(text)] == [("A", 4), ("B", 17)]


def test_a_heading_is_found_however_it_is_spelt():
    text = Sectioned.of(
        "# Notes\n## Notes\n## #1 fan\n## Cre\u0300me\n## **Big** `plan`\n### Fixed\n## 2.0\n### Fixed\n## a > b\n"
    )
    names = {
        "notes": [0, 1],
        "## NOTES ##": [1],
        "#notes": [0],
        "#1 fan": [2],
        "## #1 fan": [2],
        " cr\u00e8me ": [3],
        "big plan": [4],
        "Fixed": [5, 7],
        "2.0 > Fixed": [7],
        "a > b": [8],
        "Note": [],
    }
    assert {name: [heading.start for heading in text.named(name)] for name in names} == names


def test_an_outline_that_is_too_long_loses_its_deepest_levels_first():
    found = headings.find("# Book\n" + "".join(f"## Part {n}\n" + "### Detail\n" * 20 for n in range(3)))
    parts = ["1\t# Book", "2\t## Part 0", "23\t## Part 1", "44\t## Part 2"]
    assert headings.outline(found, 200) == [*parts, "… and 60 more headings"]
    assert headings.outline(found, 65) == [*parts[:2], "… and 62 more headings"]
    assert len(headings.outline(found, 2000)) == 64


def test_the_lines_that_several_edits_touched_are_all_that_differ_and_no_more():
    chance = random.Random(2)
    for _ in range(1000):
        first = text = "".join(f"line {n}\n" for n in range(12))[: chance.choice([-1, None])]
        touched = []
        for _ in range(chance.randint(1, 6)):
            start = chance.randrange(len(text))
            splices = [
                splicing.Splice(
                    start, min(len(text), start + chance.randint(1, 12)), chance.choice(["", "x", "\n", "y\nz\n"])
                )
            ]
            new = splicing.apply(text, splices)
            touched = splicing.touched_by_both(touched, splicing.touched_lines(text, splices, new))
            text = new
        assert are_all_differences(lines.split(first), lines.split(text), touched)
        numbers = [[number for hunk in touched for number in hunk[side : side + 2]] for side in (0, 2)]
        assert numbers == [sorted(each) for each in numbers]
    apart = splicing.touched_by_both([Hunk(8, 9, 8, 9)], Hunk(2, 3, 2, 5))
    assert apart == [Hunk(2, 3, 2, 5), Hunk(8, 9, 10, 11)]
