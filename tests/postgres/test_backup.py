from agentshelf.config.settings import Limits
from agentshelf.storage import tables
from agentshelf.storage.store import open_store


async def rows_of(address):
    async with open_store(str(address), Limits()) as store:
        return [(table.name, rows) async for table, rows in tables.all_rows(store.database)]


async def test_a_store_goes_to_a_file_and_back_with_its_history_versions_and_tokens(shelf, team, cluster):
    ann, bob = team
    await shelf.put({"all.bin": bytes(range(256)), "gone.md": "a line to lean on\n"})
    await ann.write("shared/team/森.md", "one\ntwo\nthree\n", reason="最初")
    wrong = await bob.edit("shared/team/森.md", "one", "junk")
    await ann.edit("shared/team/森.md", "three", "THREE")
    version = (await ann.read("shared/team/森.md"))["version"]
    await ann.write("last.md", "its blob has the highest number, and is a delta")
    last = await ann.ok("delete_file", path="last.md")
    shelf.run("token", "create", "ann")

    file, back = shelf.root / "copy.db", cluster.new_database()
    shelf.run("backup", file)
    shelf.run("backup", back, "--store", file)
    assert await rows_of(shelf.url) == await rows_of(file) == await rows_of(back)
    assert "already holds a store" in shelf.run("backup", back, status=1).err

    for shelf.url in (file, back):
        shelf.configure("workspace: {shared: {team: acme}}")
        ann = await shelf.agent()
        written = await ann.write("shared/team/森.md", "junk\ntwo\nTHREE\nfour\n", version=version)
        assert written["change"] == last["change"] + 1
        await ann.undo(wrong)
        await ann.undo(last)
        assert await ann.lines("shared/team/森.md") == ["one", "two", "THREE", "four"]
        await (await shelf.agent("newcomer")).write("a.md")
        shelf.run("check")


async def test_a_backup_has_every_table_and_column_of_both_formats(shelf, cluster, ann):
    listed = {(table.name, column) for table in tables.TABLES for column in table.columns}
    async with open_store("memory", Limits()) as store:
        query = "SELECT t.name, c.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c WHERE t.type = 'table'"
        found = await store.database.fetch(query)
        assert {row for row in found if row[0] not in ("sqlite_sequence", "restart_agentshelf")} == listed
    query = "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = 'public'"
    columns = {tuple(row.split("|")) for row in cluster.sql(query, shelf.url).split()}
    assert {row for row in columns if not row[0].startswith(("index_", "receipts", "agentshelf"))} == listed


async def test_a_copy_is_made_in_pages(shelf, monkeypatch):
    await shelf.put({f"{number}.md": f"{number}" * 30 for number in range(9)})
    whole = await rows_of(shelf.url)
    monkeypatch.setattr(tables, "_PAGE_ROWS", 4)
    monkeypatch.setattr(tables, "_PAGE_BYTES", 50)
    paged = await rows_of(shelf.url)
    assert [len(rows) for name, rows in paged if name in ("files", "contents")] == [4, 4, 1, 2, 2, 2, 2, 1]
    assert [row for _, rows in paged for row in rows] == [row for _, rows in whole for row in rows]
