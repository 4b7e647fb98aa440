"""The arguments of each tool, with the descriptions that a model is shown."""

from typing import Annotated, ClassVar

from pydantic import Field

from agentshelf.tools.parsing import Arguments, Number, Objects, TextOrNumber, Texts, optional

Path = Annotated[str, Field(description="Such as notes/plan.md")]
_REASON = "Why, for the history"
_TAG = "Only notes with this tag"
_OFFSET = "The last next_offset"
_GLOB = "Only this glob or folder"
_ASSIGNEE = "A name, me or nobody"
_SINCE = "After a change's number, a date, or an age such as 2h"


class ReadFile(Arguments):
    may_be_empty: ClassVar = frozenset({"path"})

    path: str = optional("Such as notes/plan.md")
    paths: Texts = optional("In place of path: up to 20 files at once")
    section: str = optional("Only this Markdown heading's section, with a version of its own")
    offset: Number = optional("First line, from 1. Negative counts from the end")
    limit: Number = optional("Most lines")
    column: Number = optional("next_column, for a cut line")
    change: Number = optional("As it was just after this change")


class WriteFile(Arguments):
    path: Path
    content: str
    section: str = optional("Replace only this heading and its text, by the section's version, or append there")
    version: str = optional("Needed to replace: the one that came with the text")
    append: bool = optional("Add to the end, or create")
    merge: bool = optional("If version is stale, merge in the others' changes")
    reason: str = optional(_REASON)


class OneEdit(Arguments):
    other_names: ClassVar = {
        "file_path": "path",
        "old_string": "old",
        "new_string": "new",
        "replace_all": "all",
        "oldText": "old",
        "newText": "new",
    }

    old: str
    new: str
    all: bool = optional("")
    path: str = optional("Default: the call's path")


class EditFile(Arguments):
    other_names: ClassVar = OneEdit.other_names
    may_be_empty: ClassVar = frozenset({"path", "old", "new"})
    item_arguments: ClassVar = {"edits": OneEdit}

    path: str = optional("Such as notes/plan.md")
    old: str = optional("Exact text, without line numbers")
    new: str = optional("")
    all: bool = optional("Replace every place")
    edits: Objects = optional("In place of old and new: up to 100 edits, made in order as one change or not at all")
    reason: str = optional(_REASON)


class ListFiles(Arguments):
    other_names: ClassVar = {"glob": "pattern"}

    pattern: str = optional("A glob, or a folder for one level (. is the top). Default **")
    offset: Number = optional(_OFFSET)
    tag: TextOrNumber = optional(_TAG)


class SearchFiles(Arguments):
    pattern: Annotated[str, Field(description="RE2 regular expression, per line")]
    glob: str = optional(_GLOB)
    context: Number = optional("Lines before and after, up to 5")
    literal: bool = optional("pattern is plain text")
    ignore_case: bool = optional("")
    offset: Number = optional(_OFFSET)


class Recall(Arguments):
    query: str
    glob: str = optional(_GLOB)
    limit: Number = optional("Up to 50. Default 8")
    since: TextOrNumber = optional(_SINCE)
    tag: TextOrNumber = optional(_TAG)


class DeleteFile(Arguments):
    path: Path
    version: str = optional("Only if still at this version")
    recursive: bool = optional("Delete a folder with all in it")
    reason: str = optional(_REASON)


class MoveFile(Arguments):
    path: Annotated[str, Field(description="A file or a folder")]
    to: Annotated[str, Field(description="The full new path, which must be free")]
    links: bool = optional("Also mend links to it and in it")
    reason: str = optional(_REASON)


class FileHistory(Arguments):
    path: str = optional("A file (also deleted), folder or glob")
    change: Number = optional("Show this change's diff")
    offset: Number = optional(_OFFSET)
    line: Number = optional("Who wrote this line of the file")
    by: str = optional("Only this author")
    since: TextOrNumber = optional(_SINCE)
    wait: Number = optional("With since: seconds to wait for one, up to 50")


class UndoChange(Arguments):
    change: Number
    reason: str = optional(_REASON)


class ListTasks(Arguments):
    state: str = optional("Such as active, done, ready, blocked or all. Default: open")
    tag: str = optional("")
    assignee: str = optional(_ASSIGNEE)
    offset: Number = optional(_OFFSET)
    project: str = optional("")


class UpdateTask(Arguments):
    other_names: ClassVar = {"file_path": "path", "id": "path", "status": "state", "assigned_to": "assignee"}

    path: str
    state: str = optional("Such as todo, active or done")
    assignee: str = optional(_ASSIGNEE)
    note: str = optional("Appended, with the date")


class GetContext(Arguments):
    topic: str = optional("Your task, to bring up lessons and notes")
    project: str = optional("The repository's name, if not shown already")


class HookBriefing(Arguments):
    """A hook's request for a briefing. `told` is the marks of the last briefing, with spaces between."""

    start: bool
    topic: str = optional("")
    told: str = optional("")
    cap: Number = optional("")
    project: str = optional("")
