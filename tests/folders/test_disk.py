"""What real disks hold, and do."""

import errno
import json
import os
import shutil
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from inline_snapshot import snapshot

from agentshelf import ShelfError, disk
from agentshelf.storage.trees.folder import ignore
from agentshelf.storage.trees.folder.root import Root
from agentshelf.storage.trees.folder.scan import Scan
from tests.folders.conftest import on_disk

NOTE = "shared/v/n.md"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs links, pipes, modes and any bytes in a name")


async def test_ignored_files_are_left_out_and_can_still_be_named(shelf, vault, ann):
    ignored = ["build/a.md", "a.log", "d/build/b.md", "d/own.md", "top.md", "node_modules/x/a.md", ".git/a.md"]
    kept = ["d/keep.log", "own.md", "d/top.md", "builder/a.md", "n.md"]
    rules = {".gitignore": "\ufeffbuild/\r\n# *\r\n*.log\r\n/top.md\r\n", "d/.gitignore": "!keep.log\nown.md\n"}
    shelf.folder("My Vault", dict.fromkeys(ignored + kept, "otter\n") | rules)
    assert sorted(await ann.paths("**/*.{md,log}")) == sorted(f"shared/v/{path}" for path in kept)
    assert await ann.grep("otter") == [f"shared/v/{path}:1:otter" for path in sorted(kept)]
    assert await ann.lines("shared/v/a.log") == ["otter"]
    assert (await ann.move("shared/v/d", "shared/v/e"))["moved"] == 5
    assert not (vault / "d").exists()


@linux_only
async def test_modes_and_links_survive(vault, ann):
    (vault / "n.md").chmod(0o751)
    (vault / "alias.md").symlink_to("n.md")
    (vault / "here").symlink_to(".")
    await ann.edit("shared/v/here/alias.md", "aaa", "bbb")
    assert ((vault / "alias.md").is_symlink(), (vault / "n.md").stat().st_mode & 0o777) == (True, 0o751)
    assert await ann.files() == {NOTE: "bbb", "shared/v/alias.md": "bbb"}
    assert (await ann.history(NOTE)).column(3) == ["edit", "create"]
    assert await ann.code("move_file", path="shared/v/alias.md", to="shared/v/b.md") == "bad_path"
    assert await ann.code("delete_file", path="shared/v/alias.md") == "bad_path"
    await ann.move(NOTE, "shared/v/m.md")
    await ann.undo(await ann.ok("delete_file", path="shared/v/m.md"))
    assert (sorted(os.listdir(vault)), (vault / "m.md").stat().st_mode & 0o777) == (["alias.md", "here", "m.md"], 0o751)


@linux_only
async def test_nothing_outside_the_folder_and_nothing_but_files_is_reached(shelf, vault, ann):
    elsewhere = shelf.folder("elsewhere", {"a.md": "walrus"})
    shelf.folder("My Vault", {".git/config": "walrus"})
    links = {
        "out": elsewhere,
        "out.md": elsewhere / "a.md",
        "new.md": elsewhere / "new.md",
        "g": ".git",
        "loop": "loop",
    }
    for name, target in links.items():
        (vault / name).symlink_to(target)
    os.mkfifo(vault / "pipe")
    for path in ("out/a.md", "out.md", "new.md", "g/config", "loop", "pipe"):
        assert await ann.code("read_file", path=f"shared/v/{path}") == "bad_path", path
        assert await ann.code("write_file", path=f"shared/v/{path}", content="x", append=True) == "bad_path", path
    assert (await ann.paths(), await ann.paths("shared/v"), await ann.grep("walrus")) == ([NOTE], [NOTE], [])
    assert on_disk(elsewhere) == {"a.md": "walrus"}


@linux_only
async def test_an_undo_does_not_follow_a_link_that_came_since(shelf, vault, ann):
    await ann.write("shared/v/d/a.md")
    gone = await ann.ok("delete_file", path="shared/v/d/a.md")
    (vault / "d").symlink_to(elsewhere := shelf.folder("elsewhere", {}))
    assert (await ann.undo(gone)).code == "bad_path"
    assert on_disk(elsewhere) == {}


@linux_only
async def test_the_policy_sees_where_a_link_leads(shelf):
    top = shelf.folder("top", {"hr/pay.md": "walrus\n", "rules.md": "kept\n"})
    for name, target in {"pay.md": "hr/pay.md", "staff": "hr", "mine.md": "rules.md"}.items():
        (top / name).symlink_to(target)
    shelf.configure(
        "workspace: {folder: top}\npolicy: {deny: [read_file(hr), write_file(rules.md)]}\ncontext: [pay.md, staff/*]"
    )
    ann = await shelf.agent()
    assert {await ann.code("read_file", path=path) for path in ("pay.md", "staff/pay.md")} == {"denied"}
    assert await ann.code("write_file", path="mine.md", content="x", append=True) == "denied"
    assert (sorted(await ann.paths(".")), await ann.paths("staff/*"), await ann.grep("walrus")) == (
        ["mine.md", "rules.md"],
        [],
        [],
    )
    assert "walrus" not in await ann.context()


async def test_the_store_and_the_config_are_out_of_reach(shelf):
    shelf.configure("workspace: {folder: .}")
    ann = await shelf.agent()
    os.link(shelf.config, shelf.root / "hard")
    for path in ("config.yaml", "hard", "data/SHELF.db", "data/shelf.db-wal", "data/shelf.db-journal"):
        assert await ann.code("write_file", path=path, content="x", append=True) == "bad_path", path
    assert await ann.code("move_file", path="data", to="moved") == "bad_path"
    assert await ann.paths() == await ann.grep(".") == []


@linux_only
async def test_twins_need_their_exact_spelling(shelf, vault, ann):
    shelf.folder("My Vault", {"Twin.md": "upper\n", "twin.md": "lower\n"})
    assert (await ann.call("read_file", path="shared/v/TWIN.md")).error == snapshot(
        {"code": "ambiguous", "message": "The folder holds Twin.md and twin.md. Spell the one that you mean exactly."}
    )
    first = await ann.edit("shared/v/Twin.md", "upper", "UPPER")
    await ann.edit("shared/v/twin.md", "lower", "LOWER")
    await ann.undo(first)
    assert on_disk(vault) == {"n.md": "aaa\n", "Twin.md": "upper\n", "twin.md": "LOWER\n"}
    await ann.ok("delete_file", path="shared/v/Twin.md")
    assert "only in spelling" in shelf.run("restore", "shared/v/Twin.md", "--at", first["change"], status=1).err
    assert (vault / "twin.md").read_text() == "LOWER\n"


@linux_only
async def test_what_cannot_be_shown_is_passed_over_with_a_note(shelf, vault, ann):
    shelf.folder("My Vault", {os.fsdecode(b"caf\xe9.md"): "aaa", "big.md": "aaa" * 2**21})
    assert (await ann.ok("search_files", pattern="aaa")).text == snapshot("""\
{"ok":true,"count":1,"notes":["Passed over: shared/v/big.md (over the limit on size) and shared/v/caf\\\\udce9.md (its name is not a valid path)."]}
shared/v/n.md:1:aaa\
""")
    assert (await ann.call("delete_file", path="shared/v/big.md")).error == snapshot(
        {
            "code": "too_large",
            "message": "shared/v/big.md is over 4 MiB, the most for a file (limits.file_bytes), so it can be neither read nor changed.",
        }
    )
    assert "n.md" in await ann.context()


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EACCES])
async def test_a_disk_that_refuses_half_a_change_gets_none_of_it(shelf, vault, ann, monkeypatch, number):
    write = disk.write_atomically

    def refusing(file, data, **options):
        if file.name == "c.md":
            raise OSError(number, os.strerror(number), str(file))
        write(file, data, **options)

    await shelf.put({"d/a.md": "a", "d/b/c.md": "c"})
    monkeypatch.setattr(disk, "write_atomically", refusing)
    refused = await ann.call("move_file", path="d", to="shared/v/d")
    assert refused.code == {errno.ENOSPC: "storage", errno.EACCES: "denied"}[number]
    assert str(shelf.root) not in refused.text
    assert (os.listdir(vault), (await ann.history())["count"]) == (["n.md"], 2)
    assert await ann.files() == {"d/a.md": "a", "d/b/c.md": "c", NOTE: "aaa"}


async def test_a_commit_that_fails_takes_the_disk_back(shelf, vault, ann, monkeypatch):
    from agentshelf.storage import pending

    end, failures = pending.end, [ShelfError("storage", "The disk that holds the store is full.")]

    async def failing_once(transaction, tree):
        if failures:
            raise failures.pop()
        await end(transaction, tree)

    monkeypatch.setattr(pending, "end", failing_once)
    assert await ann.code("move_file", path=NOTE, to="own.md") == "storage"
    assert await ann.files() == {NOTE: "aaa"}


@linux_only
def test_files_that_the_system_withholds(scratch, vault):
    scratch.folder("My Vault", {"closed/a.md": "aaa", "secret.md": "aaa"})
    for name, mode in {"closed": 0, "secret.md": 0, "n.md": 0o444}.items():
        (vault / name).chmod(mode)
    if os.geteuid() == 0:
        if not shutil.which("setpriv"):
            pytest.skip("root may read anything, and there is no setpriv to give that up")
        scratch.launcher = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]
    found = scratch.run("grep", "aaa")
    refusals = [scratch.run("cat", "shared/v/secret.md", status=1).err, scratch.run("write", NOTE, status=1).err]
    assert [found.out, found.err, *refusals] == snapshot(
        [
            "shared/v/n.md:1:aaa\n",
            "Passed over: shared/v/closed/ (permission denied) and shared/v/secret.md (permission denied).\n",
            "agentshelf: shared/v/secret.md cannot be read (permission denied). The user has to see to that.\n",
            "agentshelf: shared/v/n.md cannot be written (permission denied). The user has to see to that.\n",
        ]
    )
    (vault / "closed").chmod(0o755)


async def test_a_folder_that_vanishes_stops_nothing_and_is_not_made_again(vault, ann):
    await ann.write("own.md", "aaa\n")
    seen = await ann.write(NOTE, "more\n", append=True)
    vault.rename(away := vault.with_name("away"))
    assert (await ann.ok("search_files", pattern="aaa")).text == snapshot("""\
{"ok":true,"count":1,"notes":["Passed over: shared/v/ (its folder is not there just now)."]}
own.md:1:aaa\
""")
    assert "## shared/v/ (read and write, not there just now)" in await ann.context()
    calls = [
        ("read_file", {"path": NOTE}),
        ("write_file", {"path": NOTE, "content": "x"}),
        ("list_files", {"pattern": "shared/v"}),
    ]
    assert {await ann.code(tool, **arguments) for tool, arguments in calls} == {"unavailable"}
    assert await ann.lines(NOTE, change=seen["change"]) == ["aaa", "more"]
    assert (await ann.history(NOTE))["count"] == 2
    away.rename(vault)
    await ann.edit(NOTE, "aaa", "bbb")


def test_flags_mount_folders_under_their_names_and_no_command_writes_to_a_read_only_one(scratch):
    notes, docs = scratch.folder("notes", {"a.md": "one\n"}), scratch.folder("docs", {"b.md": "two\n"})
    flags = ["--folder", notes, "--read-folder", "../docs"]
    scratch.run("mv", "shared/notes/a.md", "shared/notes/c.md", *flags)
    assert scratch.run("grep", ".", *flags).out == "shared/docs/b.md:1:two\nshared/notes/c.md:1:one\n"
    failures = [
        scratch.run("rm", "shared/docs/b.md", *flags, status=1),
        scratch.run("undo", "2", "--read-folder", notes, status=1),
        scratch.run("ls", "--folder", scratch.root, *flags, status=2),
        scratch.run("connect", "cursor", "--folder", "none", status=2),
    ]
    assert [done.err.replace(scratch.root.name, "<name>") for done in failures] == snapshot(
        [
            "agentshelf: shared/docs/ is read-only. You may write to your own tree and shared/notes/.\n",
            "agentshelf: <root>/notes/ is read-only. You may not write anywhere.\n",
            "agentshelf: The folders at shared/<name>/ and at shared/notes/ overlap. Keep one of them.\n",
            "agentshelf: <root>/home/none is not a folder. Check the path given to --folder.\n",
        ]
    )
    assert scratch.run("undo", "2").out == "move   <root>/notes/c.md -> <root>/notes/a.md\n"
    entry = json.loads(scratch.run("connect", "cursor", "--print", *flags).stdout)["mcpServers"]["agentshelf"]
    first = entry["args"].index("--folder")
    assert entry["args"][first : first + 4] == ["--folder", str(notes), "--read-folder", str(docs)]


@linux_only
def test_a_private_file_stays_private_in_another_folder(scratch, vault):
    (vault / "n.md").chmod(0o600)
    other = scratch.folder("other", {})
    scratch.run("mv", NOTE, "shared/other/n.md", "--folder", other)
    assert (other / "n.md").stat().st_mode & 0o777 == 0o600


@linux_only
async def test_forget_follows_a_link_to_the_history_of_its_target(shelf, vault, ann):
    (vault / "here").symlink_to(".")
    await ann.edit("shared/v/here/n.md", "aaa", "bbb")
    shelf.run("forget", "shared/v/here/n.md", "--yes")
    assert (await ann.history())["count"] == 0


async def test_no_line_of_a_gitignore_hangs_a_listing(shelf, vault, ann):
    shelf.folder("My Vault", {".gitignore": "*a" * 12 + "*b\n[\n\\\n/\n!\n", "a" * 80: ""})
    assert len(await ann.paths()) == 3


IGNORABLE = ["a", "b.x", "d/a", "d/b.x", "d/d/a", "d/e/b.x", "e/d/b.x", "e/{a}"]
PIECES = st.lists(st.sampled_from(["a", "d", "e", "*", "**", "*.x", "[ab]*", "?", "{a}"]), min_size=1, max_size=3)
LINES = st.builds(
    "{}{}{}".format,
    st.sampled_from(["", "", "!", "/", "!/"]),
    PIECES.map("/".join),
    st.sampled_from(["", "", "/", " "]),
)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_what_is_ignored_is_what_git_ignores(scratch):
    top = scratch.folder("repository", dict.fromkeys(IGNORABLE, ""))
    subprocess.run(["git", "init", "--quiet"], cwd=top, env=scratch.env, check=True)
    root = Root(top.resolve(), "", 2**20, [])

    @given(st.lists(LINES, max_size=4), st.lists(LINES, max_size=2))
    def agrees(outer, inner):
        scratch.folder("repository", {".gitignore": "\n".join(outer), "d/.gitignore": "\n".join(inner)})
        theirs = subprocess.check_output(
            ["git", "ls-files", "--others", "--exclude-standard"], cwd=top, env=scratch.env, text=True
        )
        listed = {path for path, _ in Scan(root, "", bool, bool, print)}
        assert listed == set(theirs.split())
        assert {path for path in IGNORABLE if ignore.git_ignores(root, path)} == set(IGNORABLE) - listed

    agrees()


async def test_an_export_leaves_out_what_git_ignores_though_history_holds_it(shelf):
    shelf.folder("top", {".gitignore": ".env\n", ".env": "KEY=1\n", "a.md": "one\n", "big": "x" * 2000})
    shelf.configure("workspace: {folder: top}\nlimits: {file_bytes: 1000}")
    await (await shelf.agent()).read(".env")
    assert shelf.run("export", shelf.root / "out", "--git").err == snapshot("""\
Skipped: .env: The folder's .gitignore names it.
Skipped: big: over the limit on size
The last commit makes up for what history no longer holds, or never did.
The own tree is a real folder, so what git ignores there is left out.
""")
    assert sorted(os.listdir(shelf.root / "out")) == [".git", ".gitignore", "a.md"]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such names")
async def test_what_a_listing_passes_over_in_a_subfolder_does_not_depend_on_the_disks_order(shelf):
    shelf.folder("own", {f"a/k{n}.md": "" for n in range(60)} | {"a/0bad\nname.md": "", "a/zbad\nname.md": ""})
    shelf.configure("workspace: {folder: own}")
    listed = await (await shelf.agent()).ok("list_files", pattern=".")
    assert listed.notes == "Passed over: a/0bad name.md (its name is not a valid path)."
