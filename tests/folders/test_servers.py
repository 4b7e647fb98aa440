"""Several real processes on one real folder."""

import asyncio
import os


async def test_four_servers_lose_and_refuse_none_of_100_edits_and_100_appends_each_in_a_folder(shelf, vault):
    shelf.route = "stdio-handshake"
    agents = [await shelf.agent() for _ in range(4)]
    names = [f"{writer}.{n}" for writer in range(4) for n in range(100)]
    (vault / "n.md").write_bytes("".join(f"<{name}>\n" for name in names).encode())

    async def work(agent, writer):
        changes = []
        for n in range(100):
            edited = await agent.edit("shared/v/n.md", f"<{writer}.{n}>", f"done {writer}.{n}")
            appended = await agent.write("shared/v/log.md", f"{writer}.{n}", append=True)
            changes += [edited["change"], appended["change"]]
        return changes

    changes = await asyncio.gather(*map(work, agents, range(4)))
    assert len(set().union(*changes)) == 800
    assert (vault / "n.md").read_text().splitlines() == [f"done {name}" for name in names]
    assert sorted((vault / "log.md").read_text().splitlines()) == sorted(names)
    assert sorted(os.listdir(vault)) == ["log.md", "n.md"]
