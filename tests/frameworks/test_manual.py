"""Each example of docs/guides/embedding.md, as it stands there."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from starlette.testclient import TestClient

from agentshelf.sync import open_shelf
from tests.frameworks.mock_model import LAST_WORDS

PAGE = (Path(__file__).parents[2] / "docs" / "guides" / "embedding.md").read_text("utf-8")
EXAMPLES = dict(re.findall(r"(?s)\n## ([^\n]*)\n(?:(?!\n## ).)*?```python\n(.*?)```", PAGE))
OUR_TOOLS = [
    ("write_file", {"path": "user.md", "content": "Drinks coffee.\n"}),
    ("write_file", {"path": "user.md", "content": "A careless overwrite.\n"}),
    ("edit_file", {"path": "user.md", "old": "coffee", "new": "tea"}),
    ("read_file", {"path": "user.md"}),
]
SCRIPTS = {
    "A loop of your own": OUR_TOOLS,
    "OpenAI's Agents SDK": OUR_TOOLS,
    "pydantic-ai": OUR_TOOLS,
    "Anthropic's tool runner": [
        ("memory", {"command": "create", "path": "/memories/user.md", "file_text": "Drinks coffee.\n"}),
        ("memory", {"command": "create", "path": "/memories/old.md", "file_text": "A careless overwrite.\n"}),
        ("memory", {"command": "str_replace", "path": "/memories/user.md", "old_str": "coffee", "new_str": "tea"}),
        ("memory", {"command": "view", "path": "/memories/user.md"}),
    ],
    "deepagents": [
        ("write_file", {"file_path": "/user.md", "content": "Drinks coffee.\n"}),
        ("write_file", {"file_path": "/old.md", "content": "A careless overwrite.\n"}),
        ("edit_file", {"file_path": "/user.md", "old_string": "coffee", "new_string": "tea"}),
        ("read_file", {"file_path": "/user.md"}),
    ],
}


def run(heading):
    names = {"__name__": "example"}
    exec(compile(EXAMPLES[heading], heading, "exec"), names)
    return names


def test_no_example_is_left_out():
    assert set(EXAMPLES) == {*SCRIPTS, "A workspace for each user"}
    assert PAGE.count("```python") == len(EXAMPLES)


@pytest.mark.parametrize("heading", SCRIPTS)
def test_a_scripted_conversation_leaves_its_files_and_history(model, heading, capsys):
    with open_shelf(store="shelf.db") as shelf:
        shelf.workspace().write_file("old.md", "From before.\n")
    model.script = list(SCRIPTS[heading])
    run(heading)

    assert {name for name, _ in SCRIPTS[heading]} <= {tool["name"] for tool in model.requests[0]["tools"]}
    _, refused, _, read = model.results
    assert "already exists" in refused
    assert "Drinks tea." in read
    assert (LAST_WORDS in capsys.readouterr().out) == ("print(" in EXAMPLES[heading])
    with open_shelf(store="shelf.db") as shelf:
        assert [change.files[0].action for change in shelf.log()] == ["edit", "create", "create"]
        assert shelf.workspace().read_text("user.md").text == "Drinks tea.\n"


def test_the_web_app_keeps_its_users_apart_and_erases_one():
    app = run("A workspace for each user")["app"]

    async def signed_in(scope, receive, send):
        user = dict(scope.get("headers", ())).get(b"user", b"").decode()
        await app(scope | {"user": SimpleNamespace(identity=user)}, receive, send)

    def read(user):
        return client.post("/tools/read_file", json={"path": "me.md"}, headers={"user": user}).json()

    with TestClient(signed_in) as client:
        for user in ("ann@example.com", "../bob"):
            client.post("/tools/write_file", json={"path": "me.md", "content": user}, headers={"user": user})
        assert read("ann@example.com")["text"].endswith("1\tann@example.com")
        erased = client.delete("/account", headers={"user": "ann@example.com"})
        assert erased.json() == {"files": 1, "kept_in_shared_trees": []}
        assert json.loads(read("ann@example.com")["text"])["error"]["code"] == "not_found"
        assert read("../bob")["text"].endswith("1\t../bob")
