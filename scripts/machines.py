"""The machines on which agentshelf installs from wheels alone, and what to tell the users of the others.

Any Python may import this, so it keeps to what Python 3.8 has.
"""

import platform
import sys
import sysconfig
from typing import NamedTuple

PYTHONS = [(3, 11), (3, 12), (3, 13), (3, 14), (3, 15)]
ADVISED_PYTHON = "3.13"
"""It works on every machine in `SYSTEMS`."""

OLDEST_MACOS = (13, 0)
OLDEST_MACOS_FOR_PYTHON_3_15 = (15, 0)
OLDEST_GLIBC = (2, 28)
MUSL = (0, 0)
"""Stands for the version of glibc on a Linux that has none."""

SYSTEMS = [
    ("darwin", "arm64", OLDEST_MACOS),
    ("darwin", "x86_64", OLDEST_MACOS),
    ("darwin", "arm64", (14, 0)),
    ("darwin", "x86_64", (14, 0)),
    ("darwin", "arm64", OLDEST_MACOS_FOR_PYTHON_3_15),
    ("darwin", "x86_64", OLDEST_MACOS_FOR_PYTHON_3_15),
    ("win32", "AMD64", None),
    ("win32", "ARM64", None),
    ("linux", "x86_64", OLDEST_GLIBC),
    ("linux", "aarch64", OLDEST_GLIBC),
]

_BUILD_IT = "With a C++ compiler, `pip install .` in a virtual environment of your own may still work."


class Machine(NamedTuple):
    """A system and a Python on it. `release` is the version of macOS or of glibc, or None if it is unknown."""

    system: str
    processor: str
    release: "tuple[int, int] | None"
    python: "tuple[int, int]"
    free_threaded: bool = False

    def __str__(self):
        names = {"darwin": "macOS {}", "win32": "Windows", "linux": "Linux with glibc {}"}
        system = names[self.system].format(dotted(self.release or ()))
        return f"{system} ({self.processor}), Python {dotted(self.python)}"


def this_machine():
    processor = platform.machine()
    release = None
    if sys.platform == "win32":
        # Windows on Arm also runs the x64 Python, which takes x64 wheels.
        processor = sysconfig.get_platform().replace("win-", "").upper()
    elif sys.platform == "darwin":
        release = _version(platform.mac_ver()[0])
        # Every macOS since 11 gives this number to programs that were built before it.
        if release == (10, 16):
            release = None
    elif sys.platform == "linux":
        library, version = platform.libc_ver()
        if library == "glibc":
            release = _version(version)
        elif "musl" in (sysconfig.get_config_var("HOST_GNU_TYPE") or ""):
            release = MUSL
    free_threaded = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
    return Machine(sys.platform, processor, release, sys.version_info[:2], free_threaded)


def obstacle(machine):
    """Why agentshelf cannot be installed from wheels on a machine, and what to do. None if no reason is known."""
    if machine.system == "darwin" and _is_before(machine, OLDEST_MACOS):
        return f"agentshelf needs macOS {OLDEST_MACOS[0]} or later, with any Python. {_BUILD_IT}"
    if machine.system == "linux" and _is_before(machine, OLDEST_GLIBC):
        return f"agentshelf needs a Linux with glibc {dotted(OLDEST_GLIBC)} or later. Use its container. {_BUILD_IT}"
    reason = _python_obstacle(machine)
    if reason is None:
        return None
    command = f"py -{ADVISED_PYTHON}" if machine.system == "win32" else f"python{ADVISED_PYTHON}"
    return f"{reason} Python {ADVISED_PYTHON} works here: install it, and put `{command}` before this script's name."


def dotted(version):
    return ".".join(map(str, version))


def _python_obstacle(machine):
    python = f"Python {dotted(machine.python)}"
    if machine.python not in PYTHONS:
        return f"agentshelf needs Python {dotted(PYTHONS[0])} to {dotted(PYTHONS[-1])}, and this is {python}."
    if machine.free_threaded:
        return f"google-re2 has no wheel for the free-threaded {python}."
    if machine.system == "darwin" and machine.python == (3, 15) and _is_before(machine, OLDEST_MACOS_FOR_PYTHON_3_15):
        return f"google-re2 has no wheel for {python} before macOS {OLDEST_MACOS_FOR_PYTHON_3_15[0]}."
    if machine.system == "win32" and machine.processor == "ARM64" and machine.python == (3, 11):
        return f"PyYAML has no wheel for {python} on Windows on Arm."
    return None


def _is_before(machine, release):
    return machine.release is not None and machine.release < release


def _version(text):
    """The first two numbers of a version such as 14.6.1, or None if it has none."""
    numbers = [int(part) for part in text.split(".") if part.isdigit()]
    if not numbers:
        return None
    return (*numbers, 0)[:2]
