"""Other programs that write to the same folder."""

import asyncio
import os

import pytest
from inline_snapshot import snapshot

from agentshelf import disk, open_workspace
from tests.folders.conftest import on_disk

NOTE = "shared/v/n.md"


def in_place(file, text):
    with file.open("r+b") as stream:
        stream.write(text.encode())


def by_rename(file, text):
    file.with_name("swap").write_bytes(text.encode())
    file.with_name("swap").replace(file)


def at_the_same_time(file, text):
    before = file.stat()
    in_place(file, text)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


SAVES = pytest.mark.parametrize("save", [in_place, by_rename, at_the_same_time])


@SAVES
async def test_a_save_between_a_read_and_a_write_is_never_overwritten(vault, ann, save):
    version = (await ann.read(NOTE))["version"]
    save(vault / "n.md", "bbb\n")
    assert (await ann.call("write_file", path=NOTE, content="ccc\n", version=version)).masked == snapshot("""\
{"ok":false,"error":{"code":"conflict","message":"shared/v/n.md was changed by outside since that version. Keep the changes in the diff below, and try again with the version given here.","version":"<version>"}}
--- a/shared/v/n.md
+++ b/shared/v/n.md
@@ -1 +1 @@
-aaa
+bbb\
""")
    assert await ann.code("delete_file", path=NOTE, version=version) == "conflict"
    await ann.write(NOTE, "top\naaa\n", version=version, merge=True)
    assert on_disk(vault) == {"n.md": "top\nbbb\n"}


@SAVES
@pytest.mark.parametrize("replacing", [True, False])
async def test_nor_is_a_save_while_the_agents_bytes_are_being_written(vault, ann, monkeypatch, save, replacing):
    saves, write = ["bbb\n"], disk.write_atomically

    def interrupted(file, data, **options):
        while saves:
            save(vault / "n.md", saves.pop())
        write(file, data, **options)

    how = {"version": (await ann.read(NOTE))["version"]} if replacing else {"append": True}
    monkeypatch.setattr(disk, "write_atomically", interrupted)
    assert await ann.code("write_file", path=NOTE, content="ccc\n", **how) == ("conflict" if replacing else None)
    assert on_disk(vault) == {"n.md": "bbb\n" if replacing else "bbb\nccc\n"}
    authors = ["outside", "outside"] if replacing else ["ann", "outside", "outside"]
    assert (await ann.history(NOTE)).column(2) == authors


async def test_touching_a_file_keeps_its_version(vault, ann):
    version = (await ann.read(NOTE))["version"]
    os.utime(vault / "n.md", (1, 1))
    await ann.write(NOTE, "bbb\n", version=version)


async def test_a_persons_bytes_are_recorded_before_they_go_and_a_baseline_is_no_creation(shelf, vault, ann):
    start = await ann.write("own.md")
    await ann.write(NOTE, "agent\n", append=True)
    (vault / "n.md").write_bytes(b"person\n")
    assert (await ann.ok("list_files")).column(3) == ["outside", "ann"]
    await ann.undo(await ann.ok("delete_file", path=NOTE))
    assert on_disk(vault) == {"n.md": "person\n"}
    assert (await ann.history(NOTE)).masked == snapshot("""\
{"ok":true,"count":5,"notes":["Already undone: 5 (by 6)."]}
6	<time>	ann	undo	shared/v/n.md	undo of change 5
5	<time>	ann	delete	shared/v/n.md	
4	<time>	outside	write	shared/v/n.md	
3	<time>	ann	append	shared/v/n.md	
2	<time>	outside	create	shared/v/n.md	\
""")
    assert await ann.code("undo_change", change=2) == "conflict"
    (vault / "n.md").unlink()
    shelf.run("restore", "shared/v", "--at", start["change"])
    assert on_disk(vault) == {"n.md": "aaa\n"}
    shelf.run("check")


async def test_reading_leaves_the_context_as_it_was(shelf, vault):
    shelf.configure("context: shared/v/n.md\nworkspace: {shared: {v: {folder: ./My Vault, description: Garden notes}}}")
    ann = await shelf.agent()
    block = await ann.context()
    await ann.read(NOTE)
    assert await ann.context() == block
    assert block.endswith(f"## shared/v/ (read and write)\nGarden notes\nThe folder {vault.resolve()}\n- n.md\n")


async def test_two_stores_that_mount_one_folder_lose_no_append(shelf, vault):
    async with (
        open_workspace(config=shelf.config, store=shelf.root / "one.db") as one,
        open_workspace(config=shelf.config, store=shelf.root / "two.db") as two,
    ):
        await asyncio.gather(*((one, two)[n % 2].write_file(NOTE, f"{n}\n", append=True) for n in range(60)))
    assert sorted((vault / "n.md").read_text().split()) == sorted(["aaa", *map(str, range(60))])


async def test_forget_reaches_the_disk_for_a_file_and_not_for_a_text(shelf, vault, ann):
    await ann.write(NOTE, "hunter42\n", append=True)
    assert "So do real folders" in shelf.run("forget", "--text", "hunter42", "--yes").err
    assert on_disk(vault) == {"n.md": "aaa\nhunter42\n"}
    shelf.run("forget", NOTE, "--yes")
    assert (on_disk(vault), (await ann.history())["count"]) == ({}, 0)


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot lock a folder")
async def test_nor_do_two_that_mount_a_folder_and_one_inside_it(shelf):
    shelf.folder("outer", {"inner/log": ""})
    for name, folder in (("one", "outer"), ("two", "outer/inner")):
        (shelf.root / f"{name}.yaml").write_text(f"store: {name}.db\nworkspace: {{folder: {folder}}}")
    async with (
        open_workspace(config=shelf.root / "one.yaml") as one,
        open_workspace(config=shelf.root / "two.yaml") as two,
    ):
        calls = [
            ws.write_file(path, "x\n", append=True)
            for _ in range(40)
            for ws, path in ((one, "inner/log"), (two, "log"))
        ]
        await asyncio.gather(*calls)
    assert (shelf.root / "outer/inner/log").read_text() == "x\n" * 80


async def test_restoring_a_folder_spares_what_was_saved_before_that_moment(shelf, vault, ann):
    await ann.read(NOTE)
    (vault / "n.md").write_text("last week's work\n")
    os.utime(vault / "n.md", (1e9, 1e9))
    await asyncio.sleep(0.05)
    moment = (await ann.write("own.md"))["change"]
    await ann.write("shared/v/junk.md")
    shelf.run("restore", "shared/v", "--at", moment)
    assert on_disk(vault) == {"n.md": "last week's work\n"}
