"""Telling a Markdown note's prose from its code, in which nothing is a link or a tag."""

import re
from collections import defaultdict, deque
from functools import cache
from itertools import accumulate
from typing import TYPE_CHECKING

from agentshelf.text import frontmatter

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

HIDDEN = "\x01"
"""What stands in place of each character of code."""

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_MAY_HOLD_CODE = re.compile(r"[`\t]|~~~|    |<!--|<(?i:pre|code|script|style)")
_ESCAPE = r"\\[\\`\[\]#<]"
_MAY_OPEN = re.compile(r"[\\`<]")
_OPENER = re.compile(rf"{_ESCAPE}|`+|<!--|<(?i:(pre|code|script|style))(?=[\s>])")
_BACKTICKS = re.compile("``*")
_DEEPEST = 100


def without_code(text: str) -> str:
    """A text of the same length, with code and HTML comments as `HIDDEN`, and escaped marks such as `\\[` as `__`."""
    start = frontmatter.length(text)
    front, body = text[:start], text[start:]
    if not _MAY_HOLD_CODE.search(body):
        return front + re.sub(_ESCAPE, "__", body)
    line_starts = [0, *accumulate(map(len, _LINE.findall(body))), len(body)]
    parts, done = [front], 0
    for token in _block_parser().parse(body):
        if token.map is None or token.type not in ("fence", "code_block", "inline", "html_block"):
            continue
        block_start, block_end = line_starts[token.map[0]], line_starts[token.map[1]]
        # The cells of a table's row share its line.
        if block_start < done:
            continue
        parts.append(body[done:block_start])
        if token.type in ("fence", "code_block"):
            parts.append(HIDDEN * (block_end - block_start - 1) + "\n")
        else:
            parts.append(_without_code_spans(body[block_start:block_end]))
        done = block_end
    parts.append(body[done:])
    return "".join(parts)


def _without_code_spans(block: str) -> str:
    """One paragraph, heading, table row or piece of HTML. It takes time in step with its length, whatever it holds."""
    backticks: dict[int, deque[int]] = defaultdict(deque)
    for run in _BACKTICKS.finditer(block):
        backticks[len(run[0])].append(run.start())
    never_closed: set[str] = set()
    parts, done, position = [], 0, 0
    # Searching for one character first is several times quicker.
    while mark := _MAY_OPEN.search(block, position):
        opener = _OPENER.match(block, mark.start())
        if opener is None:
            position = mark.end()
            continue
        position = opener.end()
        filler = HIDDEN
        if opener[0].startswith("\\"):
            filler = "_"
        elif opener[0].startswith("`"):
            closers = backticks[len(opener[0])]
            while closers and closers[0] < position:
                closers.popleft()
            if not closers:
                continue
            position = closers[0] + len(opener[0])
        else:
            closer = f"</{opener[1]}>" if opener[1] else "-->"
            closed_at = -1 if closer in never_closed else block.find(closer, position)
            if closed_at < 0:
                never_closed.add(closer)
                continue
            position = closed_at + len(closer)
        parts += [block[done : opener.start()], filler * (position - opener.start())]
        done = position
    return "".join(parts) + block[done:]


@cache
def _block_parser() -> "MarkdownIt":
    # Not at the top, where it would slow every start.
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"maxNesting": _DEEPEST}).enable("table").disable(["inline", "text_join"])
