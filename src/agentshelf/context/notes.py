"""Notes in the block: an index of them, and the passages that bear on a topic.

A note is a Markdown or text file that the block has no other place for. So it is not a task, a lesson, a day of the
journal or a context file, it is not hidden, and it is not another project's.
"""

import heapq
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from agentshelf import paths
from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.config import projects
from agentshelf.context.budget import Part
from agentshelf.context.inventory import KEY, TIME, Inventory
from agentshelf.context.parse_cache import read_markdown
from agentshelf.context.parts import Heading, Quote, Rows, Sentence
from agentshelf.errors import ShelfError
from agentshelf.globs import Glob
from agentshelf.offload import offload
from agentshelf.operations import recall
from agentshelf.storage.trees.tree import File
from agentshelf.text import frontmatter
from agentshelf.text.display import clip, one_line, whole_lines

_MOST_LISTED = 40
_MOST_BYTES_READ = 8 * 2**20
_SUMMARY_BYTES = 160
_PASSAGES = 3
_PASSAGES_TO_CHOOSE_FROM = 10
_INDEXING_SECONDS = 2.0

_MOUNT = re.compile(r"shared/[^/]+/")
_NOT_HIDDEN = r"(?:(?!__macosx/)[^./][^/]*+/)*+[^./][^/]*\.(?:md|markdown|txt)\Z"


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
        self._shown = shown
        self._lesson_folders = tuple(lesson_folders)
        self._project = paths.fold(projects.folder_of(view.access.project)) if view.access.project else None
        in_scope = rf"(?!{projects.FOLDER}[^/]+/)"
        if self._project:
            in_scope = rf"(?:{re.escape(self._project)}|{in_scope})"
        self._looks_like_note = re.compile(rf"{in_scope}(?!tasks/|lessons/|journal/){_NOT_HIDDEN}").match

    async def index(self, inventory: Inventory, max_bytes: int) -> list[Rows]:
        """A line for each of the first notes: this project's, and then the newest. Only those are read."""
        first: list[_Note] = []
        total = 0
        for mount, files in inventory.files.items():
            is_note = self._test_in(paths.fold(mount.prefix))
            notes = [file for file in files if is_note(KEY(file))]
            total += len(notes)
            of_project = [file for file in notes if self._is_of_project(KEY(file))]
            newest = heapq.nlargest(_MOST_LISTED, of_project, key=TIME) + heapq.nlargest(_MOST_LISTED, notes, key=TIME)
            for key, path, size, time in dict.fromkeys(newest):
                first.append(_Note(self._is_of_project(key), time, size, Place(mount, path)))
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

    async def passages(self, topic: str, said: str) -> list[Part]:
        """The passages that best match a topic, less those whose text is in what was `said` already."""
        try:
            found = await recall.recall_among(
                self._view, topic, Glob("", self._is_note), _PASSAGES_TO_CHOOSE_FROM, _INDEXING_SECONDS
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

    def _is_of_project(self, inner: str) -> bool:
        return self._project is not None and inner.startswith(self._project)

    def _is_note(self, key: str) -> object:
        mount = _MOUNT.match(key)
        top = mount[0] if mount else ""
        return self._test_in(top)(key.removeprefix(top))

    def _test_in(self, top: str) -> Callable[[str], object]:
        """A test of whether a key inside the mount with the folded prefix `top` is a note's."""
        looks_like_note, shown, lesson_folders = self._looks_like_note, self._shown, self._lesson_folders
        return lambda key: (
            looks_like_note(key) and top + key not in shown and not (top + key).startswith(lesson_folders)
        )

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


def _summary(file: File) -> str:
    """A note's `description`, else its `title`, else its first heading."""
    note = read_markdown(file.data)
    description, title = (", ".join(frontmatter.words(note.fields.get(key))) for key in ("description", "title"))
    text = description or title or frontmatter.first_heading(note.body)
    return clip(one_line(clip(text, 2 * _SUMMARY_BYTES)).strip(), _SUMMARY_BYTES)
