"""Starting a command, and turning its outcome into an exit status."""

import atexit
import copy
import gc
import io
import os
import sys
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from agentshelf import disk
from agentshelf.cli.app import app
from agentshelf.cli.output import say, show
from agentshelf.errors import ShelfError, UsageError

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
    "upkeep": ["init", "backup", "check"],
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


def main() -> NoReturn:
    # Windows would use a legacy code page in a pipe, and turn each LF into CRLF.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    # As it ends, Python would otherwise look through all that was imported for garbage, several times.
    atexit.register(gc.freeze)
    sys.exit(run(sys.argv[1:]))


def run(arguments: list[str]) -> int:
    """Run a command, and return its exit status: 1 for a failure, 2 for a mistake in usage or config."""
    commands = application(*arguments[:1])
    try:
        # Given the arguments, typer does not expand globs against the disk, as it otherwise does on Windows.
        status = commands(arguments, prog_name="agentshelf", standalone_mode=False)
        sys.stdout.flush()
    except ShelfError as error:
        say(f"agentshelf: {error.message}")
        return 2 if isinstance(error, UsageError) else 1
    except typer.TyperException as error:
        usage = getattr(error, "ctx", None)
        say(f"agentshelf: {error.format_message()}", f"See `{usage.command_path if usage else 'agentshelf'} --help`.")
        # Clients take 2 from a hook as an order to throw the user's prompt away.
        return 1 if any(argument.partition("=")[0] == "--hook" for argument in arguments) else 2
    except typer.Abort:
        return 1
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        say(f"agentshelf: {error.filename or 'The output'} cannot be used ({disk.explain(error)}).")
        return 1
    return status if isinstance(status, int) else 0
