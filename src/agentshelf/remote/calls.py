"""The calls of the JSON API, each with the tools that an agent needs in order to make it."""

from agentshelf.config.settings import CHANGING_TOOLS

NEEDED_TOOLS: dict[str, tuple[str, ...]] = {
    # The methods of `Workspace`.
    "read_file": ("read_file",),
    "read_text": ("read_file",),
    "read_bytes": ("read_file",),
    "write_file": ("write_file",),
    "write_bytes": ("write_file",),
    "edit_file": ("edit_file",),
    "list_files": ("list_files",),
    "search_files": ("search_files",),
    "recall": ("recall",),
    "delete_file": ("delete_file",),
    "move_file": ("move_file",),
    "file_history": ("file_history",),
    "undo_change": ("undo_change",),
    "list_tasks": ("list_tasks",),
    "update_task": ("update_task",),
    "get_context": (),
    # The functions of `internal` that the commands and hooks use.
    "about": (),
    "brief": (),
    "context_within": (),
    "all_entries": ("list_files",),
    "all_passages": ("recall",),
    "matches_page": ("search_files",),
    "begin_editing": ("read_file", "write_file"),
    "log_page": ("file_history",),
    "blame": ("file_history", "read_file"),
    "undo": ("undo_change",),
    "all_tasks": ("list_tasks",),
    "add_task": ("write_file",),
    "change_task": ("update_task",),
    # Unlike `update_task`, it does not ask who holds the task. So it is as much as an edit.
    "set_task_state": ("update_task", "edit_file"),
    "import_batch": ("write_file",),
    # It adds to a file only the lines that neither the file nor its earlier imports have.
    "import_memory": ("write_file", "read_file", "file_history"),
    "personal_file": (),
    "export_page": ("list_files", "read_file"),
    # Those that the adapters use.
    "is_folder": ("list_files",),
    "file_at": ("read_file",),
    "children": ("list_files",),
    "files_under": ("list_files",),
    "delete_all": ("delete_file",),
}

PAGE_BYTES = 4 * 2**20
"""A page for a command ends once it holds this much."""


def may_change_files(call: str) -> bool:
    return call != "begin_editing" and not CHANGING_TOOLS.isdisjoint(NEEDED_TOOLS[call])
