"""Time the context block and the hook over 1,000 tasks, 500 lessons and 3,000 journal files.

    .venv/bin/python benchmarks/context.py

Each figure is a median, beside that of a plain read that was timed in turn with it. The targets are 50 times a
`read_file` for a warm `get_context`, and twice `agentshelf cat` for a hook.
"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from statistics import median

from mcp import Client, StdioServerParameters, stdio_client

from agentshelf import open_workspace

COMMAND = [sys.executable, "-m", "agentshelf"]
TOPIC = "Please deploy service7 and then roll back the migration of table12, as we did last week."
PROSE = "A sentence of about the length that an agent writes when it takes a note.\n"


def files():
    yield "MEMORY.md", PROSE * 30
    for n in range(1000):
        state, priority = ("todo", "done", "backlog", "active", "waiting")[n % 5], ("high", "medium", "low")[n % 3]
        fields = (
            f"state: {state}\npriority: {priority}\ncreated: {date(2024, 1, 1) + timedelta(n)}\ntags: [a{n % 9}, b]"
        )
        requires = f"requires:\n  - task-{n // 2}\n" if n % 2 else ""
        yield f"tasks/task-{n}.md", f"---\n{fields}\n{requires}---\n# Task {n}\n\n{PROSE * 8}"
    for n in range(500):
        keywords = f'  keywords:\n    - "deploy service{n}"\n    - migrat* of table{n}\n'
        patterns = f"  patterns: ['error\\s+E{n}\\b']\n" if n % 5 == 0 else ""
        yield f"lessons/area{n % 10}/{n}.md", f"---\nmatch:\n{keywords}{patterns}status: active\n---\n{PROSE * 8}"
    for n in range(3000):
        yield f"journal/{date(2018, 1, 1) + timedelta(n)}.md", PROSE * 12


async def compare(label, rounds, plain, others):
    """The first round is not counted: it fills the caches."""
    times = {name: [] for name in ("", *others)}
    for _ in range(rounds + 1):
        for name, work in {"": plain, **others}.items():
            start = time.perf_counter()
            await work()
            times[name].append((time.perf_counter() - start) * 1000)
    base = median(times[""][1:])
    for name in others:
        took = median(times[name][1:])
        print(f"{label:<24}{name:<26}{took:8.1f} ms, against {base:7.2f}: {took / base:6.2f} times")


async def measure(label, options, env, library):
    async def run(*arguments, event=None):
        event = json.dumps(event).encode()
        done = subprocess.run([*COMMAND, *arguments, *options], input=event, env=env, capture_output=True, check=True)
        assert done.stdout, done.stderr
        assert not done.stderr, done.stderr

    async def hook(kind, **more):
        event = {"hook_event_name": kind, "session_id": os.urandom(8).hex(), **more}
        await run("context", "--hook", "claude-code", event=event)

    server = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "serve", *options], env=env)
    async with Client(stdio_client(server, errlog=subprocess.DEVNULL), mode="legacy") as client:
        block = (await client.call_tool("get_context", {"topic": TOPIC})).content[0].text
        assert all(heading in block for heading in ("## Journal", "## Open tasks (800)", "## Lessons")), block
        calls = {"get_context": {}, "get_context with a topic": {"topic": TOPIC}}
        calls = {name: partial(client.call_tool, "get_context", arguments) for name, arguments in calls.items()}
        await compare(f"{label}, stdio", 40, partial(client.call_tool, "read_file", {"path": "MEMORY.md"}), calls)
    async with open_workspace(**library) as ws:
        calls = {"get_context": ws.get_context, "get_context with a topic": partial(ws.get_context, TOPIC)}
        await compare(f"{label}, library", 40, partial(ws.read_file, "MEMORY.md"), calls)
    hooks = {
        "hook at the start": partial(hook, "SessionStart"),
        "hook at a prompt": partial(hook, "UserPromptSubmit", prompt=TOPIC),
    }
    await compare(f"{label}, process", 9, partial(run, "cat", "MEMORY.md"), hooks)


async def main():
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for path, text in files():
            (scratch / "agent" / path).parent.mkdir(parents=True, exist_ok=True)
            (scratch / "agent" / path).write_bytes(text.encode())
        env = {name: value for name, value in os.environ.items() if not name.startswith(("AGENTSHELF", "PYTHONDONT"))}
        env |= {"AGENTSHELF_CONFIG_DIR": str(scratch), "AGENTSHELF_DATA_DIR": str(scratch)}
        subprocess.run([*COMMAND, "import", scratch / "agent"], env=env, check=True, capture_output=True)
        await measure("Stored tree", [], env, {"store": scratch / "shelf.db"})
        (config := scratch / "folder.yaml").write_text("store: folder.db\nworkspace: {folder: agent}", encoding="utf-8")
        await measure("Real folder", ["--config", str(config)], env, {"config": config})


if __name__ == "__main__":
    asyncio.run(main())
