"""Notes in the block: an index of them, and the passages that bear on a topic.

A note is a Markdown or text file that the block has no other place for. So it is not a task, a lesson, a day of the
journal or a context file, it is not hidden, and it is not another project's.
"""

import heapq
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from agentshelf import paths
from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.config import projects
from agentshelf.config.settings import Mount
from agentshelf.context import project
from agentshelf.context.budget import Part
from agentshelf.context.inventory import Inventory
from agentshelf.context.parse_cache import read_markdown
from agentshelf.context.parts import Heading, Quote, Rows, Sentence
from agentshelf.errors import ShelfError
from agentshelf.globs import Glob
from agentshelf.offload import offload
from agentshelf.operations import recall
from agentshelf.storage.trees.survey import Choice, Chosen
from agentshelf.storage.trees.tree import File
from agentshelf.text import frontmatter, headings
from agentshelf.text.display import clip, one_line, whole_lines

_MOST_LISTED = 40
_MOST_BYTES_READ = 8 * 2**20
_SUMMARY_BYTES = 160
_TITLE_WITHIN = 50_000
_PASSAGES = 3
_PASSAGES_TO_CHOOSE_FROM = 10
_INDEXING_SECONDS = 2.0

_ENDINGS = (".md", ".markdown", ".txt")

_MOST_SUMMARIES_KEPT = 4096
_summaries: dict[str, str] = {}
"""The latest summaries, by the version or stamp of their file. So a note is read once, and not for every block."""


class _Note(NamedTuple):
    is_of_project: bool
    mount: Mount
    file: Chosen

    @property
    def path(self) -> str:
        return self.mount.prefix + self.file.path


class Notes:
    """Which files are an agent's notes.

    Args:
        shown: The keys of the context files.
        lesson_folders: The folded prefixes of the other folders that hold lessons.
    """

    def __init__(self, view: View, shown: Collection[str], lesson_folders: Sequence[str]) -> None:
        self._view = view
        self._project = paths.fold(project.own_folder(view.access))
        tops = dict.fromkeys(("", self._project))
        not_notes = [top + folder for top in tops for folder in ("tasks/", "lessons/", "journal/")]
        # By each mount's folded prefix: the files that may be notes, and the keys inside it that are shown already.
        self._choices: dict[str, tuple[Choice, set[str]]] = {}
        for mount in view.access.visible_mounts():
            top = paths.fold(mount.prefix)
            choice = Choice(_ENDINGS, besides=("__macosx/", *not_notes, *_inside(top, lesson_folders)))
            self._choices[top] = (choice, {key for key in _inside(top, shown) if self._is_in_no_other_project(key)})

    async def index(self, inventory: Inventory, max_bytes: int) -> list[Rows]:
        """A line for each of the first notes: this project's, and then the newest. Only those are read."""
        first: list[_Note] = []
        total = 0
        for mount, survey in inventory.mounts.items():
            choice, shown = self._choices[paths.fold(mount.prefix)]
            limit = _MOST_LISTED + len(shown)
            groups = {False: await inventory.newest_outside_projects(mount, choice, limit)}
            if self._project:
                groups[True] = await survey.newest(choice._replace(under=self._project), limit)
            for is_of_project, (count, files) in groups.items():
                total += count
                first += [_Note(is_of_project, mount, file) for file in files if file.key not in shown]
            total -= sum(1 for key in shown if choice.has(key) and survey.covers(key))
        if not first:
            return []
        first = heapq.nlargest(_MOST_LISTED, first, key=lambda note: (note.is_of_project, note.file.time))
        rows = whole_lines(await self._rows(first), max_bytes)
        return [Rows("## Notes", rows, "note", total=total, is_total_known=inventory.is_complete)]

    async def passages(self, topic: str, said: str, *, by_meaning: bool) -> list[Part]:
        """The passages that best match a topic, less those whose text is in what was `said` already."""
        try:
            found = await recall.recall_among(
                self._view,
                topic,
                Glob("", self._is_note),
                _PASSAGES_TO_CHOOSE_FROM,
                _INDEXING_SECONDS,
                by_meaning=by_meaning,
            )
        except ShelfError as error:
            return [Sentence(f"The notes could not be searched for the topic. {clip(error.message, 300)}")]
        quotes: list[Part] = []
        for passage in found:
            text = passage.text.strip()
            if len(quotes) < _PASSAGES and text not in said:
                quotes.append(Quote(passage))
                said += text
        return [Heading("## From your notes, on the topic"), *quotes] if quotes else []

    def _is_note(self, key: str) -> bool:
        """Whether a key, from the top of the workspace, is a note's."""
        top = paths.mount_prefix(key)
        inner = key.removeprefix(top)
        choice, shown = self._choices[top]
        return self._is_in_no_other_project(inner) and choice.has(inner) and inner not in shown

    def _is_in_no_other_project(self, key: str) -> bool:
        """Whether a key inside a mount is in this project, or in none."""
        return projects.of_path(key) is None or bool(self._project and key.startswith(self._project))

    async def _rows(self, notes: Sequence[_Note]) -> list[str]:
        """A line for each note. One that cannot be read, or is too much to read, is listed by its path alone."""
        stamps = await self._stamps(notes)
        summaries: dict[str, str] = {}
        unread, room = [], _MOST_BYTES_READ
        for note in notes:
            if note.file.size > room:
                continue
            room -= note.file.size
            known = _summaries.get(note.file.version or stamps.get(note.path, ""))
            if known is None:
                unread.append(Place(note.mount, note.file.path))
            else:
                summaries[note.path] = known
        files = await self._read(unread)
        summaries |= await offload(sum(len(file.data) for file in files), _summarise, files, stamps)
        return [f"{note.path}: {summaries[note.path]}" if summaries.get(note.path) else note.path for note in notes]

    async def _stamps(self, notes: Sequence[_Note]) -> dict[str, str]:
        """For the notes in real folders, by path: text that no other file has, and that changes when the note does."""
        stamps = {}
        for mount in {note.mount for note in notes if note.mount.folder}:
            inner = [note.file.path for note in notes if note.mount == mount]
            for path, stamp in zip(inner, await self._view.folder(mount).stamps_of(inner), strict=True):
                if stamp:
                    stamps[mount.prefix + path] = f"{stamp} {mount.tree}/{path}"
        return stamps

    async def _read(self, places: Sequence[Place]) -> list[File]:
        try:
            files = await self._view.read_unchecked(places)
        except ShelfError:
            files = []
            for place in places:
                with suppress(ShelfError):
                    files.append(await self._view.read(place))
        return [file for file in files if file]


def _inside(top: str, keys: Iterable[str]) -> list[str]:
    return [key.removeprefix(top) for key in keys if key.startswith(top)]


def _summarise(files: Iterable[File], stamps: Mapping[str, str]) -> dict[str, str]:
    """The summary of each file, by its path. `stamps` must be from before the files were read."""
    if len(_summaries) > _MOST_SUMMARIES_KEPT:
        _summaries.clear()
    found = {}
    for file in files:
        summary = _summaries.get(file.version)
        if summary is None:
            summary = _summaries[file.version] = _summary(file)
        found[file.path] = summary
        if file.path in stamps:
            _summaries[stamps[file.path]] = summary
    return found


def _summary(file: File) -> str:
    """A note's `description`, else its `title`, else its first heading."""
    note = read_markdown(file.data)
    description, title = (", ".join(frontmatter.words(note.fields.get(key))) for key in ("description", "title"))
    text = description or title or headings.first_title(note.body[:_TITLE_WITHIN])
    return clip(one_line(text[: 2 * _SUMMARY_BYTES]).strip(), _SUMMARY_BYTES)
