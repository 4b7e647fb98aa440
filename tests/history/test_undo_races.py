"""An undo is worked out before it takes the lock. Others may write in between."""

from agentshelf import open_workspace
from agentshelf.operations.undo import changes


async def test_an_append_is_undone_though_its_file_has_just_been_joined_to_a_deleted_one(monkeypatch):
    async with open_workspace(store="memory") as workspace:
        await workspace.write_file("log.md", "one\n")
        deletion = await workspace.delete_file("log.md")
        append = await workspace.write_file("log.md", "two\n", append=True)

        async def after_another_undo(*arguments, **options):
            monkeypatch.undo()
            await workspace.undo_change(deletion.change)
            return await changes.make_change(*arguments, **options)

        monkeypatch.setattr(changes, "make_change", after_another_undo)
        await workspace.undo_change(append.change)
        assert (await workspace.read_text("log.md")).text == "one\n"
