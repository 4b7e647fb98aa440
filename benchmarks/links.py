"""Move linked files with `links`, in real Markdown books and among 10,000 made-up notes.

    .venv/bin/python benchmarks/links.py books FOLDER
    .venv/bin/python benchmarks/links.py speed

`books` works on a copy of FOLDER, as a real folder. It fails if a link that worked is broken, if any byte changes that
is not in the address of a link, or if undoing does not give the folder back. Links are found by markdown-it and
Python's HTML parser, and followed on the disk, so none of agentshelf's own rules take part in the check.
"""

import asyncio
import difflib
import os
import random
import re
import shutil
import sys
import tempfile
import time
from collections import Counter
from functools import cache
from html.parser import HTMLParser
from pathlib import Path
from statistics import median
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

from agentshelf import open_workspace
from agentshelf.config import load_config
from agentshelf.shelf import open_configured

MOVES = 50
NOTES = 10_000
PARSER = MarkdownIt("commonmark", {"inline_definitions": True}).enable("table")


class Addresses(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.found = []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        if tag in ("a", "img"):
            self.found += [value for name, value in attributes if name in ("href", "src") and value]


@cache
def parsed(data):
    """The addresses in a note, and its page without them. Definitions count, whether or not they are used."""
    text = data.decode()
    tokens = PARSER.parse(text, {})
    definitions = [token.meta["url"] for token in tokens if token.type == "definition"]
    page = PARSER.renderer.render([token for token in tokens if token.type != "definition"], PARSER.options, {})
    return Addresses(page).found + definitions, re.sub(r'(href|src)="[^"#]*', "", page)


def targets(top, path, data):
    """What each link of a note leads to on the disk, or None."""
    found = []
    for address in parsed(data)[0]:
        parts = urlsplit(address)
        target = os.path.normpath(os.path.join(os.path.dirname(path), unquote(parts.path)))
        is_local = parts.path and not parts.scheme and not parts.netloc and not target.startswith(("/", ".."))
        found.append(Path(target).as_posix() if is_local and (top / target).exists() else None)
    return found


def snapshot(top):
    return {file.relative_to(top).as_posix(): file.read_bytes() for file in top.rglob("*") if file.is_file()}


def links_of(top, files):
    return {path: targets(top, path, data) for path, data in files.items() if path.endswith(".md")}


def after(moves, path):
    for old, new in moves:
        if f"{path}/".startswith(f"{old}/"):
            path = new + path[len(old) :]
    return path


def choose_moves(links):
    """Notes that others link to, each to another name and depth. Then the folder that most links lead into."""
    chance = random.Random(1)
    pairs = [(path, target) for path, found in sorted(links.items()) for target in found if target and target != path]
    linked = sorted({target for _, target in pairs if target.endswith(".md")})
    moves = []
    for number, path in enumerate(chance.sample(linked, MOVES)):
        folder = chance.choice(["", "moved/", "moved here/été (old)/", f"{os.path.dirname(path)}/deeper/".lstrip("/")])
        moves.append((path, f"{folder}{number} {os.path.basename(path)}"))
    inward = Counter(os.path.dirname(target) for path, target in pairs if not path.startswith(os.path.dirname(target)))
    return [*moves, (inward.most_common(1)[0][0], "far/away/a folder")]


def check_only_addresses_differ(path, old, new):
    assert path.endswith(".md"), f"{path} is no note, and has changed"
    assert parsed(old)[1] == parsed(new)[1], f"{path} reads differently"
    addresses = {unquote(address) for address in parsed(old)[0]}
    old_words, new_words = (re.split(r"""([\s<>"]|\]\(|\]:)""", data.decode()) for data in (old, new))
    assert len(old_words) == len(new_words), "".join(difflib.unified_diff(old_words, new_words))
    for old_word, new_word in zip(old_words, new_words, strict=True):
        assert old_word == new_word or unquote(old_word).startswith(tuple(addresses)), (path, old_word, new_word)


async def books(source, scratch):
    top = scratch / "books"
    shutil.copytree(source, top, ignore_dangling_symlinks=True, ignore=shutil.ignore_patterns(".git*"))
    files = snapshot(top)
    links = links_of(top, files)
    moves = choose_moves(links)
    config = {"workspace": {"folder": str(top)}}
    async with open_workspace(store=scratch / "shelf.db", config=config) as workspace:
        results = [await workspace.move_file(old, new, links=True) for old, new in moves]
        moved_files = snapshot(top)
        moved_links = links_of(top, moved_files)
        assert moved_files.keys() == {after(moves, path) for path in files}
        worked = mended_files = in_short_form = 0
        for path, old_targets in links.items():
            new_path = after(moves, path)
            both = zip(
                old_targets,
                moved_links[new_path],
                parsed(files[path])[0],
                parsed(moved_files[new_path])[0],
                strict=True,
            )
            for old, new, old_address, new_address in both:
                if old:
                    assert new == after(moves, old), f"{new_path}: the link to {old} leads to {new}"
                    worked += 1
                elif old_address != new_address:
                    print(f"  In short form: {path}: {old_address} is now {new_address}")
                    in_short_form += 1
        for path, data in files.items():
            if moved_files[after(moves, path)] != data:
                check_only_addresses_differ(path, data, moved_files[after(moves, path)])
                mended_files += 1
        for result in reversed(results):
            await workspace.undo_change(result.change)
    assert snapshot(top) == files, "undoing did not give the folder back"
    print(f"{len(files):,} files, {len(links):,} of them Markdown. {MOVES} notes moved, and {results[-1].moved} files")
    print(f"of {moves[-1][0]}. All {worked:,} links that worked still do. {mended_files} notes have new addresses.")
    print(f"{in_short_form} links changed that only a short form finds. Undoing gave every byte back.")


async def speed(scratch):
    chance = random.Random(1)
    words = [f"w{chance.randrange(10**6):x}" for _ in range(5000)]
    for number in range(NOTES):
        others = [chance.randrange(NOTES) for _ in range(5)]
        lines = [f"{' '.join(chance.choices(words, k=50))} `code` [[Note {other}]]\n" for other in others]
        lines.append(f"[next](../f{(number + 1) % 100}/Note%20{(number + 1) % NOTES}.md)\n")
        if number % 100 == 0:
            lines.append("[[Hub]]\n")
        file = scratch / "notes" / f"f{number % 100}" / f"Note {number}.md"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("\n".join(lines), "utf-8")
    (scratch / "notes" / "Hub.md").write_text("# Hub\n", "utf-8")
    cases = {
        "A note with about 6 links to it": [(f"f{n}/Note {n}.md", f"moved/Other {n}.md") for n in range(1, 6)],
        "A note with 100 links to it": [("Hub.md", "a/Hub 1.md"), ("a/Hub 1.md", "Hub 2.md"), ("Hub 2.md", "Hub 3.md")],
        "A folder of 100 notes": [(f"f{n}", f"deep/g{n}") for n in (20, 40, 60)],
    }
    # A move with links does not use the index, and building that would be timed with it.
    async with open_configured(load_config(None, {}), str(scratch / "shelf.db"), index_when_idle=False) as shelf:
        await shelf.import_files(scratch / "notes")
        workspace = shelf.workspace()
        for name, moves in cases.items():
            wall, processor = [], []
            for old, new in moves:
                start, start_processor = time.perf_counter(), time.process_time()
                result = await workspace.move_file(old, new, links=True)
                wall.append(time.perf_counter() - start)
                processor.append(time.process_time() - start_processor)
                assert result.notes[0].startswith("Mended"), result
            print(f"{name}: {median(wall):.2f} s, and {median(processor):.2f} s of the processor")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        if sys.argv[1:] == ["speed"]:
            asyncio.run(speed(Path(folder)))
        elif len(sys.argv) == 3 and sys.argv[1] == "books":
            asyncio.run(books(sys.argv[2], Path(folder)))
        else:
            sys.exit(__doc__)
