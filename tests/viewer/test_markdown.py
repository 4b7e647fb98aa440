import re

import pytest

from agentshelf.internal import browsing
from agentshelf.viewer import markdown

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
    found = re.search(r'href="(.*?)"', markdown.render(f"[x]({target})", SOURCE))
    assert (found and found[1]) == address


def test_text_that_would_swell_or_take_too_long_is_not_rendered(monkeypatch):
    assert markdown.render(f"[a]: /{'x' * 10_000}\n\n{'[a] ' * 1000}", SOURCE) is None
    monkeypatch.setattr(markdown, "_MOST_SECONDS", -1)
    assert markdown.render("[" * 100, SOURCE) is None


def test_a_badge_keeps_its_link():
    page = markdown.render("[![build](https://example.org/b.svg)](https://example.org/runs)", SOURCE)
    assert re.findall(r'href="(.*?)".*?>(.*?)</a>', page) == [("https://example.org/runs", "Image not loaded: build")]


async def test_the_viewer_follows_links_by_the_rules_of_a_move(shelf):
    await shelf.put({"a/n.md": "", "a/near.md": "", "near.md": "", "b/Far.md": ""})
    workspace = (await shelf.library()).as_owner("ann")
    assert await browsing.link_targets(workspace, "a/n.md", ["near", "far.md", "../b/", "gone.md", "../../out.md"]) == {
        "near": "a/near.md",
        "far.md": "b/Far.md",
        "../b/": "b",
        "gone.md": "a/gone.md",
    }
    assert [await browsing.wiki_target(workspace, "a/n.md", name) for name in ("near", "far")] == [
        "near.md",
        "b/Far.md",
    ]
