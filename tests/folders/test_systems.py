"""What the disks of Windows and macOS do. On other systems their answers are imitated, where that can be done."""

import errno
import os
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from agentshelf import disk
from tests.folders.conftest import on_disk

NOTE = "shared/v/n.md"
CHANGES = {
    "edit_file": ({"old": "aaa", "new": "bbb"}, {"n.md": "bbb\n"}),
    "move_file": ({"to": "shared/v/d/m.md"}, {"d/m.md": "aaa\n"}),
    "delete_file": ({}, {}),
}
windows_only = pytest.mark.skipif(sys.platform != "win32", reason="Only Windows keeps others out of an open file.")


@pytest.fixture
def windows_names(monkeypatch):
    monkeypatch.setattr(disk, "ON_WINDOWS", True)


@pytest.fixture
def short_wait(monkeypatch):
    monkeypatch.setattr(disk, "IN_USE_SECONDS", 0.05)


@pytest.fixture
def on_each_pause(monkeypatch):
    """Takes what to do whenever agentshelf waits for a file. However slow the machine is, it gets to wait."""

    def install(action):
        monkeypatch.setattr(disk, "IN_USE_SECONDS", 30)
        monkeypatch.setattr(disk, "time", SimpleNamespace(monotonic=time.monotonic, sleep=lambda seconds: action()))

    return install


@pytest.fixture
def held(vault, monkeypatch):
    """n.md, open in another program."""
    with (vault / "n.md").open("r+b", buffering=0) as stream:

        def refusing(function, number):
            def call(*files, **options):
                if not stream.closed and "n.md" in [Path(file).name for file in files]:
                    error = PermissionError(errno.EACCES, "Access is denied", str(files[0]))
                    error.winerror = number
                    raise error
                return function(*files, **options)

            return call

        if sys.platform != "win32":
            for name, number in {"replace": 5, "rename": 32, "unlink": 32}.items():
                monkeypatch.setattr(os, name, refusing(getattr(os, name), number))
        yield stream


@contextmanager
def open_for_no_one_else(file):
    import _winapi

    handle = _winapi.CreateFile(str(file), _winapi.GENERIC_READ, 0, 0, _winapi.OPEN_EXISTING, 0, 0)
    handles = [handle]

    def close():
        while handles:
            _winapi.CloseHandle(handles.pop())

    try:
        yield close
    finally:
        close()


@pytest.mark.parametrize("tool", CHANGES)
async def test_a_change_waits_for_a_file_that_is_open_for_a_moment(vault, ann, held, on_each_pause, tool):
    arguments, after = CHANGES[tool]
    on_each_pause(held.close)
    await ann.ok(tool, path=NOTE, **arguments)
    assert held.closed
    assert on_disk(vault) == after


@pytest.mark.parametrize("tool", CHANGES)
async def test_a_file_that_stays_open_is_busy_and_unchanged(shelf, vault, ann, held, short_wait, tool):
    arguments, after = CHANGES[tool]
    refused = await ann.call(tool, path=NOTE, **arguments)
    assert refused.code == "busy"
    assert refused.error["message"].startswith(NOTE)
    assert "another program has it open" in refused.error["message"]
    assert (os.listdir(vault), on_disk(vault)) == (["n.md"], {"n.md": "aaa\n"})
    assert "ann" not in (await ann.history()).column(2)
    held.close()
    await ann.ok(tool, path=NOTE, **arguments)
    assert on_disk(vault) == after


@pytest.mark.parametrize(
    ("tool", "arguments", "code", "after"),
    [
        ("write_file", {"content": "ccc\n", "append": True}, None, "bbb\nccc\n"),
        ("write_file", {"content": "ccc\n"}, "conflict", "bbb\n"),
        ("delete_file", {}, "conflict", "bbb\n"),
    ],
)
async def test_what_is_saved_during_the_wait_is_kept(vault, ann, held, on_each_pause, tool, arguments, code, after):
    def save_and_close():
        held.write(b"bbb\n")
        held.close()

    if code:
        arguments = arguments | {"version": (await ann.read(NOTE))["version"]}
    on_each_pause(save_and_close)
    assert await ann.code(tool, path=NOTE, **arguments) == code
    assert on_disk(vault) == {"n.md": after}


@windows_only
async def test_a_read_waits_too(vault, ann, on_each_pause):
    with open_for_no_one_else(vault / "n.md") as close:
        on_each_pause(close)
        assert await ann.lines(NOTE) == ["aaa"]


@windows_only
async def test_a_file_that_cannot_be_opened_is_busy_and_a_search_says_so(vault, ann, short_wait):
    with open_for_no_one_else(vault / "n.md"):
        assert await ann.code("read_file", path=NOTE) == "busy"
        found = await ann.ok("search_files", pattern="aaa")
    assert found.notes == "Passed over: shared/v/n.md (another program has it open)."


@windows_only
async def test_a_read_only_file_is_denied_and_not_busy(vault, ann, short_wait):
    (vault / "n.md").chmod(0o444)
    if os.access(vault / "n.md", os.W_OK):
        pytest.skip("This disk has no read-only files.")
    assert await ann.code("edit_file", path=NOTE, old="aaa", new="bbb") == "denied"
    assert os.listdir(vault) == ["n.md"]


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("Q: why.md", "does not allow : in a name"),
        ("n.md:stream", "does not allow : in a name"),
        ("new/what?.md", "does not allow ? in a name"),
        ('new/a "b"/c.md', 'does not allow " in a name'),
        ("n.md.", "end in a dot or a space"),
        ("new /a.md", "end in a dot or a space"),
        ("new/NUL", "keeps the name NUL"),
        ("aux.tar.gz", "keeps the name aux"),
        ("com²", "keeps the name com²"),
        ("conout$", "keeps the name conout$"),
    ],
)
async def test_a_name_that_windows_cannot_hold_is_refused_with_the_reason(vault, ann, windows_names, path, reason):
    await ann.write(f"own/{path}")
    refusals = [
        await ann.call("write_file", path=f"shared/v/{path}", content="x", append=True),
        await ann.call("move_file", path=NOTE, to=f"shared/v/{path}"),
        await ann.call("move_file", path="own", to="shared/v/own"),
    ]
    for refused in refusals:
        assert refused.code == "bad_path"
        assert reason in refused.error["message"]
    assert await ann.code("read_file", path=f"shared/v/{path}") == "not_found"
    assert (os.listdir(vault), on_disk(vault)) == (["n.md"], {"n.md": "aaa\n"})


async def test_names_that_only_look_like_those_are_taken(vault, ann, windows_names):
    names = ["console.md", "com10", "a.con", ".env", "a .md", "[x] {y}.md", "com٣"]
    for name in names:
        await ann.write(f"shared/v/{name}")
    assert sorted(os.listdir(vault)) == sorted([*names, "n.md"])


@pytest.mark.parametrize("glob", ["**", "**/*.md", "shared/v/*", "shared/v/?.md", "shared/v/**", "shared/v/{n,a:b}.*"])
async def test_a_glob_is_not_taken_for_such_a_name(vault, ann, windows_names, glob):
    assert await ann.paths(glob) == [NOTE]
    assert await ann.grep("aaa", glob=glob) == [f"{NOTE}:1:aaa"]


@pytest.mark.skipif(sys.platform == "win32", reason="Python cannot make such a file on Windows.")
async def test_such_a_name_that_is_on_the_disk_is_passed_over_with_a_note(vault, ann, windows_names):
    (vault / "aux.md").write_text("aaa\n")
    found = await ann.ok("search_files", pattern="aaa")
    assert (found.rows, found.notes) == (
        [f"{NOTE}:1:aaa"],
        "Passed over: shared/v/aux.md (its name is not a valid path).",
    )


def test_export_reports_the_names_that_windows_cannot_hold(scratch, windows_names):
    for path in ("fine.md", "Q: why.md", "d/con.txt"):
        scratch.run("write", path, stdin=b"x")
    out = scratch.root / "out"
    assert scratch.run("export", out, status=1).err.splitlines() == [
        "Clash: d/con.txt: Windows keeps the name con for a device, with any extension. Rename it in the workspace, with `agentshelf mv`.",
        "Clash: Q: why.md: Windows does not allow : in a name. Rename it in the workspace, with `agentshelf mv`.",
        "agentshelf: Nothing was written. Mend what is listed above, and export again.",
    ]
    assert not out.exists()
    skipped = scratch.run("export", out, "--git").err
    assert "Skipped: Q: why.md: Windows does not allow :" in skipped
    assert "Skipped: d/con.txt: Windows keeps the name con" in skipped
    assert sorted(os.listdir(out)) == [".git", "fine.md"]


async def test_a_path_that_is_too_long_for_windows_says_so(vault, ann, windows_names, monkeypatch):
    def not_found(file, data, **options):
        raise FileNotFoundError(errno.ENOENT, "No such file or directory", str(file))

    monkeypatch.setattr(disk, "write_atomically", not_found)
    refused = await ann.call("write_file", path=f"shared/v/{'n' * 250}", content="x")
    assert refused.code == "bad_path"
    assert "too long for Windows" in refused.error["message"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fcntl.")
@pytest.mark.parametrize(("refusal", "code"), [(None, None), (errno.ENOTSUP, None), (errno.EIO, "storage")])
async def test_on_macos_a_file_and_its_folder_are_fully_synced(vault, ann, monkeypatch, refusal, code):
    fully, plainly = [], []

    def fcntl(descriptor, command):
        assert command == 51
        fully.append(os.fstat(descriptor).st_ino)
        if refusal:
            raise OSError(refusal, os.strerror(refusal))

    monkeypatch.setattr(disk, "fcntl", SimpleNamespace(F_FULLFSYNC=51, fcntl=fcntl))
    monkeypatch.setattr(os, "fsync", lambda descriptor: plainly.append(os.fstat(descriptor).st_ino))
    assert await ann.code("edit_file", path=NOTE, old="aaa", new="bbb") == code
    if code:
        assert on_disk(vault) == {"n.md": "aaa\n"}
    else:
        assert fully == [(vault / "n.md").stat().st_ino, vault.stat().st_ino]
        assert plainly == (fully if refusal else [])
