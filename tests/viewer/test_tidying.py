"""Creating, moving, deleting and restoring files in the viewer."""

import html
import os
import re
from urllib.parse import urlencode

import pytest

from tests.effort import slow
from tests.viewer.controls import MARKUP, PHONE, enter, tab_to, type_over
from tests.viewer.test_requests import let_in


@slow
async def test_a_file_is_created_moved_deleted_and_restored_by_keyboard_on_a_phone(ann, visit):
    await ann.write("notes/index.md", "See [[plan]].\n")
    you = await visit()
    await you.page.set_viewport_size(PHONE)
    await you.go("/files?path=notes")
    await enter(you, "New file")
    await you.page.keyboard.insert_text("taken.md")
    await tab_to(you, "Your text")
    await type_over(you, "My words")
    await ann.write("notes/taken.md", "")
    await enter(you, "Create")
    assert "notes/taken.md already exists" in await you.text("[role=alert]")
    await type_over(you, "notes/plan.md")
    await enter(you)
    assert await ann.files() == {"notes/index.md": "See [[plan]].", "notes/taken.md": "", "notes/plan.md": "My words"}

    await enter(you, "Move")
    assert await you.texts(".files li") == ["notes/index.md"]
    await type_over(you, "done/goals.md")
    await ann.edit("notes/plan.md", "My", "Our")
    await enter(you)
    assert "changed since you looked, last by ann" in await you.text("[role=alert]")
    await enter(you)
    assert "Links were mended in 1 note notes/index.md" in await you.text()
    assert await ann.files() == {"notes/index.md": "See [[goals]].", "notes/taken.md": "", "done/goals.md": "Our words"}

    await enter(you, "Open the file")
    await ann.edit("done/goals.md", "words", "aims")
    await enter(you, "Delete")
    assert "changed since you looked" in await you.text("[role=alert]")
    await ann.edit("done/goals.md", "aims", "last aims")
    await enter(you, "Delete")
    assert "It has not been deleted" in await you.text("[role=alert]")
    await tab_to(you, "Reason")
    await type_over(you, "Done with")
    await enter(you, "Delete")
    assert "done/goals.md" not in await ann.paths()
    assert (await you.page.go_back()).status == 404
    you.was_refused(404)

    await ann.ok("delete_file", path="notes/index.md")
    await enter(you, "Deleted files")
    assert await you.texts(".revisions :is(.path, .who, .reason)") == [
        *("notes/index.md", "ann"),
        *("done/goals.md", "user", "Done with"),
    ]
    await ann.write("notes/index.md", "Newer\n")
    await enter(you, "Restore")
    you.was_refused(409)
    await enter(you, "Deleted files")
    assert await you.texts(".revisions .actions") == ["its path is taken", "Restore"]
    await enter(you, "Restore")
    assert await ann.files() == {"notes/index.md": "Newer", "notes/taken.md": "", "done/goals.md": "Our last aims"}


@slow
async def test_what_agents_write_stays_text_on_these_pages(shelf, ann, visit):
    tag = MARKUP
    name, agent = f"{tag}.md", await shelf.agent(tag)
    text = f"---\n{tag}: {tag}\n---\n> [!a] {tag}\n\n[^{tag[:4]}]: {tag} [[{tag}]] ![[{tag}.png|{tag}]]\n</textarea>{tag}\n"
    for path in (name, f"from {name}", f"gone {name}", f"{tag}.ipynb"):
        await agent.write(path, text, reason=tag)
    await agent.ok("delete_file", path=f"gone {name}", reason=tag)
    you = await visit("--agent", tag)

    async def check():
        assert await you.page.locator("body :is(script, [onerror])").count() == 0, you.page.url
        assert await you.page.evaluate("window.ran") is None
        assert tag in await you.text() or tag in await you.page.input_value("[name=path]"), you.page.url

    fields = {"path": name, "version": tag, "to": tag, "reason": tag, "q": f"{tag}\n{tag}", "how": "exact"}
    for route in ("/files", "/authors", "/links", "/new", "/delete", "/deleted", "/search", "/move"):
        await you.go(f"{route}?{urlencode(fields)}")
        await check()
    await you.press("Move")
    await check()
    await you.go(f"/edit?{urlencode({'path': tag})}")
    await you.retype("</textarea>", "</textarea>mine")
    await agent.edit(tag, "</textarea>", "</textarea>theirs")
    await agent.move(tag, f"{tag}2")
    for shown in ("fieldset", "#clashes"):
        await you.press("Save")
        assert tag in await you.text(shown)
        await check()
    # The note embeds an image that is not there.
    you.was_refused(404)
    await you.go(f"/?{urlencode({'path': f'*{tag}'})}")
    await check()
    await you.go(f"/wiki?{urlencode({'path': name, 'name': f'no {tag}'})}")
    you.was_refused(404)
    await check()


@slow
@pytest.mark.both_stores
async def test_only_a_post_with_the_version_changes_anything_and_the_deleted_are_those_still_gone(shelf, ann):
    version = (await ann.write("a.md"))["version"]
    shelf.run("import", shelf.folder("in", {f"old/{n:02}.md": "x" for n in range(55)}), "--agent", "ann")
    await ann.ok("delete_file", path="old", recursive=True)
    await ann.write("moved.md")
    await ann.move("moved.md", "here.md")
    await ann.undo(await ann.ok("delete_file", path="here.md"))
    await ann.undo(await ann.write("unmade.md"))
    client = await let_in(shelf)
    changes = (await ann.history())["count"]
    form = {"path": "a.md", "version": version, "to": "b.md", "text": "y"}
    for route in ("/new", "/move", "/delete", "/deleted", "/authors", "/links", "/text"):
        assert (await client.get(route, params=form)).status_code == 200
    for route in ("/new", "/move", "/delete"):
        assert (await client.post(route, data=form, headers={"Origin": "null"})).status_code == 403
        for wrong in ({"version": ""}, {"version": "0" * 12}, {"path": "old/"}, {"path": "../x"}):
            assert (await client.post(route, data=form | wrong)).status_code < 500
    assert (await ann.history())["count"] == changes

    pages = [(await client.get("/deleted", params={"start": start})).text for start in (0, 50)]
    assert re.findall(r'name="path" value="(.*?)"', "".join(pages)) == [
        "unmade.md",
        *(f"old/{n:02}.md" for n in range(55)),
    ]


@slow
async def test_a_file_that_another_program_deleted_is_listed_without_a_trace_and_restored(shelf):
    vault = shelf.folder("vault", {"seen.md": "\ufeffone\r\n"})
    shelf.configure(f"workspace: {{shared: {{vault: {{folder: '{vault}'}}}}}}")
    ann = await shelf.agent()
    await ann.edit("shared/vault/seen.md", "one", "two")
    os.remove(vault / "seen.md")
    client = await let_in(shelf)
    before = (await client.get("/mark")).text
    page = (await client.get("/deleted")).text
    assert "Another program has deleted" in page
    assert (await client.get("/mark")).text == before
    form = {name: html.unescape(value) for name, value in re.findall(r'name="(\w+)" value="(.*?)"', page)}
    assert "Restored." in (await client.post("/restore", data=form)).text
    assert (vault / "seen.md").read_bytes() == "\ufefftwo\r\n".encode()
    assert "There are no deleted files" in (await client.get("/deleted")).text
