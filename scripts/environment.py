"""The project's own virtual environment, made or brought up to date when a script needs it."""

import hashlib
import os
import sqlite3
import subprocess
import sys
import venv
from contextlib import closing
from pathlib import Path

import machines

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")
PYTHON = PROGRAMS / ("python.exe" if os.name == "nt" else "python")


def prepare(*, dev):
    """Install the project, with the tools for working on it if `dev`. Standard input and output are left alone."""
    stamp = VENV / "installed"
    # An environment that is set up has a Python of its own, whichever one runs this script.
    if not (stamp.exists() and PYTHON.exists()):
        obstacle = machines.obstacle(machines.this_machine())
        if obstacle:
            sys.exit(obstacle)
    inputs = [os.fsencode(ROOT), *((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))]
    wanted = hashlib.sha256(b"\0".join(inputs)).hexdigest()
    VENV.mkdir(exist_ok=True)
    # Several clients may start the server at once. SQLite is the one portable lock in the standard library.
    with closing(sqlite3.connect(VENV / "lock", timeout=600)) as lock:
        lock.execute("BEGIN EXCLUSIVE")
        installed = stamp.read_text() if stamp.exists() and PYTHON.exists() else ""
        if installed not in (f"{wanted} dev", f"{wanted} {'dev' if dev else 'run'}"):
            # Few of the tools' modules are ever imported, while a client waits only so long for a server's.
            if dev:
                _install("--no-compile", "--editable", ".[dev]")
            else:
                _install("--editable", ".[documents,postgres,semantic]")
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
        sys.exit(
            "pip could not install the project. Mend what it says above, and run this again."
            f" To try another Python, such as {machines.ADVISED_PYTHON}, delete {VENV} first."
        )


def become(*arguments):
    """Hand over to the environment's Python."""
    command = [str(PYTHON), *arguments]
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(PYTHON, command)


def enter():
    """Go on with the running script in the environment's Python, so that it can import the tools."""
    prepare(dev=True)
    if Path(sys.prefix).resolve() != VENV.resolve():
        become(*sys.argv)
