"""A workspace's tasks, with what is in the way of each, and changing a task's state or assignee."""

from starlette.responses import Response

from agentshelf.internal.board import STATES, board_page, update_from_form
from agentshelf.internal.projects import project_names
from agentshelf.viewer.visit import Visit

PAGE_TASKS = 60
_LIST_FIELDS = ("state", "tag", "assignee", "start")


async def show(visit: Visit) -> Response:
    board = await board_page(
        visit.as_owner,
        visit.number("start"),
        PAGE_TASKS,
        state=visit.get("state"),
        tag=visit.get("tag").strip() or None,
        assignee=visit.get("assignee").strip() or None,
    )
    return visit.page(
        "tasks",
        200,
        board=board,
        states=STATES,
        list_fields=visit.filled(*_LIST_FIELDS),
        projects=await project_names(visit.as_owner),
        **visit.page_links(PAGE_TASKS, has_more=board.has_more),
    )


async def update(visit: Visit) -> Response:
    seen = visit.get("old_state"), visit.get("old_assignee")
    wanted = visit.get("new_state"), visit.get("new_assignee").strip()
    change = await update_from_form(visit.as_owner, visit.get("path"), seen=seen, wanted=wanted)
    return visit.redirect("/tasks", done=change or "same", **visit.filled(*_LIST_FIELDS))
