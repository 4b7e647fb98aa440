"""What the long jobs answer with: import, export and check. Fields may be added in any release."""

from dataclasses import dataclass, field

from agentshelf.errors import ShelfError


@dataclass(slots=True)
class ImportReport:
    """What an import brought in, and what it did not.

    Attributes:
        written: How many files were written.
        unchanged: How many were there already.
        changes: The numbers of the changes that it made.
        skipped: The path of each file that a workspace cannot hold, with the reason.
        clashed: The path of each file that would have replaced another, with the reason.
        notes: Sentences on what else did not come along.
        stopped: The error that ended it early, if one did. What it had brought in by then stays.
        paths: The files that were written, or would be after a dry run. An import from git does not list them.
    """

    written: int = 0
    unchanged: int = 0
    changes: list[int] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)
    clashed: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    stopped: ShelfError | None = None
    paths: list[str] = field(default_factory=list)


@dataclass(slots=True)
class ExportReport:
    """What an export wrote, and what it did not.

    Attributes:
        written: How many files were written to a folder, or commits to a repository.
        unchanged: How many files were there already.
        skipped: The path of each file that was left out, with the reason.
        clashed: The path of each file that would have replaced another, with the reason. Then nothing was written.
    """

    written: int = 0
    unchanged: int = 0
    skipped: list[tuple[str, str]] = field(default_factory=list)
    clashed: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(slots=True)
class CheckReport:
    """What a check of the store found.

    Attributes:
        damage: A sentence on each fault. The store is sound if there is none.
        notes: Sentences on the search index. Its faults are no damage, as it is made again from the files.
        recall: A sentence on whether recall goes by meaning as well as by words, and if not, why.
    """

    files: int = 0
    revisions: int = 0
    damage: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    recall: str = ""
