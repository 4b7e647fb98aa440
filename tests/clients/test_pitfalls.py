import os
from pathlib import Path

import pytest

from agentshelf.clients import CLIENTS
from agentshelf.clients.pitfalls import expansion_warnings, protected_folder_warnings
from agentshelf.clients.servers import Launch, Remote

DESKTOP = CLIENTS["claude-desktop"]


@pytest.mark.parametrize(
    ("path", "platform", "warned"),
    [
        ("Documents/agentshelf/.venv/bin/python", "darwin", True),
        ("downloads/shelf.db", "darwin", True),
        ("Library/CloudStorage/Dropbox/notes", "darwin", True),
        ("Library/Application Support/agentshelf/shelf.db", "darwin", False),
        ("Documents-old/shelf.db", "darwin", False),
        ("Documents/shelf.db", "linux", False),
    ],
)
def test_a_path_in_a_folder_that_macos_protects_is_named(tmp_path, path, platform, warned):
    warnings = protected_folder_warnings(DESKTOP, [tmp_path / path], tmp_path, platform)
    assert [str(tmp_path / path) in warning for warning in warnings] == ([True] if warned else [])


def test_a_path_on_an_external_drive_is_named(tmp_path):
    notes = Path("/Volumes/Stick/notes")
    (warning,) = protected_folder_warnings(DESKTOP, [notes], tmp_path, "darwin")
    assert str(notes) in warning


@pytest.mark.skipif(os.name != "posix", reason="needs symbolic links")
def test_a_link_into_or_out_of_a_protected_folder_counts(tmp_path):
    (tmp_path / "Desktop").mkdir()
    (tmp_path / "into").symlink_to(tmp_path / "Desktop")
    (tmp_path / "Desktop/out").symlink_to(tmp_path)
    for link in ("into", "Desktop/out"):
        assert protected_folder_warnings(DESKTOP, [tmp_path / link], tmp_path, "darwin")


@pytest.mark.parametrize(
    ("client", "value", "platform", "warned"),
    [
        ("gemini", "pa$word", "linux", True),
        ("gemini", "a${B}", "linux", True),
        ("gemini", "pass$", "linux", False),
        ("gemini", "a%40b%2Fc", "linux", False),
        ("gemini", "a%40b%2Fc", "win32", True),
        ("claude-code", "pa$word", "linux", False),
        ("claude-code", "a${B}", "linux", True),
        ("codex", "a${B}", "win32", False),
    ],
)
def test_a_value_that_a_client_would_expand_is_found_anywhere_in_the_entry(client, value, platform, warned):
    for server in (Launch("py", [], {"A": value}), Launch("py", [value], {}), Remote("http://a", value)):
        warnings = expansion_warnings(CLIENTS[client], server, platform)
        assert bool(warnings) is warned
        assert value not in "".join(warnings)
