"""A file's history takes room in proportion to what was written, and any revision is a few deltas away."""

import random

import pytest

from agentshelf.operations.check import check
from agentshelf.storage import chains, contents, deltas, erase
from tests.rig import overwrite


def test_the_reverse_of_an_append_is_a_length_which_refuses_a_wrong_base():
    base = random.Random(1).randbytes(100_000)
    for length in (0, 99_000):
        frame = deltas.pack(base[:length], base)
        assert len(frame) == 13
        assert deltas.unpack(frame, base) == base[:length]
    for bad_frame, bad_base in ((frame, b"x" + base[1:]), (frame, base[:50]), (frame, None), (frame[:-1], base)):
        with pytest.raises(deltas.DeltaError):
            deltas.unpack(bad_frame, bad_base)


@pytest.mark.both_stores
async def test_a_growing_file_keeps_one_whole_copy_for_each_level(shelf, monkeypatch):
    monkeypatch.setattr(chains, "CHAIN_LIMIT", 2)
    monkeypatch.setattr(chains, "LEVEL_SIZE", 3)
    view = await shelf.view()
    store, database = view.store, view.store.database
    texts = [b"The log, with a secret.\n"]
    for number in range(80):
        line = random.Random(number).randbytes(200).hex().encode() + b"\n"
        texts.append(texts[-1] + line if number % 2 else line + texts[-1])
    for text in texts:
        await overwrite(view, "log.md", text)

    async def past():
        revisions = [revision async for revision in view.past.of_file(view.access.place("log.md", "read"))]
        return [data async for data in contents.going_back(store, database, revisions)][::-1]

    # Of 26 checkpoints, which is 222 in base 3, the last of each level is whole.
    bases = dict(await database.fetch("SELECT id, base FROM deltas"))
    assert list(bases.values()).count(None) == 3
    depths = {}
    for blob in sorted(bases, reverse=True):
        depths[blob] = depths.get(bases[blob], 0) + 1
    assert max(depths.values()) <= 1 + 2 + 3 * 2

    unpacked, unpack = [], deltas.unpack
    monkeypatch.setattr(deltas, "unpack", lambda frame, base: unpacked.append(1) or unpack(frame, base))
    assert await past() == texts
    assert len(unpacked) == 80

    async with database.transaction(["agents/ann"]) as transaction:
        await erase.erase_text(store, transaction, "secret")
    assert await past() == [text.replace(b"secret", b"[erased]") for text in texts]
    assert (await check(view)).damage == []

    # Damage to the second newest checkpoint takes the two deltas on it, and no more.
    async with database.transaction(["agents/ann"]) as transaction:
        await transaction.execute("UPDATE deltas SET data = ? WHERE id = ?", b"?", sorted(bases)[74])
    assert len([line for line in (await check(view)).damage if "are damaged" in line]) == 3
