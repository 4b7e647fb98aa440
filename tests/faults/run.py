"""One run: start the servers and clients, make the faults one after another, and gather the findings."""

import asyncio
import math
import time
from contextlib import AsyncExitStack
from dataclasses import dataclass
from itertools import cycle
from random import Random

from agentshelf import ShelfError
from tests.faults import checker, stores
from tests.faults.client import Client
from tests.faults.records import Finding
from tests.faults.servers import HttpServer, StdioServer
from tests.faults.workload import REAL_FOLDER, TREES
from tests.rig import ERAS, Shelf

_OVER_HTTP = ("ann", "bob", "cat", "dan", "eve", "fay")
_OVER_SSE = ("cat", "fay")
_OVER_STDIO = ("gus", "hal")
_PATIENCE_SECONDS = 120
_TRIES = 5


@dataclass(frozen=True, slots=True)
class Plan:
    """A run ends when it has made its `operations` and its `faults`, or after its `minutes`.

    A fault that misses is made again.
    """

    store: str
    operations: int
    faults: list
    seed: int = 1
    sabotage: str | None = None
    minutes: float = math.inf
    replicas: int = 2
    over_stdio: int = 2


@dataclass(frozen=True, slots=True)
class Strike:
    """A fault that was made, and the calls that it disturbed. It has hit if one of them was a write."""

    kind: str
    calls: list

    @property
    def writes(self):
        return [call for call in self.calls if call.writes]


class _StuckError(Exception):
    pass


class Run:
    def __init__(self, plan, folder):
        self.plan, self.random = plan, Random(plan.seed)
        self._shelf = Shelf(folder)
        self._real_folder = folder / REAL_FOLDER
        self.servers, self.clients = [], []
        self._disturbed_calls = 0
        self.calls, self.strikes, self.changes, self.findings = [], [], [], []

    async def perform(self):
        async with AsyncExitStack() as stack:
            await self._set_up(stack)
            start = time.monotonic()
            self._deadline = start + 60 * self.plan.minutes
            try:
                await self._work()
            except* _StuckError as stuck:
                self.findings.append(Finding("stuck", str(stuck.exceptions[0])))
            await self._kill_servers()
            self.seconds = time.monotonic() - start
            await self._judge()
        return self

    @property
    def operations(self):
        """Calls that a fault disturbed do not count, or an outage would use up the run."""
        return len(self.calls) - self._disturbed_calls

    async def until(self, condition, pause=0.002):
        while not condition():
            for server in self.servers:
                if server.has_ended_by_itself:
                    raise _StuckError(f"The server {server.name} ended by itself: {''.join(server.log[-3:])}")
            await asyncio.sleep(pause)

    async def a_writer(self):
        """A client, at some moment while it waits for the answer to a write."""
        client = self.random.choice(self.clients)
        await asyncio.sleep(self.random.uniform(0, 0.05))
        await self.until(lambda: client.pending and client.pending.writes)
        return client

    async def _set_up(self, stack):
        plan, shelf = self.plan, self._shelf
        if plan.store == "postgres":
            self.store = await stack.enter_async_context(stores.Postgres.running(self._cut_off))
        else:
            self.store = stores.Sqlite(shelf.root / "shelf.db")
        self._real_folder.mkdir()
        mounts = ", ".join([*(f"{tree}: {tree}" for tree in TREES), f"{REAL_FOLDER}: {{folder: {self._real_folder}}}"])
        shelf.config.write_text(f"store: {self.store.address_for_servers}\nworkspace: {{shared: {{{mounts}}}}}\n")

        tokens = await stores.make_tokens(self.store.address, _OVER_HTTP)
        replicas = [
            HttpServer(f"replica-{n}", shelf.env, plan.sabotage, tokens, _OVER_SSE) for n in range(plan.replicas)
        ]
        server_of = {name: replicas[n * len(replicas) // len(_OVER_HTTP)] for n, name in enumerate(_OVER_HTTP)}
        server_of |= {name: StdioServer(name, shelf.env, plan.sabotage) for name in _OVER_STDIO[: plan.over_stdio]}
        eras = cycle(ERAS.values())
        for name, server in server_of.items():
            self.clients.append(Client(name, server, next(eras), Random(f"{plan.seed} {name}"), self.calls))
        self.servers = list(dict.fromkeys(server_of.values()))
        stack.push_async_callback(self._kill_servers)
        for server in self.servers:
            await server.start()

    async def _work(self):
        finishing = asyncio.Event()
        async with asyncio.TaskGroup() as tasks, AsyncExitStack() as stack:
            # When the run is stopped, an error of the SDK's can hide the cancellation from a client.
            stack.callback(finishing.set)
            working = [tasks.create_task(client.work(finishing)) for client in self.clients]
            await self._in_time("The start", self._all_write_again())
            for n, fault in enumerate(self.plan.faults):
                await self._reach(self.plan.operations * n // len(self.plan.faults))
                if time.monotonic() > self._deadline:
                    break
                for _ in range(_TRIES):
                    self.strikes.append(await self._in_time(fault.__name__, self._strike(fault)))
                    self._disturbed_calls += len(self.strikes[-1].calls)
                    if self.strikes[-1].writes:
                        break
            await self._reach(self.plan.operations)
            finishing.set()
            await self._in_time("The last reads", asyncio.wait(working))

    async def _strike(self, fault):
        pending, first = [client.pending for client in self.clients if client.pending], len(self.calls)
        await fault(self)
        await self._all_write_again()
        return Strike(fault.__name__, [call for call in pending + self.calls[first:] if call.disturbed])

    async def _all_write_again(self):
        now = time.monotonic()
        await self.until(lambda: all(client.last_change_started > now for client in self.clients))

    async def _reach(self, operations):
        while (made := self.operations) < operations and time.monotonic() < self._deadline:
            await self._in_time("The work between faults", self.until(lambda: self.operations > made, pause=0.05))

    async def _in_time(self, what, step):
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                return await step
        except TimeoutError:
            waiting = ", ".join(str(client.pending) for client in self.clients if client.pending)
            raise _StuckError(f"{what} was not over in {_PATIENCE_SECONDS} seconds. Unanswered: {waiting}.") from None

    def _cut_off(self, tag):
        next(call for call in reversed(self.calls) if call.tag == tag).cut_off = True

    async def _kill_servers(self):
        await asyncio.gather(*(server.kill() for server in self.servers))

    async def _judge(self):
        try:
            self.changes = await stores.read_changes(self.store.address)
            self.findings += checker.check(self.calls, self.changes)
            self.findings += checker.check_disk(self.changes, stores.read_disk(self._real_folder))
        except ShelfError as error:
            self.findings.append(Finding("damage", f"History cannot be read: {error}"))
        try:
            await asyncio.to_thread(self._shelf.run, "check", "--store", self.store.address)
        except AssertionError as error:
            self.findings.append(Finding("damage", f"`agentshelf check` failed: {error}"))

        explained = {call.tag for strike in self.strikes for call in strike.calls}
        for call in self.calls:
            if call.disturbed and call.tag not in explained:
                self.findings.append(Finding("unprovoked", f"{call} failed with no fault under way: {call.message}"))
        for server in self.servers:
            if count := sum(line.startswith('  File "') for line in server.log):
                self.findings.append(Finding("traceback", f"The log of {server.name} has {count} lines of traceback."))
