"""Importing a single file, and other programs' memory.

memory.jsonl is as npm's @modelcontextprotocol/server-memory 2026.8.31 wrote it, after calls of its tools.
"""

import json
import re
from pathlib import Path

from inline_snapshot import snapshot

from tests.cli.test_transfer import contents

MEMORY = Path(__file__).with_name("memory.jsonl")


def stored(scratch, folder=""):
    paths = [entry["path"] for entry in json.loads(scratch.run("ls", "--json").stdout)]
    return {path.removeprefix(folder): scratch.run("cat", path).stdout.decode() for path in sorted(paths)}


def repository(scratch, folder, name):
    config = f'[remote "origin"]\n\turl = git@example.com:acme/{name}.git\n'
    return scratch.folder(folder, {".git/HEAD": "ref: refs/heads/main\n", ".git/config": config})


def encoded(path):
    return re.sub("[^A-Za-z0-9]", "-", str(path.resolve()))


def test_a_single_file_goes_into_a_folder_or_to_a_new_name(scratch):
    file = scratch.folder("in", {"a.md": "A\r\n", "b.md": "B"}) / "a.md"
    assert scratch.run("import", file, "--dry-run").out == "a.md\nWould import 1 file.\n"
    scratch.run("import", file, "--to", "notes")
    scratch.run("import", file, "--to", "new/MEMORY.md")
    assert stored(scratch) == {"new/MEMORY.md": "A\r\n", "notes/a.md": "A\r\n"}
    for wrong in ([], [file.parent, "--git", "--dry-run"], ["--from", "claude-code", "--overwrite"]):
        scratch.run("import", *wrong, status=2)


def test_the_real_memory_servers_file_becomes_linked_notes(scratch):
    arguments = ["import", MEMORY, "--from", "memory-server"]
    assert scratch.run(*arguments, "--dry-run").out.endswith("Would import 7 files.\n")
    assert stored(scratch) == {}
    assert scratch.run(*arguments).err.splitlines() == [
        "The note on Hive/2 is called Hive-2.md.",
        "The note on garden club is called garden club-2.md.",
        "The note on ../up is called up.md.",
        "The note on CON is called CON_.md.",
    ]
    assert stored(scratch, "knowledge/entities/") == {
        "Zoë.md": "---\ntype: person\n---\n# Zoë\n\n- Keeps bees\n- Is left-handed\n- Zoë owns [Hive/2](Hive-2.md)\n"
        "- Zoë member_of [Garden Club](Garden%20Club.md)\n",
        "Hive-2.md": "---\ntype: thing\n---\n# Hive/2\n\n- [Zoë](Zoë.md) owns Hive/2\n",
        "Garden Club.md": '---\ntype: "group: local"\n---\n# Garden Club\n\n- Meets on Tuesdays.\n  Bring gloves.\n'
        "- Fee:\n  5 €\n- [Zoë](Zoë.md) member_of Garden Club\n",
        "garden club-2.md": "---\ntype: topic\n---\n# garden club\n\n- A twin by case\n",
        "up.md": "---\ntype: odd\n---\n# ../up\n",
        "CON_.md": "---\ntype: odd\n---\n# CON\n",
        "李明.md": "---\ntype: person\n---\n# 李明\n\n- 喜欢茶 🍵\n- 李明 knows Someone Else\n",
    }
    assert scratch.run(*arguments).out == "Imported 0 files, 7 already there.\n"


def test_bad_lines_are_reported_and_a_later_run_adds_only_what_is_new(scratch):
    def run(*observations, status=0):
        rows = [{"type": "entity", "name": name, "observations": observations} for name in ("A", "B", "Mine")]
        bad = ["{oops", "[]", '{"type": "entity"}', '{"type": "relation", "from": "x", "to": "y"}']
        text = "\r\n".join([*map(json.dumps, rows), "", *bad])
        file = scratch.folder("in", {"m.json": text.encode("utf-16")}) / "m.json"
        return scratch.run("import", file, "--from", "memory-server", "--to", "k", status=status)

    scratch.run("write", "k/mine.md", stdin=b"My own.\n")
    assert run("one", "two\ud800", status=1).err == snapshot("""\
Skipped: line 5: It is not valid JSON.
Skipped: line 6: It is neither an entity nor a relation.
Skipped: line 7: It has no name.
Skipped: line 8: Neither end of this relation is an entity.
Clash: k/Mine.md: The workspace holds other text there, which is kept. Move that away, or import with --to.
""")
    scratch.run("write", "k/A.md", stdin=b"# A\n\n- reworded\n")
    scratch.run("rm", "k/B.md")
    assert run("one", "two\ud800", status=1).out.startswith("Imported 0 files")
    run("one", "three", status=1)
    assert stored(scratch, "k/") == {
        "A.md": "# A\n\n- reworded\n- three\n",
        "B.md": "# B\n\n- one\n- three\n",
        "mine.md": "My own.\n",
    }


def test_claude_codes_memory_goes_where_the_block_shows_it(scratch):
    pump, clone = repository(scratch, "my_check.out", "pump"), repository(scratch, "second", "pump")
    files = {
        "CLAUDE.md": "# Me\n- Likes short answers.\n",
        f"projects/{encoded(pump)}/memory/MEMORY.md": "- [Tests](tests.md)\n",
        f"projects/{encoded(pump)}/memory/tests.md": "Use tox.\n",
        f"projects/{encoded(pump)}/memory/.DS_Store": "x",
        f"projects/{encoded(clone)}/memory/MEMORY.md": "- The valve leaks.\n",
        f"projects/{encoded(clone)}/memory/tests.md": "Use nox.\n",
        "projects/-gone-old-lamp/memory/MEMORY.md": "- Use make.\n",
        "projects/-gone-old-lamp/1.jsonl": '{"type":"summary"}\n{"cwd":"/gone/old.lamp"}\n',
        "projects/-no-memory/1.jsonl": "{}\n",
    }
    home = scratch.folder("home/.claude", files)
    before = contents(home)
    scratch.run("write", "MEMORY.md", stdin=b"# Memory\r\n- Mine.")
    arguments = ["import", "--from", "claude-code"]
    assert "Would import 5 files." in scratch.run(*arguments, "--dry-run").out
    assert "No repository was found for /gone/old.lamp" in scratch.run(*arguments).err
    expected = {
        "MEMORY.md": "# Memory\r\n- Mine.\r\n\r\n# Me\r\n- Likes short answers.\r\n",
        "projects/old.lamp/MEMORY.md": "- Use make.\n",
        "projects/pump/MEMORY.md": "- [Tests](tests.md)\n\n- The valve leaks.\n",
        "projects/pump/tests.md": "Use tox.\n",
        "projects/pump/tests-2.md": "Use nox.\n",
    }
    assert (stored(scratch), contents(home)) == (expected, before)
    assert scratch.run(*arguments).out == "Imported 0 files, 6 already there.\n"
    scratch.run("undo", "2")
    scratch.run(*arguments)
    assert stored(scratch) == expected
    scratch.run("write", "MEMORY.md", stdin=b"- Be brief.\n")
    scratch.folder("home/.claude", {"CLAUDE.md": files["CLAUDE.md"] + "- Uses fish.\n"})
    scratch.run(*arguments)
    assert stored(scratch) == expected | {"MEMORY.md": "- Be brief.\n- Uses fish.\n"}


def test_connect_mentions_what_there_is_to_import(scratch):
    assert "import" not in scratch.run("connect", "cursor", "--print").err
    entry = {
        "command": "npx",
        "args": ["@modelcontextprotocol/server-memory"],
        "env": {"MEMORY_FILE_PATH": str(MEMORY)},
    }
    scratch.folder("home", {".claude/CLAUDE.md": "x", ".cursor/mcp.json": json.dumps({"mcpServers": {"m": entry}})})
    said = scratch.run("connect", "cursor", "--print", "--agent", "ann").err
    assert re.search("has a CLAUDE.md. To bring that in: agentshelf import --from claude-code .*--agent ann", said)
    assert re.search("agentshelf import .*memory.jsonl.? --from memory-server", said)
