import pytest
from hypothesis import settings

from agentshelf.store.index.indexer import Indexer
from tests.cluster import Cluster, find_programs
from tests.rig import ERAS, Shelf, do_without

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

ROUTES = ["memory-stateless", *(f"{transport}-{era}" for transport in ("stdio", "http", "sse") for era in ERAS)]


def pytest_configure(config):
    config.addinivalue_line("markers", "every_route: run over each transport, in each protocol era that it has")
    config.addinivalue_line("markers", "stored_only: a test of a tool that does not hold for real folders")
    config.addinivalue_line("markers", "both_stores: run on SQLite and again on PostgreSQL")
    config.addinivalue_line(
        "markers", "sqlite_only: an exception to the above, as the store makes no difference or is looked into"
    )


def pytest_generate_tests(metafunc):
    """The tests of tools run on trees in SQLite, on real folders, and on trees in PostgreSQL."""
    marked = metafunc.definition.get_closest_marker
    cases = [(route, "tree") for route in (ROUTES if marked("every_route") else ["memory-handshake"])]
    of_tools = metafunc.definition.path.parent.name == "tools"
    if of_tools and not marked("stored_only"):
        cases.append(("memory-handshake", "folder"))
    if (of_tools or marked("both_stores")) and "kind" in metafunc.fixturenames and not marked("sqlite_only"):
        cases.append(("memory-handshake", "postgres"))
    if len(cases) > 1:
        metafunc.parametrize(("route", "kind"), cases)


@pytest.fixture
def anyio_backend():
    return "asyncio"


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
    yield (url := cluster.new_database())
    cluster.sql(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")


@pytest.fixture
def scratch(request, tmp_path, route, kind):
    """A shelf for tests that only run commands."""
    return Shelf(tmp_path, route, kind, *map(request.getfixturevalue, ("cluster", "url") if kind == "postgres" else ()))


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
def no_idle_indexing(request, monkeypatch):
    """Running a command stops this process's event loop, and with it any indexer that holds a lock which it needs."""
    if request.path.parent.name != "search":
        monkeypatch.setattr(Indexer, "work_when_idle", lambda self: None)
