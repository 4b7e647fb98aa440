"""The text that every match of an RE2 expression must hold, so that an index can rule files out.

Whatever is not understood asks for nothing. A filter may pass too many files, and must never pass too few.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

LEAST_LENGTH = 3
_MOST_DEPTH = 8

_TOKEN = re.compile(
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
    parts: tuple["Need", ...]


@dataclass(frozen=True, slots=True)
class AnyOf:
    parts: tuple["Need", ...]


Need = str | AllOf | AnyOf
"""A condition on a `folded` text. A string, of `LEAST_LENGTH` characters or more, must be somewhere in it."""


class _UnsureError(Exception):
    pass


def folded(text: bytes) -> str:
    """UTF-8 as an index holds it: ASCII in lower case, with the two other letters that RE2 takes for `k` and `s`."""
    return text.lower().decode().replace("\u212a", "k").replace("\u017f", "s").replace("\0", "\n")


def required(expression: str, *, literal: bool, ignore_case: bool) -> Need | None:
    """What a text with a match must hold, if anything. The expression is one that RE2 has compiled."""
    if literal:
        return _sequence(_characters(expression, ignore_case))
    try:
        return _alternatives(_TOKEN.finditer(expression), ignore_case or bool(_SETS_CASE.search(expression)), 0)
    except _UnsureError:
        return None


def _alternatives(tokens: Iterator[re.Match[str]], ignore_case: bool, depth: int) -> Need | None:
    """Read up to the end of a group."""
    if depth > _MOST_DEPTH:
        raise _UnsureError
    branches: list[list[Need | None]] = [[]]
    for token in tokens:
        atoms, text = branches[-1], token[0]
        match token.lastgroup:
            case "close":
                break
            case "bar":
                branches.append([])
            case "open":
                inner = _alternatives(tokens, ignore_case, depth + 1)
                atoms.append(inner and AllOf((inner,)))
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
    needs = [need for atoms in branches if (need := _sequence(atoms))]
    return None if len(needs) < len(branches) else needs[0] if len(needs) == 1 else AnyOf(tuple(needs))


def _characters(text: str, ignore_case: bool) -> list[Need | None]:
    return [None if ignore_case and not _folds_as_we_do(each) else folded(each.encode()) for each in text]


def _folds_as_we_do(character: str) -> bool:
    """RE2 may know of letter cases that this Python does not. Kana, Han and Hangul have none."""
    return character.isascii() or "\u3040" <= character <= "\u9fff" or "\uac00" <= character <= "\ud7a3"


def _sequence(atoms: Iterable[Need | None]) -> Need | None:
    """Each atom is a character, a group's need in an `AllOf` of its own, or None for anything else."""
    needs: list[Need] = []
    run = ""
    for atom in (*atoms, None):
        if isinstance(atom, str):
            run += atom
            continue
        needs += [run] * (len(run) >= LEAST_LENGTH)
        needs += atom.parts if atom else ()
        run = ""
    return AllOf(tuple(needs)) if len(needs) > 1 else needs[0] if needs else None
