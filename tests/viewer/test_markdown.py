import re

import pytest

from agentshelf.viewer import markdown

SOURCE = markdown.Source("shared/team/notes/a.md", "shared/team/", lambda route, path, **more: f"{route}:{path}")


@pytest.mark.parametrize(
    ("target", "address"),
    [
        ("b.md", "/files:shared/team/notes/b.md"),
        ("/b.md#A-Part", "/files:shared/team/b.md#h-a-part"),
        ("../../../../../b.md", "/files:b.md"),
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
