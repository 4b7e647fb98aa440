"""Changing a part of a file for a caller that has no versions. The place is found under the write lock."""

from collections.abc import Callable
from dataclasses import dataclass

from agentshelf.access.draft import Draft, make_change
from agentshelf.access.view import View
from agentshelf.offload import offload
from agentshelf.operations.checks import check_text, exact_text
from agentshelf.storage.commit import Lineage
from agentshelf.text import splicing
from agentshelf.text.splicing import Splice


@dataclass(frozen=True, slots=True)
class Revised:
    """A file's versions before and after, the `splices` that were made, and its new `text`."""

    old_version: str
    version: str
    splices: list[Splice]
    text: str


async def revise(view: View, path: str, find: Callable[[str], list[Splice]]) -> Revised | None:
    """Make the splices that `find` gives for a file's text, as one change. None if there is no such file.

    `find` gives at least one, or raises.
    """

    async def splice(draft: Draft) -> Revised | None:
        file = await draft.read(place)
        if file is None:
            return None
        old = exact_text(file.path, file.data)
        splices = await offload(len(file.data), find, old.text)
        draft.check_size(place, file, sum(len(each.new) for each in splices) // 2)
        check_text(text=splices[0].new)
        text = await offload(len(file.data), splicing.apply, old.text, splices)
        data = old.encode(text)
        if splices[0].start == len(old.text):
            # So that an append-only file can be added to.
            draft.put(place, file, data, "append")
        else:
            draft.put(place, file, data, "edit", Lineage(touched=[splicing.touched_lines(old.text, splices, text)]))
        return Revised(file.version, view.store.version_of(data), splices, text)

    place = await view.place(path, "read")
    view.access.check(place, "add")
    _, revised = await make_change(view, [place.mount], None, splice)
    return revised
