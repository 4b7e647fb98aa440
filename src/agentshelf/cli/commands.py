"""The list of commands, and running the one that a command line names."""

import copy
from collections.abc import Callable
from importlib import import_module
from typing import Annotated

import typer

from agentshelf.cli.app import app
from agentshelf.cli.output import say, show

# Each module and its commands, in the order in which the help lists them.
COMMANDS = {
    "serve": ["serve"],
    "connect": ["connect"],
    "disconnect": ["disconnect"],
    "ui": ["ui"],
    "context": ["context"],
    "files": ["ls", "cat", "grep", "write", "mv", "rm"],
    "recall": ["recall"],
    "editor": ["edit"],
    "tasks": ["tasks"],
    "history": ["log", "diff", "blame", "undo", "restore"],
    "erase": ["forget", "prune"],
    "transfer": ["import", "export"],
    "tokens": ["token"],
    "init": ["init"],
    "backup": ["backup"],
    "check": ["check"],
    "model": ["model"],
}


def application(wanted: str = "") -> typer.Typer:
    """The application with only the `wanted` command, which starts sooner, or else with all of them."""
    modules = [module for module, names in COMMANDS.items() if wanted in names]
    for module in modules or COMMANDS:
        import_module(f"agentshelf.cli.{module}")
    if not modules:
        return app
    narrowed = copy.copy(app)
    narrowed.registered_commands = [each for each in app.registered_commands if each.name == wanted]
    narrowed.registered_groups = [each for each in app.registered_groups if each.name == wanted]
    return narrowed


@app.callback(invoke_without_command=True)
def _top(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False
) -> None:
    """Files that last, for AI agents."""
    if version:
        from importlib import metadata

        show(f"agentshelf {metadata.version('agentshelf')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        show(context.get_help())


def load(arguments: list[str]) -> Callable[[], int]:
    """Import all that the command needs, and return a function that runs it and gives its exit status."""
    command = typer.main.get_command(application(*arguments[:1]))

    def run() -> int:
        try:
            # Given the arguments, typer does not expand globs against the disk, as it otherwise does on Windows.
            status = command(arguments, prog_name="agentshelf", standalone_mode=False)
        except typer.TyperException as error:
            usage = getattr(error, "ctx", None)
            say(f"agentshelf: {error.format_message()}")
            say(f"See `{usage.command_path if usage else 'agentshelf'} --help`.")
            # Clients take 2 from a hook as an order to throw the user's prompt away.
            return 1 if any(argument.partition("=")[0] == "--hook" for argument in arguments) else 2
        except typer.Abort:
            return 1
        return status if isinstance(status, int) else 0

    return run
