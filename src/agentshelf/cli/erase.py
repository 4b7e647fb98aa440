"""Commands that erase for good."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from typing import Annotated

import typer

from agentshelf.cli.app import command
from agentshelf.cli.output import progress, say, show
from agentshelf.cli.setup import Setup
from agentshelf.errors import ShelfError, UsageError
from agentshelf.text import lines
from agentshelf.text.display import counted, moment, printable
from agentshelf.text.moments import read_moment

Yes = Annotated[bool, typer.Option("--yes", help="Do not ask first.")]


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
        if text == "-":
            text = lines.bare(sys.stdin.buffer.read().decode(errors="replace"))
        await _forget_text(setup, text, yes)
    else:
        raise UsageError("Give either a path or --text.")


@command("prune")
async def prune_history(
    setup: Setup,
    older_than: Annotated[str, typer.Option(metavar="AGE", help="An age such as 90d, or a date.")],
    yes: Yes = False,
) -> None:
    """Drop old history, keeping the files."""
    before = read_moment(older_than, setup.config.common.timezone)
    if not isinstance(before, datetime):
        raise UsageError(f"--older-than needs a unit, as in {older_than}d for days.")
    scope = f"the workspace of {setup.agent.name}" if setup.named_agent else "all the store"
    async with setup.open_shelf() as shelf:
        _confirm(f"Drop the history of {scope} from before {moment(before)}?", yes)
        with progress("Pruning"):
            count = await shelf.prune(before, agent=setup.named_agent)
    show(f"Dropped {counted(count, 'revision')}.")


async def _forget_path(setup: Setup, path: str, yes: bool) -> None:
    agent = setup.agent.name
    async with setup.open_shelf() as shelf:
        with _asking_then_erasing(yes) as confirm:
            result = await shelf.forget(path, agent=agent, confirm=confirm)
    show(f"Erased {counted(len(result.paths), 'file')} and {counted(result.count, 'revision')}.")
    say(*result.notes)


async def _forget_text(setup: Setup, secret: str, yes: bool) -> None:
    async with setup.open_shelf() as shelf:
        with _asking_then_erasing(yes) as confirm:
            result = await shelf.forget_text(secret, confirm=confirm)
    if result.count:
        show(f"Erased it from {counted(result.count, 'place')}.")
    else:
        show("That text is nowhere in the store.")
    say(*result.notes)


@contextmanager
def _asking_then_erasing(yes: bool) -> Iterator[Callable[[str], None]]:
    """Gives a function that asks a question, and then shows progress until the block ends."""
    with ExitStack() as stack:

        def confirm(question: str) -> None:
            _confirm(question, yes)
            stack.enter_context(progress("Erasing"))

        yield confirm


def _confirm(question: str, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise ShelfError("bad_argument", f"{question} That cannot be undone, so add --yes, or run this on a terminal.")
    if not typer.confirm(printable(f"{question} That cannot be undone."), err=True):
        raise ShelfError("denied", "Nothing was erased.")
