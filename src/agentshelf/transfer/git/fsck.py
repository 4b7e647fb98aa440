"""Finding the files that `git fsck` would reject, so that an export can leave them out.

Git checks the content of `.gitmodules` and `.gitattributes`. A host refuses a whole push if any commit has a bad one.
"""

import re

# Git also checks the short names that Windows gives these files, and ignores what some file systems ignore in a name.
_MODULES = re.compile(r"(\.gitmodules|gitmod~[1-4]|(gi7eba|gi7eb|gi7e|gi7|gi|g|)~[1-9]\d*)[. ]*(:.*)?", re.IGNORECASE)
_ATTRIBUTES = re.compile(r"(\.gitattributes|gitatt~[1-4]|(gi7d29|gi7d2|gi7d)~[1-9]\d*)[. ]*(:.*)?", re.IGNORECASE)
_IGNORED_CHARACTERS = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_LONGEST_ATTRIBUTES_LINE = 2047

# Narrower than what git takes, which differs from release to release.
_PLAIN_MODULES_LINE = re.compile(
    rb"""[ \t]*( \[submodule\ "\w[\w./-]*"\]
               | (path|branch|shallow|ignore)\ =\ [\w.][\w./-]*
               | url\ =\ ((https?|git|ssh)://(\w+@)?\w[\w.-]*/|\w+@\w[\w.-]*:)\w[\w./~-]*
               )?""",
    re.VERBOSE,
)


def rejection_reason(path: str, data: bytes) -> str | None:
    """Why `git fsck` might reject this file. None if it would not."""
    *folders, name = _IGNORED_CHARACTERS.sub("", path).split("/")
    if any(_MODULES.fullmatch(folder) or _ATTRIBUTES.fullmatch(folder) for folder in folders):
        return "Git keeps the name of its folder for a file of settings. Rename the folder."
    if _MODULES.fullmatch(name) and not _is_plain_submodule_list(data):
        return "Git would take it for a list of submodules, and it is not a plain one. Rename it."
    if _ATTRIBUTES.fullmatch(name) and max(map(len, data.split(b"\n"))) > _LONGEST_ATTRIBUTES_LINE:
        return "Git would take it for a list of attributes, and a line is too long for that. Rename it."
    return None


def _is_plain_submodule_list(data: bytes) -> bool:
    return b".." not in data and all(_PLAIN_MODULES_LINE.fullmatch(line) for line in data.splitlines())
