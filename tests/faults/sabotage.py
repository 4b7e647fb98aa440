"""agentshelf with one safeguard taken out, to show that the checker notices. The first argument says which."""

import asyncio
import sys
from unittest import mock

from agentshelf.access.draft import Draft
from agentshelf.cli import main
from agentshelf.storage.commit import Stamp, record_change

_commits = set()


async def _answer_then_commit(view, mounts, reason, operation, job=None):
    """The commit follows at once, so a change is lost only if a fault strikes just then."""
    answer = asyncio.get_running_loop().create_future()

    async def write():
        async with view.store.database.transaction([mount.tree for mount in mounts]) as transaction:
            draft = Draft(view.reading_from(transaction))
            result = await operation(draft)
            stamp = Stamp(view.access.author, view.access.client, reason)
            change = await record_change(view.store, transaction, stamp, draft.steps) if draft.steps else None
            answer.set_result((change, result))

    _commits.add(task := asyncio.create_task(write()))
    task.add_done_callback(lambda _: (_commits.remove(task), task.exception()))
    await asyncio.wait([answer, task], return_when=asyncio.FIRST_COMPLETED)
    return (answer if answer.done() else task).result()


def _take_any_version(current, version):
    pass


SABOTAGES = {
    "no-version-check": [mock.patch("agentshelf.operations.write.check_version", _take_any_version)],
    "early-answer": [
        mock.patch(f"agentshelf.operations.{name}.make_change", _answer_then_commit)
        for name in ("write", "edit", "delete", "move", "undo.changes")
    ],
}

if __name__ == "__main__":
    for patch in SABOTAGES[sys.argv.pop(1)]:
        patch.start()
    main()
