"""Undoing one change, or all of one author's, as one new change."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from agentshelf import paths
from agentshelf.access.draft import Draft, make_change
from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.globs import EVERYTHING, compile_glob
from agentshelf.offload import Job, PostponedError
from agentshelf.operations import obstacles, rewrite
from agentshelf.operations.checks import check_range, check_text
from agentshelf.operations.obstacles import Obstacle
from agentshelf.operations.rewrite import Rewrite
from agentshelf.operations.steps import StepReader
from agentshelf.operations.undo import trails
from agentshelf.operations.undo.file import FileReversal
from agentshelf.operations.undo.trails import FileAndChange, Trail
from agentshelf.records import FileChange, Reversal, UndoResult
from agentshelf.storage import lives
from agentshelf.storage.history import LATEST, Revision, Selection
from agentshelf.text.display import clip, counted, series


@dataclass(frozen=True, slots=True)
class Options:
    """`path` is the only file, folder or glob to undo. `skip_conflicts` leaves the files with later work in the way."""

    path: str | None = None
    skip_conflicts: bool = False
    dry_run: bool = False


_USUAL = Options()
_BY_HAND = "Undo fewer files at once, or read the file as it was before the change and write that back."


@dataclass(frozen=True, slots=True)
class Plan:
    """What an undo would do to `files`, and the `changes` that this takes back. `places` has each path's place."""

    files: list[FileChange]
    places: dict[str, Place]
    obstacles: list[Obstacle]
    changes: list[int]


async def undo_change(view: View, change: int, reason: str | None) -> UndoResult:
    done = await undo_one(view, change, reason)
    what = series([f"{file.action}d {clip(file.path, 200)}" for file in done.files], most=4)
    assert done.change is not None
    return UndoResult(change=done.change, notes=(f"This {what}.",))


async def undo_one(
    view: View,
    change: int,
    reason: str | None,
    options: Options = _USUAL,
) -> Reversal:
    check_range("change", change)
    planner = _Planner(view, await _whole_changes(view, [change]), options)
    done = await planner.run(reason)
    if done.files or done.conflicts:
        return done
    if planner.undos:
        undo = max(planner.undos)
        raise ShelfError("conflict", f"Change {change} was already undone, by change {undo}. There is no more to do.")
    message = f"There is nothing to undo: the files of change {change} are already as they were before it."
    raise ShelfError("conflict", message)


async def undo_all(
    view: View,
    selection: Selection,
    reason: str | None,
    options: Options = _USUAL,
) -> Reversal:
    planner = await _planner_of_all(view, selection, options)
    return await planner.run(reason)


async def plan_all(view: View, selection: Selection, path: str | None) -> Plan:
    """What `undo_all` would do if it skipped the files in conflict."""
    planner = await _planner_of_all(view, selection, Options(path, skip_conflicts=True))
    return await planner.plan_without_lock()


async def _planner_of_all(view: View, selection: Selection, options: Options) -> "_Planner":
    changes = {revision.change async for revision in view.past.of_glob(EVERYTHING, selection)}
    whose = selection.author or selection.client
    if not changes:
        raise ShelfError("not_found", f"There is no change by {whose} in that time. Look at the log.")
    revisions = await _whole_changes(view, sorted(changes), may_be_partial=bool(options.path))
    return _Planner(view, revisions, options, whose)


async def _whole_changes(view: View, changes: Sequence[int], *, may_be_partial: bool = False) -> list[Revision]:
    revisions = []
    for change in changes:
        found, is_whole = await view.past.of_change(change)
        if not is_whole and not may_be_partial:
            message = f"Part of change {change} is out of your reach, so it cannot be undone. Edit the files you see."
            raise ShelfError("denied", message)
        revisions += [revision for revision in found if revision.action != "baseline"]
    return revisions


def _files_and_changes(revisions: list[Revision]) -> set[FileAndChange]:
    return {(file, r.change) for r in revisions for file in (r.file, r.displaced) if file}


class _Planner:
    """Works an undo out twice. The first time takes no lock and does the slow work. The second time reuses that work
    for each file that has not changed since, and has only the newest changes to read for one that has.

    `undos` are the earlier undos that it has passed over.
    """

    def __init__(self, view: View, revisions: list[Revision], options: Options, whose: str | None = None) -> None:
        self._view, self._revisions, self._options, self._whose = view, revisions, options, whose
        self._is_chosen = _chooser(view, options.path)
        self._wanted = _files_and_changes(revisions)
        self._job = Job(view.access.author, _BY_HAND, may_give_up=True)
        self._reader = StepReader(self._job, sure=True)
        self._known: dict[object, Rewrite | list[Obstacle]] = {}
        self.undos: set[int] = set()

    async def run(self, reason: str | None) -> Reversal:
        check_text(reason=reason)
        view = self._view
        if not self._options.dry_run:
            await self._record_outside_changes()
        plan = await self.plan_without_lock()
        change = None
        if plan.files and not self._options.dry_run:
            mounts = list({view.past.place(revision).mount for revision in self._revisions})
            reason = reason or self._usual_reason(plan.changes)
            change, plan = await make_change(view, mounts, reason, self._plan, job=self._job)
        conflicts = tuple(obstacles.conflict_of(view, obstacle) for obstacle in plan.obstacles)
        return Reversal(change=change, files=tuple(plan.files), undone=tuple(plan.changes), conflicts=conflicts)

    async def plan_without_lock(self) -> Plan:
        while True:
            # A snapshot is one of a few connections, for which readers would wait.
            async with self._job.attempt(), self._view.frozen() as moment:
                return await self._plan(Draft(moment))

    async def _record_outside_changes(self) -> None:
        """So that a refusal can give their numbers."""
        past = self._view.past
        on_disk = [revision for revision in self._revisions if past.place(revision).mount.folder]
        present = await past.present([revision.file for revision in on_disk])
        known = [revision for revision in (*on_disk, *present.values()) if past.may_see(revision)]
        await self._view.record_outside_changes(list({past.place(revision) for revision in known}), waits=True)

    async def _plan(self, draft: Draft) -> Plan:
        view = draft.view
        await self._follow_joined_files(view)
        undos = await view.past.undos({file for file, _ in self._wanted})
        chosen = [trail for trail in await trails.find(view, self._not_yet_undone(undos)) if self._is_chosen(trail)]
        if self._options.path and not chosen:
            await self._check_path(view, self._options.path)
        undos += await view.past.undos([file for trail in chosen for file in trail.absorbs])
        undos_by_file = defaultdict(list)
        for undo in undos:
            undos_by_file[undo.file].append(undo)

        present = [trail for trail in chosen if trail.last.blob is not None and view.past.may_see(trail.last)]
        files = dict(zip(present, await draft.read_many([view.past.place(t.last) for t in present]), strict=True))
        states = []
        reversals: dict[object, FileReversal] = {}
        for trail in chosen:
            now = files.get(trail)
            state = (frozenset(trail.reverses), trail.last.change, trail.last.version, now and now.version)
            states.append(state)
            if state not in self._known:
                its_undos = [undo for file in {r.file for r in trail.revisions} for undo in undos_by_file[file]]
                reversals[state] = FileReversal(view, trail, now, its_undos, self._reader)
        try:
            await self._work_out(reversals)
        except PostponedError:
            # All the files at once, and not only the one step. The past that they read does not change.
            outside = {state: replace(reversal, view=self._view) for state, reversal in reversals.items()}
            raise PostponedError(partial(self._work_out, outside)) from None

        rewrites, in_the_way, gone = [], [], []
        for trail, state in zip(chosen, states, strict=True):
            outcome = self._known[state]
            if isinstance(outcome, Rewrite):
                rewrites.append(outcome)
            elif trail.only_moves_go and all(obstacle.kind == "deleted" for obstacle in outcome):
                gone += outcome
            else:
                in_the_way += outcome
        if not rewrites:
            # A folder can go back without a file that was deleted since. With nothing else to move, say why.
            in_the_way += gone

        rewrites, clashes = await rewrite.without_clashes(draft, rewrites)
        in_the_way = sorted(in_the_way + clashes, key=lambda obstacle: obstacle.place.key)
        if in_the_way and not self._options.skip_conflicts:
            what = "Undoing those changes" if self._whose else f"Undoing change {self._revisions[0].change}"
            raise obstacles.refusal(view, what, in_the_way, can_skip=bool(self._whose or rewrites))
        changed = rewrite.draft_all(draft, rewrites)
        undone = {change for step in draft.steps for _, change in step.lineage.reverses}
        places = {place.path: place for each in rewrites for place in (each.source, each.target) if place}
        return Plan(changed, places, in_the_way, sorted(undone))

    async def _work_out(self, reversals: dict[object, FileReversal]) -> None:
        for state, reversal in reversals.items():
            if state not in self._known:
                self._known[state] = await reversal.work_out()

    async def _check_path(self, view: View, path: str) -> None:
        """A path that chooses nothing is a mistake, unless its changes stand undone."""
        if not any(self._is_chosen(trail) for trail in await trails.find(view, self._wanted)):
            raise ShelfError("not_found", f"None of those changes touched {clip(path)}. Look at the log.")

    async def _follow_joined_files(self, view: View) -> None:
        """Another undo may just have made one of the files a part of an older one, under whose identity it now is."""
        files = {file for file, _ in self._wanted}
        if files - (await view.past.lives(files, LATEST)).keys():
            changes = sorted({revision.change for revision in self._revisions})
            self._revisions = await _whole_changes(view, changes, may_be_partial=bool(self._options.path))
            self._wanted = _files_and_changes(self._revisions)

    def _not_yet_undone(self, undos: list[lives.Undo]) -> set[FileAndChange]:
        """A change and its own undo, if both are chosen, are both taken back. That leaves neither."""
        undone = lives.standing(undos, besides={change for _, change in self._wanted})
        self.undos = {undone[each] for each in self._wanted if each in undone}
        return self._wanted - undone.keys()

    def _usual_reason(self, changes: list[int]) -> str:
        if self._whose:
            return f"undo of {counted(len(changes), 'change')} by {self._whose}"
        return f"undo of change {self._revisions[0].change}"


def _chooser(view: View, path: str | None) -> Callable[[Trail], bool]:
    """A test of whether a file has had a path that a file's name, a folder or a glob covers."""
    pattern = paths.parse_pattern(path or "")
    if not pattern:
        return lambda trail: True
    # A name such as app/[id]/page.tsx is taken both as it stands and as a glob.
    globs = [compile_glob(pattern, literal=count, covering=True) for count in (0, pattern.count("/") + 1)]

    def is_chosen(trail: Trail) -> bool:
        revisions = trail.revisions[max(trail.start - 1, 0) :]
        places = {view.past.place(revision) for revision in revisions if view.past.may_see(revision)}
        names = {paths.fold(name) for place in places for name in view.access.names_of(place)}
        return any(glob.matches(name) for glob in globs for name in names)

    return is_chosen
