"""The server's end of the JSON API: the function behind each call, and who may call it."""

from typing import Any

from agentshelf.errors import ShelfError
from agentshelf.internal import adapting, context, copying, files, history, imports, tasks
from agentshelf.remote import wire
from agentshelf.remote.calls import NEEDED_TOOLS
from agentshelf.remote.workspace import METHODS, about
from agentshelf.workspace import Workspace

_FORWARDED: list[wire.Function] = [
    about,
    context.brief,
    context.context_within,
    files.all_entries,
    files.all_passages,
    files.matches_page,
    files.begin_editing,
    history.log_page,
    history.blame,
    history.undo,
    tasks.all_tasks,
    tasks.add_task,
    tasks.change_task,
    tasks.set_task_state,
    copying.import_batch,
    imports.import_memory,
    imports.personal_file,
    copying.export_page,
    adapting.is_folder,
    adapting.file_at,
    adapting.children,
    adapting.files_under,
    adapting.delete_all,
]

FUNCTIONS: dict[str, wire.Function] = {function.__name__: function for function in (*METHODS, *_FORWARDED)}


def read_call(workspace: Workspace, name: str, body: bytes) -> dict[str, Any]:
    """The arguments of a call, if the agent's `tools` allow it. Its policy is applied as the call runs."""
    agent = workspace._view.access.agent
    for tool in NEEDED_TOOLS[name]:
        if tool not in agent.tools:
            message = f"That needs the tool {tool}, which the server's config does not give to {agent.name}."
            raise ShelfError("denied", message)
    return wire.read_arguments(FUNCTIONS[name], body)
