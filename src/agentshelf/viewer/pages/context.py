"""What an agent will be told through each client, and how the budget for that is spent."""

from starlette.responses import Response

from agentshelf.errors import ShelfError
from agentshelf.internal import budget
from agentshelf.internal.clients import KnownClient
from agentshelf.internal.projects import project_names
from agentshelf.text.display import byte_length, clip, one_line
from agentshelf.viewer.visit import COLOURS, Visit

ANY_CLIENT = "any"


async def show(visit: Visit) -> Response:
    client, topic = _chosen_client(visit), visit.get("topic") or None
    entry = client.entry_of(visit.agent_name) if client else None
    workspace = budget.as_started_by(visit.as_agent, entry) if entry else visit.as_agent
    # Of a client that is not connected, the hook is shown, as only that differs from what any client gets.
    hook = client.hook if client and (entry is None or entry.has_hooks) else None
    if hook:
        told = await budget.told_by_hook(workspace, hook, topic)
    else:
        told = await budget.told_by_tool(workspace, topic)
    # Each share, with where it starts in the bar that shows the budget, and its colour.
    shares, start = [], 0
    for index, share in enumerate(told.block.shares):
        shares.append((share, start, f"c{index % COLOURS}"))
        start += share.used
    return visit.page(
        "context",
        told=told,
        shares=shares,
        used=byte_length(told.block.text),
        client=client,
        entry=entry,
        hook=hook,
        any_client=ANY_CLIENT,
        projects=await project_names(visit.as_owner),
    )


def _chosen_client(visit: Visit) -> KnownClient | None:
    """Until one is chosen, it is the first that is connected as this agent. None stands for any client."""
    clients, name = visit.agents.clients, visit.get("client")
    if not name:
        return next((client for client in clients if client.entry_of(visit.agent_name)), None)
    chosen = next((client for client in clients if client.name == name), None)
    if chosen is None and name != ANY_CLIENT:
        raise ShelfError("not_found", f"There is no client called {clip(one_line(name))}.")
    return chosen
