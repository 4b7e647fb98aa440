"""The costly work of one call: within a deadline, within its agent's share, and outside the write lock."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Any, TypeVar, TypeVarTuple

from agentshelf.errors import ShelfError
from agentshelf.offload import pacing, shares
from agentshelf.offload.outcome import Outcome

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

DEADLINE_SECONDS = 30.0
"""How long a call's costly work may run, in all."""

# The largest estimate, in seconds, of a step that runs in each way.
_INLINE = 0.01  # On the event loop.
_WHILE_HOLDING = 0.05  # Under a lock that others wait for. It counts all the steps of one attempt together.
_SHORT = 1.0  # In the agent's lane for short work.
_SCAN_WITHOUT_TURN = 0.02
_SCAN_IN_THREAD = 3.0

# What a second of work beside the event loop costs the other agents.
_COST_OF_ANOTHER_CORE = 0.1
# The store's upkeep has a share like an agent's. No agent can have this name.
_UPKEEP = ""

_YIELD_SECONDS = 0.002
_MOST_POSTPONEMENTS = 3
_LONGEST_FORCED_SECONDS = 1.0
_SMALLER_FILES = "Split the file, or work on less of it at a time."


class PostponedError(Exception):
    """Leaves a lock or a snapshot, so that `work` is done while others go on."""

    def __init__(self, work: Callable[[], Awaitable[object]]) -> None:
        self.work = work


class Job:
    """Runs the costly steps of one call.

    Each step comes with an estimate of the seconds that it takes at worst, from `text/costs.py`. That decides where it
    runs: on the event loop, in a thread, or in a worker process, which is killed when the call is cancelled or late.
    So a step must be a function with no side effects, and it, its arguments and its outcome must all be picklable.

    Args:
        advice: What the caller is told to do if the deadline passes.
        may_give_up: Whether the call may fail because others keep changing its file.
    """

    def __init__(self, agent: str, advice: str = _SMALLER_FILES, *, may_give_up: bool = False) -> None:
        self._shares = shares.current()
        self._agent = agent
        self._advice = advice
        self._may_give_up = may_give_up
        self._spent = 0.0
        self._inline_seconds = 0.0
        # What may still be spent before a step is postponed. None while nothing is held.
        self._left_while_holding: float | None = None
        self._postponements = 0
        self._is_forced = False
        self._done_ahead: dict[object, tuple[tuple[object, ...], Outcome[Any]]] = {}

    @asynccontextmanager
    async def attempt(self) -> AsyncIterator[None]:
        """One try at a block that holds something which others wait for, such as the write lock. Use it in a loop.

        A slow step ends the block early, with no error, and is then done outside it. The next attempt has that step's
        outcome at once, if its arguments are still the same. If they keep changing, the last attempt does the step
        while it holds the lock.
        """
        work = None
        self._left_while_holding = _WHILE_HOLDING
        try:
            yield
        except PostponedError as postponed:
            if self._postponements == _MOST_POSTPONEMENTS:
                message = "Others kept changing the file while this was worked out. Nothing was changed. Try again."
                raise ShelfError("busy", message) from None
            work = postponed.work
        finally:
            self._left_while_holding = None
            if work is None:
                self._postponements, self._is_forced = 0, False
        if work:
            await self._do_postponed(work)

    async def run(self, estimate: float, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Do a step that is Python code."""
        step = partial(work, *arguments)
        if self._left_while_holding is None:
            return (await self._outcome(estimate, step)).get()
        if work in self._done_ahead and self._done_ahead[work][0] == arguments:
            known: Outcome[T] = self._done_ahead[work][1]
            return known.get()
        if estimate <= _INLINE and self._left_while_holding > 0:
            outcome = await self._inline(step)
        elif estimate > self._left_while_holding and not self._is_forced:
            raise PostponedError(partial(self._do_ahead, estimate, work, arguments))
        elif estimate <= _SHORT:
            # These take no turn, as others would wait for that too.
            outcome = await self._in_thread(step)
        else:
            outcome = await self._in_worker(step)
        self._left_while_holding -= outcome.seconds
        return outcome.get()

    async def scan(self, estimate: float, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Do a step that lets go of the GIL, and is as a rule far quicker than its estimate. RE2's are such."""
        step = partial(work, *arguments)
        if estimate <= _INLINE:
            outcome = await self._inline(step)
        elif estimate <= _SCAN_WITHOUT_TURN:
            outcome = await self._in_thread(step)
        elif estimate <= _SCAN_IN_THREAD:
            with await self._shares.take_turn(self._agent, "scan", step) as turn:
                run = self._in_worker if self._must_scan_in_worker(estimate) else self._in_thread
                outcome = await run(step, turn)
            pacing.charge(outcome.seconds * _COST_OF_ANOTHER_CORE)
        else:
            with await self._shares.take_turn(self._agent, "long", step) as turn:
                outcome = await self._in_worker(step, turn)
        return outcome.get()

    def _must_scan_in_worker(self, estimate: float) -> bool:
        """A thread competes with the event loop for a core. A worker, with its low priority, gives way."""
        debts = self._shares.debts
        return debts.is_in_the_way(self._agent) or (estimate > _SHORT and debts.are_others_at_work(self._agent))

    async def _do_postponed(self, work: Callable[[], Awaitable[object]]) -> None:
        before = self._spent
        await work()
        self._postponements += 1
        if self._postponements == _MOST_POSTPONEMENTS:
            self._is_forced = not self._may_give_up or self._spent - before <= _LONGEST_FORCED_SECONDS
        if not self._may_give_up:
            # Other writers must not be able to use up the deadline.
            self._spent = before

    async def _do_ahead(self, estimate: float, work: Callable[..., object], arguments: tuple[Any, ...]) -> None:
        self._done_ahead[work] = arguments, await self._outcome(estimate, partial(work, *arguments))

    async def _outcome(self, estimate: float, step: Callable[[], T]) -> Outcome[T]:
        if estimate <= _INLINE:
            return await self._inline(step)
        share = self._shares.of(self._agent)
        with await self._shares.take_turn(self._agent, "long" if estimate > _SHORT else "short", step) as turn:
            if estimate > share.thread_seconds() or self._shares.debts.is_in_the_way(self._agent):
                return await self._in_worker(step, turn)
            outcome = await self._in_thread(step, turn)
            share.spend(outcome.seconds)
            return outcome

    async def _inline(self, step: Callable[[], T]) -> Outcome[T]:
        self._check_deadline()
        if self._inline_seconds > _YIELD_SECONDS:
            self._inline_seconds = 0
            await asyncio.sleep(0)
        outcome = Outcome.of(step)
        self._inline_seconds += outcome.seconds
        self._spent += outcome.seconds
        return outcome

    async def _in_thread(self, step: Callable[[], T], turn: ExitStack | None = None) -> Outcome[T]:
        self._check_deadline()
        running = asyncio.get_running_loop().run_in_executor(self._shares.threads, Outcome.of, step)
        if turn:
            # A thread cannot be stopped. It keeps the turn, or cancelling would be a way to start any number.
            kept = turn.pop_all()
            running.add_done_callback(lambda _: kept.close())
        outcome = await asyncio.shield(running)
        self._spent += outcome.seconds
        return outcome

    async def _in_worker(self, step: Callable[[], T], turn: ExitStack | None = None) -> Outcome[T]:
        # Imported late, as most processes never need a worker.
        from agentshelf.offload import workers

        self._check_deadline()
        start = time.monotonic()
        try:
            async with self._shares.time_limit(DEADLINE_SECONDS - self._spent):
                outcome = await workers.run(step, self._shares.threads)
        except TimeoutError:
            raise self._too_slow() from None
        except workers.NoWorkerError:
            return await self._in_thread(step, turn)
        self._spent += time.monotonic() - start
        return outcome

    def _check_deadline(self) -> None:
        if self._spent >= DEADLINE_SECONDS:
            raise self._too_slow()

    def _too_slow(self) -> ShelfError:
        message = f"This took {DEADLINE_SECONDS:g} seconds of work, the most for one call, and was stopped."
        return ShelfError("too_large", f"{message} {self._advice}")


async def upkeep(estimate: float, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """Do a step of the store's own work, such as indexing. It is like a job's, but has no deadline and never queues."""
    step = partial(work, *arguments)
    share = shares.current().of(_UPKEEP)
    if estimate > max(_INLINE, share.thread_seconds()):
        from agentshelf.offload import workers

        with suppress(workers.NoWorkerError):
            return (await workers.run(step, shares.current().threads)).get()
    outcome = await asyncio.to_thread(Outcome.of, step)
    share.spend(outcome.seconds)
    return outcome.get()
