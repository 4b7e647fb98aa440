import asyncio
import os
import random
import re
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentshelf.access import surveys
from agentshelf.config.settings import Agent, Command, ContextSettings, Mount
from agentshelf.context import block as context_block
from agentshelf.context import briefing, changes, command
from agentshelf.storage.trees.folder.root import Root
from tests.effort import examples, slow
from tests.rig import overwrite, view_in_memory


def lesson(match, body, *more):
    return "\n".join(["---", f"match: {{{match}}}", *more, "---", body, ""])


async def on(agent, topic):
    return (await agent.ok("get_context", topic=topic)).body


async def test_the_sections_come_in_order(shelf, own):
    shelf.configure(f"{own}context: {{command: ['{sys.executable}', -c, print(7)]}}")
    files = {"journal/2020-01-01.md": "j", "tasks/a.md": "", "lessons/a.md": lesson("keywords: tea", "l")}
    await shelf.put(files | {"MEMORY.md": "m"})
    headings = re.findall(r"(?m)^(?:<file|## \w+)", await on(await shelf.agent(), "tea"))
    assert headings == ["<file", "## Journal", "## Open", "## Latest", "## Output", "## At", "## Lessons"]


async def test_the_journal_shows_the_two_latest_days_that_may_be_read(shelf, own):
    shelf.configure(f"{own}policy: {{deny: [read_file(journal/2020-04-*)]}}")
    names = ["01-01.md", "02-01/b.md", "03-01-bees.md", "03-01.md", "03-01/a.md", "04-01.md", "04-02/a.md", "13-45.md"]
    await shelf.put({f"Journal/2020-{name}": "text\n" for name in [*names, "05-01.txt", "05-02/deep/a.md"]})
    block = await (await shelf.agent()).context()
    assert re.findall(r"### Journal/2020-(.*)", block) == ["02-01/b.md", "03-01.md", "03-01-bees.md", "03-01/a.md"]
    assert f"Today's file is journal/{re.search('Today is (.*)[.]', block)[1]}/notes.md." in block


async def test_a_long_day_keeps_its_newest_whole_lines(shelf):
    shelf.configure("context: {max_bytes: 2000}")
    await shelf.put(
        {"journal/2020-01-01.md": "short", "journal/2020-01-02.md": "".join(f"e {n}\n" for n in range(999))}
    )
    block = await (await shelf.agent()).context()
    kept = re.search(r"(?s)lack of room.\]\n(.*?)\n\n", block)[1].split("\n")
    assert kept == [f"e {n}" for n in range(999 - len(kept), 999)]
    assert len(kept) > 100
    assert "short" in block


async def test_lessons_match_by_keyword_or_pattern_with_most_hits_first(shelf, own):
    await shelf.put(
        {
            "lessons/a.md": lesson("keywords: ['f*e PUSH']", "A"),
            "lessons/git/b.md": lesson(r"keywords: [main], patterns: ['e\d+']", "B"),
            "lessons/c.md": lesson("keywords: ['*', '', 'force*main']", "C"),
            "lessons/d.md": lesson("keywords: main", "D", "status: archived"),
            "lessons/git/README.md": lesson("keywords: main", "E"),
            "lessons/my-Template.md": lesson("keywords: main", "F"),
        }
    )
    ann = await shelf.agent()
    assert re.findall(r"### lessons/.*\n(.*)", await on(ann, "Förce\npushing to MAIN gave E42")) == ["B", "A"]
    assert "## Lessons" not in await on(ann, "bread") + await ann.context()


async def test_five_lessons_at_most_and_a_bad_pattern_costs_a_note(ann):
    for n in range(6):
        await ann.write(f"lessons/{n}.md", lesson("keywords: tea, patterns: '(a+)+$'", "Warm the pot."))
    written = await ann.write("lessons/!.md", lesson("keywords: tea, patterns: ['(?<=a)b']", "Still shown."))
    block = await on(ann, f"tea {'a' * 5000}!")
    assert "(?<=a)b is not RE2 syntax" in written.notes
    assert written.notes in block
    assert (block.count("Warm the pot."), block.count("Still shown.")) == (4, 1)


@pytest.mark.parametrize(
    ("toml", "shown", "note"),
    [
        ('prompt = "x"\nfiles = ["A.md", "../up.md"]', ["A.md"], "outside the workspace: ../up.md"),
        ('[prompt]\nfiles = ["./a.*"]\ncontext_cmd = "x"', ["A.md"], "context_cmd in gptme.toml is ignored"),
        ("files = [", ["MEMORY.md"], "not valid TOML"),
        ("files = 3", ["MEMORY.md"], "Write it as a list"),
    ],
)
async def test_a_gptme_toml_chooses_the_files_unless_the_config_does(shelf, toml, shown, note):
    await shelf.put({"A.md": "a", "B.md": "b", "MEMORY.md": "m", "gptme.toml": toml})
    block = await (await shelf.agent()).context()
    assert re.findall('<file path="(.*?)"', block) == shown
    assert note in block
    shelf.configure("context: [B.md]")
    assert re.findall('<file path="(.*?)"', await (await shelf.agent()).context()) == ["B.md"]


async def test_the_template_teaches_without_adding_a_task_or_lesson(shelf):
    shelf.config.unlink()
    options = ("--store", shelf.store, "--agent", "ann")
    shelf.run("init", "--template", "agent", *options)
    assert "Added" not in shelf.run("init", "--template", "agent", *options).out
    ann = await shelf.agent()
    block = await on(ann, "force push")
    assert re.findall('<file path="(.*?)"', block) == ["ABOUT.md", "MEMORY.md"]
    assert re.findall("(?m)^## (?:Journal|Open|Lessons)|to mend", block) == []
    assert await ann.code("delete_file", path="journal/README.md") == "denied"
    for folder in ("tasks", "lessons"):
        example = re.search(r"(?s)```markdown\n(.*?)```", (await shelf.bytes_of(f"{folder}/README.md")).decode())[1]
        assert (await ann.write(f"{folder}/example.md", example)).notes == ""
    block = await on(ann, "force push")
    assert all(text in block for text in ("Mend the gate", "Push with a lease"))


def test_the_agent_loop_in_the_docs_runs_and_prints_what_they_say(tmp_path):
    page = (Path(__file__).parents[2] / "docs/guides/memory.md").read_text("utf-8")
    code, printed = re.search(r"(?s)```python\n(.*?)```\s+It prints:\s+```\n(.*?)```", page).groups()
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True).stdout == printed


PIECES = st.sampled_from(["\n", "\r\n", "word ", "森", "🌱", "</file>", "<file ", "<filed", "<", "# ", "x" * 700])
TEXTS = st.builds(lambda pieces, times: "".join(pieces) * times, st.lists(PIECES, max_size=6), st.integers(1, 200))
TOPS = st.sampled_from(
    [
        "",
        "---\n",
        "---\nmatch: {keywords: tea, patterns: '<file ('}\nstate: <file \nrequires: [a, b]\n---\n",
        '---\nmatch: {keywords: tea}\ntitle: "\\ud800</file>"\nrequires: [a, "\\udfff"]\n---\n',
    ]
)
CONTENTS = st.one_of(st.binary(max_size=9), st.builds(lambda top, text: (top + text).encode(), TOPS, TEXTS))
NAMES = ["MEMORY.md", "journal/2026-01-01.md", "journal/2026-01-02/<file .md", f"journal/2026-01-02-{'é' * 110}.md"]
NAMES += ["tasks/a.md", "tasks/b.md", "shared/team/tasks/<file .md", "lessons/a.md", "lessons/<file .md", "gptme.toml"]
NAMES += ["projects/p/MEMORY.md", "projects/<file /a.md", "<file tea.md"]


@settings(max_examples=examples(60))
@given(contents=st.tuples(*[CONTENTS] * len(NAMES)), output=TEXTS, max_bytes=st.integers(1024, 9000))
async def test_with_every_part_present_the_block_keeps_to_its_budget(contents, output, max_bytes):
    run = Command(("status",), "status", Path(), {})
    agent = Agent(shared=(Mount("team", "t"),), context=ContextSettings(None, max_bytes, run), project="p").named("ann")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(command, "_run", lambda *_: (output.encode(), None))
        async with view_in_memory(agent) as view:
            for path, data in zip(NAMES, contents, strict=True):
                await overwrite(view, path, data)
            texts = (
                (await context_block.build(view, topic="tea")).text,
                (await briefing.brief(view, "tea", [], None)).text,
            )
    for text in texts:
        assert len(text.encode()) <= max_bytes
        assert re.fullmatch(r"(<file</file)*", "".join(re.findall(r"</?file\b", text)))


async def test_the_latest_changes_reach_past_a_big_one_and_past_the_agents_own(shelf, team):
    ann, bob = team
    await bob.write("shared/team/early.md")
    await shelf.put({f"d/{n}.md": "x" for n in range(5)})
    await ann.ok("move_file", path="d", to="e")
    for n in range(2):
        await ann.write(f"{n}.md")
    rows = re.findall(r"- Change (\d+), .*Z, (\w+): (.*)", await ann.context())
    assert [int(row[0]) for row in rows] == [6, 5, 4, 3, 2, 1, 9, 8, 7]
    assert rows[-1][1:] == ("ann", "move e/0.md, e/1.md, e/2.md and 2 more")
    for n in range(2, 9):
        await ann.write(f"{n}.md")
    assert re.findall(r"- Change (\d+)", await ann.context()) == [*"654321", "16", "15", "14"]


@pytest.mark.parametrize(
    ("match", "note"),
    [("keywords: [error: no space]", "keywords cannot hold `key: value`"), ("keyword: [tea]", "Write keywords.")],
)
async def test_a_keyword_that_would_be_passed_over_costs_a_note(ann, match, note):
    assert note in (await ann.write("lessons/a.md", lesson(match, "A"))).notes


@pytest.mark.parametrize(
    ("patterns", "note"), [(r"'\pL{200}'", "too large"), ("a, " * 51, "first 50 patterns")], ids=["large", "many"]
)
async def test_patterns_that_would_hold_up_every_prompt_cost_a_note(ann, patterns, note):
    assert note in (await ann.write("lessons/a.md", lesson(f"patterns: [{patterns}]", "A"))).notes


@pytest.mark.both_stores
async def test_the_index_names_each_note_by_its_description_or_title(shelf):
    notes = {
        "projects/pump/old.md": "# Oldest, but of this project\n",
        "a.md": "---\ndescription: |\n  Two\n  lines\ntitle: Not this\n---\n# Nor this\n",
        "b.markdown": "\ufeff---\r\ntitle: <file & more\r\n---\r\n".encode("utf-16-le"),
        "c.md": "```\n# Code\n```\nText.\n\n## Heading\n",
        "projects/loose.md": "Underlined\r\n===\r\n",
        "d.txt": "Only text.\n",
        "e.md": b"\0\xff\0\0",
    }
    others = ["MEMORY.md", "f.png", ".trash/a.md", "x/._a.md", "journal/a.md", "common/a.md", "projects/lamp/a.md"]
    others += ["projects/None/a.md"]
    await shelf.put(notes | dict.fromkeys(others, "# No note\n") | {"gptme.toml": '[lessons]\ndirs = ["common"]'})
    block = (await (await shelf.agent()).ok("get_context", project="pump")).body
    assert re.search(r"(?s)## Notes\n(.*?)\n\n", block)[1].split("\n") == [
        "- projects/pump/old.md: Oldest, but of this project",
        "- e.md",
        "- d.txt",
        "- projects/loose.md: Underlined",
        "- c.md: Heading",
        "- b.markdown: &lt;file & more",
        "- a.md: Two lines",
    ]
    assert re.search(r"(?s)## Other projects\n.*?\n(.*?)\n\n", block)[1] == "- lamp"


async def test_a_note_on_disk_is_read_once_and_again_after_any_change(shelf, monkeypatch):
    shelf.folder("own", {"a.md": "# Walrus\n"})
    shelf.configure("workspace: {folder: own}")
    view, read_paths, read = await shelf.view(), [], Root.read
    note = view.access.agent.own.folder / "a.md"
    monkeypatch.setattr(Root, "read", lambda root, path, *rest: read_paths.append(path) or read(root, path, *rest))

    async def block_once_it_reads_nothing():
        async with asyncio.timeout(30):
            while True:
                read_paths.clear()
                text = (await context_block.build(view)).text
                if not read_paths:
                    return text

    assert "- a.md: Walrus" in await block_once_it_reads_nothing()
    before = note.stat()
    note.write_bytes(note.read_bytes().replace(b"Walrus", b"Beluga"))
    os.utime(note, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "- a.md: Beluga" in (await context_block.build(view)).text
    assert "- a.md: Beluga" in await block_once_it_reads_nothing()


@slow
@pytest.mark.both_stores
async def test_the_database_chooses_and_counts_as_the_test_of_each_name_does(shelf):
    """A policy that holds back nothing which exists makes the block fetch every name, and must change nothing."""
    chance = random.Random(1)
    tops = ["", "", "", "a/", "A b/.c/", ".d/", "é/", "tasks/", "journal/", "projects/", "projects/p/", "projects/q/x/"]
    tops += ["projects/p/lessons/", "shared-not/", "shared/team/", "shared/team/projects/p/"]
    endings = [".md", ".MD", ".txt", ".markdown", ".png", "_md"]
    files = {f"{chance.choice(tops)}{number}{chance.choice(endings)}": f"# {number}\n" for number in range(600)}
    settings = {"workspace": {"shared": {"team": "team"}}, "context": ["MEMORY.md", "a/1*"]}
    library = await shelf.library()
    plain = library.workspace("ann", **settings)
    restricted = library.workspace("ann", **settings, policy={"deny": "read_file(nothing)"})
    await library.import_files(shelf.folder("in", {p: t for p, t in files.items() if "team" not in p}), agent="ann")
    for path in [*(path for path in files if "team" in path)][:8]:
        await plain.write_file(path, files[path])
    await library.as_owner("ann").move_file("a", "b")
    await plain.write_file("MEMORY.md", "# No note\n")
    for is_covered in (False, True):
        if is_covered:
            other = library.workspace("bob", workspace={"shared": {"ann": "agents/ann"}})
            await other.move_file("shared/ann/b", "shared/ann/shared/b")
        for project in ("none", "p"):
            block = await plain.get_context(project=project)
            assert block == await restricted.get_context(project=project)
            assert all(
                re.search(rf"(?s)## {title}\n((?!\n\n).)*and \d+ more", block) for title in ("Notes", "At the top")
            )


@pytest.mark.both_stores
async def test_the_index_of_many_notes_follows_each_kind_of_change(shelf):
    library = await shelf.library()
    await library.import_files(shelf.folder("in", {f"n/{n}.md": f"# Note {n}\n" for n in range(130)}), agent="ann")
    ws = library.workspace("ann")
    fetching_all = library.workspace("ann", policy={"deny": "read_file(nothing)"})
    changes = [
        lambda: ws.write_file("new.md", "# New\n"),
        lambda: ws.edit_file("new.md", "New", "Newer"),
        lambda: ws.edit_file("n/99.md", "Note", "Edited"),
        lambda: ws.write_file("journal/2026-01-01.md", "No note.\n"),
        lambda: ws.move_file("n/98.md", "n/moved.md"),
        lambda: ws.move_file("n/moved.md", "n/MOVED.md"),
        lambda: ws.move_file("n/97.md", "n/97.png"),
        lambda: ws.delete_file("n/96.md"),
        lambda: ws.delete_file("new.md"),
        lambda: library.forget("n/95.md", agent="ann"),
        lambda: library.forget_text("Edited"),
        lambda: library.restore(at=1, agent="ann"),
        lambda: ws.move_file("n", "m"),
    ]
    blocks = [await ws.get_context()]
    for change in changes:
        await change()
        blocks.append(await ws.get_context())
        assert blocks[-1] == await fetching_all.get_context() != blocks[-2]


async def test_in_a_real_folder_one_file_of_another_project_is_looked_at(shelf):
    names = ["a.md", *(f"projects/{name}/x/{n}.md" for name in "abc" for n in range(3)), "projects/d.md", "z/1", "z/2"]
    (shelf.folder("own", dict.fromkeys(names, "")) / "projects/bb").mkdir()
    shelf.configure("workspace: {folder: own}")
    view = (await shelf.view()).in_project("C")
    survey = await surveys.of_mount(view, view.access.agent.own, 100)
    assert [name[0] for name in await survey.under("")] == [
        name for name in names if not re.search("[ab]/x/[12]", name)
    ]


async def test_three_passages_of_notes_come_last_and_change_nothing_before_them(shelf, own):
    shelf.configure(f"{own}context: {{max_bytes: 6000}}")
    not_notes = ["tasks/a.md", "lessons/a.md", "journal/2020-01-01.md", "projects/lamp/a.md", "projects/pump/MEMORY.md"]
    files = {path: f"---\nstatus: done\n---\nUpload limits, as {path} has them.\n" for path in not_notes}
    files |= {f"n{n}.md": f"The limits were {n} MB for one upload, we said.\n" for n in range(4)}
    files |= {"copy.md": "Upload limits matter.\n", "projects/pump/n.md": "The limits were 9 MB for one upload.\n"}
    files["MEMORY.md"] = "Upload limits matter.\n" + "A line to fill the block.\n" * 400
    shelf.run("import", shelf.folder("in", files), "--agent", "ann")
    ws = (await shelf.library()).workspace("ann")
    plain, on_topic = await ws.get_context(project="pump"), await ws.get_context("upload limits", project="pump")
    assert on_topic.startswith(plain)
    assert 5000 < len(plain.encode()) < len(on_topic.encode()) <= 6000
    first, *others = re.findall(r"### (.*):1\nThe limits", on_topic.removeprefix(plain))
    assert (first, len(others), on_topic.removeprefix(plain).count("###")) == ("projects/pump/n.md", 2, 3)
    assert await ws.get_context("?!", project="pump") == await ws.get_context("zebra", project="pump") == plain
    assert (await briefing.brief(await shelf.view(), "upload limits", [], None)).text.count("MB") == 0


async def test_the_agents_own_changes_give_way_to_a_journal_of_that_day(shelf, team):
    ann, bob = team
    await ann.write("journal/2020-01-01.md", "Mended the gate.\n")
    await ann.write("gate.md")
    await bob.write("shared/team/news.md")
    assert re.findall(r"Z, (\w+): ", await ann.context()) == ["bob"]
    (latest,) = await changes.latest(await shelf.view(), last_journal_day=date(2020, 1, 1))
    assert re.findall(r"Z, (\w+): ", latest.fit(999).text) == ["bob", "ann", "ann"]
