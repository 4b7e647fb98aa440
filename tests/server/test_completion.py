import mcp_types as types
import pytest

FILES = types.ResourceTemplateReference(uri="agentshelf://files/{+path}")


async def complete(agent, typed, reference=FILES):
    return (await agent.client.complete(reference, {"name": "path", "value": typed})).completion


@pytest.mark.parametrize("route", ["memory-handshake", "http-stateless"])
async def test_paths_are_completed_a_level_at_a_time_in_their_real_spelling(shelf):
    shelf.configure("workspace: {shared: {team: acme}}")
    await shelf.put(dict.fromkeys(["Notes/a.md", "Notes/old/b.md", "now.md", "[x]*.md", "shared/team/plan.md"], "x"))
    ann = await shelf.agent()
    expected = {
        "": ["[x]*.md", "Notes/", "now.md", "shared/"],
        "NO": ["Notes/", "now.md"],
        "notes/": ["Notes/a.md", "Notes/old/"],
        "./notes\\o": ["Notes/old/"],
        "[": ["[x]*.md"],
        "shared/": ["shared/team/"],
        "shared/team/p": ["shared/team/plan.md"],
        "shared/other/": [],
        "../": [],
        "\x00/": [],
    }
    assert {typed: (await complete(ann, typed)).values for typed in expected} == expected


async def test_what_may_not_be_read_is_neither_offered_nor_counted(shelf):
    shelf.configure("""
        workspace: {shared: {pay: pay}}
        policy: {deny: [read_file(hr), read_file(shared/pay)]}
    """)
    await shelf.put(dict.fromkeys(["hr/a.md", "home.md", "shared/pay/a.md"], "x"))
    ann = await shelf.agent()
    found = [await complete(ann, typed) for typed in ("", "hr/", "shared/pay/")]
    assert [(each.values, each.total) for each in found] == [(["home.md"], 1), ([], 0), ([], 0)]


async def test_a_long_list_is_cut_and_says_so(shelf, ann):
    await shelf.put({f"{number:03}.md": "x" for number in range(101)})
    found = await complete(ann, "")
    assert (found.values[-1], found.total, found.has_more) == ("099.md", 101, True)
    assert (await complete(ann, "1")).values == ["100.md"]


async def test_nothing_else_is_completed(ann):
    await ann.write("a.md")
    assert (await complete(ann, "", types.PromptReference(name="context"))).values == []
