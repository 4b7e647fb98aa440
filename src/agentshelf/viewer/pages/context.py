"""What an agent will be told, and how the budget for that is spent."""

from starlette.responses import Response

from agentshelf.internal.budget import block_and_budget
from agentshelf.text.display import byte_length
from agentshelf.viewer.visit import COLOURS, Visit


async def show(visit: Visit) -> Response:
    block, budget = await block_and_budget(visit.as_agent, visit.get("topic") or None)
    # Each share, with where it starts in the bar that shows the budget, and its colour.
    shares, start = [], 0
    for index, share in enumerate(block.shares):
        shares.append((share, start, f"c{index % COLOURS}"))
        start += share.used
    return visit.page("context", block=block, shares=shares, used=byte_length(block.text), budget=budget)
