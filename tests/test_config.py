import os
import re
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from inline_snapshot import snapshot

import agentshelf
from agentshelf.config import load_config
from agentshelf.config.settings import Limits, Mount, Rule, Rules
from agentshelf.errors import UsageError

ROOT = Path(__file__).parent.parent
TEAM = """\
store: ${DATA}/é.db
limits: {file_bytes: 1.5 MiB, tree_bytes: 2GB}
tools: [files]
context: {files: MEMORY.md, max_bytes: 2 KiB}
workspace:
  shared:
    no: 1.10
    books: {tree: acme/books, mode: read}
policy:
  allow: [write_file(notes)]
  deny: [read_file(hr)]
agents:
  plain:
  ann:
    workspace: {tree: own, shared: {Books: {tree: other}}}
    policy: {deny: delete_file, append_only: log}
    context: [ABOUT.md]
    tools: read_file
"""


def load(tmp_path, text, **env):
    (tmp_path / "c.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
    return load_config(tmp_path / "c.yaml", env)


def test_an_agents_settings_lie_over_the_common_ones(tmp_path):
    config = load(tmp_path, TEAM, DATA="data")
    plain, ann = config.agent("plain"), config.agent("ann")
    assert (config.store, config.limits) == (str(tmp_path / "data" / "é.db"), Limits(1_572_864, 2 * 10**9))
    assert plain.mounts == (
        Mount("", "agents/plain"),
        Mount("no", "1.10"),
        Mount("books", "acme/books", writable=False),
    )
    assert ann.mounts == (Mount("", "own"), Mount("no", "1.10"), Mount("Books", "other"))
    assert ann.rules == Rules((Rule("write", "notes"),), (Rule("read", "hr"), Rule("delete", "**")), ("log",))
    assert (plain.context.max_bytes, ann.context.max_bytes, ann.context.files) == (2048, 16_384, ("ABOUT.md",))
    assert ann.tools == {"read_file"}
    with pytest.raises(UsageError, match=r"no agent called bob\. Choose plain or ann"):
        config.agent("bob")


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows_reads_the_same(tmp_path, codec):
    assert load(tmp_path, TEAM.replace("\n", "\r\n").encode(codec), DATA="d") == load(tmp_path, TEAM, DATA="d")


def test_no_break_spaces_from_a_web_page_count_as_spaces(tmp_path):
    assert load(tmp_path, TEAM.replace(": ", ":\u00a0").replace("  ", "\u00a0 "), DATA="d") == load(
        tmp_path, TEAM, DATA="d"
    )


def test_a_legacy_encoding_is_fine_in_comments_only(tmp_path):
    assert load(tmp_path, b"# caf\xe9's\ntool_prefix: a # \xe9\n").common.tool_prefix == "a"
    with pytest.raises(UsageError, match=r"c\.yaml:2: This line is not in UTF-8"):
        load(tmp_path, b"\npolicy: {deny: read_file(caf\xe9)}\n")


def test_each_mistake_has_its_line_and_a_fix(tmp_path):
    def message(text):
        with pytest.raises(UsageError) as mistake:
            load(tmp_path, f"# first line\n{text}\n")
        return (
            mistake.value.message.removeprefix(str(tmp_path / "c.yaml:"))
            .replace(str(tmp_path), "<root>")
            .replace(os.sep, "/")
        )

    mistakes = [
        "contxt: [a]",
        "agents:\n  ann:\n    store: x",
        "store: a\nstore: b",
        "context: [*.md]",
        "context:\n  - a\n  - **/b",
        "context: [/a.md]",
        "context: {max_bytes: 1000}",
        "workspace:\n\tshared: {}",
        "workspace:\n  shared:\n    a: {tree: t, mode: rw}",
        "workspace:\n  shared:\n    a: t\n    b: t",
        "workspace:\n  shared:\n    a: t\n    A: u",
        "workspace:\n  shared:\n    a/b: t",
        "workspace:\n  shared:\n    a:",
        "workspace: {shared: [a]}",
        "policy:\n  deny:\n    - read_file(a)\n    - reed_file(a)",
        "policy: {deny: [read_file(a,b)]}",
        "policy: {deny: [read_file()]}",
        "policy: {append_only: write_file(log)}",
        "policy:\n  deny:\n    - read_file(a), read_file(b)",
        "policy: {deny: 'read_file(a, b)'}",
        "policy: {deny: 'read_file({a, b})'}",
        "workspace: {shared: {docs: ./docs}}",
        "workspace: {tree: a, folder: b}",
        "workspace:\n  folder: a\n  shared:\n    b: {folder: a/b}",
        "store: $HOME/a.db",
        'store: "C:\\U20261225"',
        "workspace: {folder: .}\ncontext: {command: [python3, -m, json.tool]}",
        "workspace: {folder: own}\ncontext: {command: [timeout, 3, sh, own/s.sh]}",
        "tools: [fils]",
        "tool_prefix: a b",
        "limits: {file_bytes: lots}",
        "limits: {file_bytes: 1 GiB}",
        "timezone: Lisbon",
        "store: ${NOWHERE}/a.db",
        'store: "C:\\Users\\me"',
        "store: 'a\ntools: []",
        "agents: {}",
        "- a list",
        "a: &x 1\nb: *x",
        "a: " + "[" * 5000,
        "a: \x07",
    ]
    assert {text[:60]: message(text) for text in mistakes} == snapshot(
        {
            "contxt: [a]": "2: Unknown key contxt. Did you mean context?",
            """\
agents:
  ann:
    store: x\
""": "4: Unknown key store. Use workspace, policy, context, tools or tool_prefix.",
            """\
store: a
store: b\
""": "3: Duplicate key store: it is on line 2 too. Keep one.",
            "context: [*.md]": "2: A value that starts with * or & needs quotes, as in '*.md'.",
            """\
context:
  - a
  - **/b\
""": "4: A value that starts with * or & needs quotes, as in '*.md'.",
            "context: [/a.md]": "2: context.files: Paths start at the top of the workspace, not of a disk. Use a.md.",
            "context: {max_bytes: 1000}": "2: context.max_bytes: This must be 1,024 bytes at least.",
            """\
workspace:
	shared: {}\
""": "3: YAML takes no tab here. Use spaces.",
            """\
workspace:
  shared:
    a: {tree: t, mode: rw}\
""": "4: workspace.shared.a.mode: This must be 'read' or 'write'.",
            """\
workspace:
  shared:
    a: t
    b: t\
""": "5: The tree t is at shared/a/ and at shared/b/. Keep one of them.",
            """\
workspace:
  shared:
    a: t
    A: u\
""": "5: Two mounts are called A, as letter case is ignored. Give one another name.",
            """\
workspace:
  shared:
    a/b: t\
""": "4: workspace.shared.a/b: A mount's name is one folder name, which 'a/b' is not.",
            """\
workspace:
  shared:
    a:\
""": "4: workspace.shared.a: Say what to mount here: a tree's name, or {folder: PATH}.",
            "workspace: {shared: [a]}": "2: workspace.shared: This must be a mapping, written as `name: value`.",
            """\
policy:
  deny:
    - read_file(a)
    - reed_file(a)\
""": "5: policy.deny: A rule cannot name reed_file. Did you mean read_file?",
            "policy: {deny: [read_file(a,b)]}": "2: policy.deny: read_file(a is not a rule. Write tool(glob), in quotes if the glob holds braces or brackets.",
            "policy: {deny: [read_file()]}": "2: policy.deny: A glob cannot be empty. Use ** for every path.",
            "policy: {append_only: write_file(log)}": "2: policy.append_only: write_file(log) holds a rule where a glob should be. Write one glob, or one rule, to an item.",
            """\
policy:
  deny:
    - read_file(a), read_file(b)\
""": "4: policy.deny: a), read_file(b holds a rule where a glob should be. Write one glob, or one rule, to an item.",
            "policy: {deny: 'read_file(a, b)'}": "2: policy.deny: A rule takes one glob, and a, b has a comma. Write {a,b} for both, or [,] for a comma.",
            "policy: {deny: 'read_file({a, b})'}": "2: policy.deny: In {a, b}, what stands between the braces is taken as written. Leave out spaces and ./.",
            "workspace: {shared: {docs: ./docs}}": "2: workspace.shared.docs.tree: ./docs looks like a path, and a tree has only a name. To mount a folder, write folder: PATH.",
            "workspace: {tree: a, folder: b}": "2: workspace: This has both a tree and a folder. Keep one of them.",
            """\
workspace:
  folder: a
  shared:
    b: {folder: a/b}\
""": "5: The folders at the top and at shared/b/ overlap. Keep one of them.",
            "store: $HOME/a.db": "2: store: $HOME is not expanded. Write ${HOME}.",
            'store: "C:\\U20261225"': "2: A backslash inside double quotes starts an escape. Use single quotes, or / in a path.",
            """\
workspace: {folder: .}
context: {command: [python3, -m, json\
""": "3: context.command runs <root>/*.py, and an agent may write in <root>. Move the program out of that folder, or mount it read-only.",
            """\
workspace: {folder: own}
context: {command: [timeout, 3, sh,\
""": "3: context.command runs <root>/own/s.sh, and an agent may write in <root>/own. Move the program out of that folder, or mount it read-only.",
            "tools: [fils]": "2: tools: There is no tool or group called fils. Did you mean files?",
            "tool_prefix: a b": "2: tool_prefix: A prefix is up to 32 letters, digits, _ and -, such as shelf_.",
            "limits: {file_bytes: lots}": "2: limits.file_bytes: This must be a size, such as 16384 or 4 MiB.",
            "limits: {file_bytes: 1 GiB}": "2: limits.file_bytes: This must be 268,435,456 bytes at most.",
            "timezone: Lisbon": "2: timezone: There is no time zone called Lisbon. Use a name such as Europe/Lisbon or UTC.",
            "store: ${NOWHERE}/a.db": "2: ${NOWHERE} has no value. Set that variable, or write the value here.",
            'store: "C:\\Users\\me"': "2: A backslash inside double quotes starts an escape. Use single quotes, or / in a path.",
            """\
store: 'a
tools: []\
""": "2: This line is unfinished. Close its quotes or brackets, or write it as `key: value`.",
            "agents: {}": "2: agents: This is empty. Fill it in, or take it out.",
            "- a list": "1: the config: This must be a mapping, written as `key: value`.",
            """\
a: &x 1
b: *x\
""": "3: Aliases are not supported. Put quotes round a value that starts with * & ! % @ `, or holds braces, brackets or a colon and a space.",
            "a: [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[": "2: This is nested over 20 deep. Flatten it.",
            "a: \x07": "2: This line holds a control character. Take it out.",
        }
    )


def test_a_missing_config_is_an_error_and_an_empty_one_the_defaults(tmp_path):
    with pytest.raises(UsageError, match="cannot be read"):
        load_config(tmp_path / "none.yaml", {})
    assert load(tmp_path, "# nothing\n").common == load_config(None, {}).guarding(tmp_path / "c.yaml").common


@pytest.mark.parametrize(
    "file",
    [file for file in (ROOT / "config").glob("*.yaml") if not file.name.startswith("compose")],
    ids=lambda file: file.name,
)
def test_the_examples_load(file):
    assert load_config(file, {}).common != load_config(None, {}).guarding(file).common


def test_the_starter_loads_with_every_setting_switched_on(tmp_path):
    starter = (Path(agentshelf.__file__).parent / "config" / "starter.yaml").read_text("utf-8")
    assert list(load(tmp_path, re.sub(r"(?m)^# (?= *[a-z_]+:)", "", starter)).agents) == ["default", "triage"]


def test_a_mapping_means_what_a_file_does(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    from_file = load(tmp_path, TEAM, DATA="d")
    mapping = yaml.safe_load(TEAM.replace("no: 1.10", "'no': '1.10'"))
    from_mapping = load_config(mapping, {"DATA": "d"})
    assert replace(from_mapping, file=from_file.file).guarding(from_file.file) == from_file
    config = load_config({"store": Path("a.db"), "limits": {"file_bytes": 2048}, "tools": ("recall",)}, {})
    assert (config.store, config.limits.file_bytes, config.common.tools) == (str(tmp_path / "a.db"), 2048, {"recall"})


def test_an_agents_own_settings_lie_over_the_configs(tmp_path):
    config = load(tmp_path, TEAM, DATA="d")
    ann = config.agent("ann", {"workspace": {"shared": {"more": "${DATA}"}}, "policy": {"deny": "read_file(x)"}})
    assert ann.mounts == (*config.agent("ann").mounts, Mount("more", "${DATA}"))
    assert ann.rules.deny == (Rule("read", "hr"), Rule("delete", "**"), Rule("read", "x"))
    assert ann.config_file == tmp_path / "c.yaml"
    reader = load_config(None, {}).agent("bob", {"workspace": {"mode": "read"}})
    assert reader.mounts == (Mount("", "agents/bob", writable=False),)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"polcy": {}}, "polcy: Unknown key polcy. Did you mean policy?"),
        ({"policy": {"deny": ["reed_file(a)"]}}, ": policy.deny: A rule cannot name reed_file."),
        ({"tool_prefix": b"a"}, "tool_prefix: This must be text, a number, a path, a list or a mapping, not bytes."),
        ({"tools": True}, "not bool."),
        ({"workspace": {"shared": {1: "a"}}}, "workspace.shared: A key must be text, not int."),
        ({"workspace": {"shared": {"a": "t", "b": "t"}}}, "workspace.shared.b: The tree t is at shared/a/ and"),
        ({"workspace": {"folder": "own"}, "context": {"command": ["own/run"]}}, "an agent may write in"),
        (["policy"], "a mapping, not list."),
    ],
)
def test_a_mistake_in_a_mapping_is_a_bad_argument_that_names_its_key(settings, said):
    for attempt in (lambda: load_config(settings, {}), lambda: load_config(None, {}).agent("ann", settings)):
        with pytest.raises(agentshelf.ShelfError, match=re.escape(said)) as caught:
            attempt()
        assert caught.value.code == "bad_argument"


def test_an_agents_settings_cannot_open_the_configs_command_to_writing(tmp_path):
    config = load_config({"context": {"command": [tmp_path / "run"]}}, {})
    with pytest.raises(UsageError, match="an agent may write in"):
        config.agent("ann", {"workspace": {"folder": tmp_path}, "context": ["MEMORY.md"]})
