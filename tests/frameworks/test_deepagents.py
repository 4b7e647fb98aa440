"""The backend, beside deepagents' own and with other writers about."""

import asyncio
import random
from collections import Counter
from dataclasses import asdict

import pytest
from deepagents import create_deep_agent
from deepagents.backends import FilesystemBackend

import agentshelf
from agentshelf import ShelfError
from agentshelf.adapters.deepagents import ShelfBackend
from tests.frameworks.disks import FOLDERS, SEED, WORDS, files_in, files_on_disk, is_blocked, random_path, random_text

GLOBS = ["*.md", "**/*.md", "notes/*", "/*.txt", "*", "{a,c}.md", "old/**", "../*", ".*"]
PLAN = "/shared/team/plan.md"


def random_call(chance):
    path, folder = f"/{random_path(chance)}", chance.choice([None, "/", "/nowhere", *(f"/{name}" for name in FOLDERS)])
    word = chance.choice([*filter(None, WORDS), "tea\n", "absent"])
    return chance.choice(
        [
            ("ls", chance.choice([path, folder or "/"])),
            ("read", chance.choice([path, path, "/logo.png"]), chance.randint(-1, 4), chance.choice([0, 2, 2000])),
            ("write", path, random_text(chance)),
            ("write", path, random_text(chance)),
            ("edit", path, chance.choice([word, word, word, ""]), chance.choice([*WORDS, "2\nlines"]), chance.random() < 0.5),
            ("delete", path),
            ("glob", chance.choice(GLOBS), folder),
            ("grep", word.strip("\n"), folder, chance.choice([None, None, *GLOBS])),
            ("upload_files", [chance.choice([(path, random_text(chance).encode()), ("/logo.png", b"\x89PNG\0\xff")])]),
            ("download_files", [path, "/logo.png"]),
        ]
    )  # fmt: skip


def comparable(result, *, with_words):
    """A result without the differences that the manual lists: times, the order of matches, and some errors' words."""
    if isinstance(result, list):
        return [comparable(each, with_words=with_words) for each in result]
    fields = asdict(result)
    for name in ("entries", "matches"):
        if fields.get(name):
            kept = [{key: value for key, value in item.items() if key != "modified_at"} for item in fields[name]]
            fields[name] = sorted(kept, key=lambda item: (item["path"], item.get("line")))
    return fields if with_words else fields | {"error": bool(fields["error"])}


def test_random_calls_give_what_the_file_backed_backend_gives(workspace, tmp_path, monkeypatch):
    # Where ripgrep is installed it would be used, and its globs are others.
    monkeypatch.setattr("deepagents.backends.filesystem._resolve_ripgrep_path", lambda: None)
    chance, top, done = random.Random(SEED), tmp_path / "disk", Counter()
    top.mkdir()
    ours, theirs = ShelfBackend(workspace), FilesystemBackend(top, virtual_mode=True)
    for _ in range(600):
        name, *arguments = call = random_call(chance)
        if name == "grep" and (top / (arguments[1] or "/")[1:]).is_file():
            continue
        with_words = True
        if name in ("write", "delete", "upload_files", "download_files"):
            path = arguments[0]
            while not isinstance(path, str):
                path = path[0]
            with_words = not (is_blocked(top, path[1:]) or (top / path[1:]).is_dir())
            # Only what has been seen is replaced.
            ours.read(path)
            ours.download_files([path])
        result, expected = getattr(ours, name)(*arguments), getattr(theirs, name)(*arguments)
        assert comparable(result, with_words=with_words) == comparable(expected, with_words=with_words), call
        if name in ("write", "edit", "delete", "upload_files"):
            assert files_in(workspace) == files_on_disk(top), call
        done[name, bool((result[0] if isinstance(result, list) else result).error)] += 1
    assert len(done) == 18


def test_an_overwrite_drops_nothing_that_the_model_was_not_shown(shelf):
    backend, bob = ShelfBackend(shelf.workspace("ann")), shelf.workspace("bob")
    bob.write_file(PLAN[1:], f"{'x' * 99}\n" * 1000)
    backend.download_files([PLAN])
    assert "You have not read it." in backend.write(PLAN, "mine\n").error
    # The middleware would cut this page.
    assert backend.read(PLAN).end_line == 1000
    assert "its lines 781 to 1000." in backend.write(PLAN, "mine\n").error
    backend.read(PLAN, offset=780)
    assert backend.write(PLAN, "mine\n").error is None

    bob.write_file(PLAN[1:], "bob's\n", append=True)
    assert backend.edit(PLAN, "mine", "ann's").occurrences == 1
    assert "It has changed" in backend.write(PLAN, "mine\n").error
    assert "It has changed" in backend.upload_files([(PLAN, b"mine\n")])[0].error
    assert bob.read_text(PLAN[1:]).text == "ann's\nbob's\n"


def test_threads_and_subagents_that_share_a_backend_do_not_share_what_they_have_read(workspace, model):
    workspace.write_file("a.md", "old\n")
    agent = create_deep_agent(model="anthropic:claude-sonnet-5-6", backend=ShelfBackend(workspace))

    def converse(thread, *script):
        model.script = list(script)
        agent.invoke({"messages": "Hello"}, {"configurable": {"thread_id": thread}})
        return model.results[-1]

    def write(text):
        return "write_file", {"file_path": "/a.md", "content": text}

    read = ("read_file", {"file_path": "/a.md"})
    converse("one", read)
    assert "You have not read it." in converse("two", write("two's\n"))
    task = ("task", {"description": "Tidy up.", "subagent_type": "general-purpose"})
    assert "It has changed" in converse("one", task, read, write("the subagent's\n"), None, write("one's\n"))
    assert workspace.read_text("a.md").text == "the subagent's\n"
    converse("one", read, write("one's\n"))
    assert workspace.read_text("a.md").text == "one's\n"


async def test_async_calls_work_on_either_kind_of_workspace(workspace, model):
    async with agentshelf.open_workspace(store="memory") as async_one:
        for backend in (ShelfBackend(workspace), ShelfBackend(async_one)):
            await backend.awrite("/a.md", "".join(f"todo {number}.\n" for number in range(20)))
            await asyncio.gather(*(backend.aedit("/a.md", f"todo {number}.", "done") for number in range(20)))
            assert (await backend.aread("/a.md")).file_data["content"] == "done\n" * 20
            found = await backend.agrep("done", "/a.md", "*.md", max_count=3)
            assert (len(found.matches), found.truncated) == (3, True)
        model.script = [("grep", {"pattern": "done"}), ("glob", {"pattern": "*.md"}), ("ls", {"path": "/"})]
        await create_deep_agent(model="anthropic:claude-sonnet-5-6", backend=backend).ainvoke({"messages": "Hello"})
        assert ["/a.md" in result for result in model.results] == [True] * 3
        with pytest.raises(ShelfError, match=r"needs a workspace from agentshelf\.sync"):
            backend.ls("/")
    assert "The store is closed" in (await backend.als("/")).error


def test_the_policy_and_the_rules_on_paths_hold(shelf):
    for path in ("open.md", "secret.md"):
        shelf.as_owner("ann").write_bytes(path, b"\xef\xbb\xbftea\r\nmilk\r\n")
    backend = ShelfBackend(shelf.workspace("ann", policy={"deny": "read_file(secret.md)"}))
    assert [entry["path"] for entry in backend.ls("/").entries] == ["/open.md", "/shared/"]
    assert backend.grep("tea").matches == [{"path": "/open.md", "line": 1, "text": "tea"}]
    assert [match["path"] for match in backend.glob("*").matches] == ["/open.md"]
    assert backend.download_files(["/SECRET.md"])[0].error == "permission_denied"
    for path in ("/secret.md", "/../bob/a.md", "/", "/shared/team", "/a\0"):
        results = backend.read(path), backend.write(path, "x"), backend.edit(path, "tea", "x"), backend.delete(path)
        assert all(result.error for result in results), path
    backend.edit("/open.md", "tea\nmilk", "one\ntwo")
    assert shelf.workspace("ann").read_bytes("open.md").data == b"\xef\xbb\xbfone\r\ntwo\r\n"
