"""Import a git repository's history, and compare `blame` with `git blame --first-parent` on every text file.

    .venv/bin/python benchmarks/git_blame.py REPOSITORY [COMMIT] [--show]

It prints the share of lines on which the two name the same commit, and sorts the rest by what they have in common.
`--show` lists those lines. It fails if blame names a commit after which the line was in no file that it changed.
"""

import argparse
import asyncio
import re
import subprocess
import sys
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path

from agentshelf import ShelfError, open_shelf

AGREE = "Both name the same commit"
WRONG = "The commit that we name does not have the line"
_SHORT = 12


def git(repository, *arguments):
    return subprocess.run(["git", "-C", repository, *arguments], capture_output=True, check=True).stdout


def commits_by_git(repository, path, *options):
    """The commit of each line of a file."""
    rows = git(repository, "blame", "--first-parent", "--porcelain", *options, "--", path)
    return [found.decode()[:_SHORT] for found in re.findall(rb"^([0-9a-f]{40,}) \d+ \d+", rows, re.MULTILINE)]


@cache
def lines_around(repository, commit):
    """Every line of the files that a commit changed, as it left them."""
    patch = git(repository, "show", "--first-parent", "--no-renames", "--text", "--format=", "-U1000000", commit)
    rows = patch.decode(errors="replace").split("\n")
    return {row[1:].removesuffix("\r").removeprefix("\ufeff") for row in rows if row.startswith(("+", " "))}


def compare(repository, path, lines, ours):
    """A verdict for each line of a file, with git's commit. `ours` has the commit that we name for each."""
    theirs = commits_by_git(repository, path)
    if ours == theirs:
        return [(AGREE, commit) for commit in theirs]
    by_patience = commits_by_git(repository, path, "--patience")
    following_moves = commits_by_git(repository, path, "-M", "-C")
    counts = Counter(lines)
    verdicts = []
    for line, our, their, *others in zip(lines, ours, theirs, by_patience, following_moves, strict=True):
        if our == their:
            verdict = AGREE
        elif line not in lines_around(repository, our):
            verdict = WRONG
        elif not any(character.isalnum() for character in line):
            verdict = "A blank line, or only brackets and marks"
        elif our in others:
            verdict = "git agrees with --patience, or with -M -C"
        elif counts[line] > 1:
            verdict = "A line that the file has more than once"
        else:
            verdict = "Other"
        verdicts.append((verdict, their))
    return verdicts


async def main(repository, store, *, show):
    verdicts, files = Counter(), 0
    async with open_shelf(store=store) as shelf:
        await shelf.import_files(repository, git=True)
        # The client of an imported change is "git COMMIT".
        commits = {change.number: change.client.split()[1][:_SHORT] async for change in shelf.log()}
        for path in git(repository, "ls-files", "-z").decode().split("\0")[:-1]:
            try:
                rows = await shelf.blame(path)
            except ShelfError as error:
                print(f"Left out: {path} ({error.code})")
                continue
            files += 1
            ours = [commits[row.change] for row in rows]
            found = compare(repository, path, [row.text for row in rows], ours)
            for row, our, (verdict, their) in zip(rows, ours, found, strict=True):
                verdicts[verdict] += 1
                if show and verdict != AGREE:
                    print(f"{verdict}\t{path}:{row.line}\tours {our}\tgit {their}\t{row.text!r}")
    print(f"{len(set(commits.values())):,} commits, {files:,} text files, {verdicts.total():,} lines")
    for verdict, count in verdicts.most_common():
        print(f"{count:9,} {count / verdicts.total():8.2%}  {verdict}")
    return 1 if verdicts[WRONG] else 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repository")
    parser.add_argument("commit", nargs="?", default="HEAD")
    parser.add_argument("--show", action="store_true")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        clone = Path(scratch, "clone")
        wanted = git(given.repository, "rev-parse", "--verify", given.commit).decode().strip()
        git(given.repository, "clone", "--no-checkout", ".", clone)
        git(clone, "checkout", "--detach", wanted)
        sys.exit(asyncio.run(main(clone, Path(scratch, "shelf.db"), show=given.show)))
