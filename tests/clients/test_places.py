from pathlib import Path

import pytest

from agentshelf.clients.catalog import CLIENTS, Machine


@pytest.mark.parametrize(
    ("client", "platform", "env", "file"),
    [
        ("claude-desktop", "darwin", {"XDG_CONFIG_HOME": "/x"}, "/h/Library/Application Support/Claude/claude_desktop_config.json"),
        ("claude-desktop", "win32", {"APPDATA": "/x"}, "/x/Claude/claude_desktop_config.json"),
        ("claude-desktop", "linux", {"XDG_CONFIG_HOME": ""}, "/h/.config/Claude/claude_desktop_config.json"),
        ("claude-code", "darwin", {}, "/h/.claude.json"),
        ("claude-code", "linux", {"CLAUDE_CONFIG_DIR": "/x"}, "/x/.claude.json"),
        ("cursor", "win32", {"APPDATA": "/x"}, "/h/.cursor/mcp.json"),
        ("vscode", "darwin", {}, "/h/Library/Application Support/Code/User/mcp.json"),
        ("vscode", "win32", {}, "/h/AppData/Roaming/Code/User/mcp.json"),
        ("vscode", "linux", {"XDG_CONFIG_HOME": "/x"}, "/x/Code/User/mcp.json"),
        ("vscode", "linux", {"VSCODE_APPDATA": "/x"}, "/x/Code/User/mcp.json"),
        ("vscode", "win32", {"VSCODE_PORTABLE": "/x", "VSCODE_APPDATA": "/y"}, "/x/user-data/User/mcp.json"),
        ("codex", "linux", {}, "/h/.codex/config.toml"),
        ("codex", "win32", {"CODEX_HOME": "/x"}, "/x/config.toml"),
        ("gemini", "linux", {}, "/h/.gemini/settings.json"),
        ("gemini", "darwin", {"GEMINI_CLI_HOME": "/x"}, "/x/.gemini/settings.json"),
    ],
)  # fmt: skip
def test_where_a_client_keeps_its_config(client, platform, env, file):
    assert CLIENTS[client].user_file(Machine(Path("/h"), env, platform)) == Path(file)


def test_claude_desktop_from_the_windows_store_has_a_folder_of_its_own(tmp_path):
    folder = tmp_path / "AppData/Local/Packages/Claude_abc123/LocalCache/Roaming/Claude"
    folder.mkdir(parents=True)
    assert CLIENTS["claude-desktop"].user_file(Machine(tmp_path, {}, "win32")).parent == folder
