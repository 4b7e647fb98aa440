"""What a move does to links, and the text that would make each one lead where it did before."""

import asyncio
import os
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

from agentshelf import paths
from agentshelf.access.draft import Draft
from agentshelf.access.place import Place
from agentshelf.access.view import PassedOver, View
from agentshelf.errors import ShelfError
from agentshelf.offload import Job
from agentshelf.operations.links import lookup, mentions
from agentshelf.operations.links.resolver import Reference, Resolver, Target
from agentshelf.storage.trees.tree import File
from agentshelf.text import costs, encoding, headings, links
from agentshelf.text.links import Link

_FILE_SECONDS = 2e-5


@dataclass(frozen=True, slots=True)
class Move:
    """A move of the file or folder `source` to `destination`. `files` are the files as they were before it."""

    source: Place
    destination: Place
    is_folder: bool
    files: Sequence[File]

    def new_path(self, path: str) -> str:
        """Where a file or folder is after the move."""
        if not f"{paths.fold(path)}/".startswith(f"{self.source.key}/"):
            return path
        return "/".join([self.destination.path, *path.split("/")[self.source.path.count("/") + 1 :]])

    @property
    def old_mention(self) -> str:
        """How a text would mention what moves. A folder's path ends in `/`."""
        return f"{self.source.inner}/" if self.is_folder else self.source.inner

    @property
    def folders(self) -> set[str]:
        """The folders that move."""
        every = {folder for file in self.files for folder in paths.parents(file.path)}
        return {folder for folder in every if self.new_path(folder) != folder}


@dataclass(slots=True)
class LinkReport:
    """The files whose links a move has to do with, by their paths after it.

    Attributes:
        mended: Their links were rewritten.
        broken: Their links no longer lead where they did.
        intact: They link to what has moved, by names that still find it. A move that mends leaves this empty.
        mentioning: They have the old path in some other way than as a link.
        is_complete: False if the search for these files failed.
    """

    mended: list[str] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)
    intact: list[str] = field(default_factory=list)
    mentioning: list[str] = field(default_factory=list)
    passed_over: PassedOver = field(default_factory=PassedOver)
    is_complete: bool = True


@dataclass(frozen=True, slots=True)
class _Repair:
    """A note whose links a move breaks. `data` has those mended that can be, and `is_whole` says that all are."""

    note: File
    data: bytes
    is_whole: bool


class LinkWork:
    """The costly work on the links of one call's move, which lasts from one attempt at it to the next."""

    def __init__(self, view: View) -> None:
        self.job = Job(view.access.author, "Move it without links, or fewer files at a time.")
        self._search: mentions.NoteSearch | None = None

    def search_for(self, named: list[str], mentioned: str) -> mentions.NoteSearch:
        if self._search is None or self._search.named != named:
            self._search = mentions.NoteSearch(self.job, named, mentioned)
        return self._search


async def report_on(view: View, move: Move) -> LinkReport:
    """What a move that has been made did to links."""
    repairs, report = await _repairs(view, move, LinkWork(view), is_made=True)
    report.broken = sorted(move.new_path(repair.note.path) for repair in repairs)
    return report


async def add_other_mentions(view: View, move: Move, report: LinkReport) -> None:
    """Add to a report the files that are no notes. They may be many and large, so call this once the move is made."""
    if move.source.key != move.destination.key:
        others = await mentions.in_other_files(view, move.old_mention, report.passed_over)
        report.mentioning = sorted(report.mentioning + others, key=paths.fold)


async def mend(draft: Draft, move: Move, work: LinkWork) -> tuple[dict[str, bytes], LinkReport]:
    """Put in a draft the notes that stay, with their links mended. Returns the new bytes of those that move."""
    repairs, report = await _repairs(draft.view, move, work, is_made=False)
    moving = {}
    for repair in sorted(repairs, key=lambda repair: move.new_path(repair.note.path)):
        path = repair.note.path
        is_written = repair.data != repair.note.data and len(repair.data) <= draft.view.store.limits.file_bytes
        if is_written and move.new_path(path) != path:
            moving[path] = repair.data
        elif is_written:
            is_written = await _write(draft, repair)
        if is_written:
            report.mended.append(move.new_path(path))
        if not (is_written and repair.is_whole):
            report.broken.append(move.new_path(path))
    return moving, report


async def _write(draft: Draft, repair: _Repair) -> bool:
    """Put a mended note in the draft, if it may be written. Says whether it may."""
    try:
        place = await draft.view.place(repair.note.path, "change")
    except ShelfError as error:
        if error.code in ("storage", "busy"):
            raise
        return False
    if place.mount.folder:
        host_path = draft.view.folder(place.mount).root.host_path(place.real)
        # Through a symbolic link, the same text stands in two folders, and cannot be right for both.
        if place.real != place.inner or not await asyncio.to_thread(os.access, host_path, os.W_OK):
            return False
    draft.put(place, repair.note, repair.data, "edit")
    return True


async def _repairs(view: View, move: Move, work: LinkWork, *, is_made: bool) -> tuple[list[_Repair], LinkReport]:
    """The notes that need mending. Unless the move `is_made`, `view` is that of its draft."""
    old_paths = [file.path for file in move.files]
    new_paths = [move.new_path(path) for path in old_paths]
    # The new names too, as a file that comes may draw another's links to itself.
    named = [*old_paths, *new_paths, *sorted(move.folders)]
    search = work.search_for(named, move.old_mention)
    found = await (search.without_lock(view) if is_made else search.under_lock(view))
    moved_keys = set(map(paths.fold, old_paths + new_paths))
    places = [view.access.place(path, "read") for path in found.may_link if paths.fold(path) not in moved_keys]
    notes = [
        *filter(None, await view.read_unchecked(places)),
        *(file for file in move.files if headings.is_markdown(file.path)),
    ]
    cost = costs.of_finding_links(*(note.data for note in notes))
    short_names = set(map(mentions.short_name, named))
    references = await work.job.run(cost, _references_at_stake, notes, move, short_names)
    files, folders = await _known_before(view, move, references)
    cost += len(files) * _FILE_SECONDS
    repairs, intact = await work.job.run(cost, _repair_all, notes, move, short_names, files, folders, is_made)
    report = LinkReport(intact=intact, passed_over=found.passed_over)
    if move.source.key != move.destination.key:
        report.mentioning = [move.new_path(path) for path in found.in_words]
    return repairs, report


def _references_at_stake(notes: Sequence[File], move: Move, short_names: set[str]) -> set[Reference]:
    links_of = _lookalikes_at_stake(notes, move, short_names)
    return {_reference(note.path, link) for note, at_stake in links_of.items() for link in at_stake}


def _repair_all(
    notes: Sequence[File], move: Move, short_names: set[str], files: list[str], folders: list[str], is_made: bool
) -> tuple[list[_Repair], list[str]]:
    """The repairs, and the paths of the notes whose links are intact. `files` and `folders` are what links may mean."""
    mender = _Mender(move, Resolver(files, folders))
    repairs, intact = [], []
    for note, lookalikes in _lookalikes_at_stake(notes, move, short_names).items():
        may_be_named = is_made and mender.links_to_what_moves(note, lookalikes)
        # Finding a note's code is slow, so that is done only where it makes a difference.
        if not may_be_named and not mender.breaks_any(note, lookalikes):
            continue
        at_stake = sorted(set(lookalikes).intersection(links.links_in(encoding.text_of(note.data))))
        if mender.breaks_any(note, at_stake):
            repairs.append(mender.repair(note, at_stake))
        elif may_be_named and mender.links_to_what_moves(note, at_stake):
            intact.append(note.path)
    return repairs, intact


def _lookalikes_at_stake(notes: Sequence[File], move: Move, short_names: set[str]) -> dict[File, list[Link]]:
    """All that looks like a link in a note that moves, and in the others what ends in one of the names."""
    links_of = {}
    for note in notes:
        found = links.lookalikes_in(encoding.text_of(note.data))
        if move.new_path(note.path) == note.path:
            found = [link for link in found if mentions.short_name(link.name) in short_names]
        links_of[note] = found
    return links_of


async def _known_before(view: View, move: Move, references: set[Reference]) -> tuple[list[str], list[str]]:
    """Files and folders as they were before the move: all that these links may mean then or after it."""
    old_paths = [file.path for file in move.files]
    new_keys = {paths.fold(move.new_path(path)) for path in old_paths}
    found = Resolver(old_paths, move.folders)
    if references:
        names = lookup.file_names_of(references) | set(map(posixpath.basename, new_keys))
        await lookup.add_files_called(view, found, names)
        await lookup.add_direct_targets(view, found, references)
    others = [path for key, path in found.files.items() if key not in new_keys]
    return [*others, *old_paths], list(found.folders.values())


def _reference(source: str, link: Link) -> Reference:
    return Reference(source, link.name, is_wiki=link.syntax == "wiki")


class _Mender:
    """Compares what links lead to before a move and after it."""

    def __init__(self, move: Move, before: Resolver) -> None:
        self._move = move
        self._target_before = cache(before.resolve)
        self._new_name = cache(self._find_new_name)
        self._after = Resolver(map(move.new_path, before.files.values()), map(move.new_path, before.folders.values()))

    def links_to_what_moves(self, note: File, at_stake: Sequence[Link]) -> bool:
        """Whether a note that stays links to something that does not."""
        if self._move.new_path(note.path) != note.path:
            return False
        targets = [self._target_before(_reference(note.path, link)) for link in at_stake]
        return any(target and self._move.new_path(target.path) != target.path for target in targets)

    def breaks_any(self, note: File, at_stake: Sequence[Link]) -> bool:
        return any(self._new_name(_reference(note.path, link)) != link.name for link in at_stake)

    def repair(self, note: File, at_stake: Sequence[Link]) -> _Repair:
        spellings, is_whole = [], True
        for link in at_stake:
            name = self._new_name(_reference(note.path, link))
            if name == link.name:
                continue
            spelling = links.spell(link, name) if name else None
            if spelling:
                spellings.append((link, spelling))
            else:
                is_whole = False
        decoded = encoding.decode(note.data)
        if decoded is None or not decoded.exact:
            return _Repair(note, note.data, is_whole=False)
        return _Repair(note, decoded.encode(links.replaced(decoded.text, spellings)), is_whole)

    def _find_new_name(self, reference: Reference) -> str | None:
        """What a link has to say after the move, which may be what it says now. None if nothing would do."""
        old = self._target_before(reference)
        if old is None:
            return reference.name
        wanted = old._replace(path=self._move.new_path(old.path))
        moved = reference._replace(source=self._move.new_path(reference.source))
        now = self._after.resolve(moved)
        # Here a link finds a name in any letter case, but other programs are stricter.
        is_respelt = old.path != wanted.path and paths.fold(old.path) == paths.fold(wanted.path)
        if now and now.path == wanted.path and not is_respelt and old.style in (now.style, "short"):
            return reference.name
        for name in self._names_for(moved, wanted):
            found = self._after.resolve(moved._replace(name=name))
            if found and found.path == wanted.path:
                return name
        return None

    def _names_for(self, reference: Reference, target: Target) -> Iterator[str]:
        """Names for a target, from the one most like the link's own style to the one that is surest."""
        full_paths = [target.path]
        if target.ending and target.path.lower().endswith(target.ending):
            full_paths.insert(0, target.path[: -len(target.ending)])
        mount = paths.mount_prefix(reference.source)
        is_in_own_mount = paths.mount_prefix(target.path) == mount
        slash = "/" if reference.name.endswith("/") else ""
        for path in full_paths:
            if target.style == "short" and self._is_only_one_called(posixpath.basename(target.path), target.path):
                yield posixpath.basename(path)
            if target.style in ("short", "full"):
                yield path.removeprefix(mount) if is_in_own_mount else path
            if target.style == "rooted" and is_in_own_mount:
                yield f"/{path.removeprefix(mount)}{slash}"
            relative = posixpath.relpath(f"/{path}", f"/{posixpath.dirname(reference.source)}")
            needs_dot = reference.is_wiki or reference.name.startswith("./")
            if needs_dot and relative.partition("/")[0] not in (".", ".."):
                relative = f"./{relative}"
            yield relative + slash

    def _is_only_one_called(self, name: str, path: str) -> bool:
        """Whether no other file in the mount of `path` has its last name."""
        mount = paths.fold(paths.mount_prefix(path))
        return len([key for key in self._after.ending_in(paths.fold(name)) if paths.mount_prefix(key) == mount]) == 1
