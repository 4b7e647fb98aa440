"""Importing the memory that another program has kept."""

import asyncio
from pathlib import Path

from agentshelf.access.view import View
from agentshelf.context import files, gptme
from agentshelf.globs import has_magic
from agentshelf.reports import ImportReport
from agentshelf.transfer import claude_code, memory_server, moving_in
from agentshelf.transfer.claude_code import MEMORY_FILE, PERSONAL_FILE, memory_folders
from agentshelf.workspace import Workspace

__all__ = ["PERSONAL_FILE", "from_claude_code", "from_memory_server", "memory_folders"]


async def from_claude_code(workspace: Workspace, home: Path, *, to: str, dry_run: bool) -> ImportReport:
    """Bring in the personal CLAUDE.md and each project's memory. `home` is Claude Code's folder."""
    view, report = workspace._view, ImportReport()
    personal_name = MEMORY_FILE if to else await _shown_file(view, report)
    found = await asyncio.to_thread(claude_code.read_memory, view, home, personal_name, report)
    await moving_in.store(view, found, to, "claude-code", report, dry_run=dry_run)
    return report


async def from_memory_server(workspace: Workspace, file: Path, *, to: str, dry_run: bool) -> ImportReport:
    """Make a note of each entity in the file of MCP's reference memory server."""
    report = ImportReport()
    notes = await asyncio.to_thread(memory_server.read_notes, file, report)
    await moving_in.store(workspace._view, notes, to or memory_server.FOLDER, "memory-server", report, dry_run=dry_run)
    return report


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
