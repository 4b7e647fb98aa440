import asyncio
import gc
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import settings

from agentshelf import ShelfError, open_workspace
from agentshelf.config import models
from agentshelf.offload import Job
from agentshelf.search.index.indexer import Indexer
from tests.cluster import Cluster, find_programs
from tests.effort import RUNS_ALL
from tests.rig import ERAS, Shelf, do_without

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

ROUTES = ["memory-stateless", *(f"{transport}-{era}" for transport in ("stdio", "http", "sse") for era in ERAS)]

EMPTY_THE_STORE = """
DO $$ DECLARE name text; BEGIN
    FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'public' EXCEPT VALUES ('agentshelf'), ('shelf') LOOP
        EXECUTE format('DELETE FROM %I', name);
    END LOOP;
    PERFORM setval(oid, 1, false) FROM pg_class WHERE relkind = 'S';
    UPDATE shelf SET erased = 0;
END $$
"""


def pytest_collection_finish():
    """What is imported by now lasts to the end, so the garbage collector need not go through it again and again."""
    gc.freeze()


def pytest_configure(config):
    config.addinivalue_line("markers", "every_route: run over each transport, in each protocol era that it has")
    config.addinivalue_line("markers", "stored_only: a test of a tool that does not hold for real folders")
    config.addinivalue_line("markers", "tries_entries: let `connect` and `check` start the server of an entry")
    config.addinivalue_line("markers", "both_stores: run on SQLite and again on PostgreSQL")
    config.addinivalue_line(
        "markers", "sqlite_only: an exception to the above, as the store makes no difference or is looked into"
    )


def pytest_generate_tests(metafunc):
    """The tests of tools run on trees in SQLite, on real folders, and on trees in PostgreSQL.

    Where all tests must run, they also go through the bridge and the remote library. Elsewhere only those for every
    route do.
    """
    marked = metafunc.definition.get_closest_marker
    cases = [(route, "tree") for route in (ROUTES if marked("every_route") else ["memory-handshake"])]
    of_tools = metafunc.definition.path.parent.name == "tools"
    if of_tools and not marked("stored_only"):
        cases.append(("memory-handshake", "folder"))
    if (of_tools or marked("both_stores")) and "kind" in metafunc.fixturenames and not marked("sqlite_only"):
        cases.append(("memory-handshake", "postgres"))
    if marked("every_route") or (of_tools and RUNS_ALL and "kind" in metafunc.fixturenames):
        cases.append(("bridge-handshake", "tree"))
        if of_tools:
            cases.append(("library-handshake", "tree"))
    if marked("every_route") and RUNS_ALL:
        cases.append(("bridge-stateless", "tree"))
    if len(cases) > 1:
        metafunc.parametrize(("route", "kind"), cases)


@pytest.fixture
def route():
    return "memory-handshake"


@pytest.fixture
def kind():
    return "tree"


@pytest.fixture(scope="session")
def postgres_installed():
    if not find_programs():
        do_without("PostgreSQL is not installed: there is no initdb on the PATH.")


@pytest.fixture(scope="session")
def cluster(postgres_installed):
    """A server that tests share, so none may stop it."""
    with Cluster(fsync="off", shared_buffers="32MB") as running:
        yield running


@pytest.fixture
def url(cluster):
    """That of an empty database."""
    url = cluster.new_database()
    yield url
    cluster.drop_database(url)


@pytest.fixture(scope="session")
def template(cluster):
    """The name of a database that holds a new store."""
    url = cluster.new_database()

    async def make_store():
        async with open_workspace(store=url):
            pass

    # In a thread, to leave the tests' own event loop alone.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, make_store()).result()
    return url.rpartition("/")[2]


@pytest.fixture
def store_url(cluster, template):
    """That of a database with a new store in it. Copying one is quicker than making its tables."""
    url = cluster.new_database(f"TEMPLATE {template}")
    yield url
    cluster.drop_database(url)


@pytest.fixture(scope="session")
def lasting_url(cluster, template):
    return cluster.new_database(f"TEMPLATE {template}")


@pytest.fixture
def emptied_url(cluster, lasting_url):
    """That of a store whose rows were all deleted. That is quicker still, for tests that look only through tools."""
    cluster.sql(EMPTY_THE_STORE, lasting_url)
    return lasting_url


@pytest.fixture
def scratch(request, tmp_path, route, kind):
    """A shelf for tests that only run commands. On PostgreSQL, a test that also asks for `url` gets that database."""
    if kind != "postgres":
        return Shelf(tmp_path, route, kind)
    if "url" in request.fixturenames:
        url = request.getfixturevalue("url")
    elif request.path.parent.name == "tools":
        url = request.getfixturevalue("emptied_url")
    else:
        url = request.getfixturevalue("store_url")
    return Shelf(tmp_path, route, kind, request.getfixturevalue("cluster"), url)


@pytest.fixture
async def shelf(scratch):
    async with scratch.stack:
        yield scratch


@pytest.fixture
async def ann(shelf):
    return await shelf.agent("ann")


@pytest.fixture
async def team(shelf):
    """Ann and Bob, who share a tree at shared/team."""
    shelf.configure("workspace: {shared: {team: acme}}")
    return await shelf.agent("ann"), await shelf.agent("bob")


@pytest.fixture(autouse=True)
def no_model_of_the_user(monkeypatch, tmp_path_factory):
    """The library looks for a model in the real data folder. Commands are told a scratch one."""
    real, empty = models.downloads_folder, tmp_path_factory.getbasetemp() / "no-models"
    monkeypatch.setattr(models, "downloads_folder", lambda env: real(env) if env else empty)
    monkeypatch.delenv(models.VARIABLE, raising=False)


@pytest.fixture(autouse=True)
def no_idle_indexing(request, monkeypatch):
    """Running a command stops this process's event loop, and with it any indexer that holds a lock which it needs."""
    if request.path.parent.name != "search":
        monkeypatch.setattr(Indexer, "work_when_idle", lambda self: None)


@pytest.fixture(autouse=True)
def every_step_can_go_to_a_worker(monkeypatch):
    """Only a step on large files is sent to a worker process, so most tests would not notice one that cannot be."""

    def checked(method):
        def run(job, estimate, *step):
            pickle.dumps(step)
            return method(job, estimate, *step)

        return run

    monkeypatch.setattr(Job, "run", checked(Job.run))
    monkeypatch.setattr(Job, "scan", checked(Job.scan))


@pytest.fixture(autouse=True)
def no_trial_start(request, monkeypatch):
    """`connect` starts a server to try its entry. That takes over a second, and is the point of few tests."""

    async def skip_it(*arguments):
        raise ShelfError("unavailable", "This test does not start it.")

    if not request.node.get_closest_marker("tries_entries"):
        monkeypatch.setattr("agentshelf.clients.probe._count_local_tools", skip_it)
