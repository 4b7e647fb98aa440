"""Records as rows of text. The tools and the commands show the same ones."""

from agentshelf.records import Entry, FoundLine, HistoryEntry, Passage, Task
from agentshelf.text.display import clip, moment, one_line

_REASON_BYTES = 300


def entry_row(entry: Entry) -> str:
    if entry.time is None:
        return entry.path
    return f"{entry.path}\t{entry.bytes}\t{moment(entry.time)}\t{one_line(entry.author or '')}"


def found_row(line: FoundLine) -> str:
    mark = ":" if line.matched else "-"
    return f"{line.path}{mark}{line.line}{mark}{line.text}"


def history_row(entry: HistoryEntry) -> str:
    who = one_line(entry.author)
    return f"{entry.change}\t{moment(entry.time)}\t{who}\t{entry.action}\t{entry.path}\t{reason_column(entry.reason)}"


def reason_column(reason: str | None) -> str:
    return clip(one_line(reason or ""), _REASON_BYTES)


def passage_rows(passage: Passage) -> str:
    heading = f"{passage.path}:{passage.first}-{passage.last}\t{passage.score:.2f}\t{moment(passage.time)}"
    return "\n  ".join([heading, *passage.text.split("\n")])


def task_row(task: Task) -> str:
    return f"{task.path}\t{task.state}\t{task.priority or '-'}\t{task.readiness}\t{task.title}"
