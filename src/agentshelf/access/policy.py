"""An agent's rights over paths. Tools ask for rights, so that none can get round a rule on another."""

from collections.abc import Iterable
from itertools import takewhile

from agentshelf import paths
from agentshelf.config.settings import Right, Rules
from agentshelf.globs import Glob, compile_glob, has_magic


class _Paths:
    """A set of keys: those that some globs match, and all that lie under those."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self.patterns = tuple(dict.fromkeys(patterns))
        # A rule must not come and go with the folders that exist. So `[old] drafts/*` is read both ways, always:
        # with `[old] drafts` as a glob, and as a plain name.
        self._globs: list[Glob] = []
        for pattern in self.patterns:
            self._globs.append(compile_glob(pattern, covering=True))
            for count, segment in enumerate(pattern.split("/"), 1):
                if has_magic(segment):
                    self._globs.append(compile_glob(pattern, literal=count, covering=True))

    def __contains__(self, key: str) -> bool:
        return any(glob.matches(key) for glob in self._globs)


class Policy:
    """The config's allow, deny and append-only rules for one agent, ready to be asked about keys."""

    def __init__(self, rules: Rules) -> None:
        def allowed(right: Right, *closed_by: Right) -> _Paths | None:
            """Where `right` is allowed. None is everywhere, which holds until a rule allows one of `closed_by`."""
            if not any(rule.right in closed_by for rule in rules.allow):
                return None
            return _Paths(rule.glob for rule in rules.allow if rule.right == right)

        def denied(*rights: Right) -> _Paths:
            return _Paths(rule.glob for rule in rules.deny if rule.right in rights)

        self._allowed: dict[Right, _Paths | None] = {
            "read": allowed("read", "read"),
            "write": allowed("write", "write", "delete"),
            "delete": allowed("delete", "write", "delete"),
        }
        self._denied = {"read": denied("read"), "write": denied("write"), "delete": denied("write", "delete")}
        self._append_only = _Paths(rules.append_only)
        self.is_open = rules == Rules()

    def allows(self, right: Right, key: str) -> bool:
        allowed = self._allowed[right]
        return key not in self._denied[right] and (allowed is None or key in allowed)

    def may_allow_under(self, right: Right, prefix: str, others: Iterable[str] = ()) -> bool:
        """Whether the right may hold anywhere under a folded prefix, outside the folders `others`. It errs to yes."""
        # No rule can spell these names, so a rule that matches both matches any name.
        if all(prefix + name in self._denied[right] for name in ("\x01", "\x02\x02")):
            return False
        granted = self.allowed_globs(right)
        return granted is None or any(may_match_under(pattern, prefix, others) for pattern in granted)

    def is_append_only(self, key: str) -> bool:
        return key in self._append_only

    def restricts(self, right: Right) -> bool:
        """Whether there is any path on which the right is withheld."""
        return self._allowed[right] is not None or bool(self._denied[right].patterns)

    def allowed_globs(self, right: Right) -> tuple[str, ...] | None:
        """The globs to which the right is confined, or None if it is not confined to any."""
        if "**" in self._denied[right].patterns:
            return ()
        allowed = self._allowed[right]
        if allowed is None or "**" in allowed.patterns:
            return None
        return allowed.patterns


def may_match_under(pattern: str, prefix: str, others: Iterable[str] = ()) -> bool:
    """Whether a rule's glob may match under a folded prefix, outside the folders `others`. It errs to yes."""
    plain_names = takewhile(lambda name: not has_magic(name), paths.fold(pattern).split("/"))
    fixed_start = "".join(f"{name}/" for name in plain_names)
    if prefix.startswith(fixed_start):
        return True
    return fixed_start.startswith(prefix) and not fixed_start.startswith(tuple(others))


NO_RULES = Policy(Rules())
