"""Listing files, and the globs with which callers choose them."""

from agentshelf import paths
from agentshelf.access.rights import SHARED_PREFIX
from agentshelf.access.view import PassedOver, View
from agentshelf.globs import Glob, all_under, has_magic
from agentshelf.operations.tags import with_tag
from agentshelf.records import Entry
from agentshelf.text.display import clip

NO_LIMIT = 2**62


async def entries(
    view: View, pattern: str | None, limit: int = NO_LIMIT, tag: str | None = None
) -> tuple[list[Entry], list[str]]:
    """The files that match a glob, newest first, or what is directly in a folder. Also notes on that.

    With a `tag` they are only the notes that have it, and a folder means all that is under it.
    """
    passed_over = PassedOver()
    clean = clean_pattern(view, pattern or "**")
    is_folder = clean != "**" and await view.is_folder(clean)
    if tag:
        glob = all_under(clean) if is_folder else await view.glob(clean)
        notes = [] if is_folder else await depth_note(view, clean, glob)
        tagged, tag_notes = await with_tag(view, glob, tag)
        return await view.newest(tagged, limit=limit), notes + tag_notes
    if is_folder:
        prefix = paths.fold(f"{clean}/") if clean else ""
        found = await view.children(prefix, limit=NO_LIMIT, passed_over=passed_over)
        folders = [entry for entry in found if entry.time is None]
        files = sorted((entry for entry in found if entry.time), key=lambda entry: entry.time or 0, reverse=True)
        return (folders + files)[:limit], passed_over.notes()
    glob = await view.glob(clean)
    found = await view.newest(glob, limit=limit, passed_over=passed_over)
    return found, await depth_note(view, clean, glob) + passed_over.notes()


def clean_pattern(view: View, pattern: str) -> str:
    """A caller's glob in its plain form, or the error that says what is wrong with it."""
    view.access.check_not_on_disk(pattern)
    clean = paths.parse_pattern(pattern)
    names_a_mount = paths.fold(clean).startswith(SHARED_PREFIX) and not has_magic(clean.split("/")[1])
    if names_a_mount and view.access.mount_of(clean) is None:
        raise view.access.unknown_mount(clean)
    return clean


async def depth_note(view: View, pattern: str, glob: Glob) -> list[str]:
    """A note that a bare name matches only at the top, if it would match in folders too. Other tools look there."""
    if "/" in pattern or pattern == "**":
        return []
    deep = await view.glob(f"**/{pattern}")
    only_deeper = Glob("", lambda key: deep.matches(key) and not glob.matches(key), deep.sketch)
    if not await view.newest(only_deeper, limit=1):
        return []
    return [f"{clip(pattern)} matches at the top only. **/{clip(pattern)} matches more, in folders."]
