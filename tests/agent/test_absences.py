"""What cannot be shown is said, and not just left out."""

import re
from unittest import mock

from agentshelf.context import block, briefing, gptme, inventory
from agentshelf.storage.trees.folder.tree import FolderTree


async def test_a_journal_day_and_a_task_that_are_too_large_are_named(shelf):
    files = {"journal/2026-01-01.md": "older", "journal/2026-01-02.md": "x" * 2000, "journal/2026-01-03.md": ""}
    shelf.folder("own", files | {"tasks/big.md": "x" * 2000})
    shelf.configure("workspace: {folder: own}\nlimits: {file_bytes: 1000}")
    block = await (await shelf.agent()).context()
    assert all(text in block for text in ("older", "2026-01-02.md is over 1,000 bytes", "tasks/big.md was passed over"))


async def test_a_conversation_is_told_once_that_a_context_file_has_gone(shelf, ann):
    await ann.write("MEMORY.md")
    view = await shelf.view()
    start = await briefing.brief(view, None, None, None)
    await ann.ok("delete_file", path="MEMORY.md")
    # A hook that missed the start cannot know that there ever was such a file.
    assert (await briefing.brief(view, None, [], None)).text == ""
    second = await briefing.brief(view, None, start.told, None)
    assert second.text == "# From your workspace\n\nMEMORY.md is no longer there.\n"
    assert (await briefing.brief(view, None, second.told, None)).text == ""


async def test_what_each_cap_leaves_out_is_counted_in_the_block_and_in_its_shares(shelf, own):
    shelf.configure(f"{own}policy: {{deny: ['read_file(**/*secret*)']}}")
    files = {f"tasks/{n}.md": "---\nstate: active\npriority: odd\n---\n" for n in range(78)}
    files |= {f"lessons/{n}.md": "---\nmatch: {keywords: tea}\n---\nWarm it.\n" for n in range(8)}
    files |= {f"journal/2026-01-0{n}.md": "x\n" for n in range(1, 7)} | {f"n{n}.md": "x\n" for n in range(110)}
    files |= {"secret.md": "x", "tasks/secret.md": "x", "journal/2025-01-01-secret.md": "x"}
    shelf.run("import", shelf.folder("in", files), "--agent", "ann")
    built = await block.build(await shelf.view(), topic="tea")
    assert {share.name: [*map(str, share.left_out)] for share in built.shares if share.left_out} == {
        "Journal": ["4 earlier days"],
        "Tasks": ["48 tasks", "73 faults"],
        "Active tasks": ["73 active tasks"],
        "Notes": ["70 notes"],
        "Names and mounts": ["13 names"],
        "Lessons": ["3 lessons"],
    }
    assert re.findall(r"- … and (.*) more", built.text) == ["48", "73", "70", "13"]
    assert all(text in built.text for text in ("4 earlier days", "73 more active tasks", "3 more lessons"))
    assert f"and {78 + 8 + 6 + 110 - 3} more" in built.text


async def test_what_the_budget_leaves_out_is_counted_too(shelf):
    shelf.configure("context: {files: ['projects/*/now.md'], max_bytes: 3000}")
    lines = [f"line {n}" for n in range(9000)]
    files = {f"projects/p{n}/{name}.md": "x\n" for n in range(90) for name in ("a", "now")}
    files["journal/2026-01-01.md"] = "\n".join(f"day {line}" for line in lines)
    files["lessons/a.md"] = "\n".join(["---\nmatch: {keywords: tea}\n---", *(f"lesson {line}" for line in lines)])
    shelf.run("import", shelf.folder("in", files), "--agent", "ann")
    text = (await block.build(await shelf.view(), topic="tea")).text

    def number(pattern):
        return int(re.search(pattern, text)[1].replace(",", ""))

    assert number(r"no room for the rest: (\d+) files\.") + text.count("<file ") == 90
    assert number(r"\[(\S+) earlier lines left out") + text.count("day line") == 9000
    assert number(r"\[(\S+) more lines left out") + text.count("lesson line") == 9000
    assert number(r"(?s)## Projects.*?and (\d+) more") + len(re.findall(r"(?m)^- p\d+$", text)) == 90


async def test_a_real_folder_that_is_too_large_to_count_says_so(shelf, monkeypatch):
    monkeypatch.setattr(inventory, "MOST_OF_A_REAL_FOLDER", 45)
    shelf.folder("own", {f"a/{n}.md": "" for n in range(50)})
    shelf.configure("workspace: {folder: own}")
    assert "- … and at least 5 more" in (await block.build(await shelf.view())).text
    shelf.folder("own", {f"journal/2020-01-{day}.md": "x" for day in range(10, 30)})
    monkeypatch.setattr(inventory, "MOST_OF_A_REAL_FOLDER", 53)
    assert "journal/ also has at least 3 earlier days." in (await block.build(await shelf.view())).text


async def test_a_write_looks_no_further_than_its_notes_need(shelf, monkeypatch):
    monkeypatch.setattr(block, "_MOST_ON_DISK_AFTER_WRITE", 3)
    shelf.folder("own", {f"a/{n}.md": "" for n in range(9)} | {"MEMORY.md": "a line\n" * 3000, "gptme.toml": "["})
    shelf.configure("workspace: {folder: own}\ncontext: [MEMORY.md]")
    view = await shelf.view()
    read, names = mock.AsyncMock(wraps=gptme.read), mock.AsyncMock(wraps=FolderTree.names)
    monkeypatch.setattr(gptme, "read", read)
    monkeypatch.setattr(FolderTree, "names", lambda tree, most, _: names(tree, most, None))
    assert await block.notes_after_write(view, "a/1.md") == ()
    read.assert_not_called()
    assert "not valid TOML" in (await block.notes_after_write(view, "gptme.toml"))[0]
    assert "over its share" in (await block.notes_after_write(view, "MEMORY.md"))[0]
    names.assert_called_once_with(mock.ANY, 3, None)
