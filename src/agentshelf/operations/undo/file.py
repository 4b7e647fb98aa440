"""Working out what one file would be, had some of its changes not been made."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from agentshelf.access.view import View
from agentshelf.operations.obstacles import Kind, Obstacle
from agentshelf.operations.rewrite import Rewrite
from agentshelf.operations.steps import Difference, StepReader, Text, cost_of_weaving, reversals, weave_of
from agentshelf.operations.undo.trails import Trail
from agentshelf.records import OUTSIDE
from agentshelf.storage.commit import Lineage
from agentshelf.storage.history import LATEST, Revision
from agentshelf.storage.lives import Undo
from agentshelf.storage.trees.tree import File
from agentshelf.text import encoding, lines, reverse
from agentshelf.text.diff import Hunk

_Write = tuple[Revision | None, Revision]
"""A revision, after the one before it."""


class _InTheWayError(Exception):
    def __init__(self, obstacles: list[Obstacle]) -> None:
        self.obstacles = obstacles


class _Content(NamedTuple):
    """`touched` is exactly where it differs from the file as it is, if that is known."""

    data: bytes | None
    touched: list[Hunk] | None = None


@dataclass(slots=True)
class FileReversal:
    """`now` is the file at the end of the trail, and `undos` are the records of the undos along it."""

    view: View
    trail: Trail
    now: File | None
    undos: Sequence[Undo]
    reader: StepReader

    async def work_out(self) -> Rewrite | list[Obstacle]:
        """The file as it is to be, or else what is in the way. There is neither if it is gone and stays gone."""
        try:
            self._check_within_reach()
            self._add_outside_change()
            return await self._rewrite()
        except _InTheWayError as error:
            return error.obstacles

    async def _rewrite(self) -> Rewrite | list[Obstacle]:
        past, trail = self.view.past, self.trail
        comings_and_goings = self._comings_and_goings()
        staying = [revision for revision in comings_and_goings if revision.change not in trail.going]
        existed = trail.before is not None and trail.before.blob is not None
        if comings_and_goings and comings_and_goings[-1] in staying and self.now is None:
            return [self._obstacle("deleted", staying[-1])] if existed else []

        content = await self._content()
        belongs = staying[-1].blob is not None if staying else existed
        source = past.place(trail.last) if self.now else None
        reverses = sorted(trail.reverses)
        if not belongs and not self._has_text(content.data):
            return Rewrite(source, self.now, None, lineage=Lineage(reverses=reverses)) if self.now else []
        home = self._home()
        stays_in_its_tree = home.tree == trail.last.tree
        file = next(r.file for r in reversed(trail.revisions) if r.tree == home.tree and r.file not in trail.absorbs)
        lineage = Lineage(file, trail.absorbs, content.touched if stays_in_its_tree else None, reverses)
        return Rewrite(source, self.now, past.place(home), content.data or b"", lineage)

    def _check_within_reach(self) -> None:
        past, last = self.view.past, self.trail.last
        if not past.may_see(last):
            known = next(revision for revision in reversed(self.trail.revisions) if past.may_see(revision))
            raise _InTheWayError([Obstacle("moved", past.place(known))])
        place = past.place(last)
        if self.now and place.mount.folder and self.now.path != place.path:
            # On a disk these can be two files, which history cannot tell apart.
            raise _InTheWayError([Obstacle("twin", place, other=place.spelt(self.now.path))])

    def _add_outside_change(self) -> None:
        """Add a made-up last revision to the trail if the disk differs from history, as after an editor's save."""
        last, version = self.trail.last, self.now.version if self.now else None
        if last.version != version:
            blob = last.blob if self.now else None
            unrecorded = last._replace(
                change=LATEST, author=OUTSIDE, stored_action="write", version=version, touched=None
            )
            self.trail = replace(self.trail, revisions=[*self.trail.revisions, unrecorded._replace(blob=blob)])

    def _steps(self) -> list[_Write]:
        """Each revision from the first that goes, after the one before it."""
        trail = self.trail
        return list(zip([trail.before, *trail.revisions[trail.start :]], trail.revisions[trail.start :], strict=False))

    def _comings_and_goings(self) -> list[Revision]:
        """The revisions that made or deleted the file, less those that were taken back."""
        found = {
            after.change: after
            for before, after in self._steps()
            if (before is None or before.blob is None) != (after.blob is None)
        }
        in_force = reverse.in_force(reversals(self.trail.revisions, self.undos), self.trail.going)
        return [found[change] for change in reverse.standing(list(found), in_force)]

    def _home(self) -> Revision:
        """The revision whose path the file is to have."""
        present = [revision for revision in self.trail.revisions if revision.blob is not None]
        moves = [(before, after) for before, after in pairwise(present) if not _same_path(before, after, exactly=True)]
        home = present[-1]
        for before, after in reversed(moves):
            if after.change not in self.trail.going:
                continue
            exactly = _same_path(before, after, exactly=False)
            if _same_path(home, after, exactly=exactly):
                home = before
            elif not _same_path(home, before, exactly=exactly):
                blocker = [moved for _, moved in moves if moved.change not in self.trail.going][-1]
                obstacle = replace(self._obstacle("moved", blocker), earlier=None)
                raise _InTheWayError([replace(obstacle, place=self.view.past.place(after), other=obstacle.place)])
        return home

    async def _content(self) -> _Content:
        writes = [(before, after) for before, after in self._steps() if (before and before.version) != after.version]
        try:
            return await self._content_after(writes)
        except _InTheWayError:
            direct = self._without_detours(writes)
            if len(direct) == len(writes):
                raise
            return await self._content_after(direct)

    def _without_detours(self, writes: list[_Write]) -> list[_Write]:
        """Leave out later writes that ended at the very bytes that they began with, as after a `git stash pop`."""
        # An undo or a restore may refer to any write before it.
        last_undo = max((after.change for _, after in writes if after.action == "undo"), default=0)
        direct: list[_Write] = []
        starts: dict[str | None, int] = {}
        for before, after in writes:
            if before is None or after.change in self.trail.going or after.change <= last_undo:
                direct.append((before, after))
                starts = {}
            elif after.version in starts:
                del direct[starts[after.version] :]
                starts = {version: index for version, index in starts.items() if index < len(direct)}
            else:
                starts[before.version] = len(direct)
                direct.append((before, after))
        return direct

    async def _content_after(self, writes: list[_Write]) -> _Content:
        now = self.now.data if self.now else None
        going = [index for index, (_, after) in enumerate(writes) if after.change in self.trail.going]
        if not going:
            return _Content(now)
        before, after = writes[going[0]][0], writes[going[-1]][1]
        in_a_row = going[-1] - going[0] == len(going) - 1
        if in_a_row and (before and before.version) == self.trail.last.version:
            return _Content(now)

        revisions = [revision for _, revision in writes[going[0] :]]
        differences = await self.reader.differences(self.view, before, revisions, now)
        text = Text.of(now, self.trail.last.version)
        cost = cost_of_weaving(differences, text)
        result = await self.reader.job.run(
            cost, _reversed, before, revisions, differences, self.undos, text, self.trail.going
        )
        own = [differences[index - going[0]] for index in going]
        is_binary = text.is_binary or any(each.before.is_binary or each.after.is_binary for each in own)
        if in_a_row and (after is revisions[-1] or (is_binary and after.version == self.trail.last.version)):
            return _Content(await self.view.past.bytes_of(before), result.hunks)
        by_change = {revision.change: revision for revision in revisions}
        if is_binary:
            blocker = [revision for revision in revisions if revision.change not in self.trail.going][-1]
            raise _InTheWayError([self._obstacle("changed", blocker)])
        if result.in_the_way:
            found = result.in_the_way.items()
            raise _InTheWayError([self._obstacle("changed", by_change[change], where) for change, where in found])
        return _Content(_encoded(result, text, own), result.hunks)

    def _has_text(self, data: bytes | None) -> bool:
        return bool(Text.of(data, "").text)

    def _obstacle(self, kind: Kind, revision: Revision, where: Sequence[range] = ()) -> Obstacle:
        past, before = self.view.past, self.trail.before
        earlier = None
        if before and before.blob is not None:
            earlier = past.place(before), self.trail.revisions[self.trail.start].change - 1
        blocker = revision if past.may_see(revision) else None
        return Obstacle(kind, past.place(self.trail.last), blocker, where, earlier=earlier)


def _reversed(
    before: Revision | None,
    revisions: Sequence[Revision],
    differences: Sequence[Difference],
    undos: Sequence[Undo],
    now: Text,
    going: Collection[int],
) -> reverse.Reversed:
    return reverse.reverse(weave_of(before, revisions, differences, undos, now), going)


def _same_path(one: Revision, other: Revision, *, exactly: bool) -> bool:
    return one.tree == other.tree and (one.path == other.path if exactly else one.key == other.key)


def _encoded(result: reverse.Reversed, now: Text, going: list[Difference]) -> bytes:
    """The lines as the file is to hold them. What the changes did to its encoding and its end is taken back too."""
    text, style, ending = "".join(result.lines), now, now.text
    for difference in reversed(going):
        before, after = difference.before, difference.after
        if (style.codec, style.mark) == (after.codec, after.mark) and before.text:
            style = before
        ends_alike = lines.is_unfinished(ending) == lines.is_unfinished(after.text)
        if before.text and (ends_alike or not ending) and not result.ends_in_later_work:
            ending = before.text
        if not after.text:
            # Whoever added to the emptied file could not know its line ends.
            text = lines.in_style_of(before.text, text)
    text = lines.ending_like(ending, text)
    try:
        return encoding.Decoded("", style.codec, style.mark).encode(text)
    except UnicodeEncodeError:
        return encoding.Decoded("").encode(text)
