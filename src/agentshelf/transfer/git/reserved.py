"""The files that git itself reads, and so checks. A host refuses a whole push for one bad one in any commit."""

import re

# With the short names that Windows gives them, and the endings and characters that some file systems ignore.
_MODULES = re.compile(r"(\.gitmodules|gitmod~[1-4]|(gi7eba|gi7eb|gi7e|gi7|gi|g|)~[1-9]\d*)[. ]*(:.*)?", re.IGNORECASE)
_ATTRIBUTES = re.compile(r"(\.gitattributes|gitatt~[1-4]|(gi7d29|gi7d2|gi7d)~[1-9]\d*)[. ]*(:.*)?", re.IGNORECASE)
_UNSEEN = re.compile("[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]")
_LONGEST_ATTRIBUTES_LINE = 2047

# Narrower than what git takes, which differs from release to release.
_PLAIN_MODULES_LINE = re.compile(
    rb"""[ \t]*( \[submodule\ "\w[\w./-]*"\]
               | (path|branch|shallow|ignore)\ =\ [\w.][\w./-]*
               | url\ =\ ((https?|git|ssh)://(\w+@)?\w[\w.-]*/|\w+@\w[\w.-]*:)\w[\w./~-]*
               )?""",
    re.VERBOSE,
)


def objection(path: str, data: bytes) -> str | None:
    """Why `git fsck` might flag this file, if so."""
    *folders, name = _UNSEEN.sub("", path).split("/")
    if any(_MODULES.fullmatch(folder) or _ATTRIBUTES.fullmatch(folder) for folder in folders):
        return "Git keeps the name of its folder for a file of settings. Rename the folder."
    if _MODULES.fullmatch(name) and (b".." in data or not all(map(_PLAIN_MODULES_LINE.fullmatch, data.splitlines()))):
        return "Git would take it for a list of submodules, and it is not a plain one. Rename it."
    if _ATTRIBUTES.fullmatch(name) and max(map(len, data.split(b"\n"))) > _LONGEST_ATTRIBUTES_LINE:
        return "Git would take it for a list of attributes, and a line is too long for that. Rename it."
    return None
