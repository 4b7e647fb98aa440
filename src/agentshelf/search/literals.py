"""The literal strings that every match of an RE2 expression must hold, so that an index can rule files out.

Syntax that is not understood here requires nothing. The index may name too many files, but never too few.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

MIN_LENGTH = 3
_MAX_DEPTH = 8

TOKEN = re.compile(
    r"""(?P<quoted> \\Q .*? (?:\\E|\Z) )
      | (?P<flags>  \(\? [imsU-]* \) )
      | (?P<open>   \( (?: \? (?: [imsU-]*: | P?<[^>]*> ) )? )
      | (?P<close>  \) )
      | (?P<bar>    \| )
      | (?P<repeat> [*+?] | \{ [0-9]+ (?:,[0-9]*)? \} )
      | (?P<other>  [.^$] | \[ \^?+ \]?+ (?: \[:\^?[a-z]+:\] | \\. | [^\]] )*+ \]
                    | \\ (?: [pPx]\{[^}]*\} | [pP]. | x.. | [0-7]{1,3} | [A-Za-z] ) )
      | (?P<plain>  \\?. )""",
    re.VERBOSE | re.DOTALL,
)
_SETS_CASE = re.compile(r"\(\?[msU-]*i")


@dataclass(frozen=True, slots=True)
class AllOf:
    """A text must satisfy every one of the parts."""

    parts: tuple["RequiredLiterals", ...]


@dataclass(frozen=True, slots=True)
class AnyOf:
    """A text must satisfy at least one of the parts."""

    parts: tuple["RequiredLiterals", ...]


RequiredLiterals = str | AllOf | AnyOf
"""What a `folded` text must hold. Each string has `MIN_LENGTH` characters or more, and may be anywhere in it."""

_Atom = str | AllOf | None
"""One item of an expression: a character, what a group requires, or None for an item that requires nothing."""


class _UnsureError(Exception):
    """The expression is too hard to read here, so it requires nothing."""


def folded(text: bytes) -> str:
    """UTF-8 as an index holds it: ASCII in lower case, with the two other letters that RE2 takes for `k` and `s`."""
    return text.lower().decode().replace("\u212a", "k").replace("\u017f", "s").replace("\0", "\n")


def required_literals(expression: str, *, literal: bool, ignore_case: bool) -> RequiredLiterals | None:
    """What a text with a match must hold, if anything. The expression is one that RE2 has compiled."""
    if literal:
        return _sequence(_characters(expression, ignore_case))
    if _SETS_CASE.search(expression):
        ignore_case = True
    try:
        return _alternatives(TOKEN.finditer(expression), ignore_case, depth=0)
    except _UnsureError:
        return None


def _alternatives(tokens: Iterator[re.Match[str]], ignore_case: bool, depth: int) -> RequiredLiterals | None:
    """Read the tokens up to the end of a group, and give what the group requires."""
    if depth > _MAX_DEPTH:
        raise _UnsureError
    branches: list[list[_Atom]] = [[]]
    for token in tokens:
        atoms, text = branches[-1], token[0]
        match token.lastgroup:
            case "close":
                break
            case "bar":
                branches.append([])
            case "open":
                inner = _alternatives(tokens, ignore_case, depth + 1)
                # Wrapped, so that a string is not joined to the characters around the group.
                atoms.append(AllOf((inner,)) if inner else None)
            case "repeat" if atoms:
                at_least_once = text == "+" or (text[0] == "{" and text[1] != "0")
                if not at_least_once or isinstance(atoms[-1], str):
                    atoms[-1] = None
            case "quoted":
                atoms += _characters(text[2:].removesuffix("\\E"), ignore_case)
            case "plain":
                atoms += _characters(text[-1], ignore_case)
            case "other":
                # In [+-[:a:]] a range ends at the second bracket, so the class ends sooner than it seems to.
                if "-[" in text:
                    raise _UnsureError
                atoms.append(None)
    choices = []
    for atoms in branches:
        required = _sequence(atoms)
        if required is None:
            return None
        choices.append(required)
    if len(choices) == 1:
        return choices[0]
    return AnyOf(tuple(choices))


def _characters(text: str, ignore_case: bool) -> list[_Atom]:
    atoms: list[_Atom] = []
    for character in text:
        if ignore_case and not _folds_as_we_do(character):
            atoms.append(None)
        else:
            atoms.append(folded(character.encode()))
    return atoms


def _folds_as_we_do(character: str) -> bool:
    """Whether `folded` gives one form for all that RE2 takes for this character. Kana, Han and Hangul have no case."""
    return character.isascii() or "\u3040" <= character <= "\u9fff" or "\uac00" <= character <= "\ud7a3"


def _sequence(atoms: Iterable[_Atom]) -> RequiredLiterals | None:
    """What atoms that follow each other require: each long enough run of characters, and what each group requires."""
    parts: list[RequiredLiterals] = []
    run = ""
    for atom in (*atoms, None):
        if isinstance(atom, str):
            run += atom
            continue
        if len(run) >= MIN_LENGTH:
            parts.append(run)
        if atom is not None:
            parts.extend(atom.parts)
        run = ""
    if not parts:
        return None
    if len(parts) == 1:
        return parts[0]
    return AllOf(tuple(parts))
