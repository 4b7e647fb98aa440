import tomllib

import pytest

from agentshelf.clients import toml

ENTRY = {"command": "C:\\py.exe", "env": {"A": "1"}}
SPELT = '[mcp_servers.shelf]\ncommand = "C:\\\\py.exe"\nenv = {A = "1"}\n'


def with_entry(text, entry=ENTRY):
    wanted = tomllib.loads(text)
    wanted.setdefault("mcp_servers", {})["shelf"] = entry
    return toml.rewrite(text, wanted)


@pytest.mark.parametrize(
    "text",
    [
        "model = 'x'  # mine\nodd = nan\n",
        "[mcp_servers.a]\ncommand='a'\n\n# About the terminal.\n[tui]\nx = 1\n",
        "[[a.b]]\nx = 1\n[c]\n[[a.b]]\nx = 2\n",
        "mcp_servers.a.command = 'a'\n",
    ],
)
def test_a_new_entry_goes_below_all_else(text):
    assert with_entry(text) == f"{text}\n{SPELT}"


def test_line_ends_are_the_files_own():
    assert with_entry("a = 1\r\nb = 2") == f"a = 1\nb = 2\n\n{SPELT}".replace("\n", "\r\n")


def test_an_inline_table_of_servers_takes_the_entry_in():
    after = with_entry("mcp_servers = {a = {command = 'a'}} # mine\n")
    assert tomllib.loads(after) == {"mcp_servers": {"a": {"command": "a"}, "shelf": ENTRY}}
    assert after.endswith("} # mine\n")


def test_changing_an_entry_keeps_the_comments_in_and_around_it():
    text = '# Top\n[mcp_servers.shelf] # ours\ncommand = "old" # why\nurl = "u"\n\n[mcp_servers.shelf.env]\nA  =  "1"\n\n# Next\n[tui]\n'
    assert with_entry(text) == text.replace("old", r"C:\\py.exe").replace('url = "u"\n', "")


def test_the_next_table_keeps_its_comment_when_keys_come_and_go():
    rest = "\n# Next\n[tui]\n"
    assert with_entry(f'[mcp_servers.shelf]\nurl = "u"\n{rest}') == SPELT + rest
    assert with_entry(f"{SPELT}[mcp_servers.shelf.http_headers]\nA = 1\n{rest}") == SPELT + rest


def test_an_entry_that_is_spread_over_the_file_can_be_changed():
    text = '[mcp_servers.shelf]\ncommand = "old"\n[tui]\nx = 1\n[mcp_servers.shelf.env]\nA = "0"\n'
    assert with_entry(text) == text.replace("old", r"C:\\py.exe").replace("0", "1")


def test_a_file_that_would_be_reordered_is_refused():
    with pytest.raises(ValueError, match="cannot be changed safely"):
        with_entry("[[a]]\nx = 1\n[mcp_servers.shelf]\ncommand = 'old'\n[[a]]\nx = 2\n")


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("[s.ours]\na = [\n[1]\n]\n# keep\n[tui]\n", "# keep\n[tui]\n"),
        ('[s."ours"] # go\n[s.ours.env]\nA = 1\n\n# keep\n[s.b]\n', "\n# keep\n[s.b]\n"),
        ("[s.ours]\na = 1\n# keep\n[[tui]]\nb = 2\n[s.ours.tools.x]\nc = 3", "# keep\n[[tui]]\nb = 2\n"),
        ("[s]\nours = {a = 1}\n# keep\nb = {}\n", "[s]\n# keep\nb = {}\n"),
    ],
)
def test_removing_a_table_keeps_the_comment_on_what_follows(before, after, line_end):
    before, after = before.replace("\n", line_end), after.replace("\n", line_end)
    assert toml.rewrite(before, toml.read(after)) == after
