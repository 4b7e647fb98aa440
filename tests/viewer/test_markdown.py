import itertools
import random
import re
from html.parser import HTMLParser
from urllib.parse import unquote

import pytest

from agentshelf.internal.links import link_targets, wiki_target
from agentshelf.viewer import markdown
from tests.effort import examples

TARGETS = {"b c.md": "shared/team/notes/b c.md", "/b.md": "shared/team/b.md"}
SOURCE = markdown.Source("shared/team/notes/a.md", TARGETS, lambda route, path, **more: f"{route}:{path}")


@pytest.mark.parametrize(
    ("target", "address"),
    [
        ("b%20c.md?raw", "/files:shared/team/notes/b c.md"),
        ("/b.md#A-Part", "/files:shared/team/b.md#h-a-part"),
        ("../../../../../b.md", None),
        ("#top", "#h-top"),
        ("mailto:a@example.org", "mailto:a@example.org"),
        ("vscode://open", None),
        ("//example.org", None),
    ],
)
def test_a_link_leads_into_the_workspace_or_to_the_web_or_nowhere(target, address):
    found = re.search(r'href="(.*?)"', markdown.render(f"[x]({target})", SOURCE).body)
    assert (found and found[1]) == address


def test_text_that_would_swell_or_take_too_long_is_not_rendered(monkeypatch):
    assert markdown.render(f"[a]: /{'x' * 10_000}\n\n{'[a] ' * 1000}", SOURCE) is None
    assert markdown.render(">" * 120 + " deep", SOURCE) is None
    monkeypatch.setattr(markdown, "_MOST_SECONDS", -1)
    assert markdown.render("[" * 100, SOURCE) is None


def test_a_badge_keeps_its_link():
    page = markdown.render("[![build](https://example.org/b.svg)](https://example.org/runs)", SOURCE).body
    assert re.findall(r'href="(.*?)".*>(.*?)</span></a>', page) == [
        ("https://example.org/runs", "Image not loaded: build")
    ]


async def test_the_viewer_follows_links_by_the_rules_of_a_move(shelf):
    await shelf.put({"a/n.md": "", "a/near.md": "", "near.md": "", "b/Far.md": ""})
    workspace = (await shelf.library()).as_owner("ann")
    assert await link_targets(workspace, "a/n.md", ["near", "far.md", "../b/", "gone.md", "../../out.md"]) == {
        "near": "a/near.md",
        "far.md": "b/Far.md",
        "../b/": "b",
        "gone.md": "a/gone.md",
    }
    assert [await wiki_target(workspace, "a/n.md", name) for name in ("near", "far")] == [
        "near.md",
        "b/Far.md",
    ]


def plain_html(text):
    """The body, without the line ends between tags and the attributes that every link has."""
    return re.sub(r'\n| (?:rel|title)="[^"]*"', "", markdown.render(text, SOURCE).body)


def test_what_obsidian_adds_is_shown():
    wiki = "/wiki:shared/team/notes/a.md"
    for text, expected in {
        "a\nb": "<p>a<br>b</p>",
        "---\n# Title\n---\n": '<hr><h1 id="h-title">Title</h1><hr>',
        "==a **b**== x==1 or y==2 ===": "<p><mark>a <strong>b</strong></mark> x==1 or y==2 ===</p>",
        "$a*b*c$ is $5 or *$6*": "<p><code>$a*b*c$</code> is $5 or <em>$6</em></p>",
        "(https://x.org/_a_(b)).": '<p>(<a href="https://x.org/_a_(b)">https://x.org/_a_(b)</a>).</p>',
        "[https://a.org](https://b.org)": '<p><a href="https://b.org">https://a.org</a></p>',
        "![[a.png|40]]": f'<p><img src="{wiki}" width="40" alt="a.png"></p>',
        "![[a.png|cat|40x30]]": f'<p><img src="{wiki}" width="40" height="30" alt="cat"></p>',
        "[a](zotero://b)": '<p><a>a</a><span class="aside"> (zotero://b)</span></p>',
        "1. a\n1. b\n7. c": '<ol><li value="1">a</li><li>b</li><li value="7">c</li></ol>',
        "a[^N] [^x]\n[^n]: b\n\n    c\n\nd": '<p>a<sup><a href="#f-n">[N]</a></sup> [^x]</p>'
        '<div class="footnote" id="f-n"><span>[n]</span><p>b</p><p>c</p></div><p>d</p>',
        "> [!bug]- *Hot*\n> Mind it": '<blockquote class="callout bad">'
        '<p class="title"><span class="kind">bug</span> <em>Hot</em></p><p>Mind it</p></blockquote>',
    }.items():
        assert plain_html(text) == expected


def test_frontmatter_is_shown_as_it_was_written():
    text = """---
# why
Due Date: 2026-01-02 # or so
related: [[Ada]]
Tags: [a, "#b"]
See:
  - "[[Ada|her]]"
  - <b>
nested:
  a: null
nested: twice
---
Body"""
    for line_end in ("\n", "\r\n", "\r"):
        note = markdown.render(text.replace("\n", line_end), SOURCE)
        assert [(key, re.sub("<a .*?>", "<a>", value)) for key, value in note.properties] == [
            ("", "# why"),
            ("Due Date", "2026-01-02 # or so"),
            ("related", "<a>Ada</a>"),
            ("Tags", "a, #b"),
            ("See", "<a>her</a>, &lt;b&gt;"),
            ("nested", "a: null"),
            ("nested", "twice"),
        ]
        assert note.body == "<p>Body</p>\n"


class Page(HTMLParser):
    """What a reader gets of a note: its `text`, and the `hints` that pointing at a link or an image gives."""

    TAGS = (
        "p br hr h1 h2 h3 h4 h5 h6 a img em strong s mark sup span div code pre blockquote ul ol li table thead tbody"
    )

    def __init__(self, note):
        super().__init__()
        self.text, self.hints = " ".join(key for key, _ in note.properties), ""
        self.feed(" ".join([*(value for _, value in note.properties), note.body]))
        self.close()

    def handle_data(self, data):
        self.text += data

    def handle_starttag(self, tag, attrs):
        assert tag in [*self.TAGS.split(), "tr", "th", "td"]
        for name, value in attrs:
            assert name in ("href", "src", "alt", "title", "rel", "class", "id", "start", "value", "width", "height")
            if name in ("href", "src"):
                assert re.match(r"/(files|raw|wiki):|#|https?://|mailto:|$", value)
            if name in ("title", "alt"):
                self.hints += f" {unquote(value)}"


# Each W becomes a word of its own, which must be in the text. An H may be a hint instead.
WHOLE_LINES = ["---", "---", "...", "", "", "```W W", "```", "|--|--|", "| W | W |", "| W | W | W |", "===", "$$"]
WHOLE_LINES += [
    '[W]: W "W"',
    "[same]: W",
    "[^same]: W",
    "[^W]:",
    "W: [[W]]",
    "W: [W, 'W'] # W",
    "W: {W: W}",
    "<!-- W -->",
]
STARTS = [
    "",
    "",
    "",
    "# ",
    "- ",
    "- [x] ",
    "3. ",
    "> ",
    "> > ",
    "> [!W] ",
    "> [!W]- ",
    "    ",
    "  ",
    "\t",
    "[^W]: ",
    "W: ",
]
PIECES = ["W", "W", "*W*", "==W==", "~~W~~", "`W`", "$W$", "%%W%%", "#W", "^[W]", "[^W]", "[^same]", "[W][same]", "<W>"]
PIECES += ["[[W]]", "[[H#H|W]]", "[[W| ]]", "![[W|W]]", "![[H.png|H|9]]", "[W](H)", '[W](https://H "W")', "[](W)"]
PIECES += ["[W](app://W)", '![W](H "W")', "https://W/W", "<https://W>", "<script>W</script>", "[W](javascript:W)"]
SIGNS = ["[", "]", "[[", "]]", "(", ")", "|", "==", "*", "`", "$", "\\", "!", '"', "<", "&"]


def test_no_word_of_a_note_is_missing_from_its_page():
    chance, numbers = random.Random(21), itertools.count()
    for _ in range(examples(1500)):
        # Stray signs can turn any word into an address or the label of an image.
        has_signs = chance.random() < 0.5
        pieces = PIECES + SIGNS if has_signs else PIECES
        rows = chance.choice([[], ["---"], ["---", "W: W"], ["| W | W |", "|--|--|"]])
        for _ in range(chance.randint(1, 8)):
            line = " ".join(chance.choices(pieces, k=chance.randint(1, 3)))
            rows.append(chance.choice(STARTS) + line if chance.random() < 0.6 else chance.choice(WHOLE_LINES))
        text = re.sub("[WH]", lambda found: f"{found[0].lower()}{next(numbers)}x", "\n".join(rows))
        page = Page(markdown.render(text, SOURCE))
        for word in re.findall(r"[wh]\d+x", text):
            may_be_a_hint = has_signs or word.startswith("h")
            assert word in page.text or (may_be_a_hint and word in page.hints), (word, text)
