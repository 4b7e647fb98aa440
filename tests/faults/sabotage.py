"""agentshelf with one safeguard taken out, to show that the checker notices. The first argument says which."""

import asyncio
import sys
from unittest import mock

from agentshelf.cli import main
from agentshelf.storage.commit import commit

_commits = set()


async def _answer_then_commit(store, trees, roots, stamp, plan):
    """The commit follows at once, so a change is lost only if a fault strikes just then."""
    answer = asyncio.get_running_loop().create_future()

    async def work(transaction):
        steps, result = await plan(transaction)
        answer.set_result((await commit(store, transaction, stamp, steps) if steps else None, result))

    _commits.add(task := asyncio.create_task(store.database.write(trees, work)))
    task.add_done_callback(lambda _: (_commits.remove(task), task.exception()))
    await asyncio.wait([answer, task], return_when=asyncio.FIRST_COMPLETED)
    return (answer if answer.done() else task).result()


def _take_any_version(current, version):
    pass


SABOTAGES = {
    "no-version-check": mock.patch("agentshelf.operations.write.check_version", _take_any_version),
    "early-answer": mock.patch("agentshelf.access.view.make_change", _answer_then_commit),
}

if __name__ == "__main__":
    with SABOTAGES[sys.argv.pop(1)]:
        main()
