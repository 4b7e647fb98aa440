"""A store of each format that there has been must open whole, and go on working."""

import shutil
from pathlib import Path

import pytest

from agentshelf.storage import tokens
from agentshelf.storage.schema import formats
from tests.rig import PNG
from tests.store.formats.make import CONFIG, PLAN, TOKEN, WIDE

VERSION_OF_THE_PLAN = {1: "51c55d2fb029", 2: "4b402cc4727b"}


@pytest.mark.both_stores
@pytest.mark.parametrize("number", range(1, formats.FORMAT + 1))
async def test_a_kept_store_opens_whole(shelf, number):
    kept = Path(__file__).with_name("formats") / f"{number}.db"
    if shelf.url:
        shelf.url = shelf.cluster.new_database()
        shelf.cluster.sql(kept.with_suffix(".sql").read_text("utf-8"), shelf.url)
    else:
        shelf.store.parent.mkdir()
        shutil.copy(kept, shelf.store)
    shelf.configure(CONFIG)
    ann, bob = await shelf.agent("ann"), await shelf.agent("bob")

    assert shelf.run("check").out.endswith("Sound: 3 files and 79 revisions.\n")
    assert await tokens.agent_of((await shelf.view()).store.database, tokens.hash_of(TOKEN)) == "bob"
    assert await shelf.bytes_of("Notes/森.txt") == WIDE
    assert await ann.lines(PLAN, change=3) == ["MONDAY", "tuesday", "wednesday", "junk"]
    history = await ann.history(PLAN)
    assert history.column(2) == ["ann", "ann", "bob", "ann"]
    assert history.rows[-1].endswith("最初の案")
    for count in range(1, 71):
        assert await bob.lines("log.md", change=8 + count) == [f"line number {n}" for n in range(count)]

    written = await ann.write(PLAN, "MONDAY\ntuesday\nwednesday\nthursday\n", version=VERSION_OF_THE_PLAN[number])
    assert written["change"] == 79
    for change in (2, 8):
        await ann.ok("undo_change", change=change)
    assert await bob.lines(PLAN) == ["monday", "tuesday", "wednesday", "thursday"]
    assert await shelf.bytes_of("logo.png") == PNG
    shelf.run("check")
