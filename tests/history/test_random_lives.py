"""Two agents and the owner do things at random, and all that comes of it is compared with `model.py`.

For a longer run, set AGENTSHELF_TEST_SEEDS to a range such as 0-500.
"""

import json
import os
import random
import re
from collections import Counter
from itertools import combinations, count

import pytest

from agentshelf import ShelfError, open_workspace
from tests.history.model import Change, Model, NotModelledError, Record, Snapshot, states_of, tree_of
from tests.rig import Shelf
from tests.text.records import SHAPES

AGENTS = ["ann", "bob"]
PATHS = ["shared/one/a.md", "shared/one/b.md", "shared/one/d/a.md", "shared/two/a.md"]
STATES = ["open", "open", "open", "started", "closed"]
STEPS = 60
FIRST_SEED, LAST_SEED = map(int, os.environ.get("AGENTSHELF_TEST_SEEDS", "0-1").split("-"))


class Run:
    """One store, its model, and the steps that change both. `log` tells a failure's story."""

    def __init__(self, shelf, workspaces, seed):
        self.shelf, self.workspaces, self.pick = shelf, workspaces, random.Random(seed)
        self.shape = SHAPES[self.pick.choice(list(SHAPES))]
        self.model, self.log, self.seen = Model(), [repr(self.shape)], Counter()
        self.names = (f"job{number}x" for number in count())
        self.last_change = 0

    async def step(self):
        steps = {
            self.create: 3,
            self.append: 4,
            self.edit: 6,
            self.rewrite: 4,
            self.cut_the_end: 1,
            self.delete: 2,
            self.move: 2,
            self.undo_one: 8,
            self.undo_an_author: 3,
            self.restore: 1,
            self.blame: 2,
            self.forget: 0.3,
        }
        (step,) = self.pick.choices(list(steps), list(steps.values()))
        self.author = self.pick.choice(AGENTS)
        self.workspace = self.workspaces[self.author]
        try:
            await step()
        except NotModelledError:
            self.seen["left out"] += 1
        expected = {path: self.text_of(file.now.records) for path, file in self.model.present().items()}
        assert await self.texts() == expected

    # Text

    def text_of(self, records):
        return "".join(self.record_text(name, record.state) for name, record in records.items())

    def record_text(self, name, state):
        return self.shape.format(name=name, state=state, owner="none")

    def parse(self, text):
        """The state of each record, or None if the text is not made of whole records."""
        states = {}
        for name in re.findall(r"job\d+x", text):
            state = next((state for state in STATES if text.startswith(self.record_text(name, state))), None)
            if state is None or name in states:
                return None
            states[name], text = state, text.removeprefix(self.record_text(name, state))
        return None if text else states

    async def texts(self):
        listed = await self.workspace.list_files("shared/**")
        return {entry.path: (await self.workspace.read_file(entry.path)).text for entry in listed.entries}

    # Choices

    def some_file(self):
        present = self.model.present()
        if not present:
            raise NotModelledError
        return present[self.pick.choice(sorted(present))]

    def free_path(self):
        free = [path for path in PATHS if path not in self.model.present()]
        if not free:
            raise NotModelledError
        return self.pick.choice(free)

    def some_change(self):
        changes = sorted({snapshot.change for file in self.model.files for snapshot in file.life})
        if not changes:
            raise NotModelledError
        return self.pick.choice(changes[-self.pick.choice([3, 6, 15]) :])

    def new_records(self, number):
        change = self.last_change + 1
        return {next(self.names): Record(self.pick.choice(STATES), change, change) for _ in range(number)}

    def altered(self, records):
        """The records, after one was given another state, removed, or given a new neighbour."""
        rows = list(records.items())
        how = self.pick.choice(["state", "state", "remove", "insert"]) if rows else "insert"
        if how == "insert":
            at = self.pick.randint(0, len(rows))
            rows[at:at] = self.new_records(1).items()
        elif how == "remove":
            rows.remove(self.pick.choice(rows))
        else:
            name, record = self.pick.choice(rows)
            state = self.pick.choice([state for state in STATES if state != record.state])
            return records | {name: Record(state, record.made_by, self.last_change + 1)}
        return dict(rows)

    def note(self, what, change, snapshots):
        """Record the next change, which left each of these files with a path and records."""
        self.last_change += 1
        self.model.changes[self.last_change] = change
        self.log.append(f"{self.last_change} {change.author} {what}")
        for file, (path, records) in snapshots.items():
            file.life.append(Snapshot(self.last_change, path, records))
            self.log.append(f"      file {self.model.files.index(file)} {path} {states_of(records)}")

    # What agents do

    async def create(self):
        path, records = self.free_path(), self.new_records(self.pick.randint(1, 5))
        await self.workspace.write_file(path, self.text_of(records))
        self.note("creates", Change(self.author, "write"), {self.model.new_file(): (path, records)})

    async def append(self):
        path, records = self.pick.choice(PATHS), self.new_records(1)
        await self.workspace.write_file(path, self.text_of(records), append=True)
        file = self.model.present().get(path) or self.model.new_file()
        records = file.at(self.last_change).records | records
        self.note("appends", Change(self.author, "append"), {file: (path, records)})

    async def edit(self):
        """Quotes the one record that changes, or a neighbour of the one that is new."""
        file = self.some_file()
        _, path, old = file.now
        new = self.altered(old)
        if not old:
            raise NotModelledError
        before, after = list(old.items()), list(new.items())
        while len(before) > 1 and before[:1] == after[:1]:
            del before[0], after[0]
        while len(before) > 1 and before[-1:] == after[-1:]:
            del before[-1], after[-1]
        await self.workspace.edit_file(path, self.text_of(dict(before)), self.text_of(dict(after)))
        self.note("edits", Change(self.author, "write"), {file: (path, new)})

    async def rewrite(self):
        file = self.some_file()
        records = self.altered(file.now.records)
        if self.pick.random() < 0.3 and records.keys() >= file.now.records.keys():
            records |= self.new_records(1)
        await self.replace(file, records)

    async def cut_the_end(self):
        file = self.some_file()
        rows = list(file.now.records.items())
        if rows:
            await self.replace(file, dict(rows[: self.pick.randrange(len(rows))]))

    async def replace(self, file, records):
        path = file.now.path
        version = (await self.workspace.read_file(path)).version
        await self.workspace.write_file(path, self.text_of(records), version=version)
        self.note("replaces", Change(self.author, "write"), {file: (path, records)})

    async def delete(self):
        file = self.some_file()
        await self.workspace.delete_file(file.now.path)
        self.note("deletes", Change(self.author, "write"), {file: (None, {})})

    async def move(self):
        file, to = self.some_file(), self.free_path()
        _, path, records = file.now
        await self.workspace.move_file(path, to)
        if tree_of(path) == tree_of(to):
            self.note("moves", Change(self.author, "write"), {file: (to, records)})
            return
        arrived = self.model.new_file()
        arrived.has_travelled = True
        change = Change(self.author, "write", crossings=[(file, arrived)])
        self.note("moves between trees", change, {file: (None, {}), arrived: (to, records)})

    async def undo_one(self):
        change = self.some_change()
        prospects = self.model.prospects([change])
        self.log.append(f"   undo {change}?")
        try:
            await self.workspace.undo_change(change)
        except ShelfError as error:
            if error.code != "conflict":
                raise
            refusal = error.message
        else:
            await self.check_undo(prospects, self.author)
            return
        self.log.append(f"   {refusal}")
        if not prospects:
            undo = max(undo for (_, undone), undo in self.model.undone().items() if undone == change)
            assert f"already undone, by change {undo}" in refusal
            self.seen["undone twice"] += 1
        elif "nothing to undo" in refusal or "already undone" in refusal:
            await self.check_undo(prospects, self.author, is_a_change=False)
        else:
            self.check_refusal(prospects)

    # What the owner does

    async def undo_an_author(self):
        since, until = sorted([self.some_change() - 1, self.pick.choice([self.some_change(), self.last_change])])
        chosen = [number for number in range(since + 1, until + 1) if self.model.changes[number].author == self.author]
        prospects = self.model.prospects(chosen)
        options = ["--by", self.author, "--since", since, "--until", until]
        if prospects and self.pick.random() < 0.3:
            path = self.pick.choice([each.path for each in self.pick.choice(prospects).life if each.path][-1:])
            prospects = [each for each in prospects if path in paths_since_its_first_change(each)]
            options += ["--path", path, "--agent", "ann"]
        if not prospects:
            raise NotModelledError
        may_skip = self.pick.random() < 0.5
        if may_skip:
            options.append("--skip-conflicts")
        self.log.append(f"   undo {options}?")
        done = self.shelf.run("undo", *options, status=None)
        self.log.append(f"   {done.err}")
        if done.returncode:
            assert "would overwrite later work" in done.err
            assert not may_skip
            self.check_refusal(prospects)
        else:
            await self.check_undo(prospects, "user", may_skip=may_skip, is_a_change="Done as change" in done.err)

    async def restore(self):
        change, tree = self.some_change(), self.pick.choice(["one", "one", "two"])
        files = [file for file in self.model.files if tree_of(file.life[0].path) == tree]
        then = {file: file.at(change)[1:] for file in files if not is_same(file.at(change), file.now)}
        for file, (path, records) in then.items():
            there = self.model.present().get(path)
            if there not in (None, file) and self.text_of(there.now.records) == self.text_of(records):
                raise NotModelledError
            for later in file.life:
                if (
                    later.change > change
                    and later.records != records
                    and states_of(later.records) == states_of(records)
                ):
                    file.has_two_pasts = True
        self.shelf.run("restore", f"shared/{tree}", "--at", change, "--agent", "ann")
        if then:
            self.note(f"restores {tree} to {change}", Change("user", "restore", restores=change), then)

    async def blame(self):
        file = self.some_file()
        if file.has_travelled or file.has_two_pasts:
            raise NotModelledError
        rows = iter(json.loads(self.shelf.run("blame", file.now.path, "--json", "--agent", "ann").out))
        for name, record in file.now.records.items():
            for line in self.shape.splitlines():
                row = next(rows)
                if "{state}" in line:
                    assert row["change"] == record.set_by, (file.now.path, name, row)
                elif "{name}" in line:
                    assert row["change"] == record.made_by, (file.now.path, name, row)
                assert row["author"] == self.model.changes[row["change"]].author
        self.seen["blamed"] += 1

    async def forget(self):
        file = self.some_file()
        self.log.append(f"   forget {file.now.path}")
        self.shelf.run("forget", file.now.path, "--yes", "--agent", "ann")
        if self.shelf.kind == "folder":
            self.note("deletes it from the disk", Change("user", "write"), {})
        self.model.files.remove(file)
        for change in self.model.changes.values():
            change.reverses = {each for each in change.reverses if each[0] is not file}
        others = {name for other in self.model.files for snapshot in other.life for name in snapshot.records}
        secrets = {name for snapshot in file.life for name in snapshot.records} - others
        assert secrets.isdisjoint(re.findall(r"job\d+x", self.shelf.run("log", "--patch").out))
        await self.look_back()
        self.seen["forgotten"] += 1

    # Checks

    async def look_back(self):
        for file in self.model.files:
            for change, path, records in file.life:
                if path:
                    assert (await self.workspace.read_file(path, change=change)).text == self.text_of(records)
        self.shelf.run("check")

    def check_refusal(self, prospects):
        assert any(self.model.outcomes(prospects)), "Nothing was in the way of this undo."
        self.seen["refused"] += 1

    async def check_undo(self, prospects, author, *, may_skip=False, is_a_change=True):
        """See that the files are one of the right outcomes, and make the model follow it."""
        texts = await self.texts()
        for held in self.model.outcomes(prospects):
            if held and not may_skip:
                continue
            results = self.results([each for each in prospects if each not in held], texts)
            if results is not None:
                break
        else:
            wanted = [(each.path, each.choices, each.must_be_refused) for each in prospects]
            pytest.fail(f"The undo left {texts}, and not {wanted}.")
        change, snapshots = Change(author, "undo"), {}
        for prospect, (path, records) in results.items():
            snapshots |= self.settle(prospect, path, records, change)
        assert bool(snapshots) == is_a_change
        if snapshots:
            self.note("undoes", change, snapshots)
            self.seen["undone"] += 1

    def results(self, prospects, texts):
        """The path and records that each prospect has in these texts, or None if they are not what it should have."""
        leaving = {each.now.path for each in prospects}
        others = {path: file for path, file in self.model.present().items() if path not in leaving}
        if texts.keys() != others.keys() | {each.path for each in prospects if each.path}:
            return None
        if any(texts[path] != self.text_of(file.now.records) for path, file in others.items()):
            return None
        results = {}
        for prospect in prospects:
            records = self.records_if_right(prospect, texts[prospect.path]) if prospect.path else {}
            if records is None:
                return None
            results[prospect] = prospect.path, records
        return results

    def records_if_right(self, prospect, text):
        states = self.parse(text)
        if states is None or not states.keys() <= prospect.choices.keys():
            return None
        records = dict.fromkeys(states)
        for name, choices in prospect.choices.items():
            matching = [each for each in choices if (each and each.state) == states.get(name)]
            if not matching:
                return None
            if name in states:
                records[name] = matching[0]
        return records if self.is_in_order(prospect, records) else None

    def is_in_order(self, prospect, records):
        """Records keep the order that they last had together, and an append comes after all that was written before."""
        for upper, lower in combinations(records, 2):
            together = [list(each.records) for each in prospect.life if {upper, lower} <= each.records.keys()]
            if together and together[-1].index(upper) > together[-1].index(lower):
                return False
            was_appended = self.model.changes[records[upper].made_by].kind == "append"
            if not together and was_appended and records[lower].made_by < records[upper].made_by:
                return False
        return True

    def settle(self, prospect, path, records, change):
        """What an undo left of each part of a prospect. What it reverses is added to `change`."""
        if is_same(prospect.now, Snapshot(0, path, records)):
            return {}
        change.reverses |= prospect.going
        first, last = prospect.parts[0], prospect.parts[-1]
        if path is None:
            return {last: (None, {})}
        home = next(part for part in prospect.parts if tree_of(part.life[0].path) == tree_of(path))
        if home is last:
            return {home: (path, records)}
        if self.model.changes[last.life[0].change].kind == "append" and len(prospect.parts) == 2:
            self.absorb(first, last, change)
            return {first: (path, records)}
        home.has_travelled = True
        if last.now.path is None:
            return {home: (path, records)}
        if records == last.now.records:
            change.crossings.append((last, home))
        return {home: (path, records), last: (None, {})}

    def absorb(self, file, later, undo):
        file.life += later.life
        self.model.files.remove(later)
        for change in (*self.model.changes.values(), undo):
            change.reverses = {(file if each is later else each, number) for each, number in change.reverses}


def is_same(one, other):
    return one.path == other.path and list(states_of(one.records).items()) == list(states_of(other.records).items())


def paths_since_its_first_change(prospect):
    going = {change for _, change in prospect.going}
    start = next(index for index, each in enumerate(prospect.life) if each.change in going)
    return {each.path for each in prospect.life[max(start - 1, 0) :]}


async def live(shelf, seed):
    """Returns how often each kind of outcome was seen."""
    shelf.configure("workspace: {shared: {one: one, two: two}}")
    async with (
        open_workspace(config=shelf.config, agent="ann") as ann,
        open_workspace(config=shelf.config, agent="bob") as bob,
    ):
        run = Run(shelf, {"ann": ann, "bob": bob}, seed)
        try:
            for _ in range(STEPS):
                await run.step()
            await run.look_back()
        except BaseException as error:
            error.add_note("\n".join(run.log))
            raise
    return run.seen


@pytest.mark.parametrize("seed", range(FIRST_SEED, LAST_SEED + 1))
@pytest.mark.parametrize("kind", ["tree", "folder", "postgres"])
async def test_history_does_what_the_model_says(shelf: Shelf, seed):
    seen = await live(shelf, f"{shelf.kind} {seed}")
    assert seen["undone"] + seen["refused"] > 0
