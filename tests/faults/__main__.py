"""Let clients work on a scratch store while things break, then check that nothing was lost. Exit status 1 if it was."""

import argparse
import asyncio
import gc
import logging
import math
import shutil
import signal
import sys
import tempfile
from pathlib import Path
from random import Random

from tests import forks
from tests.cluster import find_programs
from tests.faults import faults, report
from tests.faults.run import Plan, Run
from tests.faults.sabotage import SABOTAGES


def read_plan():
    parser = argparse.ArgumentParser(prog="scripts/faults", description=__doc__)
    parser.add_argument("store", choices=faults.KINDS)
    parser.add_argument("--operations", type=int, default=5000, metavar="N", help="the least number of calls (5000)")
    parser.add_argument("--faults", type=int, default=20, metavar="N", help="how many faults should hit a write (20)")
    parser.add_argument("--minutes", type=float, default=math.inf, metavar="N", help="stop early, after this long")
    parser.add_argument("--seed", type=int, default=1, metavar="N", help="decides each choice, but not the timing (1)")
    parser.add_argument("--sabotage", choices=SABOTAGES, help="take a safeguard out, to see the run fail")
    given = parser.parse_args()
    if min(given.operations, given.faults) < 0:
        parser.error("--operations and --faults cannot be negative.")
    if not shutil.which("prlimit"):
        parser.error("Filling the disk needs the program prlimit, which comes with util-linux.")
    if given.store == "postgres" and not find_programs():
        parser.error("PostgreSQL's server programs are not installed. On Debian and Ubuntu, install postgresql.")
    schedule = faults.schedule(given.store, given.faults, Random(given.seed))
    return Plan(given.store, given.operations, schedule, given.seed, given.sabotage, given.minutes)


async def watch(run):
    performing = asyncio.create_task(run.perform())
    # So that it ends its servers, as it does on Ctrl-C.
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, performing.cancel)
    while sys.stderr.isatty() and not (await asyncio.wait([performing], timeout=1))[0]:
        sys.stderr.write(f"{run.operations:,} operations, {len(run.strikes):,} faults\r")
    await performing


def main():
    # The SDK logs each connection that breaks.
    logging.getLogger("mcp").setLevel(logging.CRITICAL)
    # The records only grow, so there is little to gain from looking through them for garbage.
    gc.set_threshold(50_000, 20, 100)
    # A server on PostgreSQL would spend most of its start on importing these.
    forks.start_early("agentshelf.search.index.postgres", "agentshelf.search.meaning.postgres")
    run = Run(read_plan(), folder := Path(tempfile.mkdtemp(prefix="agentshelf-faults-")))
    try:
        asyncio.run(watch(run))
    except (KeyboardInterrupt, asyncio.CancelledError):
        sys.exit("The run was stopped before its end.")
    finally:
        if not run.findings:
            shutil.rmtree(folder)
    sys.stdout.write(f"{report.summary(run)}\n")
    if run.findings:
        report.save_evidence(run, folder)
        sys.exit(f"The records, the history and the logs are in {folder}.")


main()
