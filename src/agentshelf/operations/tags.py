"""Keeping a listing or a recall to the notes that have a tag."""

from dataclasses import replace

from agentshelf import paths
from agentshelf.access.view import PassedOver, View
from agentshelf.errors import ShelfError
from agentshelf.globs import Glob
from agentshelf.offload import Job
from agentshelf.operations.checks import check_text
from agentshelf.search.literals import required_literals
from agentshelf.search.scan import searchable
from agentshelf.storage.trees.tree import Content
from agentshelf.text import costs, headings
from agentshelf.text.display import clip

TAG_LENGTH = 200


async def with_tag(view: View, glob: Glob, tag: str) -> tuple[Glob, list[str]]:
    """The part of a glob that is notes with this tag, or with one that is nested in it. Also notes on that."""
    # Not at the top, where its expressions would slow every start and hook.
    from agentshelf.text import tags

    check_text(tag=tag)
    wanted = tags.folded(tag)
    if not wanted or len(wanted) > TAG_LENGTH:
        message = f"tag must be one tag of up to {TAG_LENGTH} characters, such as garden or garden/beds."
        raise ShelfError("bad_argument", message)

    notes = replace(glob, matches=lambda key: headings.is_markdown(key) and glob.matches(key))
    # Other letters can be written in several ways, which the index tells apart.
    required = required_literals(wanted, literal=True, ignore_case=True) if tag.isascii() else None
    keys: set[str] = set()
    passed_over = PassedOver()
    job = Job(view.access.author, "Look in fewer notes, with a glob.")
    async for files in view.walk(notes, required, passed_over):
        cost = costs.of_reading_lines(*(file.data for file in files))
        keys.update(map(paths.fold, await job.run(cost, _tagged, files, wanted)))
    remarks = [] if keys else [f"No note that was looked at has the tag {clip(wanted)}."]
    return replace(glob, matches=keys.__contains__), remarks + passed_over.notes()


def _tagged(files: list[Content], wanted: str) -> list[str]:
    from agentshelf.text import tags

    return [path for path, data in files if tags.has_tag((searchable(data) or b"").decode(), wanted)]
