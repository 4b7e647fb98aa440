"""Keep a store of the newest format, for `test_formats.py`. Run it once for each format, and never change its files.

.venv/bin/python -m tests.store.formats.make
"""

import asyncio
import re
import subprocess
import tempfile
from pathlib import Path
from unittest.mock import patch

from agentshelf.storage import tokens
from agentshelf.storage.schema import formats
from tests.cluster import Cluster, find_programs
from tests.rig import PNG, Shelf

CONFIG = "workspace: {shared: {team: acme}}"
PLAN = "shared/team/plan.md"
TOKEN = "not-a-secret"
WIDE = "森 in UTF-16\r\n".encode("utf-16")


async def live_a_little(shelf):
    shelf.configure(CONFIG)
    async with shelf.stack:
        ann, bob = await shelf.agent("ann"), await shelf.agent("bob")
        await ann.write(PLAN, "monday\ntuesday\nwednesday\n", reason="最初の案")
        await bob.edit(PLAN, "monday", "MONDAY")
        await ann.undo(await ann.write(PLAN, "junk\n", append=True))
        await shelf.put({"logo.png": PNG, "Wide.txt": WIDE})
        await ann.move("Wide.txt", "Notes/森.txt")
        await ann.ok("delete_file", path="logo.png")
        # More than one chain of deltas.
        for number in range(70):
            await bob.write("log.md", f"line number {number}\n", append=True)
        with patch.object(tokens, "_new_secret", return_value=TOKEN):
            await tokens.create((await shelf.view()).store.database, "bob")


def main():
    file = Path(__file__).with_name(f"{formats.FORMAT}.db")
    with tempfile.TemporaryDirectory() as scratch, Cluster() as cluster:
        shelf, url = Shelf(Path(scratch)), cluster.new_database()
        asyncio.run(live_a_little(shelf))
        shelf.run("backup", file)
        shelf.run("backup", url)
        dump = subprocess.check_output([find_programs() / "pg_dump", "--no-owner", "--rows-per-insert=100", url])
    # Without comments, blank lines and psql's own commands.
    file.with_suffix(".sql").write_bytes(re.sub(rb"(?m)^(--.*|\\.*)?\n", b"", dump))


if __name__ == "__main__":
    main()
