import random

import pytest
from markdown_it import MarkdownIt

from agentshelf.operations.links.mending import LinkReport
from agentshelf.operations.links.resolver import Reference, Resolver
from agentshelf.paging.moves import with_link_notes
from agentshelf.records import MoveResult
from agentshelf.text import links, tags
from agentshelf.tools import answers

NOTE = r"""---
up: "[[Front]]"
list:
    - '[[Bob''s]]'
---
[[Plain]] [[ Padded #Heading|label]] ![[photo.png|200]] [[Block#^id]] [[#Only a heading]] \[[Escaped]]
[a](a%20b.md#top "title") ![b](<c d.png>) [`c`](e(1).md?raw) [![d](f.png)](g\_h.md) [web](https://example.org/x.md)
[wrapped `]`
label](i.md) no opener](no.md) `[[Span]]` ``a ` [[Double]]`` <!-- [[Comment]] --> <code>[[Html]]</code>

A stray ` ends with its paragraph. [[After stray]]

| a | b |
|---|---|
| [[Cell\|label]] | `x` |

- item

    [[Indented in a list]]

  ```
  [[Fenced in a list]]
  ```

Text

    [[Indented code]]

> ~~~
> [[Fenced in a quote]]

<img alt="x" src="j&amp;k.png">

[ref]: l.md 'title'
[^note]: footnote.md
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_every_kind_of_link_is_found_and_none_in_code(line_end):
    text = NOTE.replace("\n", line_end)
    found = links.links_in(text)
    assert [link.name for link in found] == [
        *("Front", "Bob's", "Plain", "Padded", "photo.png", "Block", "a b.md", "c d.png", "e(1).md", "f.png", "g_h.md"),
        *("i.md", "After stray", "Cell", "Indented in a list", "j&k.png", "l.md"),
    ]
    assert set(found) < set(links.lookalikes_in(text))
    assert all(text[link.start : link.end] == link.written for link in found)


def test_code_is_where_a_full_parser_finds_it():
    parser, chance = MarkdownIt("commonmark"), random.Random(1)
    pieces = [
        "`",
        "``",
        "\n```\n",
        "\n~~~\n",
        "\n",
        "\n\n",
        "\n    ",
        "\n> ",
        "\n- ",
        "\n# ",
        " \\` ",
        " word ",
        None,
        None,
    ]
    for _ in range(500):
        text = "".join(piece or f" [x]({n}.md) " for n, piece in enumerate(chance.choices(pieces, k=14)))
        inline = [child for token in parser.parse(text) for child in token.children or ()]
        expected = [token.attrs["href"] for token in inline if token.type == "link_open"]
        assert [link.name for link in links.links_in(text)] == expected, text


@pytest.mark.parametrize(
    ("text", "name", "written"),
    [
        ("[x](a.md)", "b c/(d) #1 é.md", "b%20c/%28d%29%20%231%20é.md"),
        ("[x](caf%c3%a9/a.md)", "café/é.md", "caf%c3%a9/%C3%A9.md"),
        ("[x](<a b.md>)", "c d.md", "c d.md"),
        ("[x](a.md)", "re:plan.md", "./re:plan.md"),
        ("<a href='a.md'>", "it's.md", "it%27s.md"),
        ("---\nup: '[[a]]'\n---\n", "it's", "it''s"),
        ("[[a]]", "C# notes", None),
    ],
)
def test_a_new_name_is_spelt_in_the_style_of_the_link(text, name, written):
    assert links.spell(links.links_in(text)[0], name) == written


def test_names_are_resolved_as_obsidian_does_and_in_the_own_mount_first():
    files = ["Top.md", "a/Top.md", "a/deep/er/Twin.md", "b/Twin.md", "b/c/Twin.md", "v1.2.md", "LICENSE", "a/pic.png"]
    resolver = Resolver([*files, "shared/t/x/Top.md", "shared/t/Theirs.md"], ["b"])
    cases = [
        ("a/n.md", "[[top]]", "Top.md"),
        ("a/n.md", "[x](Top.md)", "a/Top.md"),
        ("a/n.md", "[[./Top]]", "a/Top.md"),
        ("a/n.md", "[x](/Top)", "Top.md"),
        ("a/n.md", "[[Twin]]", "a/deep/er/Twin.md"),
        ("n.md", "[x](Twin.md)", "b/Twin.md"),
        ("n.md", "[[c/Twin]]", "b/c/Twin.md"),
        ("n.md", "[[r/Twin]]", None),
        ("n.md", "[x](./Twin.md)", None),
        ("n.md", "[x](../Top.md)", None),
        ("n.md", "[[v1.2]]", "v1.2.md"),
        ("n.md", "[[LICENSE]]", "LICENSE"),
        ("n.md", "[[pic]]", None),
        ("a/n.md", "[x](../b/)", "b"),
        ("n.md", "[[b]]", None),
        ("n.md", "[[Theirs]]", "shared/t/Theirs.md"),
        ("shared/t/n.md", "[[Top]]", "shared/t/x/Top.md"),
        ("shared/t/x/n.md", "[x](/Theirs.md)", "shared/t/Theirs.md"),
    ]
    for source, text, expected in cases:
        (link,) = links.links_in(text)
        target = resolver.resolve(Reference(source, link.name, link.syntax == "wiki"))
        assert (target and target.path) == expected, (source, text)


def test_what_is_a_tag():
    tagged = ["#garden", "Dug #Garden/beds.", "- **#garden**, too", "|#garden|", "草 #garden。", "# Title #garden\r\n"]
    for value in ("garden", "a, garden", "[a, '#Garden/x']", "\r\n  - garden", "a garden\ntitle: a: b"):
        tagged.append(f"---\ntags: {value}\n---\n")
    others = ["garden", "# garden", "#gardens", "#garden-tools", "#my/garden", "a#garden", "\\#garden", "`#garden`"]
    others += ["```\n#garden\n```", "    #garden", "[x](#garden) [[a #garden]]", '<p style="color: #garden">']
    others += ["---\ntitle: garden #garden\n---\n", "text\n\ntags: garden\n"]
    assert [text for text in tagged + others if tags.has_tag(text, "garden")] == tagged
    assert not tags.has_tag("Room #1984", "1984")
    assert tags.has_tag("#Cafe\u0301/हिन्दी/🌱", tags.folded("#CAFÉ/हिन्दी/🌱"))


def test_more_linking_files_than_fit_in_an_answer_are_counted():
    many = [f'{n}{"é" * 100}"".md' for n in range(500)]
    result = MoveResult(path="a.md", change=1, moved=1)
    answer = answers.success(with_link_notes(result, LinkReport(many, many, many, many), was_mending=True))
    assert 25_000 < len(answer.text.encode()) <= 30_000
    assert "Mended the links in 500 files." in answer.text


def test_a_wiki_links_label_may_hold_brackets():
    text = "[[Paper|Smith [2020] review]] [[Log|[1] and [2]]] [[Unclosed|a [[Inner]]"
    assert [link.name for link in links.links_in(text)] == ["Paper", "Log", "Inner"]
