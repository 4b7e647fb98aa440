"""Every repository here is made, or judged, by git itself."""

import os
import random
import shutil
import subprocess

import pytest
from inline_snapshot import snapshot

from agentshelf.access.draft import Draft, make_change
from agentshelf.access.rights import Access
from agentshelf.errors import ShelfError
from agentshelf.globs import EVERYTHING
from agentshelf.storage.commit import Stamp
from agentshelf.transfer.exporting import own_files
from agentshelf.transfer.git.exporting import export_repository
from agentshelf.transfer.git.importing import import_repository
from tests.rig import PNG

pytestmark = pytest.mark.skipif(not shutil.which("git") and "CI" not in os.environ, reason="needs the git program")

START = 1_600_000_000


class Repository:
    def __init__(self, shelf, name):
        self.path, self.env, self.commits, self.stream = shelf.root / name, shelf.env, 0, b""

    def __call__(self, *arguments, stdin=b""):
        command = ["git", "-c", "user.name=me", "-c", "user.email=me@example.com", "-C", self.path, *arguments]
        done = subprocess.run(command, input=stdin, env=self.env, capture_output=True)
        assert (done.returncode, done.stderr) == (0, b""), done
        return done.stdout.decode()

    def commit(self, files, message="work", *, branch="main", header=""):
        """Queue a commit for `save`. A file is bytes, None to delete it, or a mode and bytes."""
        self.commits += 1
        who = f"writer{self.commits % 3} <w@example.com> {START + 60 * self.commits} +0200"
        self.stream += f"commit refs/heads/{branch}\nmark :{self.commits}\ncommitter {who}\n".encode()
        self.stream += b"data %d\n%s\n%s" % (len(message.encode()), message.encode(), header.encode())
        for path, data in files.items():
            mode, data = data if isinstance(data, tuple) else (100644, data)
            if data is None:
                self.stream += f"D {path}\n".encode()
            elif mode == 160000:
                self.stream += f"M {mode} {data} {path}\n".encode()
            else:
                self.stream += f"M {mode} inline {path}\ndata {len(data)}\n".encode() + data + b"\n"
        return self

    def save(self, *options):
        """Make the repository bare, so that it can hold any name on any system."""
        if not self.path.exists():
            self.path.mkdir()
            self("init", "-q", "--bare", "-b", "main", *options)
        self("-c", "core.ignorecase=false", "fast-import", "--quiet", stdin=self.stream)
        return self.path

    def check(self):
        assert self("fsck", "--strict") + self("status", "--porcelain") == ""

    def log(self, form="%s"):
        return self("log", "--first-parent", "--reverse", f"--format={form}").splitlines()

    def names(self):
        return self("ls-tree", "-rz", "--name-only", "HEAD").split("\0")[:-1]


@pytest.fixture
def source(scratch):
    return Repository(scratch, "in")


@pytest.fixture
def out(scratch):
    return Repository(scratch, "out")


@pytest.fixture
async def view(shelf):
    return await shelf.view("ann", Access.of_owner)


async def bring(view, path, to="", overwrite=False):
    report = await import_repository(view, path, to, overwrite=overwrite, progress=lambda done: None)
    if report.stopped:
        raise report.stopped
    return report


async def export(view, out):
    return await export_repository(view, out.path, progress=lambda done: None)


async def files_of(view):
    return {file.path: file.data async for file in own_files(view)}


async def actions(view):
    return [(r.action, r.path) async for r in view.past.of_glob(EVERYTHING) if not r.moved_out][::-1]


def contents(folder):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_long_history_comes_out_as_it_went_in(scratch, source, out):
    chance = random.Random(4)
    files = {f"d{n % 3}/森 {n}.md": b"".join(b"%d %d\r\n" % (n, row) for row in range(90)) for n in range(12)}
    files |= {"d0.md": b"", "d0-a": PNG, "big.bin": chance.randbytes(200_000)}
    source.commit(files)
    for step in range(220):
        path = chance.choice(sorted(files))
        at = chance.randrange(len(files[path]) + 1)
        edited = files[path][:at] + chance.randbytes(3) + files[path][at:]
        if step % 10 == 0:
            change = {path: None, f"d{step % 4}/e{step % 3}/{step}": edited if len(edited) > 500 else files[path]}
        else:
            change = {f"{step}.png": PNG + chance.randbytes(300)} if step % 10 == 1 else {path: edited}
        files = {name: data for name, data in (files | change).items() if data is not None}
        source.commit(change, f"step {step}\n\nand why")
    source.commit({"side.md": b"side\n"}, branch="side", header="from :200\n")
    source.commit({"side.md": b"side\n"}, "merge", header="merge :222\n")

    done = scratch.run("import", source.save(), "--git")
    assert (done.out, done.err) == snapshot(
        (
            "Imported 38 files in changes 1 to 222.\n",
            """\
Side branches of 1 merge are not imported commit by commit: a merge is one change.
Branches are not imported: side.
""",
        )
    )
    assert scratch.run("log").out.count("\nmove ") == 22
    assert scratch.run("import", source.path, "--git").out == "Imported 0 files.\n"
    assert [scratch.run("export", out.path, "--git").out for _ in range(2)] == snapshot(
        ["Exported 222 commits.\n", "Exported 0 commits.\n"]
    )
    out.check()
    assert out.log("%T %an %at %s") == source.log("%T %an %at %s")
    checked_out = {path: data for path, data in contents(out.path).items() if not path.startswith(".git/")}
    assert checked_out == files | {"side.md": b"side\n"}


async def test_a_later_export_adds_only_the_new_changes_of_the_own_tree(shelf, team, out):
    ann, view = team[0], await shelf.view("ann", Access.of_owner)
    first = await ann.write("a", reason="begin")
    await ann.write("shared/team/x.md")
    await export(view, out)
    earlier = out.log("%H")
    await ann.ok("move_file", path="a", to="b")
    await ann.ok("move_file", path="b", to="B")
    await ann.write("a/c.md")
    assert (await export(view, out)).written == 3
    out.check()
    assert out.log("%H")[:1] == earlier
    assert out.log() == ["begin", "Move a to b", "Move b to B", "Create a/c.md"]
    assert out.log("%an%n%b")[:3] == ["ann", "Agentshelf-Client: tests", "Agentshelf-Change: 1"]
    assert out.names() == ["B", "a/c.md"]
    held = out("log", "-p") + (out.path / ".git/agentshelf/export.json").read_text()
    assert first["version"] not in held
    assert view.store.secret.hex() not in held


async def test_a_commit_is_the_one_that_git_makes_of_the_same_facts(shelf, view, out):
    await shelf.put({"a/b.md": "one\n", "a.md": "two\n"})
    await export(view, out)
    tree, parent, time = out.log("%T %P %at")[1].split()
    for role in ("AUTHOR", "COMMITTER"):
        shelf.env |= {f"GIT_{role}_NAME": "user", f"GIT_{role}_EMAIL": "", f"GIT_{role}_DATE": f"{time} +0000"}
    message = b"Create a.md\n\nAgentshelf-Change: 2\n"
    assert out("commit-tree", tree, "-p", parent, stdin=message) == out("rev-parse", "HEAD")


async def test_what_git_would_reject_is_made_safe_or_reported(shelf, view, out):
    async def work(draft):
        draft.put(view.access.place("a.md", "add"), None, b"x", "create")

    await make_change(view, [view.access.agent.own], None, work, stamp=Stamp("<a>\nb", "c\nd", "nul\0 esc\x1b"))
    plain = '[submodule "lib"]\n\tpath = lib\n\turl = https://example.com/lib.git\n'
    bad = {"b/.gitmodules": '[submodule "../x"]\n\turl = -u\n', "c/.gitmodules/d": "", "d/.gitattributes": "x" * 3000}
    await shelf.put({".gitmodules": plain} | bad)
    assert list(dict((await export(view, out)).skipped)) == list(bad)
    out.check()
    assert out.names() == [".gitmodules", "a.md"]
    assert out.log("%an|%s")[0] == "(a) b|nul\\x00 esc\\x1b"


async def test_no_setting_of_git_changes_bytes(shelf, out):
    (shelf.home / ".gitconfig").write_text('[core]\nautocrlf = true\n[filter "f"]\nclean = false\nrequired = true\n')
    files = {".gitattributes": b"* text eol=crlf filter=f ident\n", ".gitignore": b"*\n", "a": b"$Id$\n", "b": b"x\r\n"}
    await shelf.put(files)
    shelf.run("export", out.path, "--git", "--agent", "ann")
    for name in files:
        os.utime(out.path / name, (START, START))
    out.check()
    assert {name: (out.path / name).read_bytes() for name in out.names()} == files


@pytest.mark.parametrize(
    ("meddle", "message"),
    [
        (lambda out: (out.path / "a.md").write_text("mine"), "changed since the last export: a.md"),
        (lambda out: (out.path / "new.md").write_text("mine"), "changed since the last export: new.md"),
        (lambda out: out("rm", "-q", "--cached", "a.md"), "changed since the last export: a.md"),
        (lambda out: out("commit", "-q", "--allow-empty", "-m", "mine"), "has other commits"),
        (lambda out: out("checkout", "-q", "-b", "mine"), "has other commits"),
        (lambda out: shutil.rmtree(out.path / ".git/agentshelf"), "is no earlier export"),
    ],
)
async def test_a_destination_that_was_changed_is_left_alone(shelf, view, out, meddle, message):
    await shelf.put({"a.md": "one"})
    await export(view, out)
    await shelf.put({"a.md": "two"})
    meddle(out)
    before = contents(out.path)
    with pytest.raises(ShelfError, match=message):
        await export(view, out)
    assert contents(out.path) == before


async def test_an_export_is_of_one_tree_even_an_empty_one(shelf, view, out):
    assert (await export(view, out)).written == 0
    with pytest.raises(ShelfError, match="another store or tree"):
        await export(await shelf.view("bob", Access.of_owner), out)


async def test_an_export_that_was_cut_short_is_finished_by_the_next(shelf, view, out):
    await shelf.put({"a.md": "one"})
    await export(view, out)
    await shelf.put({"a.md": "two", "b.md": "two"})
    (out.path / ".git/index.lock").touch()
    with pytest.raises(ShelfError, match=r"index\.lock exists"):
        await export(view, out)
    (out.path / ".git/index.lock").unlink()
    (out.path / "b.md").unlink()
    await shelf.put({"c.md": "three"})
    assert (await export(view, out)).notes == ["Finished an export that was cut short."]
    out.check()
    assert out.log() == ["Create a.md", "Write a.md", "Create b.md", "Create c.md"]


async def test_after_erasing_the_last_commit_is_still_the_tree(shelf, view, out):
    await shelf.put({"gone": "x", "pruned.md": "x", "key.md": "key hunter2"})
    await export(view, out)
    for command in (["rm", "pruned.md"], ["prune", "--older-than", "0s", "--yes"], ["forget", "gone", "--yes"]):
        shelf.run(*command, "--agent", "ann")
    shelf.run("forget", "--text", "hunter2", "--yes")
    await shelf.put({"gone/new.md": "x"})
    assert (await export(view, out)).notes == snapshot(
        [
            "History was pruned, so the commits from before then hold only what was kept.",
            "The last commit makes up for what history no longer holds, or never did.",
            "Earlier commits keep anything forgotten since. A new export would not.",
        ]
    )
    fresh = Repository(shelf, "fresh")
    await export(view, fresh)
    for each in (out, fresh):
        each.check()
        assert (each.names(), each("show", "HEAD:key.md")) == (["gone/new.md", "key.md"], "key [erased]")
    assert "hunter2" not in fresh("log", "-p")


def test_what_cannot_be_carried_is_reported(scratch, source):
    scratch.configure("limits: {file_bytes: 1 KiB}")
    odd = {"link": (120000, b"a"), "lib": (160000, "1" * 40), "run": (100755, b""), "big": b"x" * 2000}
    odd |= {"A": b"1", "a": b"2", "D/x": b"", "d/y": b"", "tab\there": b"", "shared/x": b""}
    source.commit(odd, "long " * 300).commit({}).commit({"film": b"version https://git-lfs.example/spec/v1\n"}).save()
    source("tag", "v1")
    done = scratch.run("import", source.path, "--git")
    assert (done.out, done.err) == snapshot(
        (
            "Imported 4 files as change 1, 7 skipped.\n",
            """\
Skipped: a: Another name differs from it only in case or form. Rename one.
Skipped: big: It is over 1 KiB, the most for a file (limits.file_bytes).
Skipped: film: Its bytes are in Git LFS, not in the commit.
Skipped: lib: It is a submodule.
Skipped: link: It is a link.
Skipped: shared/x: shared/x is in no mount, and shared/ holds only mounts. There are none, so use a path outside shared/.
Skipped: tab here: A path cannot hold the character U+0009. Use another name.
Tags are not imported: v1.
These took the spelling of a name that differs only in case or form: d/y.
Files have no modes here, so these are no longer executable: run.
Cut to 1,000 characters: 1 commit message.
Left out for changing no file that can be carried: 1 commit.
""",
        )
    )


async def test_a_shallow_clone_and_uncommitted_work_are_reported(view, source, out):
    source.commit({"a": b"1", "same": b"", ".gitignore": b"*.log\n"}).commit({"a": b"2"}).save()
    source("clone", "-q", "--depth=1", source.path.as_uri(), out.path)
    for name in ("a", "new", "ignored.log"):
        (out.path / name).write_text("mine")
    assert (await bring(view, out.path)).notes == snapshot(
        [
            "This is a shallow clone, so its oldest commit stands for all history before it.",
            "Uncommitted work is not imported: a and new.",
        ]
    )
    assert (await files_of(view))["a"] == b"2"


@pytest.mark.parametrize("hashes", ["sha1", "sha256"])
async def test_names_can_change_case_and_kind(view, source, hashes):
    source.commit({"a": b"one", "t": b"first", "T": b"second"}).commit({"a": None, "A": b"one"})
    source.commit({"A": None, "A/b": b"one"}).commit({"A/b": None, "A": b"two"}).commit({"T": None})
    assert not (await bring(view, source.save(f"--object-format={hashes}"))).clashed
    assert await files_of(view) == {"A": b"two", "t": b"first"}
    assert await actions(view) == snapshot(
        [
            ("create", "T"),
            ("create", "a"),
            ("move", "A"),
            ("move", "A/b"),
            ("delete", "A/b"),
            ("create", "A"),
            ("move", "t"),
        ]
    )


async def test_a_clash_holds_back_one_file_until_it_is_overwritten(shelf, view, source, monkeypatch):
    async def drafted_twice(view, mounts, reason, operation, **options):
        await operation(Draft(view))
        return await make_change(view, mounts, reason, operation, **options)

    await shelf.put({"a": "mine", "same": "2"})
    source.commit({"a": b"1", "b": b"1", "same": b"1"}).commit({"a": b"2", "b": b"2", "same": b"2"}).save()
    done = shelf.run("import", source.path, "--git", "--agent", "ann", status=1)
    assert (done.out, done.err) == snapshot(
        (
            "Imported 1 file in changes 3 to 4, 1 already there, 1 clashed.\n",
            "Clash: a: The workspace holds other bytes. Use --overwrite to replace them.\n",
        )
    )
    assert await files_of(view) == {"a": b"mine", "b": b"2", "same": b"2"}
    monkeypatch.setattr("agentshelf.transfer.git.importing.make_change", drafted_twice)
    again = await bring(view, source.path)
    assert ([path for path, _ in again.clashed], again.unchanged) == (["a"], 1)
    assert [(await bring(view, source.path, overwrite=True)).changes for _ in range(2)] == [[5, 6], []]
    assert await files_of(view) == {"a": b"2", "b": b"2", "same": b"2"}


async def test_a_later_import_adds_only_new_commits_and_keeps_the_agents_work(shelf, view, source):
    await bring(view, source.commit({"a": b"1", "b": b"1", "c": b"1"}).save(), "Docs")
    await shelf.put({"Docs/a": "mine", "Docs/b": "mine"})
    report = await bring(view, source.commit({"b": None, "c": b"2"}).save(), "Docs")
    assert (report.changes, [path for path, _ in report.clashed]) == ([4], ["Docs/b"])
    assert await files_of(view) == {"Docs/a": b"mine", "Docs/b": b"mine", "Docs/c": b"2"}
    assert (await bring(view, source.path)).changes == [5, 6]


async def test_a_large_commit_goes_in_batches_and_resumes_where_it_stopped(shelf, source):
    files = {f"{n:03}": b"%09d\n" % n for n in range(600)}
    shelf.configure("limits: {file_bytes: 1 KiB, tree_bytes: 3 KiB}")
    with pytest.raises(ShelfError, match="tree_bytes"):
        await bring(await shelf.view("ann", Access.of_owner), source.commit(files).save())
    shelf.configure("")
    view = await shelf.view("ann", Access.of_owner)
    assert (await bring(view, source.path)).changes == [2, 3]
    assert await files_of(view) == files


async def test_an_export_is_imported_without_its_trailers(shelf, ann, view, out):
    await ann.write("a.md", reason="begin\n\nand why")
    await export(view, out)
    bob = await shelf.view("bob", Access.of_owner)
    assert (await bring(bob, out.path)).notes == []
    assert [(r.author, r.reason) async for r in bob.past.of_glob(EVERYTHING)] == [("ann", "begin\n\nand why")]


async def test_a_missing_empty_or_damaged_repository_is_an_error(view, source):
    with pytest.raises(ShelfError, match="not the top of a git repository"):
        await bring(view, source.path)
    with pytest.raises(ShelfError, match="has no commits"):
        await bring(view, source.save())
    source.commit({"a": b"1"}).save()
    for name in ("HEAD:a", "HEAD"):
        found = source("rev-parse", name).strip()
        file = source.path / "objects" / found[:2] / found[2:]
        file.chmod(0o600)
        file.write_bytes(file.read_bytes()[:-9])
        with pytest.raises(ShelfError, match="is damaged"):
            await bring(view, source.path)
    assert await files_of(view) == {}
