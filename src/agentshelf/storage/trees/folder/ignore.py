"""What a listing of a real folder leaves out, unless it is asked for by name.

Patterns are translated like our own globs, so that no line which an agent writes in a `.gitignore` can make it hang.
"""

import os
import re
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, Self

from agentshelf import paths
from agentshelf.errors import ShelfError
from agentshelf.globs import translate
from agentshelf.storage.trees.folder import obsidian
from agentshelf.storage.trees.folder.root import Root
from agentshelf.storage.trees.folder.tracked import Tracked
from agentshelf.text import encoding
from agentshelf.text.side_files import is_side_file

ANY_FILE = "\x01"
"""A name that no rule can spell, for asking about the files of a folder in general."""

_PACKAGES = "node_modules"
# All from the first bracket to the last counts as one, which spares telling where each class ends.
_WILDCARDS = re.compile(r"[*?]|\[.*\]|\[")
_USUAL_ENDINGS = (".md", ".txt", ".png", ".jpg", ".pdf")
_NEVER_NOTES = frozenset({_PACKAGES, ".trash", obsidian.FOLDER})


class Wanted(NamedTuple):
    """How one listing differs from the usual.

    Attributes:
        ignore: The patterns of the mount's `ignore` setting.
        names: The folded names that were asked for, and so are not ignored.
        with_excluded: Whether to list what Obsidian is set to exclude.
        for_links: Whether to list what git ignores in a vault.
    """

    ignore: tuple[str, ...] = ()
    names: frozenset[str] = frozenset()
    with_excluded: bool = False
    for_links: bool = False


AS_USUAL = Wanted()


class IgnoreRule(NamedTuple):
    """A line of the `.gitignore` in the folder with this prefix. `ignores` is false if it starts with `!`.

    A line with no slash goes `by_name_alone`, at any depth. Whatever a line matches has the text `in_name` in its name,
    and `in_folder` in the path of its folder. Those rule out nearly every path, so the glob is seldom tried.
    """

    prefix: str
    glob: str
    braces: bool
    by_name_alone: bool
    in_name: str
    in_folder: str
    folders_only: bool
    ignores: bool


@dataclass(frozen=True, slots=True)
class Ignores:
    """All the rules that hold in one folder, each kind outermost first.

    Attributes:
        of_mount: The mount's `ignore` setting. These are matched against keys, and have the last word.
        of_vault: What Obsidian is set to exclude.
        of_git: The lines of `.gitignore` files.
        in_ignored_folder: Whether git ignores this whole folder, but for the files in it that it tracks.
        in_whole_vault: Whether this is a vault whose links are wanted. Obsidian knows nothing of `.gitignore`.
    """

    of_mount: tuple[IgnoreRule, ...] = ()
    of_vault: tuple[obsidian.Exclusion, ...] = ()
    of_git: tuple[IgnoreRule, ...] = ()
    in_ignored_folder: bool = False
    in_whole_vault: bool = False
    wanted: Wanted = AS_USUAL

    @classmethod
    def at_top(cls, wanted: Wanted) -> Self:
        return cls(of_mount=_parse(paths.fold("\n".join(wanted.ignore)), "", braces=True), wanted=wanted)

    def with_those_in(self, root: Root, real: str, prefix: str, names: Container[str]) -> Self:
        """These and the rules of the folder that is at `real`, was reached as `prefix`, and holds `names`."""
        ignores = self
        if ".gitignore" in names:
            ignores = replace(ignores, of_git=self.of_git + _gitignore(root, real, prefix))
        if obsidian.FOLDER in names and self.wanted.for_links:
            ignores = replace(ignores, in_whole_vault=True)
        if obsidian.FOLDER in names and not self.wanted.with_excluded:
            excluded = obsidian.exclusions(_text_of(root, real + obsidian.SETTINGS), prefix)
            ignores = replace(ignores, of_vault=self.of_vault + excluded)
        return ignores

    def for_named_folder(self, prefix: str) -> Self:
        """The rules in a folder that was asked for by name. Those that hide all that it holds, like `old/*`, go."""
        return replace(
            self,
            of_mount=_unless_hiding_all(self.of_mount, paths.fold(prefix)),
            of_vault=tuple(excludes for excludes in self.of_vault if not excludes(prefix + ANY_FILE)),
            of_git=_unless_hiding_all(self.of_git, prefix),
            in_ignored_folder=False,
        )

    def for_names(self, prefix: str, names: Iterable[str]) -> Self:
        """Only the rules that may match one of these names in the folder `prefix`. They do not hold further down."""
        if not self.of_git and not self.of_mount:
            return self
        text = "/".join(names)
        of_mount = _narrowed(self.of_mount, paths.fold(prefix), paths.fold(text)) if self.of_mount else ()
        return replace(self, of_mount=of_mount, of_git=_narrowed(self.of_git, prefix, text))

    def by_setting(self, key: str, *, is_folder: bool) -> bool | None:
        """Whether the mount's setting ignores a key, or None if it does not say."""
        return _verdict(self.of_mount, key, is_folder)

    def is_no_note(self, prefix: str, name: str, *, is_folder: bool) -> bool:
        """Whether a name in the folder `prefix` is a program's own, or is excluded from the vault."""
        # The slower test is spared the many files that plainly are a person's own.
        is_usual = name.endswith(_USUAL_ENDINGS) and name[0].isalnum()
        if not is_usual and (name in _NEVER_NOTES or _is_side_name(prefix, name)):
            return True
        if not self.of_vault:
            return False
        path = f"{prefix}{name}/" if is_folder else prefix + name
        return any(excludes(path) for excludes in self.of_vault)

    def by_git(self, path: str, *, is_folder: bool) -> bool:
        """Whether git would ignore a path, if it did not track it."""
        # Names such as `.venv` are no part of a vault.
        if self.in_whole_vault and "/." not in f"/{path}":
            return False
        return self.in_ignored_folder or bool(self.of_git and _verdict(self.of_git, path, is_folder))


def git_ignores(root: Root, path: str) -> bool:
    """Whether a file at this path is to stay out of git, whether or not one is there."""
    rules: tuple[IgnoreRule, ...] = ()
    prefix = ""
    is_ignored = False
    for step in (*paths.parents(path), path):
        if step[len(prefix) :] == _PACKAGES:
            return True
        if os.path.lexists(root.host_path(f"{prefix}.gitignore")):
            rules += _gitignore(root, prefix, prefix)
        is_ignored = is_ignored or bool(_verdict(rules, step, is_folder=step != path))
        prefix = f"{step}/"
    folder, _, name = path.rpartition("/")
    return is_ignored and not Tracked().has(root.host_path(folder), name)


def _is_side_name(prefix: str, name: str) -> bool:
    """Some side files are known by their folder's name too. Inside one, only the name itself counts."""
    return is_side_file(prefix + name) and (is_side_file(name) or not is_side_file(prefix))


def _verdict(rules: Sequence[IgnoreRule], path: str, is_folder: bool) -> bool | None:
    """Whether the rules ignore a path. The last that matches decides, and those of an inner folder come later."""
    name = path.rpartition("/")[2]
    for rule in reversed(rules):
        may_match = rule.in_name in name and (is_folder or not rule.folders_only)
        if may_match:
            text = name if rule.by_name_alone else path[len(rule.prefix) :]
            if _compiled(rule.glob, rule.braces).match(text):
                return rule.ignores
    return None


def _narrowed(rules: tuple[IgnoreRule, ...], prefix: str, names: str) -> tuple[IgnoreRule, ...]:
    return tuple([rule for rule in rules if rule.in_name in names and rule.in_folder in prefix])


@lru_cache(maxsize=4096)
def _compiled(glob: str, braces: bool) -> re.Pattern[str]:
    return re.compile("|".join(translate(glob, braces=braces)))


def _unless_hiding_all(rules: tuple[IgnoreRule, ...], prefix: str) -> tuple[IgnoreRule, ...]:
    folder = prefix.removesuffix("/")

    def hides_all(rule: IgnoreRule) -> bool:
        if not _verdict([rule], prefix + ANY_FILE, is_folder=False):
            return False
        if rule.prefix == prefix:
            return True
        # A `*` further up, with exceptions such as `!*/` and `!*.md`, is not about this folder.
        is_general = _verdict([rule], folder, is_folder=False)
        return not is_general or bool(_verdict([each for each in rules if each.prefix != prefix], folder, True))

    return tuple(rule for rule in rules if not hides_all(rule))


def _gitignore(root: Root, real: str, prefix: str) -> tuple[IgnoreRule, ...]:
    return _parse(_text_of(root, f"{real}.gitignore"), prefix, braces=False)


def _text_of(root: Root, path: str) -> str:
    """The text of a file of rules. One that cannot be read has none."""
    with suppress(ShelfError):
        found = root.resolve(path)
        if found.status.kind == "file":
            decoded = encoding.decode(root.read(found.target) or b"")
            if decoded:
                return decoded.text
    return ""


@lru_cache(maxsize=256)
def _parse(text: str, prefix: str, *, braces: bool) -> tuple[IgnoreRule, ...]:
    rules = []
    for line in text.replace("\r\n", "\n").split("\n"):
        pattern = line.rstrip(" ")
        if pattern.endswith("\\") and pattern != line:
            pattern += " "  # A backslash keeps the space after it.
        glob = pattern.removeprefix("!").removesuffix("/")
        if glob.strip("/") and not line.startswith("#") and len(glob) <= paths.PATH_BYTES:
            by_name_alone, glob = "/" not in glob, glob.removeprefix("/")
            in_name, in_folder = _literals_of(glob)
            folders_only, ignores = pattern.endswith("/"), not pattern.startswith("!")
            rules.append(IgnoreRule(prefix, glob, braces, by_name_alone, in_name, in_folder, folders_only, ignores))
    return tuple(rules)


def _literals_of(glob: str) -> tuple[str, str]:
    """A text that the name of every match holds, and one that the path of its folder holds."""
    *folders, name = glob.split("/")
    if "{" in glob or "\\" in glob or not name:
        return "", ""
    return _longest_literal(name), max(map(_longest_literal, folders), key=len, default="")


def _longest_literal(segment: str) -> str:
    return max(_WILDCARDS.split(segment), key=len)
