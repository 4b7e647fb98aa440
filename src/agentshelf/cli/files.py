"""Commands that look at files and change them."""

import sys
from typing import Annotated

import typer

from agentshelf.cli.app import AsJson, FilePath, GlobOrFolder, NoteTag, Reason, command
from agentshelf.cli.output import say, show, show_json
from agentshelf.cli.setup import Setup
from agentshelf.errors import ShelfError, UsageError
from agentshelf.internal import files
from agentshelf.paging.rows import entry_row, found_row
from agentshelf.records import WriteResult
from agentshelf.text.display import counted
from agentshelf.workspace import Workspace


@command("ls", remote=True, only_reads=True)
async def list_files(
    setup: Setup,
    glob: Annotated[str | None, typer.Argument(metavar="[GLOB]", help="A glob, or a folder for one level.")] = None,
    tag: NoteTag = None,
    as_json: AsJson = False,
) -> None:
    """List files, newest first."""
    async with setup.workspace() as workspace:
        entries, notes = await files.all_entries(workspace, glob, tag)
    if as_json:
        show_json(entries)
    else:
        for entry in entries:
            show(entry_row(entry))
    say(*notes)


@command("cat", remote=True, only_reads=True)
async def print_file(
    setup: Setup,
    path: FilePath,
    change: Annotated[int | None, typer.Option(metavar="N", help="As it was just after this change.")] = None,
    section: Annotated[str | None, typer.Option(metavar="HEADING", help="Only this section, as UTF-8.")] = None,
    show_version: Annotated[bool, typer.Option("--show-version", help="Say its version on standard error.")] = False,
) -> None:
    """Print a file's exact bytes."""
    if show_version and (change is not None or section is not None):
        raise UsageError("--show-version is for a whole file as it is now. Leave out --change and --section.")
    async with setup.workspace() as workspace:
        if show_version:
            whole = await workspace.read_bytes(path)
            data = whole.data
            say(f"Version: {whole.version}")
        elif section is None:
            data = (await files.look_at(workspace, path, change)).data
        else:
            try:
                data = (await workspace.read_text(path, change=change, section=section)).text.encode()
            except ShelfError as error:
                # The body is the outline to choose from.
                raise ShelfError(error.code, f"{error.message}\n{error.body}".rstrip()) from None
    sys.stdout.buffer.write(data)


@command("grep", remote=True, only_reads=True)
async def search_files(
    setup: Setup,
    pattern: Annotated[str, typer.Argument(metavar="PATTERN", help="An RE2 regular expression.")],
    glob: GlobOrFolder = None,
    around: Annotated[int, typer.Option("--context", "-C", min=0, max=files.MOST_CONTEXT, help="Lines around.")] = 0,
    literal: Annotated[bool, typer.Option("--literal", "-F", help="Take the pattern as plain text.")] = False,
    ignore_case: Annotated[bool, typer.Option("--ignore-case", "-i", help="Ignore letter case.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print the lines that match a pattern."""
    async with setup.workspace() as workspace:
        found = files.search(workspace, files.Query(pattern, glob, around, literal, ignore_case))
        if as_json:
            show_json([line async for group in found.matches() for line in group])
        else:
            async for group in found.matches():
                show("\n".join(map(found_row, group)))
    say(*found.notes, *found.passed_over.notes())


@command("write", remote=True)
async def write_file(
    setup: Setup,
    path: FilePath,
    append: Annotated[bool, typer.Option("--append", help="Add to the end, in place of replacing.")] = False,
    version: Annotated[
        str | None, typer.Option("--version", metavar="VERSION", help="Only if the file is still at this version.")
    ] = None,
    reason: Reason = None,
) -> None:
    """Store the exact bytes of standard input."""
    async with setup.workspace() as workspace:
        if not setup.url:
            await files.check_may_change(workspace, path)
        if sys.stdin is None:
            raise UsageError("Standard input is closed. Pipe in the bytes to store.")
        if sys.stdin.isatty():
            say("Type the text, then Ctrl-D (on Windows, Ctrl-Z and Enter).")
        limit = files.largest_file(workspace)
        data = sys.stdin.buffer.read(limit + 1)
        if len(data) > limit:
            raise files.too_large(path, limit)
        if setup.url or version:
            result = await _write_by_version(workspace, path, data, version, append, reason)
        else:
            result = await files.overwrite(workspace, path, data, append=append, reason=reason)
    if result.notes:
        say(*result.notes)
    else:
        say(f"Wrote {result.path} as change {result.change}.")


@command("mv", remote=True)
async def move_file(
    setup: Setup,
    path: FilePath,
    to: Annotated[str, typer.Argument(metavar="TO", help="The full new path, which must be free.")],
    links: Annotated[bool, typer.Option("--links", help="Also mend the links to it and in it.")] = False,
    reason: Reason = None,
) -> None:
    """Move a file or a whole folder."""
    async with setup.workspace() as workspace:
        result = await workspace.move_file(path, to, links=links, reason=reason)
    say(f"Moved {counted(result.moved, 'file')} to {result.path} as change {result.change}.", *result.notes)


@command("rm", remote=True)
async def delete_file(
    setup: Setup,
    path: FilePath,
    recursive: Annotated[bool, typer.Option("--recursive", "-r", help="Delete a folder, as one change.")] = False,
    reason: Reason = None,
) -> None:
    """Delete a file or a folder. History keeps the bytes."""
    async with setup.workspace() as workspace:
        result = await workspace.delete_file(path, recursive=recursive, reason=reason)
        if not result.deleted:
            raise await files.missing(workspace, path)
    held = f" with its {counted(result.files, 'file')}" if result.files else ""
    say(" ".join([f"Deleted {result.path}{held}.", *result.notes]))


async def _write_by_version(
    workspace: Workspace, path: str, data: bytes, version: str | None, append: bool, reason: str | None
) -> WriteResult:
    """Write as an agent does, with the advice of a refusal in the words of the commands."""
    try:
        return await workspace.write_bytes(path, data, version=version, append=append, reason=reason)
    except ShelfError as error:
        if error.code == "exists":
            fix = "To replace it, give --version, which `agentshelf cat --show-version` says. Or use --append."
            raise ShelfError(error.code, f"{path} already exists. {fix}") from None
        if error.code == "conflict":
            fix = "Nothing was written. See how it is now with `agentshelf cat --show-version`."
            raise ShelfError(error.code, f"{path} is not at version {version}. {fix}") from None
        raise
