"""Waiting for a change. The store is polled, which sees every process and replica and holds no connection between."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from datetime import datetime

from agentshelf.access.place import Place
from agentshelf.access.view import PassedOver, View
from agentshelf.errors import ShelfError
from agentshelf.globs import Glob
from agentshelf.operations import history
from agentshelf.records import Entry
from agentshelf.storage import latest
from agentshelf.storage.database import to_time
from agentshelf.storage.history import ChangeOrTime, Revision, Selection

MOST_SECONDS = 50
"""Clients give up on a call after a minute."""

_POLL_SECONDS = 0.05
_SCAN_SECONDS = 0.5
# After a slow look, the next waits this many times as long as it took. That leaves time for other calls.
_REST_FACTOR = 10
_NEWEST_FILES = 200


def check_wait(seconds: float, since: object) -> None:
    if not 0 <= seconds <= MOST_SECONDS:
        raise ShelfError("bad_argument", f"wait must be from 0 to {MOST_SECONDS} seconds. To wait longer, call again.")
    if seconds and since in (None, ""):
        raise ShelfError("bad_argument", "wait needs since. Give the number of the last change that you know of.")


async def wait_for_change(view: View, path: str | None, line: int | None, selection: Selection, seconds: float) -> None:
    """Return once history has a selected change to a file, folder or glob, or after `seconds`."""
    deadline = time.monotonic() + seconds
    trees = [mount.tree for mount in view.access.agent.mounts]
    saves = _OutsideSaves(view, path, selection.since)
    looked_at = None
    while True:
        await saves.record_if_due()
        start = time.monotonic()
        # PostgreSQL commits numbers in order only within a tree, so the store's last number would not do.
        last_changes = [await latest.last_change_of(view.reader, tree) for tree in trees]
        if last_changes != looked_at:
            looked_at = last_changes
            async with aclosing(awaited(view, path, line, selection)) as found:
                if await anext(found, None):
                    return
        now = time.monotonic()
        if now >= deadline:
            return
        await asyncio.sleep(min(_rest_after(now - start, _POLL_SECONDS), deadline - now))


async def awaited(view: View, path: str | None, line: int | None, selection: Selection) -> AsyncGenerator[Revision]:
    """The revisions that end a wait, newest first.

    What another program puts in a real folder is a baseline, like a file that was always there. Its date tells which.
    """
    async with aclosing(history.selected(view, path, line, selection, is_awaited=True)) as revisions:
        async for revision in revisions:
            if revision.action != "baseline" or await _was_saved_since(view, revision, selection.since):
                yield revision


async def _was_saved_since(view: View, baseline: Revision, since: ChangeOrTime) -> bool:
    place = view.past.place(baseline)
    if baseline != await view.past.latest(place):
        return False
    return not await view.folder(place.mount).was_saved_before(place.inner, await _time_of(view, since))


async def _time_of(view: View, moment: ChangeOrTime) -> datetime:
    return to_time(await latest.time_at(view.reader, moment)) if isinstance(moment, int) else moment


def _rest_after(spent: float, least: float) -> float:
    return max(least, min(_REST_FACTOR * spent, _REST_FACTOR * least))


class _OutsideSaves:
    """Puts in history what other programs save in writable real folders, which otherwise waits for the next read."""

    def __init__(self, view: View, path: str | None, since: ChangeOrTime) -> None:
        self._view = view
        self._path = path
        self._since = since
        self._has_folders = any(mount.folder and mount.writable for mount in view.access.visible_mounts())
        self._seen: set[Entry] = set()
        self._due = 0.0

    async def record_if_due(self) -> None:
        start = time.monotonic()
        if not self._has_folders or start < self._due:
            return
        chosen = await history.place_or_glob(self._view, self._path, may_be_new=True)
        # A single file has been looked at just by choosing it.
        if isinstance(chosen, Glob):
            await self._record(chosen)
        now = time.monotonic()
        self._due = now + _rest_after(now - start, _SCAN_SECONDS)

    async def _record(self, glob: Glob) -> None:
        since = await _time_of(self._view, self._since)
        entries = await self._view.newest(glob, limit=_NEWEST_FILES, passed_over=PassedOver())
        saved = {entry.path for entry in set(entries) - self._seen if entry.time and entry.time > since}
        gone = {entry.path for entry in self._seen} - {entry.path for entry in entries}
        self._seen = set(entries)
        places: list[Place] = []
        for path in sorted(saved | gone):
            with suppress(ShelfError):
                places.append(await self._view.place(path, "read"))
        await self._view.record_outside_changes(places)
