"""The context block, with an account of how its budget was spent."""

from agentshelf.context import block
from agentshelf.context.block import Block
from agentshelf.workspace import Workspace


async def block_and_budget(workspace: Workspace, topic: str | None) -> tuple[Block, int]:
    """The block that `get_context` gives, with the share of each section, and the bytes that it may take in all."""
    return await block.build(workspace._view, topic=topic), block.budget_of(workspace._view)
