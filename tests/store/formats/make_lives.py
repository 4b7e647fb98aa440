"""Keep a store of format 1 in which names were reused, for `test_formats.py`. Never change its files.

.venv/bin/python -m tests.store.formats.make_lives COMMAND

COMMAND is an `agentshelf` that writes format 1.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.cluster import Cluster, find_programs
from tests.rig import Shelf
from tests.store.formats.make import CONFIG

# Each is a command and its input. Those that make a change have its number beside them.
STEPS = [
    ("write pruned.md --agent bob", "old\n"),  # 1
    ("write pruned.md --agent bob", "old\nkept\n"),  # 2
    ("prune --older-than 0s --agent bob --yes", ""),
    ("write draft.md", "door code 7731\n"),  # 3
    ("rm draft.md", ""),  # 4
    ("write draft.md", "an essay\n"),  # 5
    ("rm draft.md", ""),  # 6
    ("undo 4", ""),  # 7
    ("mv draft.md keys.md", ""),  # 8
    ("write plan.md", "monday\n"),  # 9
    ("write plan.md --append", "tuesday\n"),  # 10
    ("mv plan.md old.md", ""),  # 11
    ("write old.md --append", "junk\n"),  # 12
    ("restore --at 10", ""),  # 13
    ("write todo.md", "rent\ncall\nflight\n"),  # 14
    ("write todo.md", "rent\nflight\n"),  # 15
    ("undo 15", ""),  # 16
    ("write slot.md", "first\n"),  # 17
    ("rm slot.md", ""),  # 18
    ("write slot.md", "second\n"),  # 19
    ("restore slot.md --at 17", ""),  # 20
    ("write gone.md", "forgotten\n"),  # 21
    ("mv gone.md lost.md", ""),  # 22
    ("forget lost.md --yes", ""),
    ("write ours.md", "ours\n"),  # 23
    ("mv ours.md shared/team/ours.md", ""),  # 24
    ("write d/a.md", "a\n"),  # 25
    ("mv d e", ""),  # 26
    ("write e/a.md --append", "more\n"),  # 27
    ("undo 26 --reason back", ""),  # 28
]


def main(program):
    file = Path(__file__).with_name("1-lives.db").resolve()
    with tempfile.TemporaryDirectory() as scratch, Cluster() as cluster:
        shelf, url = Shelf(Path(scratch)), cluster.new_database()
        shelf.configure(CONFIG)
        steps = [(command.split(), text) for command, text in STEPS]
        for words, text in [*steps, (["backup", file], ""), (["backup", url], "")]:
            subprocess.run([program, *words], input=text.encode(), env=shelf.env, cwd=shelf.home, check=True)
        dump = subprocess.check_output([find_programs() / "pg_dump", "--no-owner", "--rows-per-insert=100", url])
    # Without comments, blank lines and psql's own commands.
    file.with_suffix(".sql").write_bytes(re.sub(rb"(?m)^(--.*|\\.*)?\n", b"", dump))


if __name__ == "__main__":
    main(sys.argv[1])
