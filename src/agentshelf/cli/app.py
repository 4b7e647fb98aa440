"""The Typer application, the `command` decorator, and the options that every command takes."""

import asyncio
import inspect
from collections.abc import Callable, Coroutine
from typing import Annotated, Any, TypeVar

import typer

from agentshelf.cli.setup import Setup, only_on_the_server
from agentshelf.config import projects
from agentshelf.config.server_url import TOKEN_VARIABLE, URL_VARIABLE
from agentshelf.errors import UsageError

CommandFunction = TypeVar("CommandFunction", bound=Callable[..., Coroutine[Any, Any, None]])

AsJson = Annotated[bool, typer.Option("--json", help="Print an array of objects.")]
FilePath = Annotated[str, typer.Argument(metavar="PATH", help="From the top of the workspace.")]
GlobOrFolder = Annotated[str | None, typer.Argument(metavar="[GLOB]", help="A glob, or a folder.")]
NoteTag = Annotated[str | None, typer.Option("--tag", metavar="TAG", help="Only notes with this tag.")]
Reason = Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for the history.")]

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)

_COMMON_OPTIONS = {
    "config": ("FILE", "The config. By default config.yaml in your config folder, if it is there."),
    "store": ("STORE", "A SQLite file, a PostgreSQL URL or `memory`. By default shelf.db in your data folder."),
    "agent": ("NAME", "Whose workspace to use. By default `default`."),
}
_PROJECT_HELP = "The project to work in, or `none`. By default that of the git repository you are in."
_URL_HELP = f"Work on this server, as the agent of the token in {TOKEN_VARIABLE}."
_FOLDER_OPTIONS = {
    "folders": ("--folder", "Mount a real folder at shared/<its name>/. May be repeated."),
    "read_folders": ("--read-folder", "The same, read-only."),
}


def command(
    name: str, group: typer.Typer = app, *, remote: bool = False, only_reads: bool = False
) -> Callable[[CommandFunction], CommandFunction]:
    """Register a coroutine whose first parameter is a `Setup`, made from the options that every command takes.

    Args:
        remote: Whether it can work on a server. Any other refuses `--url`, unless it has that option of its own.
        only_reads: Whether it changes nothing, and so makes no store. `--dry-run` has the same effect.
    """

    def register(function: CommandFunction) -> CommandFunction:
        parameters = list(inspect.signature(function).parameters.values())[1:]
        has_own_url = any(parameter.name == "url" for parameter in parameters)

        def run(typer_context: typer.Context, **arguments: Any) -> None:
            url = None
            if not has_own_url:
                url = _server_meant(typer_context, arguments.pop("url"), remote)
            if url and not _is_flag(typer_context, "agent"):
                arguments["agent"] = None
            setup = Setup(
                named_config=arguments.pop("config"),
                named_store=arguments.pop("store"),
                named_agent=arguments.pop("agent") or None,
                folders=tuple(arguments.pop("folders") or ()),
                read_folders=tuple(arguments.pop("read_folders") or ()),
                named_project=arguments.pop("project_name"),
                url=url,
                only_reads=only_reads or arguments.get("dry_run", False),
            )
            asyncio.run(function(setup, **arguments))

        # Typer reads the options from a signature. So `run` gets the function's, less `setup`, plus the common ones.
        parameters.append(_keyword("typer_context", typer.Context))
        if not has_own_url:
            details = typer.Option("--url", metavar="URL", help=_URL_HELP, envvar=URL_VARIABLE, hidden=not remote)
            parameters.append(_keyword("url", Annotated[str | None, details]))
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


def _server_meant(context: typer.Context, url: str | None, remote: bool) -> str | None:
    """The server to work on, if any. A flag that names this machine's store or config beats the variable."""
    if not url:
        return None
    names_local_files = any(_is_flag(context, option) for option in ("store", "config", *_FOLDER_OPTIONS))
    if not _is_flag(context, "url"):
        return None if names_local_files else url
    if not remote:
        raise only_on_the_server(f"`{context.command_path}`")
    if names_local_files:
        raise UsageError("With --url, the server has the files. Leave out --store, --config and any folder.")
    return url


def _is_flag(context: typer.Context, option: str) -> bool:
    source = context.get_parameter_source(option)
    return source is not None and source.name == "COMMANDLINE"


def _keyword(name: str, annotation: object) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
