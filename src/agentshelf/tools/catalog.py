"""The tools as a model sees them. Each is the workspace's method of the same name."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from agentshelf.config.settings import CHANGING_TOOLS, Mount
from agentshelf.internal import callers
from agentshelf.text.display import clip, series
from agentshelf.tools import arguments
from agentshelf.tools.parsing import Arguments
from agentshelf.workspace import Workspace


@dataclass(frozen=True, slots=True)
class Tool:
    """One tool. Clients have file tools of their own, so its description says whose files these are."""

    name: str
    arguments: type[Arguments]
    description: str
    idempotent: bool = True

    @property
    def read_only(self) -> bool:
        return self.name not in CHANGING_TOOLS


TOOLS = (
    Tool(
        "get_context",
        arguments.GetContext,
        "Call this first in every conversation, before you answer. It returns your memory: what you saved in your"
        " lasting workspace, and what others share with you there.",
    ),
    Tool(
        "read_file",
        arguments.ReadFile,
        "Read a file in your lasting workspace (not the local disk), as line number, tab, text. A read from the top"
        " gives the version that replacing it needs.",
    ),
    Tool(
        "write_file",
        arguments.WriteFile,
        "Save a file in your lasting workspace (not the local disk), to outlast this conversation: create, append,"
        " or replace by version. If others changed it since, you get their diff.",
        idempotent=False,
    ),
    Tool(
        "edit_file",
        arguments.EditFile,
        "Change part of a file in your lasting workspace (not the local disk). old must be in one place, unless all"
        " is set. Needs no version.",
        idempotent=False,
    ),
    Tool(
        "list_files",
        arguments.ListFiles,
        "List files in your lasting workspace (not the local disk), newest first, as path, bytes, time and author."
        " Shared ones are under shared/.",
    ),
    Tool(
        "search_files",
        arguments.SearchFiles,
        "Search files in your lasting workspace (not the local disk), like grep.",
    ),
    Tool(
        "recall",
        arguments.Recall,
        "Find what you half remember in your lasting workspace: the best passages for words or a question.",
    ),
    Tool(
        "delete_file",
        arguments.DeleteFile,
        "Delete a file or folder from your lasting workspace (not the local disk). Its history is kept.",
    ),
    Tool(
        "move_file",
        arguments.MoveFile,
        "Move or rename a file or folder in your lasting workspace (not the local disk). Never overwrites.",
        idempotent=False,
    ),
    Tool(
        "file_history",
        arguments.FileHistory,
        "Who changed what in your lasting workspace, newest first, as change, time, author, action, path and reason.",
    ),
    Tool(
        "undo_change",
        arguments.UndoChange,
        "Take back one change in your lasting workspace, by its number. Later work is kept.",
        idempotent=False,
    ),
    Tool(
        "list_tasks",
        arguments.ListTasks,
        "List the tasks/*.md of your lasting workspace, most pressing first, as path, state, priority, readiness and"
        " title.",
    ),
    Tool(
        "update_task",
        arguments.UpdateTask,
        "Update a task in your lasting workspace. state active claims it, unless it is taken.",
        idempotent=False,
    ),
)
_BY_MEANING = "Goes by meaning too."
_BY_WORDS = "Goes by words, so try synonyms."


def offered(workspace: Workspace) -> dict[str, Tool]:
    """An agent's tools, by the names that it knows them under."""
    names, prefix = callers.tools_of(workspace), callers.agent_of(workspace).tool_prefix
    return {prefix + tool.name: tool for tool in TOOLS if tool.name in names}


def described(workspace: Workspace) -> dict[str, Tool]:
    """The `offered` tools, where `recall` says whether it goes by meaning."""
    tools = offered(workspace)
    way = _BY_MEANING if callers.recalls_by_meaning(workspace) else _BY_WORDS
    for name, tool in tools.items():
        if tool.name == "recall":
            tools[name] = replace(tool, description=f"{tool.description} {way}")
    return tools


def definition(name: str, tool: Tool) -> dict[str, Any]:
    return {"name": name, "description": tool.description, "input_schema": tool.arguments.input_schema()}


def instructions(workspace: Workspace) -> str:
    """What a client may put before the model. Some show only the first line."""
    return instructions_for(
        callers.agent_of(workspace).tool_prefix,
        callers.shared_mounts(workspace),
        can_write="write_file" in callers.tools_of(workspace),
    )


def instructions_for(prefix: str = "", shared: Sequence[Mount] = (), *, can_write: bool = True) -> str:
    rows = [
        f"Call {prefix}get_context first in every conversation: it returns your memory and what is shared with you.",
        "These tools reach your lasting workspace, a tree of files that outlives the conversation. It is not the"
        " local disk, and paths start at its top, as in notes/plan.md.",
    ]
    if can_write:
        rows.append(
            "Save there what you will need next time, as you learn it. Others may be writing too, so edit or append"
            " where you can. Replacing a file needs the version that came with its text."
        )
    mounts = [f"{mount.prefix} ({mount.mode})" for mount in shared]
    if mounts:
        rows.append(f"Shared with you: {clip(series(mounts), 800)}.")
    return "\n".join(rows)
