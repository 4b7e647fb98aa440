"""Paths on disk, and what reading leaves in history."""

import os

import pytest

from agentshelf.internal.activity import change_counter


async def test_a_path_on_disk_is_answered_with_the_mounted_path(shelf):
    top, own, closed = (shelf.folder(name, {"pond.md": "x\n"}).resolve() for name in ("My notes", "own", "hr"))
    shelf.configure("""
        workspace: {folder: own, shared: {notes: {folder: My notes}, hr: {folder: hr}}}
        policy: {deny: read_file(shared/hr)}
    """)
    ann = await shelf.agent()
    spellings = [str(top / "pond.md"), (top / "pond.md").as_uri(), str(own / ".." / "My notes" / "pond.md")]
    if os.name != "nt":
        (shelf.root / "link").symlink_to(top)
        spellings.append(str(shelf.root / "link" / "pond.md"))
    for path in spellings:
        calls = [
            ("read_file", {"path": path}),
            ("write_file", {"path": path, "content": "x"}),
            ("move_file", {"path": "pond.md", "to": path}),
            ("search_files", {"pattern": "x", "glob": path}),
            ("file_history", {"path": path}),
        ]
        for tool, arguments in calls:
            assert (await ann.call(tool, **arguments)).error["message"].endswith(" Use shared/notes/pond.md.")
    for pattern, advice in [(top / "**" / "*.md", "shared/notes/**/*.md"), (own / "a", "a"), (own, ".")]:
        assert (await ann.call("list_files", pattern=str(pattern))).error["message"].endswith(f" Use {advice}.")
    assert "shared/" not in (await ann.call("read_file", path=str(closed / "pond.md"))).text
    assert "move it to shared/notes/new.md" in (await ann.move("pond.md", "notes/new.md")).notes


@pytest.mark.both_stores
async def test_reading_adds_no_row_to_history(shelf):
    shelf.folder("v", {"a.md": "one\n", "d/b.md": "two\n"})
    shelf.configure("workspace: {shared: {v: {folder: v}}}")
    ann, library = await shelf.agent(), await shelf.library()
    version = (await ann.read("shared/v/a.md"))["version"]
    await ann.ok("read_file", paths=["shared/v/d/b.md"])
    for path in (None, "shared/v", "shared/v/d", "**/*.md", "shared/v/a.md"):
        assert (await ann.history(path)).rows == []
    assert [change for path in (None, "shared/v/a.md", "shared/v") async for change in library.log(path)] == []
    assert (await change_counter(library).count()).total == 0
    await ann.write("shared/v/a.md", "1\n", version=version)
    assert (await ann.history()).column(2) == ["ann"]
    assert (await ann.history("shared/v/a.md")).column(2) == ["ann", "outside"]
    assert (await change_counter(library).count()).total == 1
