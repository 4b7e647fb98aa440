"""The context block in the other forms that hooks, subscribers and the commands want."""

from collections.abc import Sequence

from agentshelf.config.settings import LEAST_CONTEXT_BYTES
from agentshelf.context import block, briefing, starter
from agentshelf.context.briefing import CALL as BRIEFING_CALL
from agentshelf.context.briefing import Briefing
from agentshelf.context.budget import budget_of
from agentshelf.remote.workspace import forwarded
from agentshelf.workspace import Workspace

__all__ = [
    "BRIEFING_CALL",
    "Briefing",
    "add_starter_files",
    "brief",
    "context_within",
    "text_within",
    "text_without_command",
]


async def text_within(workspace: Workspace, max_bytes: int | None, topic: str | None) -> str:
    """The block, within another budget than the config's."""
    return (await block.build(workspace._view, max_bytes, topic)).text


@forwarded
async def context_within(workspace: Workspace, max_bytes: int | None = None, topic: str | None = None) -> str:
    """The same for an agent, who may lower the config's budget but not raise it."""
    budget = budget_of(workspace._view)
    return await text_within(workspace, min(max(max_bytes or budget, LEAST_CONTEXT_BYTES), budget), topic)


async def text_without_command(workspace: Workspace) -> str:
    return (await block.without_command(workspace._view)).text


@forwarded
async def brief(
    workspace: Workspace,
    topic: str | None = None,
    told: Sequence[str] | None = None,
    max_bytes: int | None = None,
    project: str | None = None,
) -> Briefing:
    """What a hook says. `told` is None at the start of a conversation, and else the last briefing's."""
    return await briefing.brief(workspace._view, topic, told, max_bytes, project)


async def add_starter_files(workspace: Workspace) -> tuple[list[str], list[str]]:
    """Returns the paths of those that were added, and of those that were there already."""
    return await starter.add_missing(workspace._view)
