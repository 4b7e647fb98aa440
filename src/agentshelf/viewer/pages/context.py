"""What an agent will be told, and how the budget for that is spent."""

from itertools import accumulate

from starlette.responses import Response

from agentshelf.access.rights import Access
from agentshelf.context import block as context_block
from agentshelf.text.display import byte_length
from agentshelf.viewer.visit import COLOURS, Visit


async def show(visit: Visit) -> Response:
    view = visit.workspaces.shelf._view(Access.of_agent(visit.agent))
    block = await context_block.build(view, topic=visit.get("topic") or None)
    starts = accumulate((share.used for share in block.shares), initial=0)
    shares = [(share, next(starts), f"c{index % COLOURS}") for index, share in enumerate(block.shares)]
    return visit.page(
        "context", block=block, shares=shares, used=byte_length(block.text), budget=context_block.budget_of(view)
    )
