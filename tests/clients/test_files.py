import codecs
import itertools
import os
import re
import stat
from functools import partial

import pytest

from agentshelf.clients import CLIENTS
from agentshelf.clients.entries import with_entry
from agentshelf.clients.files import ConfigFile, FileUpdate, edited
from agentshelf.clients.servers import Launch, Remote
from agentshelf.errors import ShelfError

posix = pytest.mark.skipif(os.name != "posix", reason="needs modes and symbolic links")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "mcp.json"


def put(file, value=1, syntax="JSON", **options):
    return ConfigFile(file, syntax, **options).update([lambda config: config | {"b": value}])


def folder_of(file):
    return {found.name: found.read_bytes() for found in file.parent.iterdir()}


@pytest.mark.parametrize(
    ("mark", "codec"),
    [(codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be")],
)
def test_the_encoding_stays_unless_the_client_would_refuse_it(file, mark, codec):
    file.write_bytes(mark + '{\r\n "é": 0\r\n}'.encode(codec))
    put(file)
    assert file.read_bytes() == mark + '{\r\n "é": 0,\r\n "b": 1\r\n}'.encode(codec)
    marked = file.read_bytes()
    update = put(file, needs_plain_utf8=True)
    assert file.read_bytes() == '{\r\n "é": 0,\r\n "b": 1\r\n}'.encode()
    assert (update.reencoded, update.backup.read_bytes()) == (True, marked)


def test_no_backup_is_lost_and_none_is_made_twice(file):
    file.write_bytes(b'{"b": 0}')
    assert put(file, 1) == FileUpdate(True, file.with_name("mcp.json.bak"))
    assert put(file, 1) == FileUpdate(False)
    put(file, 0)
    assert put(file, 2) == FileUpdate(True, file.with_name("mcp.json.bak"))
    assert folder_of(file) == {"mcp.json": b'{"b": 2}', "mcp.json.bak": b'{"b": 0}', "mcp.json.2.bak": b'{"b": 1}'}


@pytest.mark.parametrize(
    ("data", "syntax"),
    [(b'{"a": ', "JSON"), (b"[]", "JSON"), (b'{"\xe9": 1}', "JSON"), (b"\0" * 9, "JSON"), (b"[" * 5000, "JSON"), (b"a = ", "TOML")],
    ids=["cut short", "a list", "latin-1", "binary", "bottomless", "toml"],
)  # fmt: skip
def test_a_file_that_cannot_be_read_is_left_alone(file, data, syntax):
    file.write_bytes(data)
    with pytest.raises(ShelfError, match="is left as it is"):
        put(file, syntax=syntax)
    assert folder_of(file) == {"mcp.json": data}


def test_a_folder_in_the_way_is_an_error(file):
    file.mkdir()
    with pytest.raises(ShelfError, match="cannot be changed"):
        put(file)


@posix
def test_a_read_only_file_is_left_alone(file):
    file.write_bytes(b"{}")
    file.chmod(0o444)
    if os.access(file, os.W_OK):
        pytest.skip("root may write any file")
    with pytest.raises(ShelfError, match="read-only"):
        put(file)
    assert folder_of(file) == {"mcp.json": b"{}"}


@posix
def test_a_link_stays_a_link_and_a_mode_stays(file, tmp_path):
    real = tmp_path / "dotfiles" / "real.json"
    real.parent.mkdir()
    real.write_bytes(b'{"b": 0}')
    real.chmod(0o664)
    file.symlink_to(real)
    backup = put(file).backup
    assert file.is_symlink()
    assert folder_of(real) == {"real.json": b'{"b": 1}'}
    assert [stat.S_IMODE(found.stat().st_mode) for found in (real, backup)] == [0o664, 0o600]


@pytest.mark.parametrize("client", [CLIENTS["codex"], CLIENTS["vscode"]], ids=["toml", "json"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_an_entry_can_go_from_any_way_of_connecting_to_any_other(client, line_end):
    texts = {
        "TOML": '# one\n[mcp_servers.agentshelf]\nmine = 1 # two\n[mcp_servers.agentshelf.env]\nA = "0"\n\n# three\n[tui]\n',
        "JSON": '// one\n{\n "servers": {\n  "agentshelf": {\n   "mine": 1 // two\n  },\n },\n // three\n}\n',
    }
    ways = [Launch("py", [], {"A": "1"}), Launch("py", [], {}, ("A",)), Remote("http://a", "t"), Remote("http://a")]
    for pair in itertools.product(ways, repeat=2):
        text = texts[client.syntax].replace("\n", line_end)
        for server in pair:
            text = edited(text, client.syntax, [partial(with_entry, client=client, name="agentshelf", server=server)])
        assert re.findall("one|mine|two|three", text) == ["one", "mine", "two", "three"]
        assert text.count("\n") == text.count(line_end)
