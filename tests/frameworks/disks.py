"""Comparing a workspace with the folder of a framework's own file-backed tool."""

import os

SEED = int(os.environ.get("AGENTSHELF_TEST_SEED", "0"))
FOLDERS = ["notes", "notes/old", "work"]
FILES = ["a.md", "b.txt", ".hidden", "森 [1].md", "notes/a.md", "notes/c.md", "notes/old/d.md", "work/e.md"]
WORDS = ["tea", "milk", "tea pot", "森", "- item", "", "  indented", "a.b*", "\ttab"]


def random_path(chance):
    return chance.choice(FILES * 3 + FOLDERS + ["a.md/under"])


def random_text(chance):
    return "\n".join(chance.choices(WORDS, k=chance.choice([0, 1, 3, 8, 200]))) + chance.choice(["\n", "\n", ""])


def files_in(workspace):
    return {entry.path: workspace.read_bytes(entry.path).data for entry in workspace.list_files("**").entries}


def files_on_disk(top):
    """It also drops the folders that have become empty, as a workspace does."""
    for path in sorted(top.rglob("*"), reverse=True):
        if path.is_dir() and not any(path.iterdir()):
            path.rmdir()
    return {path.relative_to(top).as_posix(): path.read_bytes() for path in top.rglob("*") if path.is_file()}


def is_blocked(top, path):
    """Whether a file is in the way of a path's folders."""
    return any(parent.is_file() for parent in (top / path).parents)
