"""Writing back only the first page of a long file would drop the rest."""

import pytest

TEXTS = {
    "facts": "".join(f"fact {number}\n" for number in range(3000)),
    "records": "".join(f"## Job {number}\nstatus: todo\n\n" for number in range(1000)),
    "one line over": "".join(f"fact {number}\n" for number in range(2001)),
    "identical lines": "# Log\n" + "ok\n" * 3000,
    "CRLF": "".join(f"fact {number}\r\n" for number in range(3000)),
    "one long line": " ".join(f"word{number}" for number in range(10_000)),
}


async def first_page(agent, text):
    await agent.write("long.md", text)
    page = await agent.read("long.md")
    assert page["next_offset"]
    return "".join(row.split("\t", 1)[1] + "\n" for row in page.rows), page["version"]


@pytest.mark.parametrize("name", TEXTS)
@pytest.mark.parametrize("merge", [False, True])
async def test_the_first_page_alone_is_refused(shelf, ann, name, merge):
    page, version = await first_page(ann, TEXTS[name])
    if merge:
        await ann.write("long.md", "by someone else\n", append=True)
    before = shelf.run("cat", "long.md", "--agent", "ann").stdout
    refused = await ann.call("write_file", path="long.md", content=f"New. {page}", version=version, merge=merge)
    assert refused.code == "bad_argument"
    assert "Read on from the next_offset" in refused.text
    assert "edit" in refused.text
    assert shelf.run("cat", "long.md", "--agent", "ann").stdout == before


@pytest.mark.parametrize("name", TEXTS)
async def test_a_summary_or_the_whole_text_is_taken(ann, name):
    text = TEXTS[name]
    _, version = await first_page(ann, text)
    for content in (f"New. {text}", f"{text[:200]}\nIn short, it goes on.\n"):
        version = (await ann.write("long.md", content, version=version))["version"]


async def test_the_owner_may_keep_just_the_first_page(shelf, ann):
    page, _ = await first_page(ann, TEXTS["facts"])
    shelf.run("write", "long.md", "--agent", "ann", stdin=page.encode())
    assert shelf.run("cat", "long.md", "--agent", "ann").out == page


@pytest.mark.parametrize(("old", "new"), [("status: todo", "status: done"), ("status: todo\n", "")])
async def test_so_is_a_first_page_in_which_some_repeated_lines_were_changed(ann, old, new):
    page, version = await first_page(ann, TEXTS["records"])
    refused = await ann.call("write_file", path="long.md", content=page.replace(old, new, 5), version=version)
    assert refused.code == "bad_argument"
