"""Finding the words in a stretch of text that has no spaces, such as `refillWaterTank` or `C/C++`."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

from agentshelf.search.folding import usual_characters

# Thai, Lao, Burmese, Khmer, kana and Han, which have no spaces, and Hangul, whose words take endings.
UNSPACED = re.compile(
    "([\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3"
    "\U00020000-\U000323af]+)"
)
_SEPARATORS = b"!\"$%'()*,;<=>?@[\\]^`{|}~"
_AS_SPACES = bytes.maketrans(_SEPARATORS, b" " * len(_SEPARATORS))
_LETTER = "[0-9A-Za-z\x80-\U0010ffff]"
_WORD = re.compile(f"{_LETTER}+")
_JOINED_WORDS = re.compile(f"{_LETTER}+(?:[-_.&]{_LETTER}+)*")
_NUMBERS = re.compile(r"\d+([-./:])\d+(?:\1\d+)*")
_DATE = re.compile(r"(?<!\d)(\d{4})([-./])(\d\d?)\2(\d\d?)(?!\d)")
# Such as C++, C++17, C# and .NET.
_NAME_WITH_SIGNS = re.compile(
    rf"(?<!{_LETTER})(?:[A-Za-z]+(?:\+\+(?![A-Za-z])|[+#](?!{_LETTER}))|(?<!\.)\.[A-Za-z]+(?!{_LETTER}))"
)
# In a word's shape, A is a capital, a is any other letter, and 0 is a digit. `URLs` and `IPv6` have no hump.
_HUMP = re.compile("(?<=a)(?=A)|(?<=[A0])(?=Aaa)")
_WORD_AND_NUMBER = re.compile("([Aa]{2,})0+|(0+)[Aa]{2,}")


class Word(NamedTuple):
    """A word in lower case. `Wi-Fi` gives the `whole` wifi, and each `part`: wi and fi. Most words are `plain`."""

    text: str
    kind: Literal["plain", "whole", "part"]


def stretches_of(text: str) -> list[str]:
    """The text cut at its spaces, and at those ASCII signs that never join words."""
    return with_spaces_for_signs(text).split()


def with_spaces_for_signs(text: str) -> str:
    return text.encode(errors="replace").translate(_AS_SPACES).decode()


def words_in(stretch: str) -> Iterator[Word]:
    text = usual_characters(stretch)
    if text.isascii():
        yield from _spaced_words(text)
        return
    for piece in UNSPACED.split(text):
        if UNSPACED.match(piece):
            yield from _characters_and_pairs(piece)
        else:
            yield from _spaced_words(piece)


def _characters_and_pairs(run: str) -> Iterator[Word]:
    """With no dictionary to find the words, each character stands for one, and so does each pair."""
    for start, character in enumerate(run):
        yield Word(character, "plain")
        if start + 1 < len(run):
            yield Word(run[start : start + 2], "plain")


def _spaced_words(text: str) -> Iterator[Word]:
    bare = text.rstrip(".:")
    if bare.isalpha() and (bare.islower() or bare.isupper() or bare[1:].islower()):
        # Most words are as simple as this.
        yield Word(bare.casefold(), "plain")
        return
    if bare.isalnum():
        yield from _word_and_parts(bare, is_part=False)
        return
    with_signs = [*_NAME_WITH_SIGNS.findall(text), *_dates_and_versions(text)]
    for whole in dict.fromkeys(with_signs):
        yield Word(whole.casefold(), "whole")
    for joined in _JOINED_WORDS.findall(text):
        words = _WORD.findall(joined)
        # Without their signs, the numbers 1.10 and 11.0 would be the same.
        if len(words) > 1 and not _NUMBERS.search(joined):
            yield Word("".join(words).casefold(), "whole")
        for word in words:
            yield from _word_and_parts(word, is_part=len(words) > 1 or bool(with_signs))


def _word_and_parts(word: str, *, is_part: bool) -> list[Word]:
    parts = _parts_of(word)
    if len(parts) > 1:
        return [Word(word.casefold(), "whole"), *(Word(part.casefold(), "part") for part in parts)]
    return [Word(word.casefold(), "part" if is_part else "plain")]


def _dates_and_versions(text: str) -> Iterator[str]:
    """Numbers that signs join, and the first two of each, so that 3.12 finds 3.12.1 and a month finds its days."""
    for year, _, month, day in _DATE.findall(text):
        yield f"{year}-{month:0>2}-{day:0>2}"
        yield f"{year}-{month:0>2}"
    for found in _NUMBERS.finditer(text):
        numbers, sign = found[0], found[1]
        yield numbers
        yield sign.join(numbers.split(sign)[:2])


def _parts_of(word: str) -> list[str]:
    """A word cut at the humps of camelCase or, as in `python3` and `10kg`, between a word and a number."""
    if word.isdigit() or (word.isalpha() and (word[1:].islower() or word.isupper())):
        return [word]
    shape = "".join(map(_shape_of, word))
    cuts = [hump.start() for hump in _HUMP.finditer(shape)]
    with_number = _WORD_AND_NUMBER.fullmatch(shape)
    if with_number:
        cuts.append(len(with_number[1] or with_number[2]))
    return [word[start:end] for start, end in pairwise(sorted({0, *cuts, len(word)}))]


@lru_cache(maxsize=1000)
def _shape_of(character: str) -> str:
    if character.isdigit():
        return "0"
    return "A" if character.isupper() else "a"
