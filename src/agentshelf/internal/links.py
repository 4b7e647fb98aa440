"""Where the links in a note lead, and which notes link to a file."""

from collections.abc import Iterable

from agentshelf.operations.links import backlinks
from agentshelf.operations.links.lookup import targets_of
from agentshelf.operations.links.resolver import Reference
from agentshelf.records import FoundLine
from agentshelf.workspace import Workspace

_MOST_LOOKED_UP = 1000


async def wiki_target(workspace: Workspace, source: str, name: str) -> str | None:
    """The path of the file that `[[name]]` means in the file `source`, if there is one."""
    reference = Reference(workspace._view.access.place(source, None).path, name, is_wiki=True)
    return (await targets_of(workspace._view, [reference])).get(reference)


async def link_targets(workspace: Workspace, source: str, names: Iterable[str]) -> dict[str, str]:
    """For each name in the Markdown links of the file `source`, the path that it leads to, or would if that existed."""
    references = [Reference(source, name, is_wiki=False) for name in names]
    targets = await targets_of(workspace._view, references[:_MOST_LOOKED_UP])
    found = {reference.name: targets.get(reference) or reference.direct_path for reference in references}
    return {name: path for name, path in found.items() if path is not None}


async def links_to(workspace: Workspace, path: str) -> tuple[list[FoundLine], list[str]]:
    """The lines of other notes that link to a file, and notes on what could not be looked through."""
    return await backlinks.links_to(workspace._view, path)
