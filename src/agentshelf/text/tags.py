"""A note's tags: those in its frontmatter, and those written as `#tag` or `#nested/tag` in its prose."""

import re
from collections.abc import Iterable

from agentshelf import paths
from agentshelf.text import frontmatter, links, prose

# Letters of any script, emoji, digits, _, - and /. The ranges are ASCII's, Unicode's and East Asia's punctuation.
_NAME = (
    r"[^\s\x00-,.:-@\[-^`{-\xbf\u2010-\u206f\u2e00-\u2e7f\u3001-\u3004\u3008-\u301f"
    r"\uff01-\uff0f\uff1a-\uff20]+"
)
_INLINE = re.compile(rf"(?<![^\s|])[*~=>]*+#({_NAME})")
_NO_PLACE_FOR_TAGS = re.compile(rf"{links.WIKI.pattern}|<[a-zA-Z][^<>]{{0,2000}}>")


def folded(tag: str) -> str:
    """A tag as it is compared: in any letter case, and with or without its `#`."""
    return paths.fold(tag.strip().lstrip("#").strip("/"))


def is_among(tags: Iterable[str], wanted: str) -> bool:
    """Whether some tags include a `folded` one, or one that is nested in it."""
    return any(f"{folded(tag)}/".startswith(f"{wanted}/") for tag in tags)


def has_tag(text: str, wanted: str) -> bool:
    """Whether a note has a `folded` tag, or one that is nested in it."""
    start = frontmatter.length(text)
    if wanted in paths.fold(text[:start]) and is_among(_frontmatter_tags(text[:start]), wanted):
        return True
    # Finding the code is slow, so that is done only for a note that seems to have the tag.
    if "#" not in text or not is_among(_inline_tags(text[start:]), wanted):
        return False
    return is_among(_inline_tags(_NO_PLACE_FOR_TAGS.sub(prose.HIDDEN, prose.without_code(text)[start:])), wanted)


def _frontmatter_tags(text: str) -> list[str]:
    fields = frontmatter.read(text).fields
    tags = []
    for value in (fields.get("tags"), fields.get("tag")):
        if isinstance(value, str):
            tags += re.split(r"[,\s]+", value)
        else:
            tags += frontmatter.words(value)
    return tags


def _inline_tags(text: str) -> list[str]:
    return [tag for tag in _INLINE.findall(text) if not tag.isdigit()]
