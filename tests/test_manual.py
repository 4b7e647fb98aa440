"""The README and docs/ hang together: each link leads somewhere, and the index names each page."""

import re
from collections import Counter
from functools import cache
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[1]
INDEX = ROOT / "docs" / "README.md"
PAGES = sorted((ROOT / "docs").rglob("*.md"))


@cache
def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def links_of(page):
    """The file and the anchor of each relative link and picture."""
    for token in tokens_of(page):
        for child in token.children or ():
            address = child.attrs.get("href") or child.attrs.get("src")
            if address is None:
                continue
            parts = urlsplit(address)
            if not parts.scheme:
                file = page.parent / unquote(parts.path or page.name)
                yield file.resolve(), unquote(parts.fragment)


def anchors_of(page):
    """The anchors that GitHub gives to the page's headings."""
    seen = Counter()
    for opening, heading in pairwise(tokens_of(page)):
        if opening.type == "heading_open":
            text = "".join(child.content for child in heading.children)
            anchor = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
            seen[anchor] += 1


def test_every_link_leads_somewhere():
    broken = [
        f"{page.relative_to(ROOT)} links to {file}#{anchor}"
        for page in (ROOT / "README.md", *PAGES)
        for file, anchor in links_of(page)
        if not file.exists() or (anchor and anchor not in anchors_of(file))
    ]
    assert not broken, "\n".join(broken)


def test_the_index_names_every_page():
    assert {file for file, _ in links_of(INDEX) if file.is_relative_to(INDEX.parent)} == set(PAGES) - {INDEX}
