"""The things that go wrong. Each is a function of the run, and puts right what it broke before it returns."""

import asyncio

_FULL_DISK_CALLS = 200


async def cancel_a_call(run):
    (await run.a_writer()).cancel()


async def kill_a_server(run):
    server = (await run.a_writer()).server
    await server.kill()
    await server.start()


async def kill_every_server(run):
    """No process is left with the store open, so SQLite has to recover from its log."""
    await run.a_writer()
    await asyncio.gather(*(server.kill() for server in run.servers))
    await asyncio.gather(*(server.start() for server in run.servers))


async def fill_the_disk(run):
    async with run.store.full_disk(run.servers, run.random):
        await _until_a_write_fails(run)
        await asyncio.sleep(run.random.uniform(0, 0.2))


async def kill_on_a_full_disk(run):
    """What a refused write left in the log must not come to life in recovery."""
    async with run.store.full_disk(run.servers, run.random):
        await _until_a_write_fails(run)
        await asyncio.gather(*(server.kill() for server in run.servers))
    await asyncio.gather(*(server.start() for server in run.servers))


async def restart_the_database(run):
    await _stop_and_start(run, "fast")


async def crash_the_database(run):
    await _stop_and_start(run, "immediate")


async def cut_before_a_commit(run):
    await run.store.proxy.cut_a_commit("before")


async def cut_after_a_commit(run):
    await run.store.proxy.cut_a_commit("after")


async def deliver_a_commit_late(run):
    await run.store.proxy.cut_a_commit("late")


async def cut_and_stay_away(run):
    """The database is out of reach until the server gives up finding out about its commit, which takes 30 seconds."""
    proxy = run.store.proxy
    await proxy.cut_a_commit(run.random.choice(["before", "after"]), then_shut=True)
    await proxy.drop_all()
    waiting = [client.pending for client in run.clients if client.pending]
    await run.until(lambda: not any(client.pending in waiting for client in run.clients))
    proxy.is_shut = False


_ANYWHERE = [cancel_a_call, kill_a_server, kill_every_server, fill_the_disk]
KINDS = {
    "sqlite": [*_ANYWHERE, kill_on_a_full_disk],
    "postgres": [
        *_ANYWHERE,
        restart_the_database,
        crash_the_database,
        cut_before_a_commit,
        cut_after_a_commit,
        deliver_a_commit_late,
    ],
}


def schedule(store, count, random):
    """As many of each kind as of any other, in a random order. The slow one comes once in a hundred."""
    slow = [cut_and_stay_away] * (count // 100 if store == "postgres" else 0)
    kinds = random.sample(KINDS[store], len(KINDS[store]))
    return random.sample(slow + (kinds * count)[: count - len(slow)], count)


async def _stop_and_start(run, mode):
    await run.a_writer()
    await asyncio.to_thread(run.store.cluster.stop, mode)
    await asyncio.sleep(run.random.uniform(0, 0.3))
    await asyncio.to_thread(run.store.cluster.start)


async def _until_a_write_fails(run):
    first = len(run.calls)
    await run.until(
        lambda: len(run.calls) > first + _FULL_DISK_CALLS or any(c.writes and c.disturbed for c in run.calls[first:])
    )
