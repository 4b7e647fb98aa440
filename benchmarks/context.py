"""Time the context block and the hook.

    .venv/bin/python benchmarks/context.py              over 1,000 tasks, 500 lessons and 3,000 journal files
    .venv/bin/python benchmarks/context.py --projects   over 50 projects and 10,000 notes. A PostgreSQL URL may follow.
    .venv/bin/python benchmarks/context.py --hooks      the hooks that `connect` writes, beside a bare Python

Each figure is a median. In the first, it stands beside that of a plain read that was timed in turn with it, and the
targets are 50 times a `read_file` for a warm `get_context`, and twice `agentshelf cat` for a hook. In the second, a
note is written before each call, and the target is 50 ms for a stored tree with no topic. In the third, the target is
3 times `python -c "import asyncio, sqlite3, json"` for the hook at a prompt.
"""

import argparse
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

from agentshelf import open_shelf, open_workspace

COMMAND = [sys.executable, "-m", "agentshelf"]
TOPIC = "Please deploy service7 and then roll back the migration of table12, as we did last week."
PEER = [sys.executable, "-c", "import asyncio, sqlite3, json"]
CONFIG = """
context: {files: [MEMORY.md], max_bytes: 12000}
policy: {deny: ['delete_file(journal/**)']}
workspace:
  shared:
    team: {tree: team, description: What the team knows}
"""
CONFIGS = {"No config": None, "A config": CONFIG, "A mounted folder": CONFIG + "    vault: {folder: vault}"}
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


def files_of_projects(notes_in_projects):
    """50 projects, and 10,000 notes that are either spread over them or all at the top."""
    yield "MEMORY.md", PROSE * 30
    for project in range(50):
        top = f"projects/p{project}"
        yield f"{top}/MEMORY.md", PROSE * 20
        for n in range(10):
            yield f"{top}/journal/{date(2026, 1, 1) + timedelta(n)}.md", PROSE * 12
            yield f"{top}/tasks/task-{n}.md", f"---\nstate: {'todo' if n else 'active'}\n---\n# Task {n}\n\n{PROSE * 8}"
    for n in range(10_000):
        folder = f"projects/p{n % 50}/notes/" if notes_in_projects else ""
        yield f"{folder}note-{n}.md", f"---\ndescription: On service{n}\n---\n# Note {n}\n\n{PROSE * 12}"


def ordinary_files():
    yield "MEMORY.md", PROSE * 30
    for n in range(20):
        yield f"tasks/task-{n}.md", f"---\nstate: todo\n---\n# Task {n}\n\n{PROSE * 8}"
        yield f"lessons/{n}.md", f"---\nmatch:\n  keywords: [deploy service{n}]\n---\n{PROSE * 8}"
    for n in range(200):
        yield f"journal/{date(2026, 1, 1) + timedelta(n)}.md", PROSE * 12
        yield f"notes/{n}.md", f"# Note {n}\n\n{PROSE * 12}"


def write_out(folder, files):
    for path, text in files:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text.encode())


async def time_in_project(label, ws, notes):
    wall, cpu = [], []
    for n in range(21):
        await ws.write_file("projects/p7/notes/note-7.md", f"Line {n}.\n", append=True)
        start, cpu_start = time.perf_counter(), time.process_time()
        block = await ws.get_context(project="p7")
        wall.append((time.perf_counter() - start) * 1000)
        cpu.append((time.process_time() - cpu_start) * 1000)
    assert all(text in block for text in ("## Project p7", "## Your active tasks", f"and {notes - 40:,} more")), block
    print(f"{label:<36}{median(wall[1:]):7.1f} ms, {median(cpu[1:]):7.1f} ms of CPU. The first: {wall[0]:7.1f} ms")


async def measure_projects(scratch, url):
    for layout, notes in (("in projects", 200), ("at the top", 10_001)):
        folder = scratch / str(notes)
        write_out(folder, files_of_projects(layout == "in projects"))
        async with open_shelf(store=url or scratch / "shelf.db") as shelf:
            agent = f"benchmark-{os.urandom(4).hex()}"
            await shelf.import_files(folder, agent=agent)
            await time_in_project(f"Stored tree, notes {layout}", shelf.workspace(agent), notes)
            in_folder = shelf.workspace(agent, workspace={"folder": str(folder)})
            await time_in_project(f"Real folder, notes {layout}", in_folder, notes)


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


def wall_and_cpu(command, event, **options):
    """The milliseconds that a process takes, and its output. Windows does not tell a child's CPU time."""
    start, before = time.perf_counter(), os.times()
    done = subprocess.run(command, input=json.dumps(event).encode(), capture_output=True, check=True, **options)
    wall, after = time.perf_counter() - start, os.times()
    assert not done.stderr, done.stderr
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return wall * 1000, cpu * 1000, done.stdout


def measure_hooks(label, home, config):
    """Connect Claude Code in a scratch home, and run the hook that this writes."""
    env = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    env |= dict.fromkeys(("HOME", "USERPROFILE", "AGENTSHELF_CONFIG_DIR", "AGENTSHELF_DATA_DIR"), str(home))
    write_out(home / "agent", ordinary_files())
    write_out(home / "vault", ((f"{n % 10}/{n}.md", f"# Note {n}\n\n{PROSE * 12}") for n in range(1000)))
    if config:
        (home / "config.yaml").write_text(config, encoding="utf-8")
    for arguments in (["import", "agent"], ["connect", "claude-code", "--hooks"]):
        subprocess.run([*COMMAND, *arguments], env=env, cwd=home, check=True, capture_output=True)
    settings = json.loads((home / ".claude/settings.json").read_text("utf-8"))
    hook = settings["hooks"]["UserPromptSubmit"][0]["hooks"][0]
    command = [hook["command"], *hook["args"]]
    runs = [(PEER, "", b""), (command, "SessionStart", b"## Journal"), (command, "UserPromptSubmit", b"## Lessons")]
    times = {kind: [] for _, kind, _ in runs}
    for n in range(16):
        for words, kind, expected in runs:
            event = {"hook_event_name": kind, "session_id": str(n)}
            if kind == "UserPromptSubmit":
                event["prompt"] = TOPIC
            *took, output = wall_and_cpu(words, event, env=env, cwd=home)
            assert expected in output, output
            times[kind].append(took)
    peer_wall, peer_cpu = map(median, zip(*times.pop("")[1:], strict=True))
    for kind, rounds in times.items():
        wall, cpu = map(median, zip(*rounds[1:], strict=True))
        by_cpu = f", and {cpu / peer_cpu:.2f} by CPU time" if peer_cpu else ""
        print(f"{label:<18}{kind:<18}{wall:6.0f} ms, against {peer_wall:4.0f}: {wall / peer_wall:.2f} times{by_cpu}")


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--projects", nargs="?", const="", metavar="URL")
    parser.add_argument("--hooks", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if options.hooks:
            for number, (label, config) in enumerate(CONFIGS.items()):
                measure_hooks(label, scratch / str(number), config)
            return
        if options.projects is not None:
            await measure_projects(scratch, options.projects)
            return
        write_out(scratch / "agent", files())
        env = {name: value for name, value in os.environ.items() if not name.startswith(("AGENTSHELF", "PYTHONDONT"))}
        env |= {"AGENTSHELF_CONFIG_DIR": str(scratch), "AGENTSHELF_DATA_DIR": str(scratch)}
        env["AGENTSHELF_PROJECT"] = "none"
        subprocess.run([*COMMAND, "import", scratch / "agent"], env=env, check=True, capture_output=True)
        await measure("Stored tree", [], env, {"store": scratch / "shelf.db"})
        (config := scratch / "folder.yaml").write_text("store: folder.db\nworkspace: {folder: agent}", encoding="utf-8")
        await measure("Real folder", ["--config", str(config)], env, {"config": config})


if __name__ == "__main__":
    asyncio.run(main())
