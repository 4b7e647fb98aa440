"""Import a folder of real text, use it over MCP beside ripgrep, and export it again.

    .venv/bin/python benchmarks/real_files.py FOLDER

It fails if a search differs from ripgrep's, or an exported byte from the folder's. docs/internals/performance.md says
where to get the files that the figures there were measured on.
"""

import asyncio
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path
from statistics import median

from mcp import Client, StdioServerParameters, stdio_client

COMMAND = [sys.executable, "-m", "agentshelf"]
SEARCHES = [
    ("zswap", {}),
    ("spin_lock_irqsave|mutex_trylock", {}),
    (r"^\s*#include <linux/[a-z]+\.h>$", {}),
    ("memory barrier", {"ignore_case": True}),
    (r"0x[0-9a-f]{16}\b", {}),
    ("rcu_read_lock()", {"literal": True}),
    ("内存管理", {}),
    (r"\p{Hangul}{9}", {}),
    (r"[a-z]{3}[0-9]{5}[a-z]{3}", {}),
    (r"^\s+TODO.*[^.]$", {}),
]


def timed(work, *arguments, **more):
    start = time.perf_counter()
    return work(*arguments, **more), (time.perf_counter() - start) * 1000


def ripgrep(folder, pattern, more):
    flags = [flag for option, flag in (("ignore_case", "-i"), ("literal", "-F")) if option in more]
    command = ["rg", "--no-config", "--hidden", "--crlf", "--null", "-n", *flags, "-e", pattern, "."]
    done, took = timed(subprocess.run, command, cwd=folder, capture_output=True)
    return [row[2:].rstrip("\r").replace("\0", ":") for row in done.stdout.decode().split("\n") if row], took


@asynccontextmanager
async def serving(*options):
    """A function that calls a tool, and returns the answer's JSON, its rows and the milliseconds that it took."""
    server = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "serve", *map(str, options)])
    with open(os.devnull, "w") as log:
        async with Client(stdio_client(server, errlog=log)) as client:

            async def call(tool, **arguments):
                start = time.perf_counter()
                result = await client.call_tool(tool, arguments)
                took = (time.perf_counter() - start) * 1000
                head, *rows = result.content[0].text.split("\n")
                assert not result.is_error, head
                return json.loads(head), rows, took

            yield call


async def all_pages(call, tool, **arguments):
    rows, offset = [], 1
    while offset:
        head, page, _ = await call(tool, offset=offset, **arguments)
        rows, offset = rows + page, head.get("next_offset")
    return rows


async def compare_searches(call, folder):
    print("\n| Search | Lines | First page, ms | ripgrep, ms | Ratio |\n|---|---|---|---|---|")
    for pattern, more in SEARCHES:
        ours, (theirs, _) = (
            await all_pages(call, "search_files", pattern=pattern, **more),
            ripgrep(folder, pattern, more),
        )
        assert len(ours) == len(theirs) > 0, (pattern, len(ours), len(theirs))
        wanted = {tuple(row.split(":")[:2]): row.split(":", 2)[2] for row in theirs}
        for path, number, text in (row.split(":", 2) for row in ours):
            whole = wanted.pop((path, number))
            assert text == whole or (len(whole) > 400 and text.strip("…") in whole), (path, number)
        times = [
            ((await call("search_files", pattern=pattern, **more))[2], ripgrep(folder, pattern, more)[1])
            for _ in range(9)
        ]
        us, them = map(median, zip(*times, strict=True))
        shown = pattern.replace("|", "\\|")
        print(f"| `{shown}` {' '.join(more)} | {len(ours)} | {us:.0f} | {them:.0f} | {us / them:.1f} |")


async def use(folder, options, count):
    async with serving(*options) as call:
        listed = [row.split("\t")[0] for row in await all_pages(call, "list_files")]
        assert len(set(listed)) == count
        await compare_searches(call, folder)
        times = {"read_file": [], "write_file": [], "edit_file": [], "list_files": []}
        for path in [path for path in listed if path.endswith(".rst")][::10]:
            head, rows, took = await call("read_file", path=path)
            text = (folder / path).read_bytes().decode("utf-8-sig")
            assert [row.split("\t", 1)[1] for row in rows] == text.split("\n")[: len(rows)]
            times["read_file"].append(took)
            if text.endswith("\n") and "next_offset" not in head:
                times["write_file"].append((await call("write_file", path=path, content="<mark>", append=True))[2])
                times["edit_file"].append((await call("edit_file", path=path, old="<mark>", new=""))[2])
        times["list_files"] = [(await call("list_files", pattern="**/*zswap*"))[2] for _ in range(20)]
        print("\np50, ms: " + ", ".join(f"{tool} {median(took):.1f}" for tool, took in times.items()))


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def main(folder):
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "config.yaml").write_text("store: shelf.db")
        options = ["--config", Path(scratch, "config.yaml")]
        _, took = timed(subprocess.run, [*COMMAND, "import", folder, *options], check=True)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        print(f"Import: {took / 1000:.1f} s, {peak:.0f} MiB at the peak")
        files = contents(folder)
        asyncio.run(use(folder, options, len(files)))
        subprocess.run([*COMMAND, "export", Path(scratch, "out"), *options], check=True)
        assert contents(Path(scratch, "out")) == files
        subprocess.run([*COMMAND, "check", *options], check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
