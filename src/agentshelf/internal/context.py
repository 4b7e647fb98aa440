"""The context block in the other forms that hooks, subscribers and the commands want."""

from collections.abc import Sequence

from agentshelf.context import block, briefing, starter
from agentshelf.context.briefing import CALL as BRIEFING_CALL
from agentshelf.context.briefing import LESSON as LESSON_MARK
from agentshelf.context.briefing import Briefing
from agentshelf.context.lessons import TOPIC_CHARACTERS
from agentshelf.context.parts import for_escaping
from agentshelf.workspace import Workspace

__all__ = [
    "BRIEFING_CALL",
    "LESSON_MARK",
    "TOPIC_CHARACTERS",
    "Briefing",
    "add_starter_files",
    "brief",
    "for_escaping",
    "text_within",
    "text_without_command",
]


async def text_within(workspace: Workspace, max_bytes: int | None, topic: str | None) -> str:
    """The block, within another budget than the config's."""
    return (await block.build(workspace._view, max_bytes, topic)).text


async def text_without_command(workspace: Workspace) -> str:
    return (await block.without_command(workspace._view)).text


async def brief(
    workspace: Workspace,
    topic: str | None,
    told: Sequence[str] | None,
    max_bytes: int | None,
    project: str | None = None,
) -> Briefing:
    """What a hook says. `told` is None at the start of a conversation, and else the last briefing's."""
    return await briefing.brief(workspace._view, topic, told, max_bytes, project)


async def add_starter_files(workspace: Workspace) -> tuple[list[str], list[str]]:
    """Returns the paths of those that were added, and of those that were there already."""
    return await starter.add_missing(workspace._view)
