"""Commands that erase for good."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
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
    everything: Annotated[bool, typer.Option("--all", help="Erase the own tree and the tokens of --agent.")] = False,
    yes: Yes = False,
) -> None:
    """Erase a file with its history, a text from all the store, or an agent."""
    if [path is not None, text is not None, everything].count(True) != 1:
        raise UsageError("Give one of a path, --text and --all.")
    if path is not None:
        await _forget_path(setup, path, yes)
    elif text is not None:
        if text == "-":
            text = lines.bare(sys.stdin.buffer.read().decode(errors="replace"))
        await _forget_text(setup, text, yes)
    else:
        await _forget_agent(setup, yes)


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


async def _forget_agent(setup: Setup, yes: bool) -> None:
    name = setup.named_agent
    if not name:
        raise UsageError("--all erases one agent. Name it with --agent.")
    # The agent need not be in the config any longer.
    async with replace(setup, named_agent=None).open_shelf() as shelf:
        with _asking_then_erasing(yes) as confirm:
            result = await shelf.erase_agent(name, confirm=confirm)
    if result.count or result.tokens:
        files, revisions = counted(len(result.paths), "file"), counted(result.count, "revision")
        show(f"Erased {files}, {revisions} and {counted(result.tokens, 'token')} of {name}.")
    else:
        show(f"The store has no tree and no token of {name}.")
    for path in result.shared:
        show(f"kept\t{path}")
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
