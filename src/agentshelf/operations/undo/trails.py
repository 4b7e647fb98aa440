"""Finding the files that some changes touched, and all that has happened to each of them since."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from agentshelf.access.view import View
from agentshelf.config.settings import is_folder_tree
from agentshelf.storage.history import Revision

FileAndChange = tuple[int, int]


@dataclass(slots=True, eq=False)
class Trail:
    """One file's revisions up to now, oldest first. They may lie in several trees, and may not all be visible.

    Attributes:
        going: The changes among them that are to be taken back.
        reverses: The same, with the file that history knows each under.
        absorbs: Files that were begun by an append after this one was deleted, and are a part of it.
    """

    revisions: list[Revision]
    going: set[int] = field(default_factory=set)
    reverses: set[FileAndChange] = field(default_factory=set)
    absorbs: list[int] = field(default_factory=list)

    @property
    def start(self) -> int:
        """The index of the first revision that is to be taken back."""
        return next(index for index, revision in enumerate(self.revisions) if revision.change in self.going)

    @property
    def before(self) -> Revision | None:
        return self.revisions[self.start - 1] if self.start else None

    @property
    def last(self) -> Revision:
        return self.revisions[-1]

    @property
    def only_moves_go(self) -> bool:
        return all(each.moved_in or each.moved_out for each in self.revisions if each.change in self.going)


async def find(view: View, going: Collection[FileAndChange]) -> list[Trail]:
    if not going:
        return []
    first = min(change for _, change in going)
    trails = {file: Trail(life) for file, life in (await view.past.lives({file for file, _ in going}, first)).items()}
    for file, change in going:
        trails[file].going.add(change)
        trails[file].reverses.add((file, change))
    for trail in trails.values():
        _drop_twins(trail)
    left_over = [_join_move(trails, left, arrived) for left, arrived in _moves_between_trees(trails.values())]
    await _join_appends(view, trails, first)
    return [trail for trail in (*trails.values(), *left_over) if trail.going]


def _drop_twins(trail: Trail) -> None:
    """On a disk, names that differ only in spelling can be two files. History takes them for one."""
    if is_folder_tree(trail.last.tree):
        own = [r for r in trail.revisions if r.change in trail.going or r.moved_in]
        keys, spellings = {revision.key for revision in own}, {revision.path for revision in own}
        spellings.update(revision.other for revision in own if revision.other)
        first = trail.revisions[trail.start].change
        trail.revisions = [r for r in trail.revisions if r.change < first or r.path in spellings or r.key not in keys]


def _moves_between_trees(trails: Collection[Trail]) -> list[tuple[Revision, Revision]]:
    """History holds such a move as a deletion and a creation. Undone apart, they would split a file added to since."""
    deletions: dict[tuple[int, str | None], list[Revision]] = defaultdict(list)
    creations = []
    for trail in trails:
        for before, revision in zip([None, *trail.revisions], trail.revisions, strict=False):
            existed = before is not None and before.blob is not None
            if revision.change not in trail.going or existed == (revision.blob is not None):
                continue
            if before and existed:
                deletions[revision.change, before.version].append(revision)
            else:
                creations.append(revision)
    moves = []
    for creation in sorted(creations, key=lambda revision: (revision.change, revision.key)):
        sources = deletions[creation.change, creation.version]
        source = min((each for each in sources if each.tree != creation.tree), key=lambda it: it.key, default=None)
        if source:
            sources.remove(source)
            moves.append((source, creation))
    return moves


def _join_move(trails: dict[int, Trail], left: Revision, arrived: Revision) -> Trail:
    """Make one trail of a file's lives before and after a move. Returns an earlier life of the one that arrived."""
    change = left.change
    upper, rest = _split(trails[left.file], change)
    earlier, lower = _split(trails[arrived.file], change)
    rest.going.discard(change)
    rest.reverses.discard((left.file, change))
    lower.reverses.add((left.file, change))
    trails[left.file], trails[arrived.file] = rest, _joined(upper, lower)
    return earlier


async def _join_appends(view: View, trails: dict[int, Trail], first: int) -> None:
    """An append to a path whose file was deleted was meant for that file. So it goes after the text that comes back."""
    deleted = {(trail.last.tree, trail.last.key) for trail in trails.values() if _is_brought_back(trail)}
    appends = await view.past.first_appends({tree for tree, _ in deleted}, first)
    appends = [append for append in appends if (append.tree, append.key) in deleted]
    lives = await view.past.lives({append.file for append in appends}, first)
    for append in appends:
        path = (append.tree, append.key)
        later = trails.get(append.file) or Trail(lives[append.file])
        if (later.last.tree, later.last.key) != path or not (later.last.blob is not None or _is_brought_back(later)):
            continue
        sources = [file for file, trail in trails.items() if (trail.last.tree, trail.last.key) == path]
        sources = [
            file for file in sources if _is_brought_back(trails[file]) and trails[file].last.change < append.change
        ]
        if sources:
            file = max(sources, key=lambda file: trails[file].last.change)
            trails.pop(append.file, None)
            trails[file] = _joined(trails[file], later)
            trails[file].absorbs.append(append.file)


def _is_brought_back(trail: Trail) -> bool:
    return trail.last.blob is None and trail.last.change in trail.going


def _split(trail: Trail, change: int) -> tuple[Trail, Trail]:
    """The part before a change, and the part from it on."""
    upper = Trail(
        [revision for revision in trail.revisions if revision.change < change],
        {each for each in trail.going if each < change},
        {each for each in trail.reverses if each[1] < change},
    )
    rest = trail.revisions[len(upper.revisions) :]
    return upper, Trail(rest, trail.going - upper.going, trail.reverses - upper.reverses)


def _joined(upper: Trail, lower: Trail) -> Trail:
    going, reverses = upper.going | lower.going, upper.reverses | lower.reverses
    return Trail(upper.revisions + lower.revisions, going, reverses, upper.absorbs + lower.absorbs)
