"""Checking a store and its search index."""

from collections.abc import Callable

from agentshelf.access.view import View
from agentshelf.reports import CheckReport
from agentshelf.storage import check as stored
from agentshelf.storage.database import DamageError
from agentshelf.storage.history import tree_names


async def check(view: View, progress: Callable[[int], object] = lambda done: None) -> CheckReport:
    """Check the whole store, whatever `view` shows of it. `progress` is told how many revisions' bytes are done."""
    report = CheckReport()
    try:
        await stored.check(view.store, report, progress)
        report.notes += await view.indexer.check(await tree_names(view.reader))
    except DamageError:
        report.damage.append("Part of the store cannot be read at all.")
    if view.indexer.index.shortcoming:
        report.notes.append(view.indexer.index.shortcoming)
    report.recall = await view.indexer.embedder.describe()
    return report
