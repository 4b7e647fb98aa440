"""The tools as a model sees them. Each is the workspace's method of the same name."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

from agentshelf.access.rights import Access
from agentshelf.access.view import View
from agentshelf.context import briefing
from agentshelf.errors import ShelfError
from agentshelf.text.display import clip, series
from agentshelf.tools import answers, arguments
from agentshelf.tools.answers import Answer
from agentshelf.workspace import Workspace

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Tool:
    """Clients have file tools of their own, so each description says whose files these are."""

    name: str
    arguments: type[arguments.Arguments]
    description: str
    read_only: bool = True
    idempotent: bool = True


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
        "Read a file in your lasting workspace (not the local disk). Shows up to 2,000 lines as number, tab, text."
        " A read from the top gives the version that replacing the file needs.",
    ),
    Tool(
        "write_file",
        arguments.WriteFile,
        "Save a file in your lasting workspace (not the local disk), to keep it beyond this conversation. Creates"
        " it, appends to it, or replaces it by version. If someone changed it since, you get their diff and nothing"
        " is lost.",
        read_only=False,
        idempotent=False,
    ),
    Tool(
        "edit_file",
        arguments.EditFile,
        "Change part of a file in your lasting workspace (not the local disk). old must be in exactly one place,"
        " unless all is set. Needs no version, and keeps what others wrote meanwhile.",
        read_only=False,
        idempotent=False,
    ),
    Tool(
        "list_files",
        arguments.ListFiles,
        "List files in your lasting workspace (not the local disk), newest first, as path, bytes, time and author."
        " What is shared with you is under shared/.",
    ),
    Tool(
        "search_files",
        arguments.SearchFiles,
        "Search the text of files in your lasting workspace (not the local disk), like grep. Shows path:line:text.",
    ),
    Tool(
        "recall",
        arguments.Recall,
        "Find what you half remember in your lasting workspace: the passages that best match some words or a"
        " question, best first. Needs no exact wording.",
    ),
    Tool(
        "delete_file",
        arguments.DeleteFile,
        "Delete one file from your lasting workspace (not the local disk). Its history is kept.",
        read_only=False,
    ),
    Tool(
        "move_file",
        arguments.MoveFile,
        "Move or rename a file or folder in your lasting workspace (not the local disk). Never overwrites.",
        read_only=False,
        idempotent=False,
    ),
    Tool(
        "file_history",
        arguments.FileHistory,
        "See who changed what in your lasting workspace, newest first, as change, time, author, action, path and"
        " reason.",
    ),
    Tool(
        "undo_change",
        arguments.UndoChange,
        "Take back one change in your lasting workspace, by its number. What was done to those files since is kept.",
        read_only=False,
        idempotent=False,
    ),
    Tool(
        "list_tasks",
        arguments.ListTasks,
        "List the tasks/*.md of your lasting workspace, most pressing first, as path, state, priority, readiness and"
        " title. To claim one, edit its state: line.",
    ),
)


def offered(access: Access) -> dict[str, Tool]:
    """An agent's tools, by the names that it knows them under."""
    names = access.tools
    return {access.tool(tool.name): tool for tool in TOOLS if tool.name in names}


async def call(view: View, name: str, given: Mapping[str, object]) -> Answer:
    """Run a tool. Whatever goes wrong, there is an answer."""
    tools = offered(view.access)
    try:
        if name == briefing.CALL:
            return await _brief(view, **arguments.HookBriefing.read(given))
        if name not in tools:
            known = series(list(tools), last="or", most=len(TOOLS))
            raise ShelfError("bad_argument", f"You have no tool called {clip(name)}. Use {known}.")
        method = getattr(Workspace(view), tools[name].name)
        return answers.success(await method(**tools[name].arguments.read(given)))
    except ShelfError as error:
        return answers.failure(error)
    except Exception:
        logger.exception("%s failed", name)
        message = "The server met a fault of its own, which is in its log. Check the file before you try again."
        return answers.failure(ShelfError("storage", message))


async def _brief(view: View, start: bool, topic: str = "", told: str = "", cap: int | None = None) -> Answer:
    return answers.briefed(await briefing.brief(view, topic, None if start else told.split(), cap))


def instructions(access: Access) -> str:
    """What a client may put before the model. Some show only the first line."""
    rows = [
        f"Call {access.tool('get_context')} first in every conversation: it returns your memory and what is shared"
        " with you.",
        "These tools reach your lasting workspace, a tree of files that outlives the conversation. It is not the"
        " local disk, and paths start at its top, as in notes/plan.md.",
    ]
    if "write_file" in access.tools:
        rows.append(
            "Save there what you will need next time, as you learn it. Others may be writing too, so edit or append"
            " where you can. Replacing a file needs the version that came with its text."
        )
    if mounts := [f"{mount.prefix} ({mount.mode})" for mount in access.visible_mounts() if mount.name]:
        rows.append(f"Shared with you: {clip(series(mounts), 800)}.")
    return "\n".join(rows)
