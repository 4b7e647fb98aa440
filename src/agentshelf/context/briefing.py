"""What a client's hook says: the block when a conversation starts, and at each prompt only what is new."""

from collections.abc import Sequence
from dataclasses import dataclass

from agentshelf.access.view import View
from agentshelf.config.settings import LEAST_CONTEXT_BYTES
from agentshelf.context import block, budget, files, lessons
from agentshelf.context.budget import Part
from agentshelf.context.parts import Sentence

CALL = "hook_briefing"
"""The name under which a hook asks a server. It is no tool of the model's, so it is not listed and has no prefix."""

LESSON = "L"
"""What the mark of a lesson starts with."""

_MOST_LESSONS = 200
_HEADING = "# From your workspace\n\n"


@dataclass(frozen=True, slots=True)
class Briefing:
    """The text that a hook adds to a conversation, and what the conversation knows after it.

    `told` has a mark (a hash) for each file and lesson that is known. The hook sends it back with its next request.
    """

    text: str
    told: list[str]


async def brief(view: View, topic: str | None, told: Sequence[str] | None, cap: int | None) -> Briefing:
    """The whole block if `told` is None, as at the start of a conversation. Else only what is not in `told`.

    `cap` is the most bytes that the client takes.
    """
    max_bytes = block.budget_of(view)
    max_bytes = max(min(max_bytes, cap or max_bytes), LEAST_CONTEXT_BYTES)

    def mark(path: str, text: str) -> str:
        # Not the file's version, which only those who were shown all of it may hold.
        return view.store.version_of(f"told\0{path}\0{text}".encode())

    # Gathered before the block is, so that a write between the two is told twice and not never.
    found = await files.gather(view, max_bytes)
    file_marks = {mark(part.path, part.whole): part for part in found.parts.values()}
    gone = {mark(path, "\0"): path for path in found.unwritten}
    matched, _ = await block.unless_missing(view, lessons.matching(view, topic), ([], []))
    lesson_marks = {LESSON + mark(lesson.path, lesson.body): lesson for lesson in matched}
    known = dict.fromkeys(told or ())
    taught = [each for each in known | dict.fromkeys(lesson_marks) if each.startswith(LESSON)]
    now_told = [*file_marks, *gone, *taught[-_MOST_LESSONS:]]
    if told is None:
        whole_block = await block.build(view, max_bytes, topic)
        return Briefing(whole_block.text, now_told)

    parts: list[Part] = []
    changed = [part for each, part in file_marks.items() if each not in known]
    if changed:
        parts += [Sentence("These files have changed. This is how they are now."), *changed]
    parts += [Sentence(f"{path} is no longer there.") for each, path in gone.items() if each not in known]
    parts += lessons.parts([lesson for each, lesson in lesson_marks.items() if each not in known], [])
    if not parts:
        return Briefing("", now_told)
    text, _ = budget.compose(_HEADING, parts, max_bytes)
    return Briefing(text, now_told)
