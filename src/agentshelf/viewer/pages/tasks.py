"""A workspace's tasks by state, with what is in the way of each."""

from collections import Counter
from itertools import groupby

from starlette.responses import Response

from agentshelf.access.view import PassedOver
from agentshelf.context import tasks
from agentshelf.context.task_file import CLOSED, STATES
from agentshelf.viewer.visit import Visit

PAGE_TASKS = 60
_NOTES = 5
_ORDER = tuple(dict.fromkeys(("active", "ready_for_review", "todo", "new", "waiting", "paused", *STATES)))


async def show(visit: Visit) -> Response:
    view, state, start = visit.view, visit.get("state"), visit.number("start")
    passed_over = PassedOver()
    board = await tasks.board(view, "all", None, passed_over)
    counts = Counter(task.state for task, _ in board.rows)
    order = {name: index for index, name in enumerate(dict.fromkeys((*_ORDER, *sorted(counts))))}
    rows = [row for row in board.rows if (row[0].state == state if state else row[0].state not in CLOSED)]
    rows.sort(key=lambda row: order[row[0].state])
    page = rows[start : start + PAGE_TASKS]
    return visit.page(
        "tasks",
        board=board,
        groups=[(name, list(group)) for name, group in groupby(page, lambda row: row[0].state)],
        counts={name: counts[name] for name in order if counts[name]},
        open_count=sum(count for name, count in counts.items() if name not in CLOSED),
        closed=CLOSED,
        notes=board.notes[:_NOTES] + passed_over.notes(),
        earlier=start and visit.again(start=max(0, start - PAGE_TASKS)),
        later=start + PAGE_TASKS < len(rows) and visit.again(start=start + PAGE_TASKS),
    )
