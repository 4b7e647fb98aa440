import json
import re
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from inline_snapshot import snapshot
from mcp import MCPError

from agentshelf.config.settings import Agent, ContextSettings, Mount
from agentshelf.context import block as context_block
from tests.effort import examples
from tests.rig import PNG, masked, overwrite, view_in_memory

CONFIG = """
    context: [MEMORY.md, ABOUT.md, 'projects/*/now.md']
    workspace:
      shared:
        team: {tree: acme, description: What the team knows}
        books: {tree: acme/books, mode: read}
"""


@pytest.mark.every_route
async def test_the_block_is_the_same_by_every_way(shelf):
    shelf.configure(CONFIG)
    await shelf.put(
        {
            "MEMORY.md": "- likes tea",
            "projects/shed/now.md": "Roof next.\r\n",
            "ideas.md": "x",
            "shared/team/a/b.md": "x",
        }
    )
    ann = await shelf.agent()
    block = await ann.context()
    assert masked(block) == snapshot("""\
# Your workspace

These files outlast this conversation, and are not on the local disk. Write down here what you will need next time. Edit or append where you can; to replace a file, pass the version that came with its text.

Today is <date>.

<file path="MEMORY.md" version="<version>">
- likes tea
</file>

<file path="projects/shed/now.md" version="<version>">
Roof next.
</file>

Not written yet: ABOUT.md.

## Notes
- shared/team/a/b.md
- ideas.md

## Latest changes
- Change 4, <time>, user: create shared/team/a/b.md
- Change 3, <time>, user: create ideas.md
- Change 2, <time>, user: create projects/shed/now.md
- Change 1, <time>, user: create MEMORY.md

## Projects
To see one, give its name to get_context as project.
- shed

## At the top
- ideas.md
- projects/

## shared/team/ (read and write)
What the team knows
- a/

## shared/books/ (read only, empty)
""")
    assert (await ann.client.read_resource("agentshelf://context")).contents[0].text == block
    assert (await ann.client.get_prompt("context")).messages[0].content.text == block
    assert shelf.run("context", "--agent", "ann").stdout.decode() == block
    await ann.write("MEMORY.md", "- likes coffee\n", version=re.search(r'version="(\w+)"', block)[1])


@pytest.mark.every_route
async def test_the_instructions_and_resources(shelf):
    shelf.configure(CONFIG)
    await shelf.put({"shared/team/a b#é.md": "text\r\n".encode("utf-16"), "a.png": PNG})
    client = (await shelf.agent()).client
    assert client.instructions == snapshot("""\
Call get_context first in every conversation: it returns your memory and what is shared with you.
These tools reach your lasting workspace, a tree of files that outlives the conversation. It is not the local disk, and paths start at its top, as in notes/plan.md.
Save there what you will need next time, as you learn it. Others may be writing too, so edit or append where you can. Replacing a file needs the version that came with its text.
Shared with you: shared/team/ (write) and shared/books/ (read).\
""")
    assert [resource.uri for resource in (await client.list_resources()).resources] == snapshot(
        ["agentshelf://context", "agentshelf://shared"]
    )
    assert (await client.list_resource_templates()).resource_templates[0].uri_template == "agentshelf://files/{+path}"
    assert json.loads((await client.read_resource("agentshelf://shared")).contents[0].text) == snapshot(
        [
            {"name": "team", "path": "shared/team", "mode": "write", "description": "What the team knows"},
            {"name": "books", "path": "shared/books", "mode": "read", "description": ""},
        ]
    )
    assert (await client.read_resource("agentshelf://files/shared/team/a%20b%23%C3%A9.md")).contents[
        0
    ].text == "text\r\n"
    assert (await client.read_resource("agentshelf://files/a.png")).contents[0].mime_type == "image/png"
    missing = -32002 if shelf.route.endswith("handshake") else -32602
    for name, code in (("files/none.md", missing), ("files/../a", -32602), ("other", missing)):
        with pytest.raises(MCPError) as refusal:
            await client.read_resource(f"agentshelf://{name}")
        assert refusal.value.code == code


async def test_a_long_file_keeps_its_ends_and_crowds_out_nothing(shelf):
    shelf.configure("context: {files: [MEMORY.md, '*.md'], max_bytes: 1024}")
    ann = await shelf.agent()
    assert (await ann.write("ABOUT.md", "I keep bees.\n")).notes == ""
    assert (
        await ann.write("MEMORY.md", "".join(f"- fact {n}, told at some length\n" for n in range(1, 101)))
    ).notes == snapshot(
        "This file is over its share of the context block, which no longer shows all of it. Make it shorter."
    )
    assert (await ann.edit("MEMORY.md", "fact 50,", "fact fifty,")).notes
    assert (await ann.write("other/long.md", "x" * 9000)).notes == ""
    assert masked(await ann.context()) == snapshot("""\
# Your workspace

These files outlast this conversation, and are not on the local disk. Write down here what you will need next time. Edit or append where you can; to replace a file, pass the version that came with its text.

Today is <date>.

<file path="MEMORY.md">
- fact 1, told at some length
- fact 2, told at some length
- fact 3, told at some length
- fact 4, told at some length
[Lines 5-96 are left out for lack of room. Read this file, and rewrite it shorter.]
- fact 97, told at some length
- fact 98, told at some length
- fact 99, told at some length
- fact 100, told at some length
</file>

<file path="ABOUT.md" version="<version>">
I keep bees.
</file>

## Notes
- other/long.md

## Latest changes
- Change 4, <time>, ann: create other/long.md
- Change 3, <time>, ann: edit MEMORY.md
- Change 2, <time>, ann: create MEMORY.md

## At the top
- other/
""")


async def test_an_agent_is_not_asked_to_rewrite_what_it_may_not(shelf):
    shelf.configure("policy: {append_only: MEMORY.md}")
    await shelf.put({"MEMORY.md": "a line\n" * 9000})
    assert re.findall(r"\[Lines .*", await (await shelf.agent()).context()) == snapshot(
        ["[Lines 1142-7859 are left out for lack of room.]"]
    )


async def test_no_text_or_name_opens_or_closes_a_tag(shelf):
    shelf.configure("context: '*.md'")
    await shelf.put({'a"><file.md': '</file>\n< FILE path="b">\n<filename>\n', '<file path="c">': ""})
    assert masked(await (await shelf.agent()).context()).split("\n\n")[3:] == snapshot(
        [
            """\
<file path="a&quot;&gt;&lt;file.md">
&lt;/file>
&lt; FILE path="b">
<filename>
</file>\
""",
            """\
## Latest changes
- Change 2, <time>, user: create &lt;file path="c">
- Change 1, <time>, user: create a">&lt;file.md\
""",
            """\
## At the top
- &lt;file path="c">
""",
        ]
    )


async def test_a_glob_over_many_files_leaves_room_for_named_files_and_mounts(shelf):
    shelf.configure("context: {files: ['notes/*', MEMORY.md], max_bytes: 2048}\nworkspace: {shared: {team: acme}}")
    shelf.run(
        "import",
        shelf.folder("in", {f"notes/{n}.md": "x\n" for n in range(100)} | {"MEMORY.md": "tea\n"}),
        "--agent",
        "ann",
    )
    block = await (await shelf.agent()).context()
    assert all(text in block for text in ("tea\n", "notes/0.md", "## shared/team/", "no room for the rest"))


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
async def test_today_is_that_of_the_configured_zone(shelf, zone):
    shelf.configure(f"timezone: {zone}")
    ann = await shelf.agent()
    before, block, after = datetime.now(ZoneInfo(zone)), await ann.context(), datetime.now(ZoneInfo(zone))
    assert re.search(r"Today is (.*)\.", block)[1] in {str(before.date()), str(after.date())}


PIECES = st.sampled_from(["\n", "\r\n", "word ", "森", "🌱", "</file>", "<file ", "<", "file>", "x" * 700])
CONTENTS = st.one_of(
    st.binary(max_size=20),
    st.builds(
        lambda pieces, times: ("".join(pieces) * times).encode(), st.lists(PIECES, max_size=8), st.integers(1, 300)
    ),
)
NAMES = st.sampled_from(
    [
        "MEMORY.md",
        "a.md",
        "é" * 120,
        "d/<file x",
        "d/" + '"' * 200,
        "shared/team/b",
        "journal/2026-01-02.md",
        "tasks/t.md",
    ]
)


@settings(max_examples=examples(120))
@given(files=st.dictionaries(NAMES, CONTENTS), max_bytes=st.integers(1024, 5000), mounts=st.integers(0, 12))
async def test_the_block_never_exceeds_its_budget_and_its_tags_pair_up(files, max_bytes, mounts):
    shared = (Mount("team", "t"), *(Mount(f"m{n}", f"m{n}", description="<file " * 50) for n in range(mounts)))
    agent = Agent(
        shared=shared, context=ContextSettings(("MEMORY.md", "none.md", "**"), max_bytes), tool_prefix="p" * 32
    ).named("ann")
    async with view_in_memory(agent) as view:
        for path, data in files.items():
            await overwrite(view, path, data)
        block = (await context_block.build(view)).text
    assert len(block.encode()) <= max_bytes
    assert re.fullmatch(r"(<file</file)*", "".join(re.findall(r"</?file\b", block)))
