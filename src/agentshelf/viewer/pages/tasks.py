"""A workspace's tasks by state, with what is in the way of each."""

from itertools import groupby

from starlette.responses import Response

from agentshelf.internal.board import board_page
from agentshelf.viewer.visit import Visit

PAGE_TASKS = 60


async def show(visit: Visit) -> Response:
    board = await board_page(visit.as_owner, visit.get("state") or None, visit.number("start"), PAGE_TASKS)
    groups = [(state, list(rows)) for state, rows in groupby(board.rows, lambda row: row.task.state)]
    return visit.page("tasks", 200, board=board, groups=groups, **visit.page_links(PAGE_TASKS, has_more=board.has_more))
