"""What one call costs on PostgreSQL, for the estimate in docs/internals/load.md.

    .venv/bin/python benchmarks/database_costs.py

One library client makes calls in turn on a throwaway server on loopback. The time that it does not itself spend on
the processor is the database's, with its disk.
"""

import asyncio
import sys
import time
from pathlib import Path
from unittest.mock import patch

from agentshelf import open_workspace
from agentshelf.search.index.indexer import Indexer
from agentshelf.storage.postgres.connection import Connection

sys.path.append(str(Path(__file__).parent.parent))
from tests.cluster import Cluster

CALLS = 2000
NOTE = "A line of an ordinary note, about as long as most.\n" * 40
WORK = {
    "Create a file of 2 KB": lambda workspace, n: workspace.write_file(f"{n}.md", f"{n}\n{NOTE}"),
    "Append a line to it": lambda workspace, n: workspace.write_file(f"{n}.md", "One more.\n", append=True),
    "Read it": lambda workspace, n: workspace.read_file(f"{n}.md"),
}


async def measure(cluster):
    def log_bytes():
        return int(cluster.sql("SELECT pg_current_wal_lsn() - '0/0'"))

    trips, waiting = [], Connection._waiting
    print(
        "| A call | Our processor, ms | The database, ms | Round trips | Write-ahead log, KB |\n|---|---|---|---|---|"
    )
    async with open_workspace(store=cluster.new_database()) as workspace:
        for name, call in WORK.items():
            trips.clear()
            logged, start, own = log_bytes(), time.perf_counter(), time.process_time()
            with patch.object(Connection, "_waiting", lambda it: trips.append(1) or waiting(it)):
                for number in range(CALLS):
                    await call(workspace, number)
            own = time.process_time() - own
            totals = own * 1000, (time.perf_counter() - start - own) * 1000, len(trips), (log_bytes() - logged) / 1000
            print("| {} | {:.2f} | {:.2f} | {:.0f} | {:.1f} |".format(name, *(total / CALLS for total in totals)))


if __name__ == "__main__":
    with Cluster() as running, patch.object(Indexer, "work_when_idle"):
        asyncio.run(measure(running))
