import os

import pytest
from inline_snapshot import snapshot

from tests.rig import PNG

FILES = {"a/b/n.md": b"\xef\xbb\xbfx\r\ny", "森.png": PNG, "empty": b"", ".hidden": b"\xff\xfea\0"}
linux_only = pytest.mark.skipif(os.name == "nt" or os.uname().sysname != "Linux", reason="needs any bytes to be a name")


def contents(folder):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_history_goes_out_to_git_and_comes_back_without_the_git_program(scratch):
    out = scratch.root / "out"
    scratch.run("import", scratch.folder("in", FILES))
    scratch.run("export", out, "--git")
    scratch.run("mv", "a/b/n.md", "A/N.md")
    scratch.run("rm", "empty")
    scratch.run("write", ".hidden", stdin=b"new")
    assert scratch.run("export", out, "--git").out == "Exported 3 commits.\n"
    expected = {"a/N.md": b"\xef\xbb\xbfx\r\ny", "森.png": PNG, ".hidden": b"new"}
    assert {path: data for path, data in contents(out).items() if not path.startswith(".git/")} == expected
    scratch.run("import", out, "--git", "--agent", "bob")
    scratch.run("export", scratch.root / "back", "--agent", "bob")
    assert contents(scratch.root / "back") == expected


def test_a_round_trip_keeps_every_byte_and_a_second_run_adds_nothing(scratch):
    source = scratch.folder("in", FILES | {".git/HEAD": b"x"})
    first = scratch.run("import", source)
    assert (first.out, first.err) == snapshot(
        (
            "Imported 4 files as change 1, 1 skipped.\n",
            "Skipped: .git: .git is kept for git's own files. Use another name.\n",
        )
    )
    assert scratch.run("import", source).out == snapshot("Imported 0 files, 4 already there, 1 skipped.\n")
    assert [scratch.run("export", scratch.root / "out").out for _ in range(2)] == snapshot(
        ["Exported 4 files.\n", "Exported 0 files, 4 already there.\n"]
    )
    assert contents(scratch.root / "out") == FILES


async def test_a_clash_keeps_the_stored_file_until_overwrite(shelf):
    await shelf.put({"to/A.md": "mine", "to/b/c.md": "mine"}, agent="default")
    source = shelf.folder("in", {"a.md": "theirs", "b": "theirs", "new.md": "theirs"})
    done = shelf.run("import", source, "--to", "to", status=1)
    assert (done.out, done.err) == snapshot(
        (
            "Imported 1 file as change 3, 2 clashed.\n",
            """\
Clash: to/A.md: The workspace holds other bytes. Use --overwrite to replace them.
Clash: to/b: to/b is a folder. List it, or name a file in it.
""",
        )
    )
    assert await shelf.bytes_of("to/a.md", "default") == b"mine"
    shelf.run("import", source, "--to", "to", "--overwrite", status=1)
    assert await shelf.bytes_of("to/a.md", "default") == b"theirs"


@linux_only
def test_what_cannot_be_imported_is_reported(scratch):
    scratch.configure("limits: {file_bytes: 1 MiB}")
    names = ("ok.md", "OK.md", "d", "D/x", "back\\slash", "esc\x1b", os.fsdecode(b"caf\xe9"), "shared/x/y")
    source = scratch.folder("data", dict.fromkeys(names, "x") | {"big": bytes(2**20 + 1)})
    (source / "inside").symlink_to("ok.md")
    (source / "outside").symlink_to(scratch.config)
    (source / "broken").symlink_to("nowhere")
    (source / "loop").symlink_to(source)
    os.mkfifo(source / "pipe")
    done = scratch.run("import", source, status=1)
    assert (done.out, done.err) == snapshot(
        (
            "Imported 3 files as change 1, 13 skipped, 2 clashed.\n",
            """\
Skipped: back\\slash: A name cannot hold a backslash. Rename it.
Skipped: big: It is over 1 MiB, the most for a file (limits.file_bytes).
Skipped: broken: It cannot be read (no such file or directory).
Skipped: caf\\udce9: A path cannot hold bytes that are not valid Unicode. Use another name.
Skipped: esc\\x1b: A path cannot hold the character U+001B. Use another name.
Skipped: loop: It is not a plain file, or a link to one.
Skipped: outside: It is a link that leads outside the folder.
Skipped: pipe: It is not a plain file, or a link to one.
Skipped: shelf.db: It is part of the store itself.
Skipped: shelf.db-lock: It is part of the store itself.
Skipped: shelf.db-shm: It is part of the store itself.
Skipped: shelf.db-wal: It is part of the store itself.
Skipped: shared/x/y: shared/x/y is in no mount, and shared/ holds only mounts. There are none, so use a path outside shared/.
Clash: ok.md: Another name differs from it only in case or form. Rename one.
Clash: D/x: Another name differs from it only in case or form. Rename one.
""",
        )
    )


def test_a_large_import_goes_in_batches_and_stops_at_the_trees_limit(scratch):
    scratch.configure("limits: {tree_bytes: 600}")
    done = scratch.run("import", scratch.folder("in", {f"{n}.md": "x" for n in range(700)}), status=1)
    assert (done.out, done.err) == snapshot(
        (
            "Imported 500 files in changes 1 to 2.\n",
            "agentshelf: A tree may hold 600 bytes (limits.tree_bytes). Delete files to make room.\n",
        )
    )


async def test_export_writes_the_own_tree_and_nothing_if_a_file_differs(shelf):
    shelf.configure("workspace: {shared: {team: acme}}")
    await shelf.put({"a.md": "one", "b.md": "two", "shared/team/c.md": "three"}, agent="default")
    out = shelf.folder("out", {"b.md": "TWO"})
    assert shelf.run("export", out, status=1).err == snapshot("""\
Clash: b.md: Something else is there.
agentshelf: Nothing was written. Move those files away, or export to an empty folder.
""")
    assert contents(out) == {"b.md": b"TWO"}
    (out / "b.md").unlink()
    shelf.run("export", out)
    assert contents(out) == {"a.md": b"one", "b.md": b"two"}


@linux_only
async def test_export_follows_no_link_out_of_its_folder(shelf):
    await shelf.put({"d/a.md": "one"}, agent="default")
    out, elsewhere = shelf.folder("out", {}), shelf.folder("elsewhere", {})
    (out / "d").symlink_to(elsewhere)
    shelf.run("export", out, status=1)
    assert contents(elsewhere) == {}
