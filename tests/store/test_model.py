"""The store against a plain dictionary."""

import asyncio
from contextlib import AsyncExitStack

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from agentshelf import ShelfError, Workspace
from agentshelf.config.settings import Agent
from agentshelf.globs import EVERYTHING
from agentshelf.operations.check import check
from tests.effort import examples
from tests.rig import view_in_memory

PATHS = st.sampled_from(["a", "A", "a/b", "a.b", "c/d", "C/e", "c/d/f"])
TEXTS = st.lists(st.sampled_from(["one\n", "two\n", "森\n", "a longer line, to lean on\n"]), max_size=4).map("".join)


class ShelfAndDictionary(RuleBasedStateMachine):
    """`files` maps a lower-case path to text, and `past` each change to what `files` was just after it."""

    def __init__(self):
        super().__init__()
        self.runner, self.stack = asyncio.Runner(), AsyncExitStack()
        self.view = self.runner.run(self.stack.enter_async_context(view_in_memory(Agent().named("ann"))))
        self.workspace = Workspace(self.view)
        self.files, self.past, self.held = {}, {}, {}

    def attempt(self, call, refusal, after):
        """Run a call that must fail with the code `refusal` or, if that is None, leave the files as `after`."""
        try:
            result = self.runner.run(call)
        except ShelfError as error:
            assert error.code == refusal  # noqa: PT017
            return
        assert refusal is None
        after = {key: text for key, text in after.items() if text is not None}
        assert (result.change is None) == (after == self.files)
        if result.change:
            assert result.change > max(self.past, default=0)
            self.files = self.past[result.change] = after

    def blocked(self, key):
        return "bad_path" if any(f.startswith(f"{key}/") or key.startswith(f"{f}/") for f in self.files) else None

    @rule(path=PATHS, text=TEXTS)
    def create(self, path, text):
        refusal = "exists" if path.lower() in self.files else self.blocked(path.lower())
        self.attempt(self.workspace.write_file(path, text), refusal, self.files | {path.lower(): text})

    @rule(path=PATHS)
    def read(self, path):
        if path.lower() in self.files:
            self.held[path.lower()] = self.runner.run(self.workspace.read_file(path))

    @rule(path=PATHS, text=TEXTS)
    def replace(self, path, text):
        if read := self.held.get(key := path.lower()):
            refusal = self.blocked(key) or (None if self.files.get(key) == read.text else "conflict")
            self.attempt(self.workspace.write_file(path, text, version=read.version), refusal, self.files | {key: text})

    @rule(path=PATHS, text=TEXTS)
    def append(self, path, text):
        after = self.files | {path.lower(): self.files.get(path.lower(), "") + text}
        self.attempt(self.workspace.write_file(path, text, append=True), self.blocked(path.lower()), after)

    @rule(path=PATHS, new=TEXTS, everywhere=st.booleans())
    def edit(self, path, new, everywhere):
        text = self.files.get(key := path.lower(), "")
        refusal = {0: self.blocked(key) or "not_found", 1: None}.get(
            text.count("one\n"), None if everywhere else "ambiguous"
        )
        call = self.workspace.edit_file(path, "one\n", new, all=everywhere)
        self.attempt(call, refusal, self.files | {key: text.replace("one\n", new)})

    @rule(path=PATHS)
    def delete(self, path):
        self.attempt(self.workspace.delete_file(path), self.blocked(path.lower()), self.files | {path.lower(): None})

    @invariant()
    def the_files_are_those_of_the_dictionary(self):
        async def walk():
            return {file.path: file.data.decode() async for files in self.view.walk(EVERYTHING) for file in files}

        found = self.runner.run(walk())
        assert {path.lower(): text for path, text in found.items()} == self.files
        assert len({path.split("/")[0] for path in found}) == len({key.split("/")[0] for key in self.files})

    async def look_back(self):
        for key in {key for files in self.past.values() for key in files}:
            revisions = [revision async for revision in self.view.past.of_file(self.view.access.place(key, "read"))]
            for change, files in self.past.items():
                then = next((revision for revision in revisions if revision.change <= change), None)
                data = then and await self.view.past.bytes_of(then)
                assert (None if data is None else data.decode()) == files.get(key), (key, change)
        assert (await check(self.view)).damage == []

    def teardown(self):
        with self.runner:
            try:
                self.runner.run(self.look_back())
            finally:
                self.runner.run(self.stack.aclose())


TestShelfAndDictionary = ShelfAndDictionary.TestCase
TestShelfAndDictionary.settings = settings(max_examples=examples(60), stateful_step_count=40)
