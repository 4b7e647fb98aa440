"""What the files hold: tasks, each a heading of its own above lines that all the other tasks have too.

A merge that goes by lines can take one task's `status: todo` for another's. The checker goes by headings, so it cannot.
"""

import re

FIELDS = {"status": ("todo", "done", "blocked"), "size": ("small", "large")}
_TASK = re.compile(r"## (.+)\nstatus: (\w+)\nsize: (\w+)\n\n")


def parse(text):
    """The fields of each whole task by its title, in order. No file has no tasks."""
    return {title: dict(zip(FIELDS, values, strict=True)) for title, *values in _TASK.findall(text or "")}


def text_of(tasks):
    return "".join(f"## {title}\nstatus: {task['status']}\nsize: {task['size']}\n\n" for title, task in tasks.items())


def changed_fields(old, new):
    """The title and field of each value that differs between two texts."""
    old, new = parse(old), parse(new)
    shared = old.keys() & new.keys()
    return {(title, field) for title in shared for field in FIELDS if old[title][field] != new[title][field]}


def is_carried_over(old, new, before, after, set_since=(), deleted_since=()):
    """Whether the text `after` is `before` with just the changes that lead from `old` to `new`.

    `set_since` are fields that later changes set. If one has its `old` value again, that is later work, and may stay.
    `deleted_since` are tasks that later changes deleted. That is later work too, so they need not come back.
    """
    if text_of(parse(after)) != (after or ""):
        # A task is torn or doubled, or a line belongs to none.
        return False
    old, new, before, after = map(parse, (old, new, before, after))
    for title in set(deleted_since) - old.keys() - before.keys() - after.keys():
        new.pop(title, None)
    for title, field in set_since:
        is_in_all = all(title in text for text in (old, new, before, after))
        if is_in_all and old[title][field] == before[title][field] == after[title][field]:
            new[title][field] = old[title][field]
        if title in old and title in new and title not in before:
            # Its task has gone since, and so has the value that it was set to.
            new[title][field] = old[title][field]
    try:
        wanted = {title: _merged(old.get(title), new.get(title), before.get(title)) for title in new | before}
    except _ClashError:
        return False
    wanted = {title: task for title, task in wanted.items() if task}
    return after == wanted and _in_same_order(after, before) and _in_same_order(after, new)


class _ClashError(Exception):
    """Both sides changed one thing in different ways, so the call had to be refused."""


def _merged(old, new, now):
    """A task, or one of its values, with both sides' changes. None stands for a task that is not there."""
    if new in (old, now):
        return now
    if now == old:
        return new
    if all(isinstance(task, dict) for task in (old, new, now)):
        return {field: _merged(old[field], new[field], now[field]) for field in FIELDS}
    raise _ClashError


def _in_same_order(one, other):
    return [title for title in one if title in other] == [title for title in other if title in one]
