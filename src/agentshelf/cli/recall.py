"""The command that prints the passages which best match a query."""

from typing import Annotated

import typer

from agentshelf.cli.app import AsJson, GlobOrFolder, NoteTag, command
from agentshelf.cli.output import progress, say, show, show_json
from agentshelf.cli.setup import Setup
from agentshelf.internal import files
from agentshelf.paging.rows import passage_rows


@command("recall", remote=True, only_reads=True)
async def recall_passages(
    setup: Setup,
    query: Annotated[str, typer.Argument(metavar="QUERY", help="Some words, or a question.")],
    glob: GlobOrFolder = None,
    limit: Annotated[int, typer.Option(metavar="N", min=1, max=50, help="The most passages to print.")] = 8,
    since: Annotated[
        str | None,
        typer.Option(metavar="MOMENT", help="Only files changed after a change, a date, or an age such as 2h."),
    ] = None,
    tag: NoteTag = None,
    as_json: AsJson = False,
) -> None:
    """Print the passages that best match some words."""

    async with setup.workspace() as workspace:
        with progress("Looking"):
            passages, notes = await files.all_passages(workspace, query, glob, limit, since, tag)
    if as_json:
        show_json(passages)
    else:
        for passage in passages:
            show(passage_rows(passage))
    say(*notes)
