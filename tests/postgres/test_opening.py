"""What is taken for a store, and what is said when it is not."""

import asyncio
import json
import os
import secrets

import pytest

from agentshelf import ShelfError, open_workspace
from agentshelf.config.settings import Limits
from agentshelf.storage.schema import formats
from agentshelf.storage.store import open_store
from tests.search.conftest import TREE, index_all

PASSWORD = "Otter7Gate"


@pytest.fixture
def guest(cluster, url):
    """A URL whose user has a password, and may make tables but no extension."""
    user = f"guest_{secrets.token_hex(4)}"
    cluster.sql(f"CREATE ROLE {user} LOGIN PASSWORD '{PASSWORD}'; GRANT ALL ON SCHEMA public TO {user}", url)
    return url.replace("postgres@", f"{user}:{PASSWORD}@")


async def refusal(url):
    with pytest.raises(ShelfError) as caught:
        async with open_workspace(store=url):
            pass
    return caught.value.message.partition(": ")[2]


async def test_replicas_that_start_together_make_one_store(url):
    async def start(number):
        async with open_workspace(store=url) as workspace:
            return (await workspace.write_file(f"{number}.md", "same\n")).version

    assert len(set(await asyncio.gather(*map(start, range(6))))) == 1


async def test_a_database_that_is_not_ours_is_left_alone(cluster, url):
    cluster.sql("CREATE TABLE orders (id integer)", url)
    assert "another program's tables" in await refusal(url)
    assert cluster.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'", url) == "orders"


async def test_a_schema_of_its_own_lets_a_store_share_a_database(cluster, url):
    cluster.sql("CREATE TABLE files (id integer); CREATE SCHEMA shelf; CREATE SCHEMA other", url)
    async with open_workspace(store=f"{url}?search_path=shelf") as workspace:
        async with open_store(f"{url}?search_path=other", Limits()) as other, other.database.transaction(None):
            await workspace.write_file("a.md", "walrus\n")
        assert len((await workspace.recall("walrus")).passages) == 1
    assert cluster.sql("SELECT path FROM shelf.files", url) == "a.md"


async def test_mistakes_say_what_to_do(cluster, url, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert "createdb" in await refusal(cluster.url("absent"))
    assert "-E UTF8" in await refusal(cluster.new_database("ENCODING 'LATIN1' TEMPLATE template0"))
    for wrong in (f"{url}?colour=blue", f"{url}?connect_timeout=3", url.replace(f":{cluster.port}", ":99999")):
        assert "a port or an option that is not understood" in await refusal(wrong)
    for options in ("require", "verify-full", "verify-full&sslrootcert=absent.crt"):
        assert "No TLS connection" in await refusal(f"{url}?sslmode={options}")
    async with open_workspace(store=url):
        cluster.sql(f"UPDATE agentshelf SET format = {formats.FORMAT + 1}", url)
    assert "Upgrade agentshelf" in await refusal(url)


async def test_names_sort_by_their_bytes_whatever_the_databases_locale(cluster, shelf):
    shelf.url = cluster.new_database("LOCALE_PROVIDER icu ICU_LOCALE 'en-US' TEMPLATE template0")
    shelf.configure("")
    ann, names = await shelf.agent(), ["a-z.md", "a.md", "a/b.md", "ab.md", "z.md", "é.md"]
    for name in names:
        await ann.write(name)
    assert [row.split(":")[0] for row in await ann.grep("x")] == names
    assert await ann.paths("a/**") == ["a/b.md"]


async def test_without_pg_trgm_search_scans_and_check_says_so(shelf, cluster, url, guest, monkeypatch):
    monkeypatch.setattr("agentshelf.search.index.indexer.SMALL_TREE_FILES", -1)
    shelf.url = guest
    shelf.configure("")
    await shelf.put({"a.md": "walrus\n", "b.md": "seal\n"})
    ann, view = await shelf.agent(), await shelf.view()
    await index_all(view)
    assert await view.indexer.candidates(view.reader, TREE, "walrus") is None
    assert await ann.grep("walrus") == ["a.md:1:walrus"]
    assert "a.md" in (await ann.ok("recall", query="walruses")).body
    assert "CREATE EXTENSION pg_trgm" in shelf.run("check").err

    cluster.sql("CREATE EXTENSION pg_trgm", url)
    assert shelf.run("check").err == ""
    view = await shelf.view()
    assert await view.indexer.candidates(view.reader, TREE, "walrus") == {"a.md": 7}


def test_no_command_shows_the_password(scratch, guest):
    bare = guest.replace(f":{PASSWORD}", "")
    scratch.run("write", "a.md", "--store", guest, stdin=b"x")
    runs = [
        scratch.run("check", "--store", guest),
        scratch.run("check", "--store", f"{bare}?password={PASSWORD}"),
        scratch.run("ls", "--store", guest.replace(PASSWORD, f"{PASSWORD}x"), status=1),
        scratch.run("ls", "--store", f"{guest}x", status=1),
        scratch.run("backup", guest, status=1),
        scratch.run("connect", "cursor", "--print", "--store", guest),
        scratch.run("check", guest, f"{bare}?password={PASSWORD}", status=2),
        scratch.run("init", "--config", guest, status=2),
        scratch.run("export", guest, status=2),
        scratch.run("import", guest, status=1),
    ]
    assert f"Store: {bare}\n" in runs[0].out
    assert "refused the user or the password" in runs[2].err
    scratch.url, scratch.env["SECRET"] = guest.replace(PASSWORD, "${SECRET}"), PASSWORD
    scratch.configure("")
    runs += [scratch.run("check"), scratch.run("connect", "codex", "--print")]
    scratch.env["PGPASSWORD"] = PASSWORD
    runs.append(scratch.run("connect", "codex", "--print", "--store", bare))
    assert 'PGPASSWORD = "FILL THIS IN"' in runs[-1].out
    assert [done.args for done in runs if PASSWORD in done.out + done.err] == []


def test_connect_and_init_keep_the_password_private(scratch, guest):
    del scratch.env["AGENTSHELF_CONFIG"]
    scratch.run("connect", "cursor", "--store", guest)
    scratch.run("connect", "cursor", "--store", guest, "--project", "--name", "other")
    scratch.run("init", "--store", guest)
    files = [scratch.home / ".cursor" / "mcp.json", scratch.home / "config" / "config.yaml"]
    own, project = json.loads(files[0].read_text())["mcpServers"].values()
    assert own["env"]["AGENTSHELF_STORE"] == guest
    assert PASSWORD not in json.dumps([own["args"], project])
    assert os.name == "nt" or [file.stat().st_mode & 0o777 for file in files] == [0o600, 0o600]


def test_check_tells_damage_from_a_right_that_is_lacking(scratch, cluster, url, guest):
    scratch.run("write", "a.md", "--store", guest, stdin=b"text")
    cluster.sql("ALTER TABLE deltas OWNER TO postgres", url)
    said = scratch.run("check", "--store", guest, status=1).err
    assert ("lacks a right" in said, "damaged" in said) == (True, False)
    cluster.sql("UPDATE contents SET data = 'next'", url)
    assert "a.md in the tree agents/default: its bytes at change 1 are damaged" in scratch.run("check", status=1).err
