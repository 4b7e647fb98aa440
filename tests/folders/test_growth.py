"""What work in a real folder costs, counted in the names that are listed. And paths that are very deep."""

import os
import random
import sqlite3
from contextlib import closing

import pytest

from agentshelf import open_shelf
from agentshelf.globs import compile_glob
from agentshelf.operations import missing
from agentshelf.storage.trees.folder import ignore, scan, spellings
from agentshelf.storage.trees.folder.root import Root
from tests.effort import slow

DEEP = "d/" * 500 + "f.md"
long_paths = pytest.mark.skipif(not hasattr(os, "O_PATH"), reason="needs Linux's limit on the length of a path")


@pytest.fixture
def listed(monkeypatch):
    """Every name that `listdir` has given."""
    names, listdir = [], os.listdir

    def counting(folder):
        found = listdir(folder)
        names.extend(found)
        return found

    monkeypatch.setattr(os, "listdir", counting)
    return names


@pytest.mark.parametrize("is_slow_disk", [False, True])
async def test_a_change_to_many_files_lists_each_folder_only_a_few_times(
    scratch, vault, ann, listed, monkeypatch, is_slow_disk
):
    monkeypatch.setattr(spellings, "is_settled", lambda time, now: is_slow_disk)
    # Names with no letters do not show whether the disk ignores letter case.
    count = 60
    scratch.folder("My Vault", {path: path for n in range(count // 2) for path in (f"a/{n}", f"a/{n}_/{n}.md")})
    moved = await ann.move("shared/v/a", "shared/v/b")
    assert (await ann.undo(moved)).code is None
    deleted = await ann.ok("delete_file", path="shared/v/a", recursive=True)
    assert (await ann.undo(deleted)).code is None
    assert len(listed) < 25 * count
    assert len(await ann.paths("shared/v/a/**")) == count


def test_a_folder_is_listed_again_only_once_it_has_changed(tmp_path, listed, monkeypatch):
    monkeypatch.setattr(spellings, "is_settled", lambda time, now: True)
    (tmp_path / "Été").write_bytes(b"")
    root = Root(tmp_path, "", 100, [])
    assert [root.resolve("Été").status.path for _ in range(3)] == ["Été"] * 3
    assert listed == ["Été"]
    # Wine does nothing for a rename that changes only the letter case.
    (tmp_path / "Été").unlink()
    (tmp_path / "été").write_bytes(b"")
    os.utime(tmp_path, (1, 1))
    assert root.resolve("Été").status.path == "été"


def test_a_rule_is_tried_only_on_names_that_hold_its_text(scratch, monkeypatch):
    rules = [f"{rule}{n}" for n in range(40) for rule in ("*.ext", "cache", "/top", "docs/*.o", "[Bb]uild")]
    files = dict.fromkeys([f"docs/{n}.md" for n in range(50)] + ["docs/a.ext7", "docs/a.o7", "Build7/a.md"], "")
    top = scratch.folder("repository", files | {".gitignore": "\n".join(rules)})
    tried, compiled = [], ignore._compiled
    monkeypatch.setattr(ignore, "_compiled", lambda glob, braces: tried.append(glob) or compiled(glob, braces))
    assert len(list(scan.Scan(Root(top.resolve(), "", 2**20, []), "", bool, bool, print))) == 51
    assert set(tried) == {"*.ext7", "docs/*.o7", "[Bb]uild7"}


def test_neither_a_rules_text_nor_a_globs_sketch_rules_out_a_match():
    pick = random.Random(1)
    pieces = ["a", "b", "ab", "*", "**", "?", "[ab]", "[!a]", "[]a]", "[", "]", "/", "/", "{a,b/,}", "%", "_", "é"]
    names = ["a", "b", "ab", "ba", "[", "]", "a]", "[a", "%", "_", "é"]
    keys = [*names, *(f"{a}/{b}" for a in names for b in names), "a/a/a", "a/b/ab", "b/a/b/a"]
    matches = 0
    with closing(sqlite3.connect(":memory:")) as database:
        for _ in range(300):
            pattern = "/".join(filter(None, "".join(pick.choices(pieces, k=pick.randint(1, 4))).split("/"))) or "a"
            glob = compile_glob(pattern)
            for key in filter(glob.matches, keys):
                matches += 1
                patterns = glob.sketch.patterns or ["%"]
                assert any(database.execute("SELECT ? LIKE ?", (f"/{key}", p)).fetchone()[0] for p in patterns), pattern
                assert key.count("/") < (glob.sketch.most_slashes or 9), pattern
            for rule in ignore._parse(pattern, "", braces=False):
                for key in filter(ignore._compiled(rule.glob, False).match, keys):
                    folder, _, name = key.rpartition("/")
                    assert rule.in_name in name, pattern
                    assert rule.in_folder in folder, pattern
    assert matches > 1000


async def test_a_mistyped_path_looks_at_only_so_many_names(scratch, vault, ann, monkeypatch):
    monkeypatch.setattr(missing, "_NAMES_NEARBY", 30)
    monkeypatch.setattr(missing, "_NAMES_ELSEWHERE", 15)
    scratch.folder("My Vault", {f"{a}/{b}.md": "" for a in "abcdefghij" for b in range(10)} | {"j/pond.md": ""})
    await ann.write("garden/roses.md")
    seen, sort_key = [], scan._sort_key
    monkeypatch.setattr(scan, "_sort_key", lambda entry: seen.append(entry) or sort_key(entry))
    assert "Did you mean garden/roses.md?" in (await ann.call("read_file", path="garden/rose.md")).text
    assert len(seen) == 15
    assert "Did you mean shared/v/n.md?" in (await ann.call("read_file", path="v/n.md")).text
    assert "Did you mean shared/v/j/pond.md" in (await ann.call("read_file", path="shared/v/j/pnd.md")).text


@long_paths
async def test_deep_folders_that_another_program_made_break_nothing(scratch, vault, ann):
    too_deep = vault
    for _ in range(1100):
        too_deep /= "e"
        too_deep.mkdir()
    try:
        scratch.folder("My Vault", {DEEP: "aaa\n", DEEP + ".log": "", ".gitignore": "*.log\n"})
        listing = await ann.ok("list_files")
        assert set(listing.column(0)) == {f"shared/v/{path}" for path in (DEEP, "n.md", ".gitignore")}
        assert "Passed over: shared/v/e/e/" in listing.notes
        assert len(await ann.grep("aaa")) == 2
        assert "shared/v/d/" in await ann.context()
        assert await ann.code("delete_file", path="shared/v/e", recursive=True) == "bad_path"
    finally:
        # Deleting it by recursion would fail.
        os.removedirs(too_deep)


@slow
@long_paths
@pytest.mark.parametrize("on_disk", [False, True])
async def test_a_deep_path_can_be_moved_undone_exported_and_imported(tmp_path, on_disk):
    (tmp_path / "own").mkdir()
    config = {"workspace": {"folder": str(tmp_path / "own")}} if on_disk else {}
    async with open_shelf(store="memory", config=config) as shelf:
        workspace = shelf.workspace()
        await workspace.write_file(DEEP, "aaa\n")
        await shelf.undo((await workspace.move_file("d", "e")).change)
        await shelf.undo((await workspace.delete_file("d", recursive=True)).change)
        assert [passage.path for passage in (await workspace.recall("aaa")).passages] == [DEEP]
        for name, git in (("plain", False), ("git", True)):
            await shelf.export_files(tmp_path / name, git=git)
            assert (tmp_path / name / DEEP).read_bytes() == b"aaa\n"
            await shelf.import_files(tmp_path / name, to=name, git=git)
            assert (await workspace.read_file(f"{name}/{DEEP}")).path == f"{name}/{DEEP}"
