"""What an agent will be told, and how the budget for that is spent."""

from itertools import accumulate

from starlette.responses import Response

from agentshelf import context
from agentshelf.text.display import byte_length
from agentshelf.view import View
from agentshelf.view.access import Access
from agentshelf.viewer.visit import COLOURS, Visit


async def show(visit: Visit) -> Response:
    view = View.of(visit.workspaces.store, Access.of_agent(visit.agent))
    block = await context.build(view, topic=visit.get("topic") or None)
    starts = accumulate((share.used for share in block.shares), initial=0)
    shares = [(share, next(starts), f"c{index % COLOURS}") for index, share in enumerate(block.shares)]
    return visit.page(
        "context", block=block, shares=shares, used=byte_length(block.text), budget=context.budget_of(view)
    )
