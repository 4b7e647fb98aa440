"""What a person does with the viewer. Each test is one sitting, as a process and a window take a second to start."""

import base64
import codecs
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode

import pytest
from playwright.async_api import expect

from agentshelf.access.rights import Access
from agentshelf.operations.write import Write, write_file
from tests.viewer.conftest import Running

DOT = base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7")
PLAN = "shared/team/plan.md"


@pytest.fixture
def elsewhere():
    """Another site, on loopback. `asked` gathers the paths that it is asked for."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(server.page.encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.page, server.url = [], "", f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


async def test_activity_fills_by_itself_and_can_be_filtered_and_undone(team, visit):
    ann, bob = team
    you = await visit()
    assert "agentshelf connect claude-desktop" in await you.text()
    await ann.write(PLAN, "Ship on Tuesday.\nTest first.\n", reason="A first plan")
    await expect(you.page.locator(".changes li")).to_contain_text(["A first plan"])
    await bob.edit(PLAN, "Tuesday", "Friday")
    await bob.write("notes/b.md")
    await ann.write(PLAN, "Tell Mara.\n", append=True)
    await you.go("/")
    assert await you.texts(".changes .author") == [f"{name} via tests" for name in ("ann", "bob", "bob", "ann")]
    assert await you.texts(".legend a") == ["ann 2", "bob 2"]

    await you.page.select_option("[name=by]", "bob")
    await you.press("Filter")
    assert await you.texts(".changes .number") == ["#3", "#2"]
    for query, numbers in {
        "path=notes": "#3",
        "path=**/b.*": "#3",
        "in=bob&path=notes": "#3",
        "path=plan.md&until=2": "#2 #1",
        "path=shared/team&since=1": "#4 #2",
        "in=ann&since=1h": "#4 #2 #1",
        "until=1h": "",
    }.items():
        await you.go(f"/?{query}")
        assert await you.text(".changes .number") == numbers, query
    await you.go("/?since=soon")
    assert "soon is not a moment" in await you.text("[role=alert]")

    await you.go("/")
    await you.click("#2")
    assert await you.texts(".diff mark") == ["Tuesday", "Friday"]
    await you.press("Undo")
    assert await ann.lines(PLAN) == ["Ship on Tuesday.", "Test first.", "Tell Mara."]
    await ann.edit(PLAN, "Mara", "Jun")
    await you.go("/change?number=4")
    await you.press("Undo")
    you.was_refused(409)
    assert f"{PLAN} was changed by ann in change 6 (line 3)." in await you.text(".conflict")

    await bob.edit(PLAN, "Test first", "Never test")
    await you.go("/undo-all?by=ann&since=0")
    assert f"{PLAN} was changed by bob" in await you.text(".conflict")
    await you.go("/change?number=3")
    await you.click("Undo all by bob from here")
    assert await you.texts(".bar") == ["change shared/team/plan.md", "delete notes/b.md of bob"]
    assert "notes/b.md" in await bob.paths()
    await bob.write("after-the-preview.md")
    await you.press("Undo these changes")
    assert await bob.files() == {"after-the-preview.md": "x", PLAN: "Ship on Tuesday. Test first. Tell Jun."}


async def test_browsing_files_search_tasks_and_context(shelf, visit):
    shelf.configure("context: {max_bytes: 2000}\nworkspace: {shared: {books: {tree: books, mode: read}}}")
    links = "[code](../src/a%20b.py) [[Soup#The Stock|broth]] [[Nowhere]] ![](../dot.gif) ![[dot.gif]]"
    await shelf.put(
        {
            "notes/index.md": f"# Index\n\n{links}\n\n| a |\n|--:|\n| 1 |\n",
            "shared/books/food/soup.md": "# Soup\n\n## The stock\n\nSimmering bones makes it rich.\n",
            "src/a b.py": "".join(f"line {n}\n" for n in range(1, 1003)),
            "dot.gif": DOT,
            "MEMORY.md": "A fact.\n" * 500,
            "tasks/paint.md": "---\nstate: todo\nrequires: [sand, lost]\n---\n# Paint the gate\n",
            "tasks/sand.md": "---\nstate: active\n---\n# Sand it\n",
        }
    )
    await shelf.put({"bobs.md": "x"}, "bob")
    you = await visit()
    await you.click("Files")
    assert await you.texts(".mount") == ["Own files read, write", "shared/books read only"]
    await you.click("notes")
    await you.click("index.md")
    assert await you.page.evaluate("[...document.querySelectorAll('.prose img')].map(i => i.naturalWidth)") == [1, 1]
    await you.click("broth")
    assert await you.text(":target") == "The stock"
    assert "read-only for ann" in await you.text()
    await you.page.go_back()
    await you.click("Nowhere")
    you.was_refused(404)
    await you.click("Back to the file")
    await you.click("code")
    await you.click("Later lines")
    assert await you.texts(".code tr") == ["1001 line 1001", "1002 line 1002"]

    await you.click("Search")
    await you.page.fill("[name=q]", "how to simmer")
    await you.press("Search")
    assert await you.texts("mark") == ["Simmering"]
    await you.page.select_option("[name=how]", "regex")
    await you.page.fill("[name=q]", "LINE 10+2$")
    await you.press("Search")
    assert await you.texts("mark") == ["line 102", "line 1002"]
    await you.click("1002")
    assert await you.text(":target") == "1002 line 1002"

    await you.click("Tasks")
    assert await you.texts(".state") == ["active", "todo"]
    assert await you.text(".blocked") == "Blocked by Sand it (active), lost (no such task)"
    await you.click("Context")
    assert await you.page.text_content("#block") == await (await shelf.agent()).context()
    assert await you.texts("#shares tr:has(.tag) a") == ["MEMORY.md"]

    await you.go("/files")
    for key in ["Tab"] * 8 + ["Enter", "Tab", "Tab"]:
        await you.page.keyboard.press(key)
    async with you.page.expect_navigation():
        await you.page.keyboard.press("Enter")
    assert await you.texts(".list a") == ["bobs.md", "shared"]
    await you.page.set_viewport_size({"width": 340, "height": 640})
    for route in ("/", "/change?number=1", "/files?path=notes/index.md", "/search?q=soup", "/tasks", "/context"):
        await you.go(route)
        assert await you.page.evaluate("document.documentElement.scrollWidth") == 340, route


async def test_editing_merges_and_never_loses_what_was_typed(shelf, team, visit):
    ann, bob = team
    await ann.write(PLAN, "\none\ntwo\nthree\nfour\n")
    await shelf.put({"wide.txt": codecs.BOM_UTF16_LE + "caf\xe9\r\nlone\rend\r\n".encode("utf-16-le")})
    you = await visit("--agent", "ann")
    await you.go("/edit?path=wide.txt")
    await you.retype("caf\xe9", "th\xe9\n\U0001f375")
    await you.press("Save")
    assert await shelf.bytes_of("wide.txt") == "\ufeffth\xe9\r\n\U0001f375\r\nlone\rend\r\n".encode("utf-16-le")

    await you.go(f"/files?path={PLAN}")
    await you.click("Edit")
    await you.retype("one", "ONE")
    await bob.edit(PLAN, "two", "2")
    await you.press("Save")
    assert "merged" in await you.text("[role=status]")

    await you.page.go_back()
    await you.retype("three", "mine")
    await bob.edit(PLAN, "three", "theirs")
    await bob.write(PLAN, "five\n", append=True)
    await you.press("Save")
    assert "bob changed it too" in await you.text("[role=alert]")
    clash = "<<<<<<< clash 1: yours\nmine\n======= clash 1: theirs\ntheirs\n>>>>>>> clash 1: end\n"
    assert await you.page.input_value("#text") == f"\nONE\n2\n{clash}four\nfive\n"
    assert await you.page.evaluate("text.value.slice(text.selectionStart)") == f"{clash}four\nfive\n"
    assert await you.text("#theirs pre") == "ONE 2 theirs four five"
    await you.retype(clash, "mine\n")
    await bob.ok("delete_file", path=PLAN)
    await you.press("Save")
    assert "was deleted by bob" in await you.text("[role=alert]")
    await you.press("Save")
    assert await shelf.bytes_of(PLAN) == b"\nONE\n2\nmine\nfour\nfive\n"

    await you.click("History")
    await you.page.locator("#change-1").get_by_text("Read").click()
    await expect(you.page.locator(".prose")).to_have_text("one two three four")
    await bob.write(PLAN, "six\n", append=True)
    await you.press("Restore this revision")
    you.was_refused(409)
    async with you.page.expect_navigation():
        await you.page.locator("#change-1 button").click()
    assert await shelf.bytes_of(PLAN) == b"\none\ntwo\nthree\nfour\n"

    await you.click("Edit")
    await you.retype("four", "typed before a restart")
    await you.viewer.stop()
    await you.page.click("text=Save")
    await expect(you.page.locator("#unsent")).to_contain_text("The viewer has stopped")
    again = await shelf.stack.enter_async_context(Running.on(shelf, "--port", you.viewer.top.rpartition(":")[2]))
    await (await you.page.context.new_page()).goto(again.address)
    await you.press("Save")
    # Those are from while no viewer was there.
    you.errors[:] = [error for error in you.errors if "net::ERR_" not in error]
    assert (await ann.lines(PLAN))[-1] == "typed before a restart"


async def test_a_form_that_is_on_its_way_takes_no_more_typing_and_is_not_sent_twice(shelf, ann, visit):
    await ann.write("a.md", "old\n")
    you = await visit("--agent", "ann")
    await you.go("/edit?path=a.md")
    # A page that is being left answers no question, so it reports on itself.
    await you.page.evaluate("addEventListener('beforeunload', () => (sessionStorage.locked = text.readOnly))")
    await you.retype("old", "new")
    async with you.page.expect_navigation():
        await you.page.keyboard.press("Control+s")
    assert await you.page.evaluate("sessionStorage.locked") == "true"
    assert await ann.lines("a.md") == ["new"]

    await you.go("/change?number=2")
    twice = """form => {
        addEventListener('submit', event => (sessionStorage.sent = (sessionStorage.sent ?? '') + !event.defaultPrevented));
        form.requestSubmit();
        form.requestSubmit();
    }"""
    async with you.page.expect_navigation():
        await you.page.locator("form[action='/undo']").evaluate(twice)
    assert await you.page.evaluate("sessionStorage.sent") == "truefalse"
    assert await ann.lines("a.md") == ["old"]


async def test_what_agents_write_runs_nothing_and_loads_nothing(shelf, visit, elsewhere):
    run, far = "window.ran=1", elsewhere.url
    tag = f"\"'><img src=x onerror={run}>"
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" onload="{run}"><script>{run}</script><image href="{far}/svg"/></svg>'
    )
    text = f"""---
state: {tag}
title: <script>{run}</script>
---
# {tag}
</textarea></pre><script>{run}</script> <iframe src="{far}/frame"></iframe> <link rel=stylesheet href="{far}/css">

[a](javascript:{run}) [b](JaVa&#x53;cript:{run}) <javascript:{run}> [c](data:text/html,x) [d](file:///a) [[{tag}]]
![far]({far}/a.png) ![near]({far[5:]}/b.png) ![slant](\\\\\\\\{far[7:]}/c) ![drawn](../x.svg) [[javascript:{run}]] {svg}
```{tag}
```
"""
    name = f"tasks/{tag}.md"
    view = await shelf.view("ann", lambda agent: Access(agent, Access.of_agent(agent).policy, tag, tag))
    for path, content in {name: text, "x.svg": svg, "x.html": text, "MEMORY.md": text, f"{tag}/a": "x"}.items():
        await write_file(view, path, Write(content), f"<script>{run}</script>{tag}")
    await (await shelf.agent(tag)).write("a.md")
    you = await visit("--agent", "ann")
    for route, fields in [
        *(("/", fields) for fields in ({}, {"by": tag, "path": tag, "since": tag})),
        ("/change", {"number": 1}),
        ("/undo-all", {"by": tag, "since": "1h"}),
        *(("/files", {"path": path}) for path in (tag, "x.svg", "x.html")),
        *((route, {"path": name}) for route in ("/history", "/edit")),
        *(("/search", {"q": query, "how": how}) for query, how in ((tag, "exact"), ("script", "ranked"))),
        ("/tasks", {}),
        ("/context", {"topic": tag}),
        ("/files", {"path": name}),
    ]:
        await you.go(f"{route}?{urlencode(fields)}")
        # Not even the markup is there, so this does not lean on the Content-Security-Policy.
        assert await you.page.locator("body :is(script, iframe, link, image, [onerror], [onload])").count() == 0, route
        assert await you.page.evaluate("window.ran") is None
    targets = await you.page.evaluate("[...document.querySelectorAll('.prose a[href]')].map(a => a.href)")
    assert {target.partition(":")[0] for target in targets} == {"http"}
    assert await you.page.locator(".prose img").count() == 0
    async with you.page.expect_download():
        await you.page.evaluate("location = '/raw?path=x.svg'")
    assert elsewhere.asked == []


async def test_another_site_reads_and_changes_nothing_through_a_browser_that_was_let_in(shelf, ann, visit, elsewhere):
    await shelf.put({"dot.gif": DOT})
    you = await visit()
    top = you.viewer.top
    assert (you.page.url, await you.page.evaluate("document.cookie")) == (f"{top}/", "")
    elsewhere.page = f"""<img src="{top}/raw?path=dot.gif"><iframe src="{top}/"></iframe>
        <form method=post action="{top}/undo"><input name=number value=1><button>Win</button></form>"""
    other = await you.page.context.new_page()
    await other.goto(elsewhere.url)
    assert await other.evaluate("document.images[0].naturalWidth") == 0
    assert "dot.gif" not in await other.frames[1].content()
    assert await other.evaluate(f"fetch('{top}/', {{credentials: 'include'}}).then(r => r.text(), () => null)") is None
    async with other.expect_navigation() as navigation:
        await other.click("button")
    assert (await navigation.value).status == 403
    assert await ann.paths() == ["dot.gif"]

    # The address itself may well be clicked on another site, such as the page of a container's log.
    await you.page.close()
    await other.context.clear_cookies()
    elsewhere.page = f'<a href="{you.viewer.address}">Open</a>'
    await other.goto(elsewhere.url.replace("127.0.0.1", "localhost"))
    await other.click("a")
    await expect(other.locator(".changes")).to_contain_text("dot.gif")
