"""Making an expression match its text in either Unicode form: `é` as one character, or as `e` and an accent."""

import re
import unicodedata

from agentshelf.search.literals import MIN_LENGTH, TOKEN

_SPECIAL = re.compile(r"[\\.+*?()|\[\]{}^$]")
# Words, as one phrase can have both forms. A piece that is too short for the index is joined to the next.
_PIECE = re.compile(rf".{{{MIN_LENGTH},}}?(?: (?=.{{{MIN_LENGTH}}})|\Z)|.+", re.DOTALL)


def has_two_forms(text: str) -> bool:
    return not text.isascii() and len(_forms(text)) > 1


def of_text(text: str) -> str:
    """An RE2 expression for plain text, in which each word may be in either form."""
    expression = ""
    for piece in _PIECE.findall(text):
        forms = [_SPECIAL.sub(r"\\\g<0>", form) for form in _forms(piece)]
        expression += forms[0] if len(forms) == 1 else f"(?:{'|'.join(forms)})"
    return expression


def of_expression(expression: str) -> str:
    """An RE2 expression that matches what this one does, and its plain text in the other form too."""
    written, plain = "", ""
    for token in TOKEN.finditer(expression):
        text = token[0]
        if token.lastgroup == "quoted":
            plain += text[2:].removesuffix("\\E")
        elif token.lastgroup == "plain":
            plain += text[-1]
        else:
            # What is repeated is the last letter alone, with its accents.
            last = _last_letter(plain) if token.lastgroup == "repeat" else ""
            written += of_text(plain.removesuffix(last)) + of_text(last)
            written += _of_class(text) if text.startswith("[") else text
            plain = ""
    return written + of_text(plain)


def _forms(text: str) -> list[str]:
    return list(dict.fromkeys([text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)]))


def _last_letter(text: str) -> str:
    start = len(text) - 1
    while start > 0 and unicodedata.combining(text[start]):
        start -= 1
    return text[start:]


def _of_class(text: str) -> str:
    """A class such as `[éè]`, or else the other form of a letter that it lists."""
    others = [form for letter in text for form in _forms(letter)[1:]]
    if text.startswith("[^") or not others:
        return text
    return f"(?:{'|'.join([text, *map(of_text, others)])})"
