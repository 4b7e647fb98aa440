import math
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from agentshelf.search.index import indexer
from agentshelf.search.index.interface import PARTS

TREE = "agents/ann"


@pytest.fixture(autouse=True)
def _no_idle_work(monkeypatch):
    """Tests say when the index advances."""
    monkeypatch.setattr(indexer, "LOOK_SECONDS", 3600)
    # These tests' trees are tiny, and would be read without asking the index.
    monkeypatch.setattr(indexer, "SMALL_TREE_FILES", -1)


async def index_all(view, tree=TREE):
    for part in PARTS:
        assert await view.indexer.index_changes(part, tree, math.inf)


def index_file(shelf):
    return Path(f"{shelf.store}-index")


def in_index(shelf, sql):
    with closing(sqlite3.connect(index_file(shelf), isolation_level=None)) as connection:
        return connection.execute(sql).fetchall()
