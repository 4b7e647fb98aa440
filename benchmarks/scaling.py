"""How costs grow with the number of files. `peers.py` runs this."""

import asyncio
import math
import shutil
from contextlib import ExitStack
from statistics import median

from wire import race

from agentshelf.config.settings import Limits
from agentshelf.storage.store import open_store

SIZES = (1_000, 10_000, 100_000)
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#56b4e9", "#e69f00")
RARE = "quokkaword"


def build_indexes(store):
    """As a server does when it is idle, but without its pauses."""

    async def build():
        async with open_store(str(store), Limits()) as opened:
            for kind in ("trigrams", "words"):
                assert await opened.indexer.index_changes(kind, "agents/default", math.inf)

    asyncio.run(build())


def fill(bench, count):
    """A store of the first 1 KB of the real files, over and over. Five of them hold the rare word."""
    texts = [file.read_bytes()[:1024].decode(errors="ignore") for file in sorted(bench.files.rglob("*.rst"))]
    folder = bench.scratch / "fill"
    for number in range(count):
        file = folder / path_of(number)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(texts[number % len(texts)] + f"\n{RARE}\n" * (number % (count // 5) == 0), encoding="utf-8")
    bench.load(f"{count}.db", folder)
    shutil.rmtree(folder)


def path_of(number):
    return f"{number % 100}/{number}.md"


def measure(bench):
    """For each cost, its value at each size."""
    for count in SIZES:
        fill(bench, count)
    starts = []
    for _ in range(5):
        starts.append([])
        for count in SIZES:
            with bench.shelf(f"{count}.db") as server:
                starts[-1].append(server.start_ms)
    calls = {
        "Read, ms": lambda s, n, count: s.call("read_file", path=path_of(n * 7919 % count)),
        "First page of a listing, ms": lambda s, n, count: s.call("list_files"),
        "Rare word, ms": lambda s, n, count: s.call("search_files", pattern=RARE),
        "Write, ms": lambda s, n, count: s.call("write_file", path=f"new/{n}.md", content="A note.\n" * 500),
    }
    with ExitStack() as stack:
        running = [(stack.enter_context(bench.shelf(f"{count}.db")), count) for count in SIZES]
        costs = {
            name: race(200, *(lambda n, s=s, count=count, call=call: call(s, n, count) for s, count in running))
            for name, call in calls.items()
        }
        costs["Start-up, ms"] = list(map(median, zip(*starts, strict=True)))
        costs["Memory, MiB"] = [server.memory_mib() for server, _ in running]
    return costs


def plot(costs):
    """Each cost as a multiple of its own at the smallest size."""
    top = max(2, math.ceil(max(value / values[0] for values in costs.values() for value in values)))

    def y(ratio):
        return round(270 - 230 * ratio / top, 1)

    parts = [
        '<rect width="680" height="320" fill="white"/>',
        '<text x="20" y="22">Cost, as a multiple of that at 1,000 files</text>',
    ]
    for tick in range(top + 1):
        parts.append(
            f'<path d="M60 {y(tick)}H440" stroke="#ddd"/><text x="52" y="{y(tick) + 4}" text-anchor="end">{tick}</text>'
        )
    for index, count in enumerate(SIZES):
        parts.append(f'<text x="{60 + 190 * index}" y="292" text-anchor="middle">{count:,} files</text>')
    for index, ((name, values), colour) in enumerate(zip(costs.items(), COLOURS, strict=True)):
        points = " ".join(f"{60 + 190 * step},{y(value / values[0])}" for step, value in enumerate(values))
        parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2.5"/>')
        parts.append(f'<path d="M470 {56 + 24 * index}h20" stroke="{colour}" stroke-width="3"/>')
        parts.append(f'<text x="498" y="{60 + 24 * index}">{name.rpartition(",")[0]}</text>')
    opening = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 680 320" font-family="sans-serif" font-size="13">'
    return "\n".join([opening, *parts, "</svg>\n"])


def report(bench, picture):
    costs = measure(bench)
    print(f"\n| Files | {' | '.join(f'{count:,}' for count in SIZES)} | Last over middle |\n|---|---|---|---|---|")
    for name, values in costs.items():
        print(f"| {name} | {' | '.join(f'{value:,.2f}' for value in values)} | {values[-1] / values[-2]:.2f} |")
    picture.write_text(plot(costs), encoding="utf-8")
