"""What does one agent that makes the costliest calls do to twenty ordinary ones?

    .venv/bin/python benchmarks/costly_neighbour.py [--seconds 35] [--kinds merge,diff] [--store URL]

One HTTP server serves them all. The ordinary agents make the calls of http_load.py, first with a short pause, and then
with none. Each is measured alone, and beside the costly agent. That one is a process of its own, which makes every kind
of costly call at once, on two connections each, again and again. At the end of a turn it is killed.
"""

import argparse
import asyncio
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from http_load import ERAS, MIX, Agent, port_of

from agentshelf import open_shelf

ORDINARY = 20
# The pause comes first. After the many writes of a turn without one, calls are slower alone, which flatters the ratio.
PAUSES = {"0.1 s": 0.1, "none": 0}
LINES = 130_000
CONNECTIONS = 2
SETTLE_SECONDS = 15


def shuffled(seed):
    """Nearly 4 MiB of lines that each stand once, in an order of their own."""
    lines = [f"line {number} of a long shuffle\n" for number in range(LINES)]
    random.Random(seed).shuffle(lines)
    return "".join(lines)


async def prepare(shelf):
    """Write the costly agent's files. Returns what its calls need to know of them."""
    files, chance = shelf.workspace("costly"), random.Random(1)
    await files.write_file("line.txt", "".join(chance.choices("abcdefghij ", k=3_900_000)))
    await files.write_file("short-lines.txt", "x\n" * 2_000_000)
    await files.write_file("headings.md", "".join(f"# {number}\n" for number in range(300_000)))
    await files.write_file("target.md", "Linked to.\n")
    await files.write_file("links.md", "[[target]] " * 200_000)
    first = await files.write_file("shuffled.txt", shuffled(1))
    second = await files.write_file("shuffled.txt", shuffled(2), version=first.version)
    await files.write_file("shuffled.txt", shuffled(3), version=second.version)
    return {"version": first.version, "change": second.change}


def costly_calls(known):
    """For each kind, a function from the number of a call to its tool and arguments."""
    text, chance = shuffled(4), random.Random(2)
    words = " ".join("".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=6)) for _ in range(1400))
    stale = {"path": "shuffled.txt", "content": text, "version": known["version"]}
    there_and_back = [{"old": "line 7 of", "new": "line 7, of"}, {"old": "line 7, of", "new": "line 7 of"}]
    names = ["target.md", "moved.md"]
    return {
        "regex": lambda n: ("search_files", {"pattern": r"[a-e].{1000}.{1000}.{1000}\d", "glob": "line.txt"}),
        "small-regex": lambda n: ("search_files", {"pattern": r"[a-e][a-j ]{30}\d", "glob": "line.txt"}),
        "compile": lambda n: ("search_files", {"pattern": rf"\pL{{300}}{n}", "glob": "target.md"}),
        "offset": lambda n: ("search_files", {"pattern": "x", "glob": "short-lines.txt", "offset": 1_900_000}),
        "merge": lambda n: ("write_file", {**stale, "merge": True}),
        "conflict": lambda n: ("write_file", stale),
        "diff": lambda n: ("file_history", {"change": known["change"]}),
        "blame": lambda n: ("file_history", {"path": "shuffled.txt", "line": 5}),
        "undo": lambda n: ("undo_change", {"change": known["change"]}),
        "miss": lambda n: ("edit_file", {"path": "shuffled.txt", "old": "line 5 of a lung shuffle\n" * 4, "new": ""}),
        "edits": lambda n: ("edit_file", {"path": "shuffled.txt", "edits": there_and_back * 50}),
        "append": lambda n: ("write_file", {"path": "short-lines.txt", "content": "x\n", "append": True}),
        "create": lambda n: ("write_file", {"path": f"new/{time.time_ns()}.txt", "content": text}),
        "refused": lambda n: ("write_file", {"path": "target.md", "content": text}),
        "long-line": lambda n: ("read_file", {"path": "line.txt"}),
        "read": lambda n: ("read_file", {"path": "short-lines.txt", "offset": -5}),
        "section": lambda n: ("read_file", {"path": "headings.md", "section": "# 7"}),
        "links": lambda n: ("move_file", {"path": names[n % 2], "to": names[1 - n % 2], "links": True}),
        "recall": lambda n: ("recall", {"query": words}),
        "glob": lambda n: ("list_files", {"pattern": "{a,b}{c,d}{e,f}{g,h}{i,j}" + "*a" * 200 + str(n)}),
        "command": lambda n: ("get_context", {}),
    }


def code_of(reply):
    """Why a call failed. A request that is refused `unread` loses its connection."""
    if "result" not in reply:
        return "unread"
    return json.loads(reply["result"]["content"][0]["text"].partition("\n")[0])["error"]["code"]


async def be_costly(port, token, known, kinds):
    """Print the kind and the outcome of each call that ends."""
    calls = costly_calls(known)

    async def repeat(kind):
        agent = Agent("costly", token, ERAS["stateless"], "")
        agent.reader, agent.writer = await asyncio.open_connection("127.0.0.1", port)
        for number in count():
            tool, arguments = calls[kind](number)
            await agent.call(tool, **arguments)
            outcome = "ok"
            if agent.errors:
                outcome = code_of(agent.errors.pop())
            print(kind, outcome, flush=True)
            if outcome == "unread":
                agent.writer.close()
                agent.reader, agent.writer = await asyncio.open_connection("127.0.0.1", port)
            if outcome == "not_found":
                # A quick refusal, again and again, would measure only the rate of calls.
                await asyncio.sleep(0.5)

    print("ready", flush=True)
    await asyncio.gather(*(repeat(kind) for kind in kinds or calls for _ in range(CONNECTIONS)))


async def be_ordinary(agents, port, pause, seconds, numbers):
    """The seconds that each call took, and how many were refused."""
    times, end = [], time.perf_counter() + seconds

    async def work(agent):
        agent.reader, agent.writer = await asyncio.open_connection("127.0.0.1", port)
        agent.errors.clear()
        chance = random.Random(agent.name)
        while time.perf_counter() < end:
            await asyncio.sleep(chance.uniform(0, 2 * pause))
            (kind,) = chance.choices(list(MIX), list(MIX.values())) if agent.files else ["create"]
            start = time.perf_counter()
            await agent.act(kind, next(numbers), chance)
            times.append(time.perf_counter() - start)
        agent.writer.close()

    await asyncio.gather(*map(work, agents))
    return times, sum(len(agent.errors) for agent in agents)


def percentile(times, number):
    return statistics.quantiles(times, n=100, method="inclusive")[number - 1] * 1000


async def main(folder, options):
    names = [f"agent-{number}" for number in range(ORDINARY)]
    slow_command = [sys.executable, "-c", "import time; time.sleep(60)"]
    settings = {
        "store": options.store or str(folder / "shelf.db"),
        "recall": {"model": "none"},
        "agents": {name: {} for name in names} | {"costly": {"context": {"command": slow_command}}},
    }
    config, log = folder / "config.yaml", folder / "server.log"
    config.write_text(json.dumps(settings))
    async with open_shelf(config=config) as shelf:
        known = await prepare(shelf)
        token = (await shelf.create_token("costly"))[1]
        agents = [Agent(name, (await shelf.create_token(name))[1], ERAS["stateless"], "") for name in names]
        for agent in agents:
            await shelf.workspace(agent.name).write_file(agent.board, agent.row())

    env = {name: value for name, value in os.environ.items() if not name.startswith("AGENTSHELF_")}
    command = [sys.executable, "-m", "agentshelf", "serve", "--http", "--port", "0", "--config", config]
    numbers, outcomes = count(), Counter()
    with ExitStack() as stack:
        server = stack.enter_context(subprocess.Popen(command, env=env, stderr=stack.enter_context(log.open("w"))))
        stack.callback(server.terminate)
        port = await port_of(server, log)
        await be_ordinary(agents, port, 0, 2, numbers)
        print("| Pause | Alone: calls a second, p50, p99 in ms | Beside it | Ratio of p99 | Longest | Refused |")
        print("|---" * 6 + "|")
        for name, pause in PAUSES.items():
            # Before each turn, the server indexes what the last one wrote, and drops what a killed agent left waiting.
            await asyncio.sleep(SETTLE_SECONDS)
            before, refused_before = await be_ordinary(agents, port, pause, options.seconds / 2, numbers)
            await asyncio.sleep(SETTLE_SECONDS)
            role = json.dumps([port, token, known, options.kinds])
            with subprocess.Popen([sys.executable, __file__, "--costly", role], stdout=subprocess.PIPE) as costly:
                try:
                    costly.stdout.readline()
                    times, refused = await be_ordinary(agents, port, pause, options.seconds, numbers)
                    assert costly.poll() is None, "The costly agent has failed."
                finally:
                    costly.kill()
                outcomes.update(costly.stdout.read().decode().splitlines())
            cells = [
                f"{len(each) / seconds:,.0f}, {percentile(each, 50):.1f}, {percentile(each, 99):.1f}"
                for each, seconds in ((before, options.seconds / 2), (times, options.seconds))
            ]
            ratio = percentile(times, 99) / percentile(before, 99)
            cells += [f"{ratio:.1f}", f"{max(times) * 1000:,.0f}", str(refused + refused_before)]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print("\nThe costly calls that ended:", ", ".join(f"{what} {times}" for what, times in sorted(outcomes.items())))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seconds", type=float, default=35, help="How long each turn beside the costly agent lasts.")
    parser.add_argument("--kinds", type=lambda text: text.split(","), help="Only these kinds of costly call.")
    parser.add_argument("--store", help="An empty PostgreSQL database, in place of SQLite.")
    parser.add_argument("--costly", type=json.loads, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.costly:
        asyncio.run(be_costly(*arguments.costly))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            asyncio.run(main(Path(scratch), arguments))
