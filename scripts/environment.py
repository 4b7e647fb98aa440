"""The project's own virtual environment, made or brought up to date when a script needs it."""

import hashlib
import os
import sqlite3
import subprocess
import sys
import venv
from contextlib import closing
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = PROGRAMS / ("python.exe" if os.name == "nt" else "python")


def prepare(*, dev):
    """Install the project, with the tools for working on it if `dev`. Standard input and output are left alone."""
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("agentshelf needs Python 3.11 or later. Run this script with a newer python.")
    inputs = [os.fsencode(ROOT), *((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))]
    wanted = hashlib.sha256(b"\0".join(inputs)).hexdigest()
    VENV.mkdir(exist_ok=True)
    # Several clients may start the server at once. SQLite is the one portable lock in the standard library.
    with closing(sqlite3.connect(VENV / "lock", timeout=600)) as lock:
        lock.execute("BEGIN EXCLUSIVE")
        stamp = VENV / "installed"
        installed = stamp.read_text() if stamp.exists() and PYTHON.exists() else ""
        if installed not in (f"{wanted} dev", f"{wanted} {'dev' if dev else 'run'}"):
            # Few of the tools' modules are ever imported, while a client waits only so long for a server's.
            _install(*(("--no-compile", "--editable", ".[dev]") if dev else ("--editable", ".[postgres]")))
            stamp.write_text(f"{wanted} {'dev' if dev else 'run'}")


def _install(*arguments):
    print(f"Setting up {VENV}. This takes a minute, once.", file=sys.stderr)
    try:
        if not list(PROGRAMS.glob("pip*")) or not PYTHON.exists():
            venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    except (subprocess.CalledProcessError, SystemExit):
        sys.exit("Python cannot make a virtual environment. On Debian and Ubuntu, install python3-venv.")
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--constraint", "constraints.txt", *arguments]
    if subprocess.call(pip, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=sys.stderr):
        sys.exit("pip could not install the project. Mend what it says above, and run this again.")


def become(*arguments):
    """Hand over to the environment's Python."""
    command = [str(PYTHON), *arguments]
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(PYTHON, command)
