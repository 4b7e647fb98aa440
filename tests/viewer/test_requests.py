"""What needs no browser: who is let in, paging, real folders and odd requests."""

import asyncio
import html
import os
import re
import subprocess
from datetime import datetime, timedelta, timezone

import pytest

from agentshelf.access.rights import Access
from agentshelf.operations import activity
from agentshelf.storage.commit import CommitStep, Stamp, record_change
from agentshelf.storage.history import Selection
from tests.rig import COMMAND, http_client
from tests.viewer.conftest import Running

PAGES = [
    "/",
    "/mark",
    "/change",
    "/undo-all",
    "/files",
    "/history",
    "/authors",
    "/links",
    "/text",
    "/new",
    "/move",
    "/delete",
    "/deleted",
    "/raw",
    "/wiki",
    "/edit",
    "/search",
    "/tasks",
    "/context",
]
FORMS = ["/undo", "/undo-all", "/edit", "/restore", "/tasks", "/new", "/move", "/delete"]


async def let_in(shelf, *options):
    viewer = await shelf.stack.enter_async_context(Running.on(shelf, *options))
    client = http_client(base_url=viewer.top, headers={"Origin": viewer.top}, follow_redirects=True)
    await (await shelf.stack.enter_async_context(client)).get(viewer.address)
    return client


async def pages_from(client, route, pattern):
    """What a pattern finds on each page, following the links to the next."""
    found = []
    while route:
        text = (await client.get(route)).text
        found.append(re.findall(pattern, text))
        route = (link := re.search(r'rel="next" href="(.*?)"', text)) and html.unescape(link[1])
    return found


async def test_only_the_cookie_from_the_viewers_own_pages_reads_or_changes_anything(shelf, ann):
    made = await ann.write("a.md", "a private note\n")
    client = await let_in(shelf)
    fields = {"path": "a.md", "name": "a", "q": "note", "number": 1, "change": 1, "by": "ann", "since": "1h"}
    form = fields | {"before": 9, "version": made["version"], "text": "typed words"}
    for status, headers in [
        (401, {"Cookie": ""}),
        (401, {"Cookie": f"{next(iter(client.cookies))}=guess"}),
        (403, {"Origin": "http://localhost:1"}),
        (403, {"Origin": "null"}),
        (403, {"Sec-Fetch-Site": "same-site"}),
        (421, {"Host": "rebound.example", "Origin": "http://rebound.example"}),
    ]:
        answers = [await client.get(route, params=fields | {"key": "guess"}, headers=headers) for route in PAGES]
        answers += [await client.post(route, data=form, headers=headers) for route in FORMS]
        assert {answer.status_code for answer in answers} == {status}
        assert not any(re.search(r"private|a\.md", answer.text) for answer in answers)
        assert ("typed words" in answers[len(PAGES) + FORMS.index("/edit")].text) == (status == 401)
    for route in FORMS:
        answer = await client.get(route, params=form)
        assert answer.headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")
    del client.headers["Origin"]
    assert (await client.post("/undo", data=form)).status_code == 403
    assert (await ann.history())["count"] == 1


async def test_only_the_static_files_need_no_cookie_and_every_answer_has_the_security_headers(shelf):
    client = await let_in(shelf)
    for route, cookie, status, media_type in [
        ("/style.css", False, 200, "text/css"),
        ("/script.js", False, 200, "text/javascript"),
        ("/icon.svg", False, 200, "image/svg+xml"),
        ("/absent", False, 401, "text/html"),
        ("/absent", True, 404, "text/html"),
        ("/files/", True, 404, "text/html"),
        ("/undo", True, 405, "text/html"),
    ]:
        answer = await client.get(route, headers={} if cookie else {"Cookie": ""})
        assert (answer.status_code, answer.headers["Content-Type"].partition(";")[0]) == (status, media_type), route
        assert (answer.headers["Cache-Control"], answer.headers["X-Content-Type-Options"]) == ("no-store", "nosniff")


async def test_a_form_in_invalid_utf_8_is_refused(shelf, ann):
    client = await let_in(shelf)
    for text in (b"caf%E9", b"caf\xe9"):
        assert (await client.post("/edit", content=b"path=a.md&version=&text=" + text)).status_code == 400
    assert await ann.paths() == []


@pytest.mark.both_stores
async def test_long_lists_are_paged_and_odd_requests_get_a_page(shelf, ann):
    shelf.run("import", shelf.folder("in", {f"tasks/{n:02}.md": "word\n" * 3 for n in range(70)}))
    for n in range(45):
        await ann.write("log.txt", f"{n}\n" * (1500 if n == 0 else 1), append=True)
    client = await let_in(shelf)
    for route, pattern, counts in [
        ("/", r'id="change-\d+', [40, 6]),
        ("/?by=ann&since=1h", r'id="change-\d+', [40, 5]),
        ("/history?agent=ann&path=log.txt", r'id="change-\d+', [40, 5]),
        ("/change?number=1", r'class="bar"', [20, 20, 20, 10]),
        ("/change?number=2", r'class="added"', [1000, 500]),
        ("/undo-all?by=ann&since=0", r'class="removed"', [1000, 544]),
        ("/files?path=tasks", r'<td><a class="file"', [50, 20]),
        ("/search?q=word&how=exact", "<mark>", [200, 10]),
        ("/search?q=word", "hits passage", [20, 50]),
        ("/tasks", 'class="title"', [60, 10]),
    ]:
        assert list(map(len, await pages_from(client, route, pattern))) == counts, route

    names = ("path", "name", "q", "glob", "number", "change", "since", "until", "before", "start", "line", "row")
    for odd in ("", "../x", "\0", "9" * 15, "shared/none", "[{", "0001-01-01", "9999-12-31T23:59Z"):
        fields = dict.fromkeys(names, odd) | {"by": "ann", "text": "x", "version": odd}
        answers = [await client.get(route, params=fields) for route in PAGES]
        answers += [await client.get("/", params={name: odd}) for name in ("path", "since", "until", "in")]
        answers += [await client.post(route, data=fields | {"by": "no one"}) for route in FORMS if route != "/new"]
        assert [answer.url for answer in answers if answer.status_code >= 500] == []

    shelf.run("forget", "log.txt", "--agent", "ann", "--yes")
    assert 'value="ann"' not in (await client.get("/undo-all")).text.partition("Workspace")[0]
    assert len((await pages_from(client, "/", r'id="change-\d+'))[0]) == 1


async def test_a_real_folder_is_edited_on_the_disk_unless_it_is_read_only(shelf):
    vault, docs = shelf.folder("vault", {"a.md": "\ufeffone\r\ntwo\nthree"}), shelf.folder("docs", {"b.md": "b\n"})
    shelf.configure("limits: {file_bytes: 100}\nworkspace: {shared: {gone: {folder: gone}}}")
    client = await let_in(shelf, "--folder", vault, "--read-folder", docs)
    version = re.search(r'name="version" value="(\w+)"', (await client.get("/edit?path=shared/vault/a.md")).text)[1]
    (vault / "a.md").write_bytes(b"\xef\xbb\xbfone\r\ntwo\n3")
    form = {"path": "shared/vault/a.md", "version": version}
    assert "merged" in (await client.post("/edit", data=form | {"text": "1\r\ntwo\r\nthree"})).text
    assert (vault / "a.md").read_bytes() == b"\xef\xbb\xbf1\r\ntwo\n3"
    for change, said in [
        ({"text": "1\r\ntwo\r\nthree" + " long" * 30}, "Not saved."),
        ({"text": "long" * 30, "version": "0" * 12}, "no longer in its history"),
        ({"text": "my words", "path": "shared/docs/b.md"}, "is read-only"),
    ]:
        text = (await client.post("/edit", data=form | change)).text
        assert said in text
        assert change["text"][-20:] in text
    assert ">Edit<" not in (await client.get("/files?path=shared/docs/b.md")).text
    assert (await client.get("/files?path=shared/gone")).status_code == 503
    for route in ("/", "/files", "/search?q=two", "/tasks", "/context", "/change?number=1"):
        assert (await client.get(route)).status_code == 200, route


async def test_history_follows_a_move_and_never_offers_a_strangers_text_for_a_revision(shelf, ann):
    await ann.write("draft.txt", "first\n")
    await ann.write("final.txt", "a stranger\n")
    await ann.edit("draft.txt", "first", "second")
    await ann.ok("delete_file", path="final.txt")
    await ann.move("draft.txt", "final.txt")
    await ann.edit("final.txt", "second", "third")
    client = await let_in(shelf)
    text = (await client.get("/history?path=final.txt")).text
    assert re.findall(r'name="change" value="(\d+)"', text) == ["5", "1"]
    reads = [(await client.get(html.unescape(link))).text for link in re.findall(r'href="(.*?)">Read', text)]
    assert [re.search(r"<td>(.*?)</td>", page)[1] for page in reads] == ["third", "second", "second", "first"]
    assert "draft.txt was moved to final.txt" in (await client.get("/files?path=draft.txt")).text


async def test_a_name_means_one_file_though_it_is_a_folder_now_or_looks_like_a_glob(shelf, ann):
    await ann.write("notes")
    await ann.ok("delete_file", path="notes")
    for path in ("notes/a.md", "a1.md", "a[1].md"):
        await ann.write(path)
    client = await let_in(shelf)
    refused = await client.post("/restore", data={"path": "notes", "change": 1, "version": ""})
    assert (refused.status_code, "name of a folder" in refused.text) == (409, True)
    await ann.ok("delete_file", path="a[1].md")
    assert await pages_from(client, "/?path=a[1].md", r"#(\d+)<") == [["6", "5"]]
    assert await pages_from(client, "/?path=a[12].md", r"#(\d+)<") == [["4"]]
    await client.post("/restore", data={"path": "a[1].md", "change": 5, "version": ""})
    assert sorted(await ann.paths()) == ["a1.md", "a[1].md", "notes/a.md"]


@pytest.mark.parametrize("name", ["user", "outside"])
async def test_an_agent_that_is_named_like_the_owner_or_other_programs_is_told_apart(shelf, team, name):
    agent = await shelf.agent(name)
    await agent.write("shared/team/a.md")
    client = await let_in(shelf)

    async def agents_on_offer():
        return re.findall(r'agent=[^"]*"><span class="who (\w+)">(.*?)<', (await client.get("/files")).text)

    assert await agents_on_offer() == [("c0", name)]
    await agent.write("own.md")
    await team[0].write("b.md")
    await client.post("/undo", data={"number": 2})
    assert await agents_on_offer() == [("c1", "ann"), ("c0", name)]
    text = (await client.get("/")).text
    authors = re.findall(r'class="author"><span class="who (\w+)">(.*?)<', text)
    assert authors == [("you", "user"), ("c1", "ann"), ("c0", f"agent:{name}"), ("c0", f"agent:{name}")]
    # Only the owner's change is to a file of someone else.
    assert re.findall(r">of (.*?)<", text) == [name]


async def test_a_search_marks_what_it_matched_as_an_expression_or_else_as_text(shelf, ann):
    await ann.write("a.md", "Caf\xe9 na\xefve f(x) a+b\n")
    client = await let_in(shelf)
    for query, marked in {"NA.VE": ["na\xefve"], "a+b": ["a+b"], "f(": ["f("], "^c|b$": ["C", "b"]}.items():
        text = (await client.get("/search", params={"how": "regex", "q": query})).text
        assert re.findall("<mark>(.*?)</mark>", text) == marked


@pytest.mark.both_stores
async def test_the_counts_keep_up_with_changes_that_are_settled_late_or_erased(shelf, monkeypatch):
    monkeypatch.setattr(activity, "_UNSETTLED", 2)
    view = await shelf.view("ann", Access.of_owner)
    zone = timezone(timedelta(hours=5, minutes=45))
    counter = activity.ChangeCounter(view.store, zone)
    # The last is imported from long ago, and midnight falls between the first two.
    for number, time in enumerate(["02T18:14", "02T18:15", "03T09:00", "03T10:00", "01T09:00"], 1):
        stamp = Stamp("ann", time=datetime.fromisoformat(f"2026-03-{time}Z"))
        step = CommitStep("agents/ann", f"{number}.md", "create", b"x", None)
        async with view.store.database.transaction([step.tree]) as transaction:
            await record_change(view.store, transaction, stamp, [step])
        assert (await counter.count()).total == number
    counted = await counter.count()
    assert {day.day: count for (day, _), count in counted.by_day_and_author.items()} == {1: 1, 2: 1, 3: 3}
    narrowed = activity.with_number_bounds(Selection(since=datetime(2026, 3, 3, tzinfo=zone)), counted)
    assert (narrowed.after, narrowed.before) == (1, 5)
    shelf.run("forget", "1.md", "--agent", "ann", "--yes")
    assert (await counter.count()).total == 4


@pytest.mark.skipif(os.name == "nt", reason="needs a terminal")
async def test_only_on_a_terminal_is_a_browser_opened_and_its_address_works_once(shelf):
    opened = shelf.root / "opened"
    (program := shelf.root / "browser").write_text(f'#!/bin/sh\necho "$1" > "{opened}~"; mv "{opened}~" "{opened}"\n')
    program.chmod(0o700)
    shelf.env["BROWSER"] = str(program)
    await let_in(shelf)
    assert not opened.exists()
    shelf.env["PYTHONPROFILEIMPORTTIME"] = "1"
    ours, theirs = os.openpty()
    with (
        open(shelf.root / "log", "w") as log,
        subprocess.Popen([*COMMAND, "ui", "--port", "0"], env=shelf.env, stdin=theirs, stdout=theirs, stderr=log) as ui,
    ):
        try:
            async with asyncio.timeout(60):
                while not opened.exists():
                    await asyncio.sleep(0.02)
            address = opened.read_text().strip()
            async with http_client() as first, http_client() as second:
                assert [(await each.get(address)).status_code for each in (first, second)] == [303, 401]
        finally:
            ui.terminate()
            os.close(ours)
            os.close(theirs)
    assert not re.search(r"\| +mcp\b", (shelf.root / "log").read_text())
