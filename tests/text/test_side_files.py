"""Side files and conflict copies are told from people's own files by name."""

from agentshelf.text.side_files import is_conflict_copy, is_side_file

SIDE_FILES = [
    "._plan.md",
    "tasks/._plan.md",
    "a/.DS_Store",
    "__MACOSX/tasks/plan.md",
    "Thumbs.db",
    "tasks/~$plan.md",
    "tasks/.#plan.md",
    "tasks/.plan.md.icloud",
    "plan.md:Zone.Identifier",
    ".stversions/plan~20260301-101500.md",
    ".sync/Archive/plan.md",
]
CONFLICT_COPIES = [
    "tasks/plan.sync-conflict-20260301-101500-ABCDEFG.md",
    "plan (Ann's conflicted copy 2026-03-01).md",
    "plan (conflicted copy 2026-03-01 101500).md",
    "plan (Conflicted copy phone 202603011015).md",
    "plan (In Konflikt stehende Kopie von Ann 2026-03-01).md",
    "plan (Case Conflict).md",
    "plan_conflict-20260301-101500.md",
    "plan (SFConflict ann 2026-03-01-10-15-00).md",
    "plan_Ann-PC_Mar-01-1015-2026_CaseConflict_1.md",
    "plan [conflicted].md",
]
OWN_FILES = [
    "plan.md",
    "_plan.md",
    ".plan.md",
    "a._b.md",
    "thumbs.db.md",
    "plan 2.md",
    "conflict.md",
    "fix-sync-conflict.md",
    "merge-conflict-2026.md",
    "delete the conflicted copy.md",
    "meeting (conflict of interest).md",
]


def test_each_name_is_of_one_kind():
    names = SIDE_FILES + CONFLICT_COPIES + OWN_FILES
    assert list(filter(is_side_file, names)) == SIDE_FILES
    assert list(filter(is_conflict_copy, names)) == CONFLICT_COPIES
