"""What cannot be shown is said, and not just left out."""

from agentshelf.context import briefing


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
    second = await briefing.brief(view, None, start.told, None)
    assert second.text == "# From your workspace\n\nMEMORY.md is no longer there.\n"
    assert (await briefing.brief(view, None, second.told, None)).text == ""
