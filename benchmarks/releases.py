"""This agentshelf beside another release of it, over stdio and in the same run: releases.py FOLDER PYTHON

PYTHON is that of an environment which has the other release. Each gets the first 1,000 short files of FOLDER, in a
stored tree and as a real folder. docs/internals/performance.md says where to get the files.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

from wire import Server, race

FILES = 1000
NOTE = "A line of some ordinary words, as a note would hold them.\n" * 70
QUESTIONS = ["how does the kernel reclaim memory", "suspend and resume of devices", "what is a memory barrier for"]
# The work, its tool, how often it is timed, and the arguments of its n-th call.
CALLS = [
    ("Search for a rare word", "search_files", 90, lambda n: {"pattern": "zswap"}),
    ("Search with no literal", "search_files", 90, lambda n: {"pattern": "[a-z]{3}[0-9]{5}[a-z]{3}"}),
    ("List a glob", "list_files", 90, lambda n: {"pattern": "**/*77*"}),
    ("Recall", "recall", 150, lambda n: {"query": QUESTIONS[n % 3]}),
    ("Read", "read_file", 600, lambda n: {"path": f"{n % 10}/{n}.md"}),
    ("Context", "get_context", 150, lambda n: {}),
    ("Write", "write_file", 300, lambda n: {"path": f"new/{n}.md", "content": NOTE + "MARK"}),
    ("Edit", "edit_file", 300, lambda n: {"path": f"new/{n}.md", "old": "MARK", "new": "done"}),
    ("Append", "write_file", 300, lambda n: {"path": "log.md", "content": f"Entry {n}\n", "append": True}),
    ("History", "file_history", 60, lambda n: {}),
]


class Release:
    """One release, with a store and a copy of the files of its own."""

    def __init__(self, python, files, home, kind):
        self._command, self._env = [python, "-m", "agentshelf"], {"HOME": str(home)}
        self._options = ["--config", home / "config.yaml", "--store", home / "shelf.db"]
        shutil.copytree(files, home / "files")
        if kind == "a real folder":
            (home / "config.yaml").write_text("workspace: {folder: files}")
        else:
            (home / "config.yaml").touch()
            self.run("import", files)

    def run(self, *arguments):
        subprocess.run([*self._command, *arguments, *self._options], env=self._env, check=True, capture_output=True)

    def serve(self):
        return Server([*self._command, "serve", *self._options], self._env)

    def start_ms(self):
        with self.serve() as server:
            return server.start_ms


def copy_short_files(folder, files):
    short = [file for file in sorted(folder.rglob("*")) if file.is_file() and file.stat().st_size < 20_000]
    for number, file in enumerate(short[:FILES]):
        (files / str(number % 10)).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, files / str(number % 10) / f"{number}.md")


def call(server, tool, arguments, number):
    server.call(tool, **arguments(number))


def row(work, ours, theirs):
    print(f"| {work} | {ours:,.2f} | {theirs:,.2f} | {ours / theirs:.2f} |", flush=True)


def compare(releases, kind):
    with ExitStack() as stack:
        servers = [stack.enter_context(release.serve()) for release in releases]
        for server in servers:
            server.call("recall", query="zswap")
        # The rest of the index is built in the background.
        time.sleep(10)
        for work, tool, count, arguments in CALLS:
            runners = [partial(call, server, tool, arguments) for server in servers]
            row(f"{work}, in {kind}", *race(count, *runners, rounds=30))


def compare_starts(releases):
    starts = [[release.start_ms() for release in releases] for _ in range(15)]
    row("Start to `tools/list`", *map(median, zip(*starts, strict=True)))
    runners = [lambda n, release=release: release.run("cat", "1/1.md") for release in releases]
    row("The command `cat`", *race(15, *runners, rounds=15))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("python")
    options = parser.parse_args()
    print("| Work | This, ms | The other, ms | This over the other |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        files = Path(scratch, "files")
        copy_short_files(options.folder, files)
        for kind in ("a real folder", "a stored tree"):
            pythons = enumerate([sys.executable, options.python])
            releases = [Release(python, files, Path(scratch, kind, str(number)), kind) for number, python in pythons]
            compare(releases, kind)
        compare_starts(releases)


if __name__ == "__main__":
    main()
