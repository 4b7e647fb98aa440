"""Keeping a recall to the files that changed after a moment."""

from agentshelf import paths
from agentshelf.access.view import View
from agentshelf.config.settings import Mount
from agentshelf.records import OUTSIDE
from agentshelf.search.index.interface import Scope
from agentshelf.storage import latest
from agentshelf.storage.database import from_time
from agentshelf.storage.history import ChangeOrTime, Selection


async def narrow(view: View, mount: Mount, scope: Scope, since: ChangeOrTime) -> Scope:
    """The part of a mount's scope that changed after `since`."""
    if mount.folder:
        names = await _changed_in_folder(view, mount, since)
    else:
        names = set(await latest.written_by(view.reader, mount.tree, Selection(since=since)))
    return Scope(scope.tree, scope.prefix, lambda name: name in names and scope.keep(name))


async def _changed_in_folder(view: View, mount: Mount, since: ChangeOrTime) -> set[str]:
    """History says when our own writes were made. For another program's save, the file's date does."""
    time = await latest.time_at(view.reader, since) if isinstance(since, int) else from_time(since)
    ours = await latest.written_by(view.reader, mount.tree, Selection(besides=OUTSIDE))
    ours_since = await latest.written_by(view.reader, mount.tree, Selection(besides=OUTSIDE, since=since))
    changed = set()
    for file in await view.indexer.index.files("words", mount.tree):
        key = paths.fold(file.name)
        if ours.get(key) == file.version:
            if key in ours_since:
                changed.add(file.name)
        elif file.time > time:
            changed.add(file.name)
    return changed
