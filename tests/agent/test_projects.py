"""Projects: which one a directory belongs to, and what the block, tasks, lessons and recall make of it."""

import json
import os
import re
import shutil
import subprocess

import pytest
from inline_snapshot import snapshot
from mcp import Client, StdioServerParameters

from agentshelf import ShelfError
from agentshelf.config import projects
from agentshelf.internal.callers import in_project
from tests.effort import slow
from tests.rig import Agent, do_without, masked

LESSON = "---\nmatch: {{keywords: prune}}\n---\n{}\n"
FILES = {
    "MEMORY.md": "- Likes short answers.\n",
    "journal/2026-01-01.md": "Moved house.\n",
    "tasks/tax.md": "# Pay tax\n",
    "projects/Pump/notes/valves.md": "---\ndescription: Which valves leak\n---\n# Valves\n",
    "projects/Pump/MEMORY.md": "- Test with tox.\n",
    "projects/Pump/journal/2026-02-28.md": "Long ago.\n",
    "projects/Pump/journal/2026-03-01.md": "Found the leak.\n",
    "projects/Pump/journal/2026-03-02.md": "Traced the leak.\n",
    "projects/Pump/tasks/seal.md": "---\nstate: active\n---\n# Seal\nNext: the valve test fails.\n",
    "projects/Pump/lessons/a.md": LESSON.format("Drain it first."),
    "projects/idea.md": "# In no project\n",
    "shared/team/projects/pump/MEMORY.md": "- Bob has the key.\n",
    "shared/team/projects/pump/journal/2026-03-03.md": "Ordered a seal.\n",
    "shared/team/projects/pump/tasks/fit.md": "---\nstate: active\nassigned_to: bob\n---\n# Fit\nBob's step.\n",
    "shared/team/projects/shed/notes.md": "# Roof\n",
    "projects/pump-2/MEMORY.md": "- Test with make.\n",
    "projects/pump-2/journal/2026-04-01.md": "Dimmed it.\n",
    "projects/pump-2/tasks/bulb.md": "---\nstate: active\n---\n",
    "projects/pump-2/lessons/a.md": LESSON.format("Unplug it first."),
}


def repository(top, config=""):
    (top / ".git").mkdir(parents=True)
    (top / ".git/HEAD").write_bytes(b"ref: refs/heads/main\n")
    (top / ".git/config").write_bytes(config.encode())
    return top


def test_the_name_is_the_origins_else_the_folders_unless_one_is_chosen(tmp_path):
    urls = {
        "git@example.com:acme/pump.git": "pump",
        "example.com:pump": "pump",
        "https://ann:secret@example.com/acme/Pump.js.git/?token=secret": "Pump.js",
        "https://ann:secret@example.com": "folder",
        "ssh://git@example.com:22/acme/_git/My%20Pump": "My Pump",
        "https://example.com/a%0Ab%3C森": "a-b-森",
        r"C:\\code\\pump\\.git": "pump",
        "../..": "folder",
    }
    configs = {f'[remote "origin"]\n\turl = {url}\n': name for url, name in urls.items()}
    origin = '[remote "origin"]\nurl = /srv/pump.git\n'
    configs |= {
        '[remote "upstream"]\nurl = /srv/pump.git\n': "folder",
        f"{origin}url = /srv/mirror.git\n": "pump",
        f'\ufeff{origin}[AgentShelf] Project = "a #1" ; why\n'.replace("\n", "\r\n"): "a #1",
        f"{origin}# [agentshelf]\n;project = a\n": "pump",
        f"{origin}[agentshelf]\nproject = None\n": None,
        f"{origin}[agentshelf]\nproject = ../../x\n": "..-..-x",
        '\0["\\' * 9000: "folder",
    }
    top = repository(tmp_path / "folder")
    for config, name in configs.items():
        (top / ".git/config").write_bytes(config.encode())
        assert projects.of_directory(top / "deep/er") == name, config[:99]
    assert [projects.of_directory(path) for path in (tmp_path, "a\0")] == [None, None]


def test_the_work_trees_and_clones_that_git_makes_agree(tmp_path):
    if not shutil.which("git"):
        if os.name == "nt":
            pytest.skip("git is not installed.")
        do_without("git is not installed.")

    def git(folder, *words):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false"]
        subprocess.run(["git", *identity, *words], cwd=tmp_path / folder, check=True, capture_output=True)

    git("", "init", "pump")
    git("pump", "commit", "--allow-empty", "-m", "first")
    git("pump", "worktree", "add", "../branch")
    git("", "clone", "pump", "copy")
    git("", "init", "pump/vendor/valve")
    names = [projects.of_directory(tmp_path / name) for name in ("pump", "branch", "copy", "pump/vendor/valve")]
    assert names == ["pump", "pump", "pump", "valve"]
    git("branch", "config", "agentshelf.project", "Café; #2")
    assert projects.of_directory(tmp_path / "pump") == "Café; #2"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="Windows has no pipes among its files.")
def test_a_config_that_is_a_pipe_is_not_opened(tmp_path):
    config = repository(tmp_path / "pump") / ".git/config"
    config.unlink()
    os.mkfifo(config)
    assert projects.of_directory(tmp_path / "pump") == "pump"


@pytest.mark.both_stores
async def test_a_project_has_its_own_memory_journal_tasks_and_lessons(shelf):
    shelf.configure("workspace: {shared: {team: acme}}")
    await shelf.put(FILES)
    ann = await shelf.agent()
    block = (await ann.ok("get_context", project="pump", topic="prune")).body
    assert re.sub(r"(?<=journal/)\S+(?=\.md\.\n)", "<date>", masked(block)).split("\n", 6)[-1] == snapshot("""\
<file path="MEMORY.md" version="<version>">
- Likes short answers.
</file>

## Personal journal

### journal/2026-01-01.md
Moved house.

## Project pump
Keep what concerns only this project in projects/pump/ (MEMORY.md, journal/, tasks/, lessons/ and notes), and what holds everywhere, such as the user's preferences, at the top. What others should know of it goes in shared/team/projects/pump/.

For unfinished work, keep a .md file in projects/pump/tasks/ with `state: active` in its frontmatter and the next step in its text, which you will be shown next time. Of a note you will see only its title, so start it with one.

<file path="projects/Pump/MEMORY.md" version="<version>">
- Test with tox.
</file>

<file path="shared/team/projects/pump/MEMORY.md" version="<version>">
- Bob has the key.
</file>

## Journal of this project
Today's file is projects/pump/journal/<date>.md.

### projects/Pump/journal/2026-03-01.md
Found the leak.

### projects/Pump/journal/2026-03-02.md
Traced the leak.

projects/pump/journal/ also has 1 earlier day.

## Journal in shared/team/projects/pump/

### shared/team/projects/pump/journal/2026-03-03.md
Ordered a seal.

## Open tasks (3)
- projects/Pump/tasks/seal.md (active, ready): Seal
- tasks/tax.md (new, ready): Pay tax
- shared/team/projects/pump/tasks/fit.md (active, held by bob): Fit

## Your active tasks

<file path="projects/Pump/tasks/seal.md" version="<version>">
---
state: active
---
# Seal
Next: the valve test fails.
</file>

## Notes
- projects/Pump/notes/valves.md: Which valves leak
- projects/idea.md: In no project

## Latest changes
Others made more before these, which file_history lists.
- Change 14, <time>, user: create shared/team/projects/pump/tasks/fit.md
- Change 13, <time>, user: create shared/team/projects/pump/journal/2026-03-03.md
- Change 12, <time>, user: create shared/team/projects/pump/MEMORY.md
- Change 11, <time>, user: create projects/idea.md
- Change 10, <time>, user: create projects/Pump/lessons/a.md
- Change 9, <time>, user: create projects/Pump/tasks/seal.md

## Other projects
To see one, give its name to get_context as project.
- pump-2
- shed

## At the top
- journal/
- projects/
- tasks/

## shared/team/ (read and write)
- projects/

## Lessons

### projects/Pump/lessons/a.md
Drain it first.
""")
    listed = await ann.ok("list_tasks", project="PUMP")
    assert listed.column(0) == ["projects/Pump/tasks/seal.md", "tasks/tax.md", "shared/team/projects/pump/tasks/fit.md"]
    assert (await ann.ok("list_tasks")).column(0) == ["tasks/tax.md"]
    outside = (await ann.ok("get_context", project="none", topic="prune")).body
    assert "as project.\n- Pump\n- pump-2\n- shed\n" in outside
    assert not any(text in outside for text in ("with tox", "the leak", "it first", "valves.md:"))
    for name in ("a/b", "..", ".git", "a\n\nb", "x" * 201):
        assert await ann.code("get_context", project=name) == "bad_argument"


async def test_a_project_in_a_real_folder_or_under_a_policy_shows_only_what_may_be_read(shelf, own):
    shelf.configure(f"{own}policy: {{deny: ['read_file(projects/pump-2/**)', 'read_file(**/2026-02-*)']}}")
    await shelf.put({path: text for path, text in FILES.items() if not path.startswith("shared/")})
    ws = (await shelf.library()).workspace("ann")
    block = await ws.get_context(project="pump")
    assert all(text in block for text in ("with tox", "Traced", "valve test", "valves.md: Which valves leak"))
    assert not any(text in block for text in ("pump-2", "earlier day", "Other projects"))
    assert "with make" not in await ws.get_context("prune", project="pump-2")
    with pytest.raises(ShelfError, match="one folder in projects/"):
        await ws.list_tasks(project="projects/pump")


async def test_a_new_project_says_where_to_write_and_its_memory_is_a_context_file(shelf):
    await shelf.put({"projects/[id]/MEMORY.md": "- A name is no glob.\n"}, "default")
    repository(shelf.home, '[remote "origin"]\nurl = /srv/pump.git\n')
    block = shelf.run("context").out
    assert "Not written yet: MEMORY.md and projects/pump/MEMORY.md." in block
    assert "Today's file is projects/pump/journal/" in block
    shelf.env["AGENTSHELF_PROJECT"] = "[id]"
    assert "A name is no glob." in shelf.run("context").out
    assert "## Project " not in shelf.run("context", "--project-name", "none").out
    assert "one folder in projects/" in shelf.run("context", "--project-name", "a/b", status=2).err
    ws = in_project((await shelf.library()).workspace("ann"), "pump")
    assert (await ws.write_file("projects/pump/MEMORY.md", "a line\n" * 1500)).notes == ()
    assert "over its share" in (await ws.write_file("projects/pump/MEMORY.md", "more\n" * 1500, append=True)).notes[0]


async def test_recall_prefers_this_projects_note_but_not_to_a_far_better_one(shelf):
    notes = {"projects/pump/a.md": "The seal is old.\n", "a.md": "The seal is old.\n"}
    notes |= {f"projects/p{n}/a.md": "The seal is old.\n" for n in range(40)}
    shelf.run("import", shelf.folder("in", notes | {"projects/p0/b.md": "The seal is rubber.\n"}))
    pump = ("--project-name", "pump", "--json")
    found = json.loads(shelf.run("recall", "seal", "--limit", "2", *pump).stdout)
    assert [passage["path"] for passage in found] == ["projects/pump/a.md", "a.md"]
    assert json.loads(shelf.run("recall", "rubber seal", *pump).stdout)[0]["path"] == "projects/p0/b.md"


@slow
async def test_cursors_server_takes_the_project_from_the_open_folder_or_else_its_own(shelf):
    entry = json.loads(shelf.run("connect", "cursor", "--print").stdout)["mcpServers"]["agentshelf"]
    opened, working = repository(shelf.root / "pump"), repository(shelf.root / "lamp")
    for folder, name in ((str(opened), "pump"), ("${workspaceFolder}", "lamp")):
        args = [argument.replace("${workspaceFolder}", folder) for argument in entry["args"]]
        server = StdioServerParameters(command=entry["command"], args=args, env=entry["env"], cwd=working)
        async with Client(server) as client:
            assert f"## Project {name}\n" in await Agent(client).context()
