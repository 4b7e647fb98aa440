"""The project that an agent is working in: where its files are, and how the block introduces it and the others."""

from agentshelf import paths
from agentshelf.access.rights import Access
from agentshelf.config import projects
from agentshelf.context.inventory import Inventory
from agentshelf.context.parts import Rows, Sentence
from agentshelf.text.display import series, whole_lines

TOP = r"(?:shared/[^/]+/)?(?:projects/[^/]+/)?"
"""What may stand before a `tasks/` or `lessons/` folder in a key: a mount, a project, or both."""

_MOST_NAMED = 100
# Nothing else tells a model what it must write for the next conversation to see.
_HOW_TO_STOP = (
    "For unfinished work, keep a .md file in {folder}tasks/ with `state: active` in its frontmatter and the next step"
    " in its text, which you will be shown next time. Of a note you will see only its title, so start it with one."
)


def own_folder(access: Access) -> str:
    """Where the agent keeps what it is working on: its folder of the project, else the top."""
    return projects.folder_of(access.project) if access.project else ""


def folders(access: Access) -> list[str]:
    """The project's folder in each mount, the agent's own first. They need not exist. Outside a project, none."""
    if access.project is None:
        return []
    found = [mount.prefix + projects.folder_of(access.project) for mount in access.visible_mounts()]
    return [folder for folder in found if access.policy.may_allow_under("read", paths.fold(folder))]


def tops(access: Access) -> list[str]:
    """The folded prefixes of the folders whose `tasks/` and `lessons/` count: each mount's top, and the project's."""
    return [paths.fold(top) for top in (*(mount.prefix for mount in access.visible_mounts()), *folders(access))]


def may_write_in(access: Access, folder: str) -> bool:
    """Whether the agent has the tool, and may have the right, to write in a folder."""
    place = access.mount_of(folder)
    if place is None or not place.mount.writable or "write_file" not in access.tools:
        return False
    return access.policy.may_allow_under("write", paths.fold(folder))


def introduction(access: Access) -> list[Sentence]:
    """The heading of the project, with a sentence on what belongs where and one on how to leave work."""
    if access.project is None:
        return []
    own = own_folder(access)
    contents = "MEMORY.md, journal/, tasks/, lessons/ and notes"
    if may_write_in(access, own):
        text = f"Keep what concerns only this project in {own} ({contents}), and what holds everywhere, such as"
        text += " the user's preferences, at the top."
    else:
        text = f"What concerns only this project is in {own} ({contents}), and what holds everywhere is at the top."
    # A real folder is a vault or a repository of the user's, which an agent should not be told to add folders to.
    teams = [mount.prefix + own for mount in access.visible_mounts() if mount.name and not mount.folder]
    teams = [folder for folder in teams if may_write_in(access, folder)]
    if teams:
        text += f" What others should know of it goes in {series(teams, last='or', most=3)}."
    section = [Sentence(f"## Project {access.project}\n{text}")]
    if may_write_in(access, own):
        section.append(Sentence(_HOW_TO_STOP.format(folder=own)))
    return section


def others(access: Access, inventory: Inventory, max_bytes: int) -> list[Rows]:
    """The names of the other projects."""
    current = paths.fold(access.project or "")
    names = [name for name in inventory.projects() if paths.fold(name) != current]
    if not names:
        return []
    title = "## Other projects" if access.project else "## Projects"
    title += f"\nTo see one, give its name to {access.tool('get_context')} as project."
    rows = whole_lines(names[:_MOST_NAMED], max_bytes)
    return [Rows(title, rows, "project", total=len(names), is_total_known=inventory.is_complete)]
