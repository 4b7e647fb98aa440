"""agentshelf beside its peers, each over real stdio and in the same run.

    .venv/bin/python benchmarks/peers.py FOLDER [--peers DIR] [--python PYTHON] [--only PART ...]

It needs `rg` and `npm`, and installs the peers by name into DIR, which is outside this repository. basic-memory needs
Python 3.12 or later. It prints the tables "Beside the peers" of docs/internals/performance.md.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import mean, median

import scaling
from wire import RefusedError, Server, race

SHELF = [sys.executable, "-m", "agentshelf"]
EMPTY = [sys.executable, Path(__file__).with_name("empty_server.py")]
NPM = "@modelcontextprotocol/server-{}"
NOTE = "A line of some ordinary words, as a note would hold them.\n" * 70
QUESTIONS = ["how does the kernel reclaim memory", "suspend and resume of devices", "what is a memory barrier for"]
GLOBS = (
    "**/rcu*.rst",
    "**/*zswap*",
    "**/*.rst",
    "**/index.rst",
    "**/*.{txt,svg}",
    "**/[a-c]*.yaml",
    "**/usb/**/*.rst",
    "*.rst",
    "networking/*.rst",
    "admin-guide/**/*.rst",
)


def row(work, peer, ours, theirs):
    ratio = f"{ours / theirs:.2f} times its time" if ours > theirs / 2 else f"{theirs / ours:.0f} times faster"
    print(f"| {work} | {peer} | {ours:,.2f} | {theirs:,.2f} | {ratio} |", flush=True)


class Bench:
    def __init__(self, folder, peers, python, scratch):
        self.peers, self.scratch, self.files = peers, scratch, scratch / "files"
        if not (peers / "node_modules").exists():
            names = [f"{NPM.format(name)}@2026.8.31" for name in ("filesystem", "memory")]
            subprocess.run(["npm", "install", "--silent", "--prefix", peers, *names], check=True)
        if not (peers / "basic-memory").exists():
            subprocess.run([python, "-m", "venv", peers / "basic-memory"], check=True)
            subprocess.run([peers / "basic-memory/bin/pip", "install", "--quiet", "basic-memory==0.24.1"], check=True)
        shutil.copytree(folder, self.files, ignore_dangling_symlinks=True, symlinks=True)
        (scratch / "empty.yaml").touch()
        # Only files that one answer holds, so that every server sends the same text.
        short = [file for file in sorted(self.files.rglob("*.rst")) if file.stat().st_size < 20_000]
        self.short = [file.relative_to(self.files).as_posix() for file in short]

    def options(self, store):
        return ["--config", self.scratch / "empty.yaml", "--store", self.scratch / store]

    def shelf(self, store):
        return Server([*SHELF, "serve", *self.options(store)])

    def load(self, store, folder, *more):
        subprocess.run([*SHELF, "import", folder, *more, *self.options(store)], check=True, capture_output=True)
        scaling.build_indexes(self.scratch / store)

    def npm(self, name):
        env = os.environ | {"MEMORY_FILE_PATH": str(self.scratch / "memory.jsonl")}
        return Server(["node", self.peers / "node_modules" / NPM.format(name) / "dist/index.js", self.files], env)

    def basic_memory(self, home):
        # No updates, no analytics, and no model to download.
        env = {"PATH": os.environ["PATH"], "HOME": str(self.scratch / home), "FASTMCP_CHECK_FOR_UPDATES": "off"}
        switches = {"NO_PROMOS": "1", "AUTO_UPDATE": "false", "SEMANTIC_SEARCH_ENABLED": "false"}
        env |= {f"BASIC_MEMORY_{name}": value for name, value in switches.items()}
        (self.scratch / home / "basic-memory").mkdir(parents=True, exist_ok=True)
        return self.peers / "basic-memory/bin/basic-memory", env

    def against_files(self):
        self.load("docs.db", self.files)
        paths, peer = self.short[:: len(self.short) // 300], "npm filesystem"
        with self.shelf("docs.db") as us, self.npm("filesystem") as them:

            def at(path):
                return str(self.files / path)

            for work, pattern in (("a rare word", "zswap"), ("no literal", "[a-z]{3}[0-9]{5}[a-z]{3}")):
                rg = ["rg", "--no-config", "--hidden", "-n", pattern, self.files]
                lines = subprocess.check_output(rg).count(b"\n")
                assert json.loads(us.call("search_files", pattern=pattern).partition("\n")[0])["count"] == lines
                runs = (
                    lambda n, p=pattern: us.call("search_files", pattern=p),
                    lambda n, c=rg: subprocess.check_output(c),
                )
                row(f"`search_files`, {work}", "ripgrep", *race(25, *runs))
            globs = [
                race(
                    5,
                    lambda n, p=pattern: us.call("list_files", pattern=p),
                    lambda n, p=pattern: them.call("search_files", path=at(""), pattern=p),
                )
                for pattern in GLOBS
            ]
            row(f"`list_files`, the mean of {len(GLOBS)} globs", peer, *map(mean, zip(*globs, strict=True)))
            slowest, times = max(zip(GLOBS, globs, strict=True), key=lambda pair: pair[1][0])
            row(f"`list_files`, the slowest of them, `{slowest}`", peer, *times)
            reads = (
                lambda n: us.call("read_file", path=paths[n]),
                lambda n: them.call("read_text_file", path=at(paths[n])),
            )
            race(300, *reads)
            row("`read_file`", peer, *race(300, *reads))
            writes = (
                lambda n: us.call("write_file", path=f"{n}.md", content=NOTE + "MARK"),
                lambda n: them.call("write_file", path=at(f"{n}.md"), content=NOTE + "MARK"),
                lambda n: synced_write(self.scratch / "probe", n),
            )
            ours, theirs, sync = race(300, *writes)
            row("`write_file`", peer, ours, theirs)
            edits = (
                lambda n: us.call("edit_file", path=f"{n}.md", old="MARK", new="done"),
                lambda n: them.call("edit_file", path=at(f"{n}.md"), edits=[{"oldText": "MARK", "newText": "done"}]),
            )
            row("`edit_file`", peer, *race(300, *edits))
            with Server(EMPTY) as empty:
                (floor,) = race(300, lambda n: empty.call("nothing"))
        print(f"\nA call to an empty server on our SDK takes {floor:.2f} ms. Syncing 4 KB takes {sync:.2f} ms.\n")

    def against_basic_memory(self):
        program, env = self.basic_memory("notes")
        notes = self.scratch / "notes/basic-memory"
        for number, path in enumerate(self.short[:1000]):
            shutil.copy(self.files / path, notes / f"note{number}.md")
        self.load("notes.db", notes)
        subprocess.run([program, "reindex"], env=env, check=True, capture_output=True)
        with self.shelf("notes.db") as us, Server([program, "mcp"], env) as them:
            assert "note" in them.call("search_notes", query=QUESTIONS[0]).lower()
            calls = {
                "read_file": (lambda n: {"path": f"note{n}.md"}, "read_note", lambda n: {"identifier": f"note{n}.md"}),
                "recall": (
                    lambda n: {"query": QUESTIONS[n % 3]},
                    "search_notes",
                    lambda n: {"query": QUESTIONS[n % 3]},
                ),
                "write_file": (
                    lambda n: {"path": f"new/{n}.md", "content": NOTE + "MARK"},
                    "write_note",
                    lambda n: {"title": f"n{n}", "directory": "new", "content": NOTE + "MARK"},
                ),
                "edit_file": (
                    lambda n: {"path": f"new/{n}.md", "old": "MARK", "new": "done"},
                    "edit_note",
                    lambda n: replacing(f"new/n{n}", "MARK", "done"),
                ),
            }
            for tool, (ours, their_tool, theirs) in calls.items():
                runs = (
                    lambda n, t=tool, a=ours: us.call(t, **a(n)),
                    lambda n, t=their_tool, a=theirs: them.call(t, **a(n)),
                )
                row(f"`{tool}`, 1,000 files", "basic-memory", *race(30, *runs))

    def start_up(self):
        def start(command):
            with Server(command) as server:
                return server.start_ms

        commands = ([*SHELF, "serve", *self.options("docs.db")], EMPTY)
        times = [[start(command) for command in commands] for _ in range(9)]
        row("Start to `tools/list`", "an empty server on the same SDK", *map(median, zip(*times, strict=True)))

    def lost_edits(self):
        marks = [f"<{writer}.{n}>" for writer in range(4) for n in range(100)]
        board, file = "\n".join(marks), str(self.files / "board.md")
        entity = {"name": "board", "entityType": "note", "observations": []}
        program, env = self.basic_memory("board")
        # For each: how to start it, make the board, change one mark on it, and read it.
        servers = {
            "agentshelf": (
                lambda: self.shelf("docs.db"),
                lambda s: s.call("write_file", path="board.md", content=board),
                lambda s, mark: s.call("edit_file", path="board.md", old=mark, new=done(mark)),
                lambda s: s.call("read_file", path="board.md"),
            ),
            "npm filesystem": (
                lambda: self.npm("filesystem"),
                lambda s: s.call("write_file", path=file, content=board),
                lambda s, mark: s.call("edit_file", path=file, edits=[{"oldText": mark, "newText": done(mark)}]),
                lambda s: s.call("read_text_file", path=file),
            ),
            "npm memory": (
                lambda: self.npm("memory"),
                lambda s: s.call("create_entities", entities=[entity]),
                lambda s, mark: s.call(
                    "add_observations", observations=[{"entityName": "board", "contents": [done(mark)]}]
                ),
                lambda s: s.call("read_graph"),
            ),
            "basic-memory": (
                lambda: Server([program, "mcp"], env),
                lambda s: s.call("write_note", title="board", directory="b", content=board),
                lambda s, mark: s.call("edit_note", **replacing("b/board", mark, done(mark))),
                lambda s: s.call("read_note", identifier="b/board"),
            ),
        }
        print("\n| 4 processes, 100 edits each | Acknowledged and lost | Refused |\n|---|---|---|")
        for name, (start, make, edit, read) in servers.items():
            with ExitStack() as stack, ThreadPoolExecutor(4) as pool:
                running = [stack.enter_context(start()) for _ in range(4)]
                make(running[0])
                shares = pool.map(acknowledged, [edit] * 4, running, (marks[n : n + 100] for n in range(0, 400, 100)))
                made = [mark for share in shares for mark in share]
                text = read(running[0])
            print(f"| {name} | {sum(done(mark) not in text for mark in made)} | {400 - len(made)} |", flush=True)


PARTS = {
    "files": Bench.against_files,
    "start": Bench.start_up,
    "basic-memory": Bench.against_basic_memory,
    "lost-edits": Bench.lost_edits,
}


def done(mark):
    return f"done {mark[1:-1]};"


def replacing(note, old, new):
    return {"identifier": note, "operation": "find_replace", "find_text": old, "content": new}


def acknowledged(edit, server, marks):
    made = []
    for mark in marks:
        with suppress(RefusedError):
            edit(server, mark)
            made.append(mark)
    return made


def synced_write(file, number):
    with file.open("ab") as stream:
        stream.write(NOTE.encode())
        stream.flush()
        os.fsync(stream.fileno())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peers", type=Path, default=Path(tempfile.gettempdir(), "agentshelf-peers"))
    parser.add_argument("--python", default="python3.12")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, metavar="PART", help=", ".join(PARTS))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.folder, options.peers.resolve(), options.python, Path(scratch).resolve())
        print("| Work | Peer | Ours, ms | Theirs, ms | Ours is |\n|---|---|---|---|---|")
        for part in options.only:
            PARTS[part](bench)


if __name__ == "__main__":
    main()
