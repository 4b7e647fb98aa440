"""Listing files, and the globs with which callers choose them."""

from agentshelf import paths
from agentshelf.access.rights import SHARED_PREFIX
from agentshelf.access.view import View
from agentshelf.globs import Glob, has_magic
from agentshelf.operations.checks import check_range
from agentshelf.records import BODY_BYTES, Entry, ListResult
from agentshelf.text.display import clip, moment, one_line, series, whole_lines

PAGE_ENTRIES = 200
NO_LIMIT = 2**62


async def list_files(view: View, pattern: str | None, offset: int) -> ListResult:
    check_range("offset", offset)
    found, notes = await entries(view, pattern, min(offset + PAGE_ENTRIES, NO_LIMIT))
    rest = await view.with_authors(found[offset - 1 :])
    count = len(whole_lines(map(entry_row, rest[:PAGE_ENTRIES]), BODY_BYTES))
    if found and not rest:
        notes.append(f"offset is past the end: the last one is {len(found)}.")
    next_offset = offset + count if count < len(rest) else None
    return ListResult(entries=tuple(rest[:count]), count=count, next_offset=next_offset, notes=tuple(notes))


async def entries(view: View, pattern: str | None, limit: int = NO_LIMIT) -> tuple[list[Entry], list[str]]:
    """What a pattern lists, and notes on it."""
    view = view.noting()
    clean = clean_pattern(view, pattern or "**")
    if clean != "**" and await view.is_folder(clean):
        found = await view.children(paths.fold(f"{clean}/") if clean else "", limit=NO_LIMIT)
        folders = [entry for entry in found if entry.time is None]
        files = sorted((entry for entry in found if entry.time), key=lambda entry: entry.time or 0, reverse=True)
        return (folders + files)[:limit], passed_over_note(view)
    glob = await view.glob(clean)
    return await view.newest(glob, limit=limit), await depth_note(view, clean, glob) + passed_over_note(view)


def passed_over_note(view: View) -> list[str]:
    things = [f"{clip(one_line(path), 150)} ({why})" for path, why in (view.passed_over or {}).items()]
    return [f"Passed over: {series(things, most=3)}."] if things else []


def entry_row(entry: Entry) -> str:
    if entry.time is None:
        return entry.path
    return f"{entry.path}\t{entry.bytes}\t{moment(entry.time)}\t{one_line(entry.author or '')}"


def clean_pattern(view: View, pattern: str) -> str:
    clean = paths.parse_pattern(pattern)
    names_a_mount = paths.fold(clean).startswith(SHARED_PREFIX) and not has_magic(clean.split("/")[1])
    if names_a_mount and view.access.mount_of(clean) is None:
        raise view.access.unknown_mount(clean)
    return clean


async def depth_note(view: View, pattern: str, glob: Glob) -> list[str]:
    """Other tools look for a bare name at every depth, so a model may think that it has."""
    if "/" in pattern or pattern == "**":
        return []
    deep = await view.glob(f"**/{pattern}")
    if not await view.newest(Glob("", lambda key: deep.matches(key) and not glob.matches(key), deep.needle), limit=1):
        return []
    return [f"{clip(pattern)} matches at the top only. **/{clip(pattern)} matches more, in folders."]
