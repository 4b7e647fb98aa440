"""A change to a real folder whose commit may or may not have gone through."""

import pytest

from agentshelf import ShelfError, open_workspace
from agentshelf.storage.postgres import receipts


@pytest.mark.parametrize("went_through", [True, False])
async def test_a_file_that_moves_to_the_disk_is_not_lost(store_url, tmp_path, monkeypatch, went_through):
    config = {"workspace": {"shared": {"disk": {"folder": str(tmp_path)}}}}
    commit = receipts.commit

    async def lose_the_answer(connection):
        is_on_disk = (tmp_path / "a.md").exists()
        if went_through or not is_on_disk:
            await commit(connection)
        if is_on_disk:
            raise receipts.DoubtError("lost")

    async with open_workspace(store=store_url, config=config) as workspace:
        await workspace.write_file("a.md", "kept")
        with monkeypatch.context() as patch:
            patch.setattr(receipts, "commit", lose_the_answer)
            patch.setattr(receipts, "SETTLE_SECONDS", 0)
            with pytest.raises(ShelfError, match="may or may not"):
                await workspace.move_file("a.md", "shared/disk/a.md")
    async with open_workspace(store=store_url, config=config) as workspace:
        assert (await workspace.read_file("shared/disk/a.md")).text == "kept"
        assert (await workspace.list_files()).count == (1 if went_through else 2)
