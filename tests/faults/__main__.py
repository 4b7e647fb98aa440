"""Let clients work on a scratch store while things break, then check that nothing was lost. Exit status 1 if it was."""

import argparse
import asyncio
import logging
import shutil
import sys
import tempfile
from pathlib import Path
from random import Random

from tests.cluster import find_programs
from tests.faults import faults, report
from tests.faults.run import Plan, Run
from tests.faults.sabotage import SABOTAGES

parser = argparse.ArgumentParser(prog="scripts/faults", description=__doc__)
parser.add_argument("store", choices=faults.KINDS)
parser.add_argument("--operations", type=int, default=5000, metavar="N", help="the least number of calls (5000)")
parser.add_argument("--faults", type=int, default=20, metavar="N", help="how many faults should hit a write (20)")
parser.add_argument("--seed", type=int, default=1, metavar="N", help="decides each choice, but not the timing (1)")
parser.add_argument("--sabotage", choices=SABOTAGES, help="take a safeguard out of the servers, to see the run fail")
given = parser.parse_args()
if min(given.operations, given.faults) < 0:
    parser.error("--operations and --faults cannot be negative.")
if given.store == "postgres" and not find_programs():
    parser.error("PostgreSQL's server programs are not installed. On Debian and Ubuntu, install postgresql.")

# The SDK logs each connection that breaks.
logging.getLogger("mcp").setLevel(logging.CRITICAL)
schedule = faults.schedule(given.store, given.faults, Random(given.seed))
folder = Path(tempfile.mkdtemp(prefix="agentshelf-faults-"))
run = Run(Plan(given.store, given.operations, schedule, given.seed, given.sabotage), folder)
try:
    asyncio.run(run.perform())
except KeyboardInterrupt:
    sys.exit(130)
finally:
    if not run.findings:
        shutil.rmtree(folder)
sys.stdout.write(f"{report.summary(run)}\n")
if run.findings:
    report.save_evidence(run, folder)
    sys.exit(f"The records, the history and the logs are in {folder}.")
