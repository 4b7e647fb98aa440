"""Making the different ways to write a character the same."""

import re
import unicodedata

_REMEMBERED_CHARACTERS = 20_000

_SPECIAL = {
    # The non-joiner of Persian is a hyphen that cannot be seen. Many people leave it out.
    "\u200c": "-",
    "\u2010": "-",
    "\u2011": "-",
    "\u200b": " ",
    # Two apostrophes and an emoji, which Unicode counts as letters.
    "\u02bb": "'",
    "\u02bc": "'",
    "\u2139": " ",
    # The stroke that stretches an Arabic word, and the Arabic decimal point.
    "\u0640": "",
    "\u066b": ".",
}
# The accents of Latin, Greek and Cyrillic, and the vowel points of Hebrew and Arabic.
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u0610-\u061a\u064b-\u065f\u0670\u06d6-\u06ed]")
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe"}
    # The Arabic, Persian and Urdu forms of kaf, yeh, heh and alef.
    | dict.fromkeys("\u06a9\u06aa", "\u0643")
    | dict.fromkeys("\u06cc\u0649\u06d2", "\u064a")
    | dict.fromkeys("\u0629\u06d5\u06c1\u06c3\u06be", "\u0647")
    | dict.fromkeys("\u0671", "\u0627")
)


def _usual_form(character: str) -> str:
    if character.isascii():
        return character
    if character in _SPECIAL:
        return _SPECIAL[character]
    category = unicodedata.category(character)
    usual = unicodedata.normalize("NFKC", character)
    if category == "Nd":
        return str(unicodedata.digit(character))
    if category in ("Cf", "Me") or "VARIATION SELECTOR" in unicodedata.name(character, ""):
        return ""
    if category[0] in "LM" or category == "Nl":
        return usual
    if category == "No":
        # A raised or lowered digit may be a footnote's mark, or a part of a formula. So it is joined as by a hyphen.
        return "-" + usual.replace("\u2044", "/")
    if usual.isalnum():
        # A symbol that stands for letters, such as the trade mark sign, is a word of its own.
        return f" {usual} "
    if usual.isascii():
        return usual
    return " "


class _UsualForms(dict[int, str]):
    """A table for `str.translate`, filled as characters are met."""

    def __missing__(self, code: int) -> str:
        if len(self) >= _REMEMBERED_CHARACTERS:
            self.clear()
        form = self[code] = _usual_form(chr(code))
        return form


_USUAL_FORMS = _UsualForms()


def usual_characters(text: str) -> str:
    """The text with ASCII digits, punctuation and symbols only. Any other character in it is a part of a word."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", text.translate(_USUAL_FORMS))


def plain_letters(word: str) -> str:
    """A word in lower case without its accents, and with one form of each letter that has several."""
    if word.isascii():
        return word
    bare = _ACCENTS.sub("", unicodedata.normalize("NFD", word))
    return unicodedata.normalize("NFC", bare.translate(_PLAIN_LETTERS))
