"""The notes that link to a file."""

from collections.abc import Sequence

from agentshelf import paths
from agentshelf.access.view import View
from agentshelf.offload import Job
from agentshelf.operations.links import lookup, mentions
from agentshelf.operations.links.resolver import Reference
from agentshelf.records import FoundLine
from agentshelf.storage.trees.tree import File
from agentshelf.text import costs, encoding, lines, links


async def links_to(view: View, path: str) -> tuple[list[FoundLine], list[str]]:
    """The lines of other notes with a link that leads to a file, in path order, and notes on what was passed over."""
    place = await view.place(path, "read")
    job = Job(view.access.author)
    found = await mentions.NoteSearch(job, [place.path], place.inner).without_lock(view)
    others = [view.access.place(each, "read") for each in found.may_link if paths.fold(each) != place.key]
    notes = list(filter(None, await view.read_unchecked(others)))
    cost = costs.of_finding_links(*(note.data for note in notes))
    candidates = await job.run(cost, _links_called, notes, mentions.short_name(place.path))
    targets = await lookup.targets_of(view, {reference for reference, _ in candidates})
    linking = [line for reference, line in candidates if paths.fold(targets.get(reference, "")) == place.key]
    return list(dict.fromkeys(linking)), found.passed_over.notes()


def _links_called(notes: Sequence[File], short_name: str) -> list[tuple[Reference, FoundLine]]:
    """The links that end in a name, each with its line. Some may mean another file of that name."""
    found = []
    for note in notes:
        decoded = encoding.decode(note.data)
        text = decoded.text if decoded else ""
        all_lines = lines.split(text)
        index, counted_to = 0, 0
        for link in links.links_in(text):
            if mentions.short_name(link.name) == short_name:
                index += text.count("\n", counted_to, link.start)
                counted_to = link.start
                reference = Reference(note.path, link.name, is_wiki=link.syntax == "wiki")
                found.append((reference, FoundLine(note.path, index + 1, lines.bare(all_lines[index]))))
    return found
