"""Text in a browser's text box, which knows one kind of line end and cannot hold a lone CR or a NUL."""

from agentshelf.text import diff, lines

_STAND_INS = {"\r": "\u240d", "\0": "\u2400"}


def shown(text: str) -> str:
    """What to put in the box."""
    return text.replace("\r\n", "\n").translate(str.maketrans(_STAND_INS))


def taken_back(text: str, typed: str) -> str:
    """`text` as it was edited in the box. Untouched lines stay exactly, and others end as the line in their place."""
    old = lines.split(text)
    new = lines.split(typed.replace("\r\n", "\n"))
    # A stand-in is turned back only if the box was given it, and the file had none of its own.
    originals = {ord(sign): each for each, sign in _STAND_INS.items() if sign not in text and sign in shown(text)}
    hunks = diff.hunks([shown(line) for line in old], new)
    last_end = lines.ending_near(text, len(text))
    for hunk in hunks:
        for index in range(hunk.new_start, hunk.new_end):
            same_place = hunk.start + index - hunk.new_start
            last_replaced = max(hunk.start, hunk.end - 1)
            nearest = min(same_place, last_replaced, len(old) - 1)
            end = lines.ending(old[nearest]) if old else ""
            new[index] = lines.with_endings(new[index], end or last_end).translate(originals)
    return "".join(diff.patched(old, hunks, new))
