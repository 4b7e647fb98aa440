import asyncio
import json
import os
import shutil
import subprocess
import sys

import pytest

from agentshelf import open_workspace
from agentshelf.config import load_config
from agentshelf.config.mounts import with_folders
from agentshelf.context import command
from agentshelf.errors import UsageError
from agentshelf.server import resources


def running(code):
    return f"context: {{command: {json.dumps([sys.executable, '-c', code])}}}"


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("import os; print('config.yaml' in os.listdir(), repr(open(0).read()))", "True ''"),
        ("import sys; sys.exit('oh no')", "[The command failed with exit status 1.]\noh no"),
        ("while True: print('flood')", "[The command was stopped as it printed too much.]\nflood"),
    ],
)
async def test_what_a_command_does_costs_a_line_and_never_the_block(shelf, code, said):
    shelf.configure(running(code))
    await shelf.put({"MEMORY.md": "tea\n"})
    block = await (await shelf.agent()).context()
    assert said in block
    assert "tea\n" in block


async def test_a_command_that_hangs_is_stopped(shelf, monkeypatch):
    monkeypatch.setattr(command, "SECONDS", 0.2)
    shelf.configure(running("import time; time.sleep(600)"))
    assert "[The command was stopped after 0.2 seconds.]" in await (await shelf.agent()).context()


async def test_callers_share_one_run_which_goes_on_when_one_of_them_is_cancelled(shelf):
    shelf.configure(running("open('runs', 'a').write('x'); print('done')"))
    wanted = load_config(shelf.config, shelf.env).agent("ann").context.command
    cancelled, *others = (asyncio.create_task(command.parts(wanted)) for _ in range(3))
    await asyncio.sleep(0)
    cancelled.cancel()
    assert [part.text for (part,) in await asyncio.gather(*others)] == ["done"] * 2
    assert (shelf.root / "runs").read_text() == "x"


@pytest.mark.parametrize(("program", "said"), [("no-such-program", "not found"), ("./none", "could not be started")])
async def test_a_missing_program_is_a_line(shelf, program, said):
    shelf.configure(f"context: {{command: [{program}]}}")
    assert said in await (await shelf.agent()).context()


async def test_neither_a_write_nor_a_watcher_runs_the_command(shelf):
    shelf.configure(running("open('ran', 'w').close()"))
    ann = await shelf.agent()
    assert "over its share" in (await ann.write("MEMORY.md", "long\n" * 9000)).notes
    async with open_workspace(store=shelf.store, config=shelf.config) as workspace:
        await resources.state_of(workspace, resources.CONTEXT)
    assert not (shelf.root / "ran").exists()
    await ann.context()
    assert (shelf.root / "ran").exists()


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
async def test_git_does_not_take_an_agents_files_for_a_bare_repository(shelf):
    subprocess.run(["git", "init", "--quiet", "--bare", shelf.root / "own"], env=shelf.env, check=True)
    shelf.configure("workspace: {folder: own}\ncontext: {command: [git, -C, own, config, --local, core.bare]}")
    assert "[The command failed" in await (await shelf.agent()).context()


@pytest.mark.parametrize("words", ["./bob/run", "./other/../bob/run", "sh, bob/later.sh"])
def test_a_program_that_any_agent_may_write_is_a_config_error(scratch, words):
    scratch.folder("bob", {"run": ""})
    agents = f"agents:\n  bob: {{workspace: {{folder: bob, mode: MODE}}}}\n  ann: {{context: {{command: [{words}]}}}}"
    scratch.configure(agents.replace("MODE", "write"))
    with pytest.raises(UsageError, match=r"config.yaml:4: context.command runs .* Move the program"):
        load_config(scratch.config, scratch.env)
    scratch.configure(agents.replace("MODE", "read"))
    assert load_config(scratch.config, scratch.env).agent("ann").context.command


def test_so_is_one_on_the_path_in_a_folder_given_on_the_command_line(scratch):
    name = "status.exe" if os.name == "nt" else "status"
    top = scratch.folder("bob", {f"bin/{name}": ""})
    (top / "bin" / name).chmod(0o755)
    scratch.configure("context: {command: [status]}")
    config = load_config(scratch.config, {"PATH": str(top / "bin")})
    with_folders(config, [(str(top), False)])
    with pytest.raises(UsageError, match="an agent may write in"):
        with_folders(config, [(str(top), True)])


def test_a_command_written_for_a_shell_is_refused(scratch):
    scratch.configure("context: {command: git status}")
    with pytest.raises(UsageError, match=r":2: context.command: No shell reads this. Write it as a list"):
        load_config(scratch.config, scratch.env)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
async def test_git_status_leaves_the_index_alone(shelf):
    top = shelf.folder("own", {"a.md": "a"})
    for words in (["init", "--quiet"], ["add", "a.md"]):
        subprocess.run(["git", "-C", top, *words], env=shelf.env, check=True)
    os.utime(top / "a.md", (1, 1))
    index = (top / ".git/index").read_bytes()
    shelf.configure("context: {command: [git, -C, own, status, --short]}")
    assert "A  a.md" in await (await shelf.agent()).context()
    assert (top / ".git/index").read_bytes() == index


@pytest.mark.parametrize(
    ("store", "named_store", "secrets"),
    [
        ("a.db", None, {"PGPASSWORD": "hush", "PGSSLPASSWORD": "key", "AGENTSHELF_TOKEN": "t", "COPY": "ann:hush"}),
        ("a.db", None, {"AGENTSHELF_STORE": "postgresql://ann:h%40sh@db/x", "PLAIN": "h@sh"}),
        ("postgresql://ann:hush@db/x", None, {"URL": "postgresql+asyncpg://ann:hush@db/x", "DSN": "password = 'hush'"}),
        ("${URL}", None, {"URL": "postgres://db/x?sslmode=require&password=hush"}),
        ("postgresql://${PGUSER}:${A}-${B}@db/x", None, {"A": "hu", "B": "sh"}),
        ("postgresql://${LOGIN}@db/x", "b.db", {"LOGIN": "ann:hush"}),
        ("a.db", "postgresql://ann:h%40sh@db/x", {"TYPED": "h@sh", "ENCODED": "h%40sh"}),
        ("postgresql://ann:postgres@db/x", None, {"SAME": "postgres"}),
    ],
)
def test_no_variable_that_holds_the_databases_password_is_passed_on(store, named_store, secrets):
    harmless = {"PATH": "/opt/postgres/bin", "PGUSER": "ann", "REPLICA": "postgresql://ann@db:5432/x"}
    harmless["APP_DB"] = "postgresql://app:its-own@elsewhere/app"
    config = load_config({"store": store, "context": {"command": ["x"]}}, harmless | secrets, store=named_store)
    assert config.agent("ann").context.command.env == harmless
    assert config.agent("bob", {"context": {"command": ["y"]}}).context.command.env == harmless


def test_the_running_command_sees_no_password(scratch):
    scratch.configure(running("import os; print(os.environ['KEPT'], [v for v in os.environ.values() if 'hush' in v])"))
    scratch.env |= {"KEPT": "kept", "PGPASSWORD": "hush-1", "OTHER": "postgresql://ann:hush-1@db/x"}
    assert "kept []" in scratch.run("context").out
