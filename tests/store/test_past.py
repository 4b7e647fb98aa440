"""History against a list of dictionaries, one for each change."""

import asyncio
import tempfile
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from agentshelf import ShelfError, Workspace
from agentshelf.config.settings import Agent, Mount
from agentshelf.globs import EVERYTHING
from agentshelf.operations import forget, read, restore, write
from agentshelf.operations.check import check
from agentshelf.operations.undo import changes as undo
from agentshelf.storage import chains
from agentshelf.storage.history import Selection
from tests.effort import examples
from tests.rig import view_in_memory

PATHS = st.sampled_from(["a", "b", "d", "d/a", "d/b", "e/a"])
BYTES = st.lists(st.sampled_from([b"one\n", b"two", b"a secret\n", b"a line to lean on\n", b"\0\xff"]), max_size=4).map(
    b"".join
)
BAD_NAME = ("bad_path", "exists")
BACK = st.integers(0, 6)


class Past(RuleBasedStateMachine):
    """`past` maps each change to the files just after it. A path that is in `erased` has no past that must hold."""

    on_disk = False

    def __init__(self, address="memory"):
        super().__init__()
        self.runner, self.stack = asyncio.Runner(), AsyncExitStack()
        self.run = self.runner.run
        self.stack.enter_context(mock.patch.multiple(chains, CHAIN_LIMIT=1, LEVEL_SIZE=2))
        folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        agent = Agent(own=Mount.of_folder("", folder) if self.on_disk else Mount("", "own")).named("ann")
        self.view = self.run(self.stack.enter_async_context(view_in_memory(agent, address)))
        self.files, self.past, self.times, self.erased = {}, {}, {}, set()

    async def now(self):
        return {path: data async for files in self.view.walk(EVERYTHING) for path, data in files}

    def attempt(self, call, expected=None, *, refusals=()):
        """Run a call. It leaves the files `expected`, if those are known, or fails with one of the `refusals`."""
        change = None
        try:
            change = self.run(call).change
        except ShelfError as error:
            if error.code not in refusals:
                raise
            expected = self.files
        files = self.run(self.now())
        assert expected in (None, files)
        if change:
            self.past[change] = self.files = files
            self.times[change] = datetime.now(UTC)
        return change

    def clashes(self, path):
        """Whether a path is that of a folder, or lies below a file."""
        return any(other.startswith(f"{path}/") or path.startswith(f"{other}/") for other in self.files)

    def earlier(self, back):
        return sorted(self.past)[-1 - back % len(self.past)]

    @rule(path=PATHS, data=BYTES, append=st.booleans())
    def write(self, path, data, append):
        expected = self.files | {path: self.files.get(path, b"") * append + data}
        call = write.write_file(self.view, path, write.Write(data, append=append, overwrite=True), None)
        self.attempt(call, expected, refusals=BAD_NAME if self.clashes(path) else ())

    @rule(path=PATHS)
    def delete(self, path):
        expected = {p: d for p, d in self.files.items() if p != path}
        self.attempt(Workspace(self.view).delete_file(path), expected, refusals=BAD_NAME if self.clashes(path) else ())

    @rule(path=PATHS, to=PATHS)
    def move(self, path, to):
        moved = {to + p[len(path) :] if f"{p}/".startswith(f"{path}/") else p: d for p, d in self.files.items()}
        is_possible = (
            moved != self.files and to not in self.files and not self.clashes(to) and not to.startswith(f"{path}/")
        )
        refusals = () if is_possible else (*BAD_NAME, "not_found")
        self.attempt(Workspace(self.view).move_file(path, to), moved, refusals=refusals)

    @precondition(lambda self: len(self.past) > 1 and not self.erased)
    @rule()
    def undo_the_latest(self):
        assert self.attempt(undo.undo_one(self.view, self.earlier(0), None), self.past[self.earlier(1)])

    @precondition(lambda self: self.past)
    @rule(back=BACK)
    def undo_any(self, back):
        """Whether an undo may be refused over later work is judged in tests/history. The oldest may be pruned."""
        change = self.earlier(back)
        refusals = ["conflict"]
        if change == min(self.past) or self.erased:
            refusals.append("not_found")
        self.attempt(undo.undo_one(self.view, change, None), refusals=refusals)

    @precondition(lambda self: self.past and not self.erased)
    @rule(back=BACK, by_undoing=st.booleans())
    def go_back(self, back, by_undoing):
        then = self.earlier(back)
        if by_undoing and then != self.earlier(0):
            self.attempt(undo.undo_all(self.view, Selection("ann", since=then), None))
        else:
            self.attempt(restore.restore(self.view, None, then, None, dry_run=False))
        assert self.files == self.past[then]

    @precondition(lambda self: len(self.past) > 4)
    @rule(back=BACK)
    def prune(self, back):
        horizon = self.earlier(back)
        self.run(forget.prune(self.view, self.times[horizon]))
        self.past = {change: files for change, files in self.past.items() if change >= horizon}

    @precondition(lambda self: len(self.past) > 4 and not self.on_disk)
    @rule()
    def forget_text(self):
        self.run(forget.forget_text(self.view, "secret", None))
        for files in self.past.values():
            files.update({path: data.replace(b"secret", b"[erased]") for path, data in files.items()})
        self.files.update({path: data.replace(b"secret", b"[erased]") for path, data in self.files.items()})
        # Two revisions may now be the same, which leaves nothing to undo between them.
        self.erased.add(None)

    @precondition(lambda self: len(self.past) > 6 and self.files)
    @rule(data=st.data())
    def forget_file(self, data):
        async def erase(path):
            forgotten = await forget.files_to_forget(self.view, path)
            every = [r async for r in self.view.past.of_glob(EVERYTHING)]
            names = {r.path for r in every if r.file in forgotten.files}
            await forget.forget_files(self.view, forgotten)
            assert not await self.view.past.lives(forgotten.files, 0)
            return names

        path = data.draw(st.sampled_from(sorted(self.files)))
        self.erased |= self.run(erase(path))
        self.files = {p: d for p, d in self.files.items() if p != path}

    @invariant()
    def the_present_is_as_expected(self):
        assert self.run(self.now()) == self.files

    async def look_back(self):
        for change, files in self.past.items():
            for path in files.keys() - self.erased:
                assert (await read.whole_file(self.view, path, change)).data == files[path], (path, change)
        assert (await check(self.view)).damage == []

    def teardown(self):
        with self.runner:
            try:
                self.run(self.look_back())
            finally:
                self.run(self.stack.aclose())


class PastOfAFolder(Past):
    on_disk = True


TestPast = Past.TestCase
TestPast.settings = settings(max_examples=examples(80), stateful_step_count=40)
TestPastOfAFolder = PastOfAFolder.TestCase
TestPastOfAFolder.settings = settings(max_examples=examples(25), stateful_step_count=30)


def test_the_past_in_postgresql(cluster, url):
    def on_an_empty_store():
        cluster.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public", url)
        return Past(url)

    run_state_machine_as_test(on_an_empty_store, settings=settings(max_examples=examples(8), stateful_step_count=30))
