"""Reading a whole file, or a whole section."""

from collections.abc import Sequence

from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.offload import Job, offload, pacing
from agentshelf.operations import sections
from agentshelf.operations.checks import check_range
from agentshelf.operations.missing import not_found
from agentshelf.records import BytesResult, TextResult
from agentshelf.storage.trees.tree import File
from agentshelf.text import costs, encoding
from agentshelf.text.sections import Sectioned

NOT_UNICODE = "This file is not UTF-8 or UTF-16. Some characters may be wrong, and it cannot be edited."
# About how long other calls wait for each byte that is fetched, though that is done in a thread.
_BYTE_SECONDS = 2e-9


async def whole_file(view: View, path: str, change: int | None = None) -> File:
    """A file as it is, or as it was just after a change."""
    if change is not None:
        return await _as_it_was(view, path, change)
    place = await view.place(path, "read")
    file = await view.read(place)
    if file is None:
        raise await not_found(view, place)
    pacing.charge(len(file.data) * _BYTE_SECONDS)
    return file


async def read_bytes(view: View, path: str, change: int | None) -> BytesResult:
    file = await whole_file(view, path, change)
    if change is not None:
        return BytesResult(path=file.path, data=file.data)
    await keep_versions(view, [path])
    return BytesResult(path=file.path, data=file.data, version=file.version)


async def read_text(view: View, path: str, change: int | None, section: str | None = None) -> TextResult:
    if section is not None:
        sections.check_name(section)
    file = await read_bytes(view, path, change)
    decoded = await offload(len(file.data), encoding.decode, file.data)
    if decoded is None:
        raise ShelfError("not_text", f"{file.path} is binary. Read its bytes instead.")
    notes = () if decoded.exact else (NOT_UNICODE,)
    if section is None:
        return TextResult(path=file.path, text=decoded.text, version=file.version, notes=notes)
    cost, secret = costs.of_reading_lines(file.data), view.store.secret
    whole, version = await Job(view.access.author).run(cost, _section_of, file.path, decoded.text, section, secret)
    return TextResult(path=file.path, text=whole, version=version if file.version else None, notes=notes)


def _section_of(path: str, content: str, name: str, secret: bytes) -> tuple[str, str]:
    """A section's text and version."""
    text = Sectioned.of(content)
    found = sections.find_section(path, text, name)
    return "".join(text.lines[found.heading.start : found.end]), sections.version_of(secret, text, found)


async def keep_versions(view: View, paths: Sequence[str]) -> None:
    """Have history hold the bytes of the versions that are handed out, so that a conflict can be shown against them."""
    if any(mount.folder for mount in view.access.agent.mounts):
        await view.record_outside_changes([await view.place(path, "read") for path in paths])


async def _as_it_was(view: View, path: str, change: int) -> File:
    place = await view.past.place_of(path)
    check_range("change", change)
    await view.past.check_exists(change)
    revision = await view.past.at(place, change)
    data = await view.past.bytes_of(revision)
    if revision is None or data is None:
        raise ShelfError("not_found", f"There was no {place.path} just after change {change}. Look at its history.")
    return File(view.past.place(revision).path, data, revision.version or "")
