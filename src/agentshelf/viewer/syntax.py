"""The Markdown that notes are written in: CommonMark and tables, with what Obsidian adds.

The parser's own rules drop some text, such as the cells beyond a table's header. These keep it.
"""

import re
import time
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, table
from markdown_it.rules_block.table import escapedSplit
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.rules_inline.state_inline import Delimiter
from markdown_it.token import Token

from agentshelf.text import links

_DEEPEST = 100
_WIKI = re.compile(f"(!?){links.WIKI.pattern}")
_FOOTNOTE = r"\[\^(?P<label>[^\s\[\]]{1,200})\]"
_FOOTNOTE_MARK = re.compile(_FOOTNOTE)
_FOOTNOTE_START = re.compile(rf"{_FOOTNOTE}:[ \t]*")
_FOOTNOTE_INDENT = 4
_CALLOUT = re.compile(r"\[!(?P<kind>[\w-]+)\][+-]?(?=\s|\Z)(?P<title>.*)\n?")
_CALLOUT_TONES = {
    **dict.fromkeys(["tip", "hint", "success", "check", "done"], "good"),
    **dict.fromkeys(["warning", "caution", "attention", "important", "question", "help", "faq"], "warn"),
    **dict.fromkeys(["danger", "error", "bug", "failure", "fail", "missing"], "bad"),
}
_SCHEME = re.compile(r"(?<![a-z0-9])https?\Z", re.IGNORECASE)
# It ends at a space, at a bracket that it did not open, or at a quote or a sign of Chinese or Japanese.
_IN_ADDRESS = r"""[^\s<>"`()\[\]\u2018-\u201f\u3000-\u303f\uff01-\uff20]"""
_AFTER_SCHEME = re.compile(rf"://(?=\w)(?:{_IN_ADDRESS}|\({_IN_ADDRESS}*+\))++")
_ENDS_A_SENTENCE = ".,:;!?'*_~"
_FORMULA = re.compile(r"\$\$[^$`]++\$\$|\$(?![\s\d])[^$`\n]++(?<!\s)\$(?!\w)")
_HIGHLIGHT = "=="


class TooMuchError(Exception):
    """Rendering would take too much time or memory."""


@dataclass(slots=True)
class Reading:
    """What the rules share while they read one note. `deadline` is by the thread's processor time."""

    deadline: float
    footnotes: set[str] = field(default_factory=set)

    def note(self, text: str) -> list[Token]:
        tokens = _note_parser.parse(text, {"reading": self})
        # The parser skips whatever lies deeper.
        if any(token.level >= _DEEPEST - 1 for token in tokens):
            raise TooMuchError
        return tokens

    def value(self, text: str) -> list[Token]:
        """A value in frontmatter, which is plain text but for wiki links and addresses."""
        return _value_parser.parseInline(text, {"reading": self})


def text_token(content: str) -> Token:
    return Token("text", "", 0, content=content)


def element(tag: str, inside: list[Token], attributes: dict[str, str | int | float]) -> list[Token]:
    """Some tokens between a tag and its end."""
    return [Token(f"{tag}_open", tag, 1, attrs=attributes), *inside, Token(f"{tag}_close", tag, -1)]


def _inline_token(content: str) -> Token:
    """Markdown that is yet to be read for its links and emphasis."""
    return Token("inline", "", 0, content=content, children=[])


def _check_deadline(state: StateInline, silent: bool) -> bool:
    """Raise `TooMuchError` after the deadline. It is a rule of the parser, so that it is called often."""
    if time.thread_time() > state.env["reading"].deadline:
        raise TooMuchError
    return False


def _wiki_link(state: StateInline, silent: bool) -> bool:
    """`[[name#heading|label]]`, and `![[image]]`."""
    found = _WIKI.match(state.src, state.pos, state.posMax)
    if not found or not found["target"].strip():
        return False
    if not silent:
        meta = {"is_embedded": bool(found[1]), "target": found["target"].strip(), "label": found["label"] or ""}
        state.push("wiki_link", "", 0).meta = meta
    state.pos = found.end()
    return True


def _bare_address(state: StateInline, silent: bool) -> bool:
    """`https://example.org` with no brackets. The parser stops at the colon, so it has passed the scheme by then."""
    if silent or state.linkLevel:
        return False
    rest = _AFTER_SCHEME.match(state.src, state.pos, state.posMax)
    scheme = rest and _SCHEME.search(state.pending[-len(" https") :])
    if not rest or not scheme:
        return False
    after_scheme = rest[0].rstrip(_ENDS_A_SENTENCE)
    address = scheme[0] + after_scheme
    state.pending = state.pending.removesuffix(scheme[0])
    state.push("link_open", "a", 1).attrs = {"href": state.md.normalizeLink(address)}
    state.push("text", "", 0).content = address
    state.push("link_close", "a", -1)
    state.pos += len(after_scheme)
    return True


def _formula(state: StateInline, silent: bool) -> bool:
    """`$a*b*c$` is kept as it is written. As Markdown it would lose its stars and backslashes."""
    found = _FORMULA.match(state.src, state.pos, state.posMax)
    if not found:
        return False
    if not silent:
        state.push("code_inline", "code", 0).content = found[0]
    state.pos = found.end()
    return True


def _highlight_sign(state: StateInline, silent: bool) -> bool:
    """A `==` that may open or close a highlight. The parser pairs them, as it does the stars of emphasis."""
    if silent or not state.src.startswith(_HIGHLIGHT, state.pos):
        return False
    can_open, can_close, length = state.scanDelims(state.pos, True)
    end = state.pos + length
    state.push("text", "", 0).content = state.src[state.pos : end]
    if length == len(_HIGHLIGHT):
        # In `x==1 or y==2` they are comparisons.
        can_open = can_open and not _is_ascii_word(state.src[state.pos - 1 : state.pos])
        can_close = can_close and not _is_ascii_word(state.src[end : end + 1])
        state.delimiters.append(Delimiter(ord("="), 0, len(state.tokens) - 1, -1, can_open, can_close))
    state.pos = end
    return True


def _is_ascii_word(text: str) -> bool:
    return text.isascii() and text.isalnum()


def _highlights(state: StateInline) -> None:
    """Turn each pair of `==` into tags."""
    within_links = [meta["delimiters"] for meta in state.tokens_meta if meta and "delimiters" in meta]
    for signs in (state.delimiters, *within_links):
        for sign in signs:
            if sign.marker == ord("=") and sign.end >= 0:
                state.tokens[sign.token], state.tokens[signs[sign.end].token] = element("mark", [], {})


def _footnote_mark(state: StateInline, silent: bool) -> bool:
    """`[^label]` in the text, if the note has such a footnote."""
    found = _FOOTNOTE_MARK.match(state.src, state.pos, state.posMax)
    if not found or found["label"].casefold() not in state.env["reading"].footnotes:
        return False
    if not silent:
        state.push("footnote_mark", "", 0).content = found["label"]
    state.pos = found.end()
    return True


def _footnote(state: StateBlock, line: int, end_line: int, silent: bool) -> bool:
    """`[^label]: text`, with what is indented under it. It stays where it stands, whether or not it has a mark."""
    found = _FOOTNOTE_START.match(state.src, state.bMarks[line] + state.tShift[line], state.eMarks[line])
    if not found or state.is_code_block(line):
        return False
    if silent:
        return True
    state.env["reading"].footnotes.add(found["label"].casefold())
    state.push("footnote_open", "div", 1).content = found["label"]
    # The text is read as if it began a line, and were indented like the lines under it.
    as_written = state.bMarks[line], state.tShift[line], state.sCount[line]
    state.blkIndent += _FOOTNOTE_INDENT
    state.bMarks[line], state.tShift[line], state.sCount[line] = found.end(), 0, state.blkIndent
    state.md.block.tokenize(state, line, end_line)
    state.bMarks[line], state.tShift[line], state.sCount[line] = as_written
    state.blkIndent -= _FOOTNOTE_INDENT
    state.push("footnote_close", "div", -1)
    return True


def _whole_table(state: StateBlock, line: int, end_line: int, silent: bool) -> bool:
    """A table in which a row keeps the cells that have no header."""
    first = len(state.tokens)
    if not table(state, line, end_line, silent):
        return False
    tokens = state.tokens[first:]
    del state.tokens[first:]
    columns = sum(token.type == "th_open" for token in tokens)
    for token in tokens:
        if token.type == "tr_open" and token.map:
            line = token.map[0]
        elif token.type == "tr_close":
            row = state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]]
            for cell in escapedSplit(row.removeprefix("|"))[columns:]:
                if cell.strip():
                    state.tokens += element("td", [_inline_token(cell.strip())], {})
        state.tokens.append(token)
    return True


def _callouts(state: StateCore) -> None:
    """A quote that starts with `[!kind] Title` gets that as its heading. None is folded away."""
    tokens: list[Token] = []
    for token in state.tokens:
        starts_a_quote = [each.type for each in tokens[-2:]] == ["blockquote_open", "paragraph_open"]
        found = _CALLOUT.match(token.content) if starts_a_quote else None
        if found:
            tokens[-2].attrs["class"] = f"callout {_CALLOUT_TONES.get(found['kind'].lower(), 'plain')}"
            kind = Token("inline", "", 0, children=element("span", [text_token(found["kind"])], {"class": "kind"}))
            tokens[-1:-1] = element("p", [kind, _inline_token(found["title"].rstrip())], {"class": "title"})
            token.content = token.content[found.end() :]
        tokens.append(token)
    state.tokens = tokens


# These presets show HTML as text.
_note_parser = MarkdownIt("js-default", {"maxNesting": _DEEPEST, "inline_definitions": True})
_value_parser = MarkdownIt("zero")
for _parser in (_note_parser, _value_parser):
    _parser.inline.ruler.before("newline", "deadline", _check_deadline)
    _parser.inline.ruler.before("link", "wiki_link", _wiki_link)
    _parser.inline.ruler.before("link", "bare_address", _bare_address)
_note_parser.inline.ruler.before("link", "footnote_mark", _footnote_mark)
_note_parser.inline.ruler.before("emphasis", "formula", _formula)
_note_parser.inline.ruler.before("emphasis", "highlight", _highlight_sign)
_note_parser.inline.ruler2.before("emphasis", "highlight", _highlights)
_note_parser.block.ruler.before("table", "footnote", _footnote, {"alt": ["paragraph", "reference"]})
_note_parser.block.ruler.at("table", _whole_table, {"alt": ["paragraph", "reference"]})
_note_parser.core.ruler.after("block", "callouts", _callouts)
