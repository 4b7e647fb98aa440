import sys

import pytest

from agentshelf.clients import CLIENTS, probe
from agentshelf.clients.servers import Launch

pytestmark = pytest.mark.tries_entries


async def message_for(code, client="cursor", env=None, forwarded=()):
    result = await probe.probe(CLIENTS[client], Launch(sys.executable, ["-c", code], env or {}, forwarded))
    assert not result.answered
    return result.message


@pytest.mark.parametrize(
    ("code", "ending"),
    [
        ("import sys; sys.stderr.write('noise\\n' * 50_000); sys.exit('why')", "It stopped. Its last message was: why"),
        ("import sys; print('Welcome!', flush=True); sys.stdin.read()", "is not an MCP server's answer."),
        ("import sys; print(7, flush=True); sys.stdin.read()", "is not an MCP server's answer."),
    ],
)
async def test_a_failure_is_explained(code, ending):
    assert (await message_for(code)).endswith(ending)


async def test_the_servers_own_error_is_passed_on():
    reply = '{"id": "initialize", "error": {"code": -32603, "message": "The disk is full."}}'
    message = await message_for(f"import sys; print({reply!r}, flush=True); sys.stdin.read()")
    assert message.endswith("It refused initialize: The disk is full.")


async def test_a_missing_working_directory_is_not_blamed_on_the_program(tmp_path):
    result = await probe.probe(CLIENTS["codex"], Launch(sys.executable, [], {}), str(tmp_path / "gone"))
    assert f"cwd, {tmp_path / 'gone'}, is not a folder" in result.message


async def test_a_silent_server_is_stopped_although_its_child_keeps_the_pipes(monkeypatch, tmp_path):
    monkeypatch.setattr(probe, "START_SECONDS", 1)
    monkeypatch.setattr(probe, "_EXIT_SECONDS", 0.2)
    (hold := tmp_path / "hold").touch()
    child = f"import os, time\nwhile os.path.exists({str(hold)!r}): time.sleep(0.05)"
    try:
        message = await message_for(f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])")
    finally:
        hold.unlink()
    assert message.endswith("It said nothing for 1 seconds.")


async def test_the_server_gets_only_the_variables_that_the_client_would_give(monkeypatch):
    monkeypatch.setenv("SHELL_ONLY", "1")
    monkeypatch.setenv("FORWARDED", "2")
    monkeypatch.delenv("word", raising=False)
    code = "import os, sys; sys.exit(repr([os.environ.get(name) for name in ('SHELL_ONLY', 'FORWARDED', 'OWN')]))"
    env = {"OWN": "pass$word"}
    assert (await message_for(code, "cursor", env, ("FORWARDED",))).endswith("[None, '2', 'pass$word']")
    assert (await message_for(code, "gemini", env)).endswith("[None, None, 'pass']")
