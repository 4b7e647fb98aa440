"""Sentences that several operations tell their caller."""

from agentshelf.access.view import View

UNCHANGED = "The file already held this text, so no change was recorded."


def way_back(view: View, change: int) -> str:
    if "undo_change" in view.access.tools:
        return f"To take this back, call {view.access.tool('undo_change')} with change {change}."
    return f"The command `agentshelf undo {change}` takes this back."
