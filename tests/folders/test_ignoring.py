"""What a listing of a real folder leaves out, and how a caller reaches it all the same."""

import json
import os
import shutil
import subprocess

import pytest

from agentshelf import ShelfError, open_shelf, open_workspace
from agentshelf.storage.trees.folder.tracked import Tracked

NOTES = ["a.md", "Archives.md", "plan (conflicted copy 2026-03-01).md", "sub/b.md", "sub/keep.bak", "work/c.md"]
LEFT_OUT = [
    *(".trash/a.md", ".trash/deep/b.md", ".obsidian/x.js", ".stversions/a~1.md", ".sync/Archive/a.md"),
    *(".trash/.DS_Store", "._a.md", "sub/Thumbs.db", "sub/node_modules/m/index.md"),
    *("Archive/2020/a.md", "sub/c.excalidraw.md", "work/old/a.md"),
    *("sub/templates/t.md", "sub/x.BAK", "journal/a.md", "logs/a.md", "secret.md", "cache/a.md"),
]
RULES = {
    ".obsidian/app.json": json.dumps({"userIgnoreFilters": ["archive/", "/\\.excalidraw\\.md$/", "/(?<=bad)/", 7, ""]}),
    "work/.obsidian/app.json": '\ufeff{"userIgnoreFilters": ["old/"]}',
    "sub/.obsidian/app.json": "{broken",
    ".gitignore": "journal/\nlogs/*\nsecret.md\n.gitignore\n",
    "cache/.gitignore": "*\n",
}


def opened(top, **settings):
    return open_workspace(store="memory", config={"workspace": {"shared": {"v": {"folder": str(top), **settings}}}})


def inner(found):
    return sorted({each.path.removeprefix("shared/v/") for each in found})


async def test_what_is_no_note_is_passed_over_unless_it_is_named(scratch):
    top = scratch.folder("v", dict.fromkeys(NOTES + LEFT_OUT, "otter\n") | RULES)
    reached = {
        "**": NOTES,
        ".trash/*": [".trash/a.md"],
        ".TRASH/**": [".trash/a.md", ".trash/deep/b.md"],
        "**/.trash/*.md": [".trash/a.md"],
        "{journal,logs}/*": ["journal/a.md", "logs/a.md"],
        "**/{secret.md,thumbs.db}": ["secret.md", "sub/Thumbs.db"],
        "**/node_modules/**": ["sub/node_modules/m/index.md"],
        "Archive/**": ["Archive/2020/a.md"],
        "cache/*.md": ["cache/a.md"],
        ".stversions/*": [".stversions/a~1.md"],
        "sub/**": ["sub/b.md", "sub/keep.bak"],
        "sub/Templates/*": ["sub/templates/t.md"],
    } | {path: [path] for path in LEFT_OUT}
    async with opened(top, ignore=["Templates/", "*.{bak,tmp}", "!keep.bak"]) as ws:
        for glob, expected in reached.items():
            glob = f"shared/v/{glob}"
            assert inner((await ws.list_files(glob)).entries) == sorted(expected), glob
            assert inner((await ws.search_files("otter", glob=glob)).lines) == sorted(expected), glob
        assert inner((await ws.list_files("shared/v/.trash")).entries) == [".trash/a.md", ".trash/deep/"]
        for glob in ("**/.trash/*.md", "**", "secret.md", "**"):
            found = await ws.recall("otter", glob=f"shared/v/{glob}", limit=50)
            assert inner(found.passages) == sorted(reached[glob])
    async with opened(top, ignore=["!journal", "!.trash"]) as ws:
        assert inner((await ws.list_files("**/a.*")).entries) == [".trash/a.md", "a.md", "journal/a.md"]


async def test_naming_a_folder_keeps_a_rule_that_is_not_about_it(scratch):
    top = scratch.folder("v", {".gitignore": "*\n!*/\n!*.md\n", "src/a.md": "", "src/a.o": ""})
    async with opened(top) as ws:
        assert inner((await ws.list_files("shared/v/src")).entries) == ["src/a.md"]


async def test_ignore_is_a_setting_of_any_real_folder(scratch):
    top = scratch.folder("v", {"a.md": "", "#b.md": "", "drafts/c.md": "", "x/drafts/d.md": ""})
    async with open_shelf(store="memory", config={"workspace": {"ignore": ["./drafts", "#*"]}}) as shelf:
        listing = await shelf.workspace("ann", workspace={"folder": str(top)}).list_files()
        assert inner(listing.entries) == ["a.md", "x/drafts/d.md"]
        for mount in (
            {"tree": "t", "ignore": "a"},
            {"folder": "v", "ignore": "/"},
            {"folder": "v", "ignore": "{1..99}"},
        ):
            with pytest.raises(ShelfError, match="ignore"):
                shelf.workspace("ann", workspace={"shared": {"v": mount}})


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
async def test_gitignore_does_not_hide_what_git_tracks(scratch):
    tracked = ["docs/a.log", "docs/build/deep/é.md", "docs/build/" + "long" * 40, "docs/build/m.md", "other.log"]
    untracked = ["docs/b.log", "docs/build/deep/new.md", "docs/build/x/new.md", "docs/build.log"]
    top = scratch.folder("repo", dict.fromkeys(tracked + untracked, "x\n") | {"docs/.gitignore": "*.log\nbuild/\n.*\n"})

    def git(*words):
        subprocess.run(["git", *words], cwd=top, env=scratch.env, check=True, capture_output=True)

    git("init", "--separate-git-dir", str(scratch.root / "elsewhere"))
    git("add", "--force", *tracked)
    async with opened(top / "docs") as ws:
        # A file that is only to be added has more flags, which takes version 3 of the index.
        steps = [["status"], ["add", "--force", "--intent-to-add", "docs/b.log"], ["update-index", "--index-version=4"]]
        for step in steps:
            git(*step)
            expected = tracked[:-1] if step == ["status"] else [*tracked[:-1], "docs/b.log"]
            assert inner((await ws.list_files()).entries) == sorted(path[5:] for path in expected)
        (scratch.root / "elsewhere/index").write_bytes(b"DIRC\0\0\0\2\xff\xff\xff\xff")
        assert (await ws.list_files()).count == 0
    (top / ".git").unlink()
    git("init", "--object-format=sha256")
    git("add", "--force", *tracked)
    assert [Tracked().has(str(top), name) for name in ("other.log", "docs", "doc")] == [True, True, False]


@pytest.mark.skipif(os.name == "nt", reason="Making a link needs a privilege on Windows")
async def test_a_folder_linked_from_outside_is_named_to_those_who_may_read_there(shelf):
    top = shelf.folder("v", {"a.md": "ferns\n"})
    for name in ("Plants", "Private"):
        (top / name).symlink_to(shelf.folder("elsewhere", {"ferns.md": "ferns\n"}))
    shelf.configure("workspace: {folder: v}\npolicy: {deny: read_file(Private)}")
    ann = await shelf.agent()
    calls = [("list_files", {}), ("list_files", {"pattern": "."}), ("search_files", {"pattern": "ferns"})]
    for tool, arguments in [*calls, ("recall", {"query": "ferns"})]:
        answer = await ann.ok(tool, **arguments)
        assert answer["count"] == 1
        assert "Passed over: Plants/ (a link that leads out of the folder)." in answer.notes


async def test_what_obsidian_excludes_still_takes_part_in_links_and_a_named_folder_in_tags(scratch):
    files = {"a.md": "![[pic.png]]\n", "Old/b.md": "[[a]] #kale\n", "Old/pic.png": "", ".trash/c.md": "[[a]]\n"}
    top = scratch.folder("v", files | {".obsidian/app.json": '{"userIgnoreFilters": ["Old/"]}'})
    async with opened(top) as ws:
        await ws.move_file("shared/v/a.md", "shared/v/z.md", links=True)
        await ws.move_file("shared/v/Old/pic.png", "shared/v/Old/fern.png", links=True)
        assert [(await ws.list_files(glob, tag="kale")).count for glob in ("**", "**/Old/*")] == [0, 1]
    now = [(top / path).read_bytes() for path in ("z.md", "Old/b.md", ".trash/c.md")]
    assert now == [b"![[fern.png]]\n", b"[[z]] #kale\n", b"[[a]]\n"]


async def test_what_git_ignores_takes_part_in_links_only_in_a_vault(scratch):
    ignored = ["vault/private/b.md", "vault/.venv/b.md", "build/b.md"]
    files = {"vault/a.md": "![[pic.png]]", "vault/private/pic.png": "", "vault/.obsidian/app.json": "{}"}
    top = scratch.folder("v", files | dict.fromkeys(ignored, "[[a]]") | {".gitignore": "private/\nbuild/\n.venv\n"})
    async with opened(top) as ws:
        await ws.move_file("shared/v/vault/a.md", "shared/v/vault/z.md", links=True)
        await ws.move_file("shared/v/vault/private/pic.png", "shared/v/vault/private/fern.png", links=True)
        assert inner((await ws.list_files()).entries) == [".gitignore", "vault/z.md"]
    now = [(top / path).read_bytes() for path in ("vault/z.md", *ignored)]
    assert now == [b"![[fern.png]]", b"[[z]]", b"[[a]]", b"[[a]]"]


@pytest.mark.parametrize("rule", ["{}/", "/{}/*"])
async def test_a_journal_tasks_and_lessons_that_git_ignores_reach_the_context_block(scratch, rule):
    files = {
        "journal/2020-01-02.md": "Sowed the kale\n",
        "tasks/net.md": "---\nstate: active\n---\n# Net the beds\n",
        "lessons/slugs.md": "---\nmatch: {keywords: [kale]}\n---\n# Slugs come at night\n",
    }
    top = scratch.folder("v", files | {".gitignore": "\n".join(rule.format(path.split("/")[0]) for path in files)})
    async with open_workspace(store="memory", config={"workspace": {"folder": str(top)}}) as ws:
        block = str(await ws.get_context(topic="kale"))
        assert [entry.path for entry in (await ws.list_files()).entries] == [".gitignore"]
    for text in ("Sowed the kale", "Net the beds", "Slugs come at night"):
        assert text in block
