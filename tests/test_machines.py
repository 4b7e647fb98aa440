"""What the scripts say where agentshelf cannot be installed. `scripts/wheels` checks that against the real wheels."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

SCRIPTS = Path(__file__).parent.parent / "scripts"
machines = SimpleNamespace(**runpy.run_path(str(SCRIPTS / "machines.py")))


@pytest.mark.parametrize(
    ("machine", "advice"),
    [
        (("darwin", "arm64", (14, 6), (3, 15)), "`python3.13`"),
        (("darwin", "x86_64", (13, 0), (3, 9)), "`python3.13`"),
        (("win32", "ARM64", None, (3, 11)), "`py -3.13`"),
        (("linux", "x86_64", (2, 36), (3, 16)), "`python3.13`"),
        (("linux", "x86_64", (2, 36), (3, 14), True), "free-threaded"),
        (("darwin", "x86_64", (12, 7), (3, 13)), "macOS 13 or later"),
        (("linux", "x86_64", machines.MUSL, (3, 13)), "glibc 2.28"),
    ],
)
def test_a_machine_without_wheels_is_told_what_works(machine, advice):
    assert advice in machines.obstacle(machines.Machine(*machine))


@pytest.mark.parametrize(
    "machine",
    [
        ("darwin", "x86_64", (13, 0), (3, 14)),
        ("darwin", "arm64", (26, 1), (3, 15)),
        ("darwin", "x86_64", None, (3, 15)),
        ("win32", "AMD64", None, (3, 11)),
        ("win32", "ARM64", None, (3, 12)),
        ("freebsd14", "amd64", None, (3, 13)),
    ],
)
def test_any_other_machine_may_try(machine):
    assert machines.obstacle(machines.Machine(*machine)) is None


@pytest.mark.parametrize(("reported", "release"), [("14.6.1", (14, 6)), ("26", (26, 0)), ("10.16", None), ("", None)])
def test_the_version_of_macos_is_read_or_left_unknown(monkeypatch, reported, release):
    machines.this_machine()  # sysconfig reads its data once, by the real system's name.
    monkeypatch.setattr("platform.mac_ver", lambda: (reported, ("", "", ""), "arm64"))
    monkeypatch.setattr("sys.platform", "darwin")
    assert machines.this_machine().release == release


def test_a_script_refuses_before_it_makes_anything(tmp_path):
    shutil.copytree(SCRIPTS, tmp_path / "scripts")
    as_old_python = "import runpy, sys; sys.version_info = (3, 10, 0); runpy.run_path('run')"
    command = [sys.executable, "-c", as_old_python]
    done = subprocess.run(command, cwd=tmp_path / "scripts", input="", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert "this is Python 3.10. Python 3.13 works here" in done.stderr
    assert not (tmp_path / ".venv").exists()
