"""Importing the memory that another program has kept."""

import asyncio
from pathlib import Path

from agentshelf.access.view import View
from agentshelf.context import files, gptme
from agentshelf.errors import ShelfError
from agentshelf.globs import has_magic
from agentshelf.internal.callers import about_of
from agentshelf.internal.copying import batches_for
from agentshelf.remote.workspace import RemoteWorkspace, forwarded
from agentshelf.reports import ImportReport
from agentshelf.transfer import claude_code, memory_server, moving_in
from agentshelf.transfer.claude_code import MEMORY_FILE, PERSONAL_FILE, memory_folders
from agentshelf.transfer.importing import Source, add_up
from agentshelf.transfer.moving_in import Incoming
from agentshelf.workspace import Workspace

__all__ = ["PERSONAL_FILE", "from_claude_code", "from_memory_server", "memory_folders"]


async def from_claude_code(workspace: Workspace, home: Path, *, to: str, dry_run: bool) -> ImportReport:
    """Bring in the personal CLAUDE.md and each project's memory. `home` is Claude Code's folder."""
    report = ImportReport()
    personal_name = MEMORY_FILE
    if not to:
        personal_name, report.notes = await personal_file(workspace)

    def source_at(path: Path) -> Source:
        if isinstance(workspace, RemoteWorkspace):
            return Source(path, report, about_of(workspace).file_bytes)
        return Source.for_store(workspace._view, path, report)

    found = await asyncio.to_thread(claude_code.read_memory, source_at, home, personal_name, report)
    await _store(workspace, found, to, "claude-code", report, dry_run)
    return report


async def from_memory_server(workspace: Workspace, file: Path, *, to: str, dry_run: bool) -> ImportReport:
    """Make a note of each entity in the file of MCP's reference memory server."""
    report = ImportReport()
    notes = await asyncio.to_thread(memory_server.read_notes, file, report)
    await _store(workspace, notes, to or memory_server.FOLDER, "memory-server", report, dry_run)
    return report


@forwarded
async def personal_file(workspace: Workspace) -> tuple[str, list[str]]:
    """The file that is to hold the personal CLAUDE.md, and notes on it."""
    report = ImportReport()
    return await _shown_file(workspace._view, report), report.notes


@forwarded
async def import_memory(
    workspace: Workspace, files: list[Incoming], to: str, program: str, dry_run: bool = False
) -> ImportReport:
    """Bring in one batch of what was read from another program's memory."""
    return await moving_in.store_sent(workspace._view, files, to, program, dry_run=dry_run)


async def _store(
    workspace: Workspace, found: list[Incoming], to: str, program: str, report: ImportReport, dry_run: bool
) -> None:
    if not isinstance(workspace, RemoteWorkspace):
        await moving_in.store(workspace._view, found, to, program, report, dry_run=dry_run)
        return
    try:
        for batch in batches_for(workspace, found):
            add_up(report, await import_memory(workspace, batch, to, program, dry_run))
    except ShelfError as error:
        report.stopped = error


async def _shown_file(view: View, report: ImportReport) -> str:
    """A file of the own tree that the context block shows, to hold the personal CLAUDE.md."""
    settings = await gptme.read(view)
    for name in (MEMORY_FILE, PERSONAL_FILE):
        if await files.is_among(view, name, settings):
            return name
    named = view.access.agent.context.files
    if named is None:
        named = settings.files
    for name in named or ():
        if name.lower().endswith(".md") and "/" not in name and not has_magic(name):
            return name
    report.notes.append(f"The context block does not show {MEMORY_FILE}. Add it to context.files in the config.")
    return MEMORY_FILE
