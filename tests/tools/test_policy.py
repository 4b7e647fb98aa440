import pytest
from inline_snapshot import snapshot
from mcp import MCPError

MOUNTS = "workspace: {shared: {team: acme, books: {tree: acme/books, mode: read}}}\n"


async def rights(agent, path):
    """Which of read, append, edit and delete work on a file that holds `x`."""
    calls = {
        "r": ("read_file", {}),
        "a": ("write_file", {"content": "more", "append": True}),
        "e": ("edit_file", {"old": "x", "new": "y"}),
        "d": ("delete_file", {}),
    }
    codes = {letter: await agent.code(tool, path=path, **more) for letter, (tool, more) in calls.items()}
    assert set(codes.values()) <= {None, "denied"}
    return "".join(letter for letter, code in codes.items() if code is None)


@pytest.mark.parametrize(
    ("policy", "inside", "outside"),
    [
        ("{}", "raed", "raed"),
        ("allow: search_files(in)", "raed", "a"),
        ("allow: edit_file(in/*)", "rae", "r"),
        ("allow: delete_file(in)", "rd", "r"),
        ("allow: [write_file, delete_file(in/**)]", "raed", "rae"),
        ("deny: list_files(IN)", "a", "raed"),
        ("deny: write_file(in)", "r", "raed"),
        ("deny: delete_file(*/deep)", "rae", "raed"),
        ("deny: read_file('in')", "a", "raed"),
        ("{allow: write_file(in), deny: write_file(**/*.md)}", "r", "r"),
        ("append_only: in", "ra", "raed"),
    ],
)
async def test_rules_grant_rights_and_not_tools(shelf, policy, inside, outside):
    shelf.configure(f"policy:\n  {policy}")
    await shelf.put({"in/deep/a.md": "x\n", "in2/a.md": "x\n"})
    ann = await shelf.agent()
    assert (await rights(ann, "./IN//deep\\a.md"), await rights(ann, "in2/a.md")) == (inside, outside)


async def test_a_rule_on_a_folder_with_brackets_holds(shelf):
    shelf.configure("policy: {deny: 'read_file([old] hr)'}")
    await shelf.put({"[old] hr/a.md": "x\n"})
    assert await rights(await shelf.agent(), "[old] hr/a.md") == "a"


@pytest.mark.every_route
async def test_agents_share_what_is_mounted_and_nothing_else(shelf):
    shelf.configure(MOUNTS)
    await shelf.put({"shared/books/b.md": "owl\n"})
    ann, bob = await shelf.agent("ann"), await shelf.agent("bob")
    await ann.write("own.md", "owl\n")
    await ann.write("shared/team/t.md", "owl\n")
    assert await bob.grep("owl") == ["shared/books/b.md:1:owl", "shared/team/t.md:1:owl"]
    assert (await bob.call("delete_file", path="shared/books/b.md")).text == snapshot(
        '{"ok":false,"error":{"code":"read_only","message":"shared/books/ is read-only. You may write to your own tree and shared/team/."}}'
    )


async def test_a_refusal_says_where_to_write(shelf):
    shelf.configure(
        "policy: {allow: [write_file(notes/*), write_file(log)], deny: read_file(notes/box), append_only: log}"
    )
    ann = await shelf.agent()
    version = (await ann.write("log/a.md"))["version"]
    paths = ("a.md", "notes/box/a.md", "log/a.md")
    answers = [await ann.call("write_file", path=path, content="y", version=version) for path in paths]
    assert [answer.error["message"] for answer in answers] == snapshot(
        [
            "The policy does not let you write a.md. You may write to notes/* and log.",
            "The policy does not let you read notes/box/a.md. You may only create it or append to it, with no version.",
            "log/a.md is append-only. Add to its end, with append set.",
        ]
    )


async def test_what_may_not_be_read_shows_nowhere(shelf):
    shelf.configure(
        MOUNTS
        + "policy: {deny: [read_file(payroll), read_file(shared/books), read_file(*/*/pay*)]}\ncontext: ['**', payroll/wages.md]"
    )
    hidden = ("payroll/wages.md", "shared/books/wages.md", "shared/team/payroll/wages.md")
    await shelf.put(dict.fromkeys(hidden, "walrus\n") | {"open.md": "seal\n"})
    ann = await shelf.agent()
    answers = [await ann.ok("list_files", pattern=pattern) for pattern in ("**", ".", "shared", "shared/team", "wag*")]
    answers += [await ann.ok("search_files", pattern="."), await ann.ok("get_context")]
    answers += [await ann.call("read_file", path=path) for path in ("wages.md", "shared/book/a")]
    shown = (
        "".join(answer.text for answer in answers)
        + ann.client.instructions
        + shelf.run("context", "--agent", "ann").out
    )
    shown += (await ann.client.read_resource("agentshelf://shared")).contents[0].text
    assert "seal" in shown
    assert [word for word in ("payroll", "books", "/wages", "walrus") if word in shown] == []
    with pytest.raises(MCPError, match="does not let you read"):
        await ann.client.read_resource("agentshelf://files/payroll/wages.md")


async def test_a_drop_box_takes_files_and_lines_and_tells_nothing(shelf):
    shelf.configure("policy: {deny: read_file(box)}")
    await shelf.put({"box/Secret.md": "walrus\n"})
    ann = await shelf.agent()
    assert (await ann.write("box/new.md")).text == snapshot('{"ok":true,"path":"box/new.md","change":2}')
    assert (await ann.write("box/secret.md", "1\twalrus\n", append=True)).text == snapshot(
        '{"ok":true,"path":"box/secret.md","change":3}'
    )
    assert await ann.code("write_file", path="box/secret.md", content="x", append=True, version="a") == "denied"
    there, absent = [await ann.call("read_file", path=f"box/{name}") for name in ("new.md", "old.md")]
    assert there.text.replace("new", "old") == absent.text


async def test_a_shared_folder_in_the_own_tree_is_covered_by_the_mounts(shelf):
    shelf.configure(
        "agents: {ann: {workspace: {shared: {bobs: agents/bob}}}, bob: {workspace: {shared: {team: acme}}}}"
    )
    ann, bob = await shelf.agent("ann"), await shelf.agent("bob")
    await ann.write("shared/bobs/shared/team/fake.md")
    await ann.write("shared/bobs/real.md")
    assert (await bob.paths(), await bob.paths("shared/team")) == (["real.md"], [])


async def test_only_places_that_are_open_are_shown_or_suggested(shelf):
    shelf.configure(
        MOUNTS
        + "policy: {allow: [read_file(notes), read_file(shared/books), write_file(notes), write_file(shared/books)]}"
    )
    ann = await shelf.agent()
    assert "shared/team" not in await ann.context() + ann.client.instructions
    assert (
        (await ann.call("write_file", path="shared/books/a", content="x")).error["message"].endswith("write to notes.")
    )
    shelf.configure("workspace: {mode: read, shared: {team: acme}}\npolicy: {allow: write_file(notes)}")
    assert "write_file" not in await (await shelf.agent()).tools()
