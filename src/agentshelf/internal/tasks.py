"""Listing, adding and changing tasks, for a person."""

from collections.abc import Sequence

from agentshelf.access.view import PassedOver
from agentshelf.context import task_changes, task_updates, tasks
from agentshelf.records import Task, UpdateTaskResult, WriteResult
from agentshelf.remote.workspace import forwarded
from agentshelf.workspace import Workspace


@forwarded
async def all_tasks(
    workspace: Workspace, state: str | None = None, tag: str | None = None, assignee: str | None = None
) -> tuple[list[Task], list[str]]:
    """All that `list_tasks` would give page by page, and every note on it."""
    passed_over = PassedOver()
    board = await tasks.board(workspace._view, state, tag, passed_over, assignee=assignee)
    return [board.record(*row) for row in board.rows], board.notes + passed_over.notes()


@forwarded
async def add_task(
    workspace: Workspace,
    title: str,
    *,
    task_id: str | None = None,
    mount: str | None = None,
    state: str = "todo",
    priority: str | None = None,
    tags: Sequence[str] = (),
    requires: Sequence[str] = (),
    reason: str | None = None,
) -> WriteResult:
    """Add a task to the own tree, or to the shared `mount`. Its id is by default made from its title."""
    new = task_changes.NewTask(title, state, priority, tags, requires)
    return await task_changes.add(workspace._view, new, task_id, mount, reason)


@forwarded
async def change_task(
    workspace: Workspace,
    task_id: str,
    *,
    state: str | None = None,
    assignee: str | None = None,
    note: str | None = None,
    mount: str | None = None,
    reason: str | None = None,
) -> UpdateTaskResult:
    """What `update_task` does, for a task that may be named by its id and `mount`."""
    wanted = task_updates.Update(state, assignee, note)
    return await task_updates.update_task(workspace._view, task_id, wanted, mount=mount, reason=reason)


@forwarded
async def set_task_state(
    workspace: Workspace, task_id: str, state: str, *, mount: str | None = None, reason: str | None = None
) -> task_changes.StateSet:
    """Change the state of the task with this id or path."""
    return await task_changes.set_state(workspace._view, task_id, mount, state, reason)
