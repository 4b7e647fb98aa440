"""A database behind a real PgBouncer."""

import asyncio
import os
import secrets
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack

import pytest

from agentshelf import ShelfError, open_workspace
from agentshelf.storage.postgres import connection
from tests.rig import do_without

PASSWORD = "Otter7Gate"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def pooler(cluster, url):
    """A function that starts PgBouncer with some settings, and returns the URL of an empty database behind it."""
    # Debian puts it in a folder that only root has on the PATH.
    program = shutil.which("pgbouncer", path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))
    if not program:
        do_without("PgBouncer is not installed: there is no pgbouncer on the PATH.")
    user, database = f"pooled_{secrets.token_hex(4)}", url.rpartition("/")[2]
    cluster.sql(f"CREATE ROLE {user} LOGIN PASSWORD '{PASSWORD}'; ALTER DATABASE {database} OWNER TO {user}")
    users, config = cluster.folder / f"{user}.txt", cluster.folder / f"{user}.ini"
    users.write_text(f'"{user}" "{PASSWORD}"\n')

    def start(**settings):
        port = free_port()
        defaults = {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": "", "auth_file": users}
        settings = defaults | {"auth_type": "scram-sha-256"} | settings
        lines = [
            "[databases]",
            f"shelf = host=127.0.0.1 port={cluster.port} dbname={database}",
            f"dropped = host=127.0.0.1 port={cluster.port} dbname=dropped",
            "[pgbouncer]",
            *(f"{name} = {value}" for name, value in settings.items()),
        ]
        config.write_text("\n".join(lines) + "\n")
        process = stack.enter_context(subprocess.Popen([program, "--quiet", config], **cluster.user))
        stack.callback(process.kill)
        while not is_listening(port):
            assert process.poll() is None, "PgBouncer did not start."
            time.sleep(0.01)
        return f"postgresql://{user}:{PASSWORD}@127.0.0.1:{port}/shelf"

    with ExitStack() as stack:
        yield start


async def failure_to_open(url):
    with pytest.raises(ShelfError) as caught:
        async with open_workspace(store=url):
            pass
    assert PASSWORD not in caught.value.message
    return caught.value


async def test_in_session_mode_writers_lose_nothing(pooler):
    url = pooler(pool_mode="session")
    async with open_workspace(store=url) as ann, open_workspace(store=url) as bob:
        await asyncio.gather(*(each.write_file("log.md", "x\n", append=True) for each in [ann, bob] * 5))
        assert (await bob.read_file("log.md")).text == "x\n" * 10


@pytest.mark.parametrize("limit", ["default_pool_size", "max_client_conn"])
async def test_session_mode_is_accepted_with_no_second_connection_to_check_it(pooler, monkeypatch, limit):
    monkeypatch.setattr(connection, "_POOLER_CHECK_SECONDS", 0.2)
    opened = await connection.Connection.open(pooler(**{limit: 1}), check_pooler=True)
    try:
        assert await opened.fetch("SELECT current_setting('jit')") == [("off",)]
    finally:
        opened.close()


@pytest.mark.parametrize("auth_type", ["scram-sha-256", "md5"])
async def test_a_mistake_in_the_url_is_named_and_is_no_outage(pooler, auth_type):
    url = pooler(auth_type=auth_type)
    for wrong, cause in [
        (url.replace(PASSWORD, "wrong"), "refused the user or the password"),
        (url.replace("//pooled", "//stranger"), "refused the user or the password"),
        (url.replace("/shelf", "/absent"), "The pooler knows no such database"),
        (url.replace("/shelf", "/dropped"), "There is no such database"),
        (f"{url}?search_path=other", "ALTER ROLE"),
    ]:
        error = await failure_to_open(wrong)
        assert error.code == "storage"
        assert cause in error.message


async def test_a_full_pooler_says_so(pooler):
    url = pooler(max_client_conn=1)
    only = await connection.Connection.open(url)
    try:
        error = await failure_to_open(url)
    finally:
        only.close()
    assert error.code == "unavailable"
    assert "max_client_conn" in error.message


@pytest.mark.parametrize("mode", ["transaction", "statement"])
async def test_other_modes_are_refused_at_the_first_start_and_nothing_is_made(pooler, cluster, url, mode):
    error = await failure_to_open(pooler(pool_mode=mode))
    assert error.code == "storage"
    assert "pool_mode = session" in error.message
    assert cluster.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'", url) == ""


async def test_a_session_that_changes_under_a_connection_names_the_pooler(pooler):
    url = pooler(pool_mode="transaction")
    ours, other = await connection.Connection.open(url), await connection.Connection.open(url)
    try:
        await ours.fetch("SELECT 1")
        # This takes the session in which our statement was prepared.
        await other.run("BEGIN")
        with pytest.raises(ShelfError, match="pool_mode = session"):
            await ours.fetch("SELECT 1")
    finally:
        ours.close()
        other.close()
