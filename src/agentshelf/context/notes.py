"""Notes in the block: an index of them, and the passages that bear on a topic.

A note is a Markdown or text file that the block has no other place for. So it is not a task, a lesson, a day of the
journal or a context file, it is not hidden, and it is not another project's.
"""

import heapq
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from agentshelf import paths
from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.config import projects
from agentshelf.context import project
from agentshelf.context.budget import Part
from agentshelf.context.inventory import TIME, Inventory
from agentshelf.context.parse_cache import read_markdown
from agentshelf.context.parts import Heading, Quote, Rows, Sentence
from agentshelf.errors import ShelfError
from agentshelf.globs import Glob
from agentshelf.offload import offload
from agentshelf.operations import recall
from agentshelf.storage.trees.tree import File, Name
from agentshelf.text import frontmatter
from agentshelf.text.display import clip, one_line, whole_lines

_MOST_LISTED = 40
_MOST_BYTES_READ = 8 * 2**20
_SUMMARY_BYTES = 160
_PASSAGES = 3
_PASSAGES_TO_CHOOSE_FROM = 10
_INDEXING_SECONDS = 2.0

_MOUNT = re.compile(r"shared/[^/]+/")
_ENDINGS = (".md", ".markdown", ".txt")


class _Note(NamedTuple):
    is_of_project: bool
    time: int
    size: int
    place: Place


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
        # By each mount's folded prefix: what the keys inside it start with that are no notes, and those that are shown.
        self._others: dict[str, tuple[tuple[str, ...], set[str]]] = {}
        for mount in view.access.visible_mounts():
            top = paths.fold(mount.prefix)
            starts = (".", "__macosx/", *not_notes, *_inside(top, lesson_folders))
            self._others[top] = (starts, set(_inside(top, shown)))

    async def index(self, inventory: Inventory, max_bytes: int) -> list[Rows]:
        """A line for each of the first notes: this project's, and then the newest. Only those are read."""
        first: list[_Note] = []
        total = 0
        for mount in inventory.files:
            groups = {False: inventory.outside_projects(mount)}
            if self._project:
                groups[True] = inventory.under(mount, self._project)
            for is_of_project, files in groups.items():
                notes = self._among(paths.fold(mount.prefix), files)
                total += len(notes)
                for _, path, size, time in sorted(notes, key=TIME, reverse=True)[:_MOST_LISTED]:
                    first.append(_Note(is_of_project, time, size, Place(mount, path)))
        if not first:
            return []
        first = heapq.nlargest(_MOST_LISTED, first, key=lambda note: (note.is_of_project, note.time))
        files_read = await self._read(first)
        summaries = await offload(
            sum(len(file.data) for file in files_read), lambda: {file.path: _summary(file) for file in files_read}
        )
        rows = [": ".join(filter(None, (note.place.path, summaries.get(note.place.path)))) for note in first]
        rows = whole_lines(rows, max_bytes)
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
        mount = _MOUNT.match(key)
        top = mount[0] if mount else ""
        inner = key.removeprefix(top)
        if projects.of_path(inner) is not None and not (self._project and inner.startswith(self._project)):
            return False
        return bool(self._among(top, [(inner, inner, 0, 0)]))

    def _among(self, top: str, files: list[Name]) -> list[Name]:
        """The notes among some files of the mount with the folded prefix `top`. None of them is another project's."""
        starts, shown = self._others[top]
        return [
            file
            for file in files
            if file[0].endswith(_ENDINGS) and not (file[0].startswith(starts) or "/." in file[0] or file[0] in shown)
        ]

    async def _read(self, notes: Sequence[_Note]) -> list[File]:
        """The notes' files. One that cannot be read, or is too much to read, is listed by its path alone."""
        places, room = [], _MOST_BYTES_READ
        for note in notes:
            if note.size <= room:
                places.append(note.place)
                room -= note.size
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


def _summary(file: File) -> str:
    """A note's `description`, else its `title`, else its first heading."""
    note = read_markdown(file.data)
    description, title = (", ".join(frontmatter.words(note.fields.get(key))) for key in ("description", "title"))
    text = description or title or frontmatter.first_heading(note.body)
    return clip(one_line(text[: 2 * _SUMMARY_BYTES]).strip(), _SUMMARY_BYTES)
