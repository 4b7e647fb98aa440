"""Time each page of the viewer on real files with 100,000 changes, and on a store a tenth of that size.

    .venv/bin/python benchmarks/viewer.py FOLDER

It fails if a page takes over twice as long in the larger store.
docs/internals/performance.md says where to get the files.
"""

import asyncio
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

import httpx2

from agentshelf.config import load_config
from agentshelf.search.index.interface import PARTS
from agentshelf.search.index.opening import open_indexer
from agentshelf.storage.commit import CommitStep, Stamp, record_change
from agentshelf.storage.store import open_store

CONFIG = load_config(None, {})
CHANGES, MOST_GROWTH, ROUNDS = 100_000, 2, 21
DAYS, NOTES, TASKS, DELETED, BATCH = 60, 40, 100, 60, 250
TREE = "agents/ann"


def pages(count):
    return {
        "Activity": "/",
        "Activity, half way back": f"/?before={count // 2}",
        "Activity, an author who is rarely seen": "/?by=rare",
        "Activity, one day long ago": f"/?since={DAYS - 10}d&until={DAYS - 11}d",
        "Activity, one file": "/?path=notes/3.md",
        "Activity, a file's bare name": "/?path=3.md",
        "Activity, a busy folder": "/?path=notes",
        "Activity, a folder long untouched": "/?path=tasks",
        "Activity, a workspace": "/?in=ann",
        "Activity, a folder of a workspace": "/?in=ann&path=tasks",
        "Activity, a glob that matches nothing": "/?path=**/*.none",
        "Looking for new changes": "/mark",
        "A change": f"/change?number={count - 1}",
        "A change to 250 files": "/change?number=1",
        "Undo all, of 30 changes": f"/undo-all?by=bob&since={count - 90}",
        "The top folder": "/files",
        "A folder of real files": "/files?path=docs",
        "A Markdown file": "/files?path=notes/3.md",
        "A text file": "/files?path=sample.txt",
        "A past revision": f"/files?path=notes/3.md&change={count // 2}",
        "A file's history": "/history?path=notes/3.md",
        "Who wrote a file that seldom changes": "/authors?path=MEMORY.md",
        "Who wrote a file that often changes": "/authors?path=notes/3.md",
        "The links to a file": "/links?path=notes/3.md",
        "Deleted files": "/deleted",
        "A missing file": "/files?path=notes/none.md",
        "A wiki link to another folder": "/wiki?path=MEMORY.md&name=3",
        "The editor": "/edit?path=notes/3.md",
        "The form for a new file": "/new?path=notes/",
        "The form to move a file": "/move?path=notes/3.md",
        "The form to delete a file": "/delete?path=notes/3.md",
        "Exact search, a rare word": "/search?how=exact&q=quokka",
        "Exact search, a common word": "/search?how=exact&q=driver",
        "Ranked search": "/search?q=how+is+memory+reclaimed+under+pressure",
        "Regular expression with no fixed text": "/search?how=regex&q=[a-z]{9}[0-9]{9}[a-z]{9}",
        "Tasks": "/tasks",
        "Tasks that are blocked": "/tasks?state=blocked",
        "Context": "/context",
        "Context by a hook, with a topic": "/context?client=claude-code&topic=reclaiming+memory",
    }


def changes(files, count):
    """Each change's author, tree and files: an import, tasks, a deletion, and three agents who rewrite their notes."""
    batches = [files[start : start + BATCH] for start in range(0, len(files), BATCH)]
    batches += [
        [(f"tasks/{n}.md", f"---\nstate: todo\nrequires: [{n // 2}0]\n---\n# Task {n}\n".encode())]
        for n in range(TASKS)
    ]
    batches.append([("MEMORY.md", b"# Memory\n\nA quokka, and [[3]].\n"), ("sample.txt", b"A line of text.\n" * 5000)])
    batches += [[(f"drafts/{n}.md", data) for n in range(DELETED)] for data in (b"A draft.\n", None)]
    yield from (("user", TREE, batch) for batch in batches)
    for number in range(len(batches), count):
        agent, path = ("ann", "bob", "cy")[number % 3], f"notes/{number % NOTES}.md"
        data = f"# {path}\n\n{'Some words that stay the same. ' * 30}\n\nLast changed at step {number}.\n".encode()
        yield "rare" if number % (count // 20) == 0 else agent, f"agents/{agent}", [(path, data)]


async def fill(file, files, count):
    now = datetime.now(UTC)
    async with open_store(str(file), CONFIG.limits) as store, open_indexer(store, CONFIG.recall) as indexer:
        trees = [f"agents/{agent}" for agent in ("ann", "bob", "cy")]
        async with store.database.transaction(trees) as transaction:
            versions = {}
            for number, (author, tree, batch) in enumerate(changes(files, count)):
                steps = [
                    CommitStep(tree, path, "delete" if data is None else "write", data, versions.get((tree, path)))
                    for path, data in batch
                ]
                when = now - timedelta(days=DAYS * (1 - number / count))
                await record_change(store, transaction, Stamp(author, "benchmark", f"step {number}", when), steps)
                versions |= {(tree, path): store.version_of(data) for path, data in batch if data is not None}
        for tree in trees:
            for part in PARTS:
                await indexer.index_changes(part, tree, float("inf"))


@contextmanager
def viewer(file):
    (config := file.with_suffix(".yaml")).write_text(f"store: {file.name}\n")
    command = [sys.executable, "-m", "agentshelf", "ui", "--port", "0", "--config", config, "--agent", "ann"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            address = process.stdout.readline().strip()
            with httpx2.Client(base_url=re.sub(r"/\?.*", "", address), trust_env=False, timeout=60) as client:
                client.get(address)
                yield client
        finally:
            process.terminate()


def timed(client, route):
    start = time.perf_counter()
    response = client.get(route)
    assert response.status_code in (200, 303) or "none.md" in route, (route, response.status_code)
    assert 'role="alert">' not in response.text or "none.md" in route, route
    return (time.perf_counter() - start) * 1000


def main(source, scratch):
    found = [file for file in sorted(source.rglob("*")) if file.is_file()]
    files = list(
        {(p := f"docs/{f.relative_to(source).as_posix()}").lower(): (p, f.read_bytes()) for f in found}.values()
    )
    sizes = {CHANGES // 10: files[::10], CHANGES: files}
    missed = []
    with ExitStack() as stack:
        for count, some in sizes.items():
            asyncio.run(fill(scratch / f"{count}.db", some, count))
        clients = {count: stack.enter_context(viewer(scratch / f"{count}.db")) for count in sizes}
        print(f"{'Files':42}" + "".join(f"{len(some):10,}" for some in sizes.values()))
        print(f"{'Median ms, by changes':42}" + "".join(f"{count:10,}" for count in sizes) + "   ratio")
        print(
            f"{'The first page after a start, once':42}" + "".join(f"{timed(c, '/'):10.1f}" for c in clients.values())
        )
        for name in pages(CHANGES):
            # They take turns, so that other load on the machine falls on both alike.
            rounds = [[timed(client, pages(count)[name]) for count, client in clients.items()] for _ in range(ROUNDS)]
            few, many = map(median, zip(*rounds, strict=True))
            print(f"{name:42}{few:10.1f}{many:10.1f}{many / few:8.2f}", flush=True)
            if many > MOST_GROWTH * few:
                missed.append(name)
    return f"Missed: {'; '.join(missed)}" if missed else None


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as top:
        sys.exit(main(Path(sys.argv[1]), Path(top)))
