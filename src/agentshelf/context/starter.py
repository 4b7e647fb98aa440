"""The starter files of an agent's workspace. Examples stand in READMEs, which are never tasks or lessons."""

from pathlib import Path

from agentshelf.access.draft import Draft, make_change
from agentshelf.access.starters import STARTER_REASON
from agentshelf.access.view import View

_FILES = Path(__file__).parent / "starter_files"


async def add_missing(view: View) -> tuple[list[str], list[str]]:
    """Add the starter files that do not exist yet, as one change. Returns the paths added, and the other paths."""
    starters = {
        file.relative_to(_FILES).as_posix(): file.read_text("utf-8").encode()
        for file in sorted(_FILES.rglob("*"))
        if file.suffix in (".md", ".toml")
    }
    places = [await view.place(path, "add") for path in starters]

    async def work(draft: Draft) -> list[str]:
        added = []
        for path, place, found in zip(starters, places, await draft.view.locate(places), strict=True):
            if found.kind == "free":
                draft.put(place, None, starters[path], "create")
                added.append(path)
        return added

    _, added = await make_change(view, [view.access.agent.own], STARTER_REASON, work)
    return added, [path for path in starters if path not in added]
