"""Mount a folder of real text, and time its tools beside ripgrep and the npm filesystem server.

    .venv/bin/python benchmarks/folders.py FOLDER

It needs `rg` and `npm`, and installs the npm server in a temporary folder. It fails if a search differs from ripgrep's.
"""

import asyncio
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from mcp import Client, StdioServerParameters
from real_files import compare_searches, serving

PEER = "@modelcontextprotocol/server-filesystem"
GLOB = "**/*zswap*"


def mounting(scratch, folder):
    config = scratch / f"{folder.name}.yaml"
    config.write_text(f"store: shelf.db\nworkspace: {{folder: '{folder}', mode: read}}", encoding="utf-8")
    return "--config", config


async def compare_globs(call, scratch, folder):
    subprocess.run(["npm", "install", "--silent", "--prefix", scratch, f"{PEER}@2026.8.31"], check=True)
    peer = StdioServerParameters(
        command="node", args=[str(scratch / "node_modules" / PEER / "dist/index.js"), str(folder)]
    )
    ours, theirs = [], []
    async with Client(peer, mode="legacy") as client:
        for _ in range(9):
            _, rows, took = await call("list_files", pattern=GLOB)
            ours.append(took)
            start = time.perf_counter()
            found = await client.call_tool("search_files", {"path": str(folder), "pattern": GLOB})
            theirs.append((time.perf_counter() - start) * 1000)
            assert {str(folder / row.split("\t")[0]) for row in rows} == set(found.content[0].text.splitlines())
    print(f"\n{GLOB}: {median(ours):.0f} ms, against {median(theirs):.0f} ms: {median(ours) / median(theirs):.2f}")


async def start_up(options):
    start = time.perf_counter()
    async with serving(*options):
        return (time.perf_counter() - start) * 1000


async def main(folder):
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        async with serving(*mounting(scratch, folder)) as call:
            await compare_searches(call, folder)
            await compare_globs(call, scratch, folder)
        (empty := scratch / "empty").mkdir()
        times = [[await start_up(mounting(scratch, each)) for each in (folder, empty)] for _ in range(7)]
        print(
            "Start-up, ms: {:.0f} with this folder, {:.0f} with an empty one".format(
                *map(median, zip(*times, strict=True))
            )
        )


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]).resolve()))
