"""Commands that erase for good."""

import sys
from datetime import datetime
from typing import Annotated

import typer

from agentshelf.cli.app import command
from agentshelf.cli.history import read_moment
from agentshelf.cli.output import progress, say, show
from agentshelf.cli.setup import Setup
from agentshelf.errors import ShelfError, UsageError
from agentshelf.operations import forget
from agentshelf.operations.checks import check_text
from agentshelf.storage import erase
from agentshelf.text import lines
from agentshelf.text.display import counted, moment, printable, series

Yes = Annotated[bool, typer.Option("--yes", help="Do not ask first.")]

_OUT_OF_REACH = "Backups and exports keep what they hold."


@command("forget")
async def forget_for_good(
    setup: Setup,
    path: Annotated[str | None, typer.Argument(metavar="[PATH]", help="A file or folder.")] = None,
    text: Annotated[
        str | None, typer.Option(metavar="SECRET", help="Erase this from all the store. - reads standard input.")
    ] = None,
    yes: Yes = False,
) -> None:
    """Erase a file with its history, or a text from all the store."""
    if path is not None and text is None:
        await _forget_path(setup, path, yes)
    elif text is not None and path is None:
        await _forget_text(
            setup, lines.bare(sys.stdin.buffer.read().decode(errors="replace")) if text == "-" else text, yes
        )
    else:
        raise UsageError("Give either a path or --text.")


@command("prune")
async def prune_history(
    setup: Setup,
    older_than: Annotated[str, typer.Option(metavar="AGE", help="An age such as 90d, or a date.")],
    yes: Yes = False,
) -> None:
    """Drop old history, keeping the files."""
    before = read_moment(setup, older_than)
    if not isinstance(before, datetime):
        raise UsageError(f"--older-than needs a unit, as in {older_than}d for days.")
    async with setup.as_owner_of(None) as view:
        scope = "all the store" if view.access.sees_all_trees else f"the workspace of {view.access.agent.name}"
        _confirm(f"Drop the history of {scope} from before {moment(before)}?", yes)
        with progress("Pruning"):
            count = await forget.prune(view.store, [mount.tree for mount in view.access.agent.mounts], before)
    show(f"Dropped {counted(count, 'revision')}.")


async def _forget_path(setup: Setup, path: str, yes: bool) -> None:
    async with setup.as_owner() as view:
        forgotten = await forget.files_to_forget(view, path)
        places = forgotten.places
        disk_too = " and from the disk" if forget.is_on_disk(places[0]) else ""
        _confirm(f"Erase {series([place.path for place in places], most=3)} from all history{disk_too}?", yes)
        with progress("Erasing"):
            count = await forget.forget_files(view, forgotten)
    show(f"Erased {counted(len(places), 'file')} and {counted(count, 'revision')}.")
    if forgotten.moved_to:
        say(f"What was moved to {series(forgotten.moved_to, most=3)} is still there.")
    if forgotten.namesakes:
        others = counted(forgotten.namesakes, "other file")
        say(f"The past of {others} that had this path is kept. Look at its log, and run this again for the next one.")
    say(_OUT_OF_REACH)


async def _forget_text(setup: Setup, secret: str, yes: bool) -> None:
    check_text(text=secret)
    erase.check_secret(secret)
    async with setup.as_owner_of_all() as view:
        _confirm(f"Put {erase.MARK} in place of that text in every file, revision, name and reason?", yes)
        with progress("Erasing"):
            count = await forget.forget_text(view.store, secret)
    show(f"Erased it from {counted(count, 'place')}." if count else "That text is nowhere in the store.")
    say(_OUT_OF_REACH + " So do real folders." * any(mount.folder for mount in view.access.agent.mounts))


def _confirm(question: str, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise ShelfError("bad_argument", f"{question} That cannot be undone, so add --yes, or run this on a terminal.")
    if not typer.confirm(printable(f"{question} That cannot be undone."), err=True):
        raise ShelfError("denied", "Nothing was erased.")
