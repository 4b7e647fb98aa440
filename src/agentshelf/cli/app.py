"""The Typer application, the `command` decorator, and the options that every command takes."""

import asyncio
import inspect
from collections.abc import Callable, Coroutine
from typing import Annotated, Any, TypeVar

import typer

from agentshelf.cli.setup import Setup
from agentshelf.config import projects

CommandFunction = TypeVar("CommandFunction", bound=Callable[..., Coroutine[Any, Any, None]])

AsJson = Annotated[bool, typer.Option("--json", help="Print an array of objects.")]
FilePath = Annotated[str, typer.Argument(metavar="PATH", help="From the top of the workspace.")]
Reason = Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for the history.")]

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)

_COMMON_OPTIONS = {
    "config": ("FILE", "The config. By default config.yaml in your config folder, if it is there."),
    "store": ("STORE", "A SQLite file, a PostgreSQL URL or `memory`. By default shelf.db in your data folder."),
    "agent": ("NAME", "Whose workspace to use. By default `default`."),
}
_PROJECT_HELP = "The project to work in, or `none`. By default that of the git repository you are in."
_FOLDER_OPTIONS = {
    "folders": ("--folder", "Mount a real folder at shared/<its name>/. May be repeated."),
    "read_folders": ("--read-folder", "The same, read-only."),
}


def command(name: str, group: typer.Typer = app) -> Callable[[CommandFunction], CommandFunction]:
    """Register a coroutine whose first parameter is a `Setup`, made from the options that every command takes."""

    def register(function: CommandFunction) -> CommandFunction:
        def run(**arguments: Any) -> None:
            setup = Setup(
                named_config=arguments.pop("config"),
                named_store=arguments.pop("store"),
                named_agent=arguments.pop("agent") or None,
                folders=tuple(arguments.pop("folders") or ()),
                read_folders=tuple(arguments.pop("read_folders") or ()),
                named_project=arguments.pop("project_name"),
            )
            asyncio.run(function(setup, **arguments))

        # Typer reads the options from a signature. So `run` gets the function's, less `setup`, plus the common ones.
        parameters = list(inspect.signature(function).parameters.values())[1:]
        for option, (metavar, text) in _COMMON_OPTIONS.items():
            details = typer.Option(f"--{option}", metavar=metavar, help=text, envvar=f"AGENTSHELF_{option.upper()}")
            parameters.append(_keyword(option, Annotated[str | None, details]))
        for option, (flag, text) in _FOLDER_OPTIONS.items():
            details = typer.Option(flag, metavar="DIR", help=text)
            parameters.append(_keyword(option, Annotated[list[str] | None, details]))
        details = typer.Option("--project-name", metavar="NAME", help=_PROJECT_HELP, envvar=projects.VARIABLE)
        parameters.append(_keyword("project_name", Annotated[str | None, details]))
        run.__dict__["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        group.command(name, help=inspect.getdoc(function))(run)
        return function

    return register


def _keyword(name: str, annotation: object) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
