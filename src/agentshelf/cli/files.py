"""Commands that look at files and change them."""

import sys
from typing import Annotated

import typer

from agentshelf.access.draft import too_large
from agentshelf.cli.app import AsJson, FilePath, Reason, command
from agentshelf.cli.output import say, show, show_json
from agentshelf.cli.setup import Setup
from agentshelf.errors import UsageError
from agentshelf.operations import listing, move, read, search, write
from agentshelf.operations.missing import not_found
from agentshelf.text.display import counted


@command("ls")
async def list_files(
    setup: Setup,
    glob: Annotated[str | None, typer.Argument(metavar="[GLOB]", help="A glob, or a folder for one level.")] = None,
    as_json: AsJson = False,
) -> None:
    """List files, newest first."""
    async with setup.as_owner() as view:
        entries, notes = await listing.entries(view, glob)
        entries = await view.with_authors(entries)
    if as_json:
        show_json(entries)
    else:
        for entry in entries:
            show(listing.entry_row(entry))
    say(*notes)


@command("cat")
async def print_file(
    setup: Setup,
    path: FilePath,
    change: Annotated[int | None, typer.Option(metavar="N", help="As it was just after this change.")] = None,
) -> None:
    """Print a file's exact bytes."""
    async with setup.as_owner() as view:
        file = await read.whole_file(view, path, change)
    sys.stdout.buffer.write(file.data)


@command("grep")
async def search_files(
    setup: Setup,
    pattern: Annotated[str, typer.Argument(metavar="PATTERN", help="An RE2 regular expression.")],
    glob: Annotated[str | None, typer.Argument(metavar="[GLOB]", help="A glob, or a folder.")] = None,
    around: Annotated[int, typer.Option("--context", "-C", min=0, max=search.MOST_CONTEXT, help="Lines around.")] = 0,
    literal: Annotated[bool, typer.Option("--literal", "-F", help="Take the pattern as plain text.")] = False,
    ignore_case: Annotated[bool, typer.Option("--ignore-case", "-i", help="Ignore letter case.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print the lines that match a pattern."""
    async with setup.as_owner() as view:
        found = search.Search(view.noting(), search.Query(pattern, glob, around, literal, ignore_case), clipped=False)
        if as_json:
            show_json([line async for group in found.matches() for line in group])
        else:
            async for group in found.matches():
                show("\n".join(map(search.found_row, group)))
    say(*found.notes, *listing.passed_over_note(found.view))


@command("write")
async def write_file(
    setup: Setup,
    path: FilePath,
    append: Annotated[bool, typer.Option("--append", help="Add to the end, in place of replacing.")] = False,
    reason: Reason = None,
) -> None:
    """Store the exact bytes of standard input."""
    async with setup.as_owner() as view:
        await view.place(path, "change")
        if sys.stdin is None:
            raise UsageError("Standard input is closed. Pipe in the bytes to store.")
        if sys.stdin.isatty():
            say("Type the text, then Ctrl-D (on Windows, Ctrl-Z and Enter).")
        limit = view.store.limits.file_bytes
        data = sys.stdin.buffer.read(limit + 1)
        if len(data) > limit:
            raise too_large(path, limit)
        result = await write.write_bytes(view, path, data, append, reason)
    say(*result.notes or [f"Wrote {result.path} as change {result.change}."])


@command("mv")
async def move_file(
    setup: Setup,
    path: FilePath,
    to: Annotated[str, typer.Argument(metavar="TO", help="The full new path, which must be free.")],
    reason: Reason = None,
) -> None:
    """Move a file or a whole folder."""
    async with setup.as_owner() as view:
        result = await move.move_file(view, path, to, reason)
    say(f"Moved {counted(result.moved, 'file')} to {result.path} as change {result.change}.", *result.notes)


@command("rm")
async def delete_file(setup: Setup, path: FilePath, reason: Reason = None) -> None:
    """Delete a file. History keeps its bytes."""
    async with setup.as_owner() as view:
        result = await write.delete_file(view, path, None, reason)
        if not result.deleted:
            raise await not_found(view, view.access.place(path, "read"))
    say(" ".join([f"Deleted {result.path}.", *result.notes]))
