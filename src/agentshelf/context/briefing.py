"""What a client's hook says: the block when a conversation starts, and at each prompt only what is new."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from agentshelf import paths
from agentshelf.access.rights import Access
from agentshelf.access.view import View
from agentshelf.config.settings import LEAST_CONTEXT_BYTES
from agentshelf.context import budget, files, lessons, mounts, project
from agentshelf.context.budget import Block, Part, Share, budget_of
from agentshelf.context.parts import Sentence
from agentshelf.text.display import byte_length, series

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


async def brief(
    view: View, topic: str | None, told: Sequence[str] | None, cap: int | None, named_project: str | None = None
) -> Briefing:
    """The whole block if `told` is None, as at the start of a conversation. Else only what is not in `told`.

    `cap` is the most bytes that the client takes. A hook names its project to a server that cannot know it.
    """
    said, now_told = await brief_as_block(view, topic, told, cap, named_project)
    return Briefing(said.text, now_told)


def budget_within(view: View, cap: int | None) -> int:
    """The most bytes that a hook may say, to a client that takes `cap`."""
    max_bytes = budget_of(view)
    return max(min(max_bytes, cap or max_bytes), LEAST_CONTEXT_BYTES)


async def brief_as_block(
    view: View, topic: str | None, told: Sequence[str] | None, cap: int | None, named_project: str | None = None
) -> tuple[Block, list[str]]:
    """What `brief` says, with an account of what it left out, and the marks of what is known after it."""
    servers_project = view.access.project
    view = view.in_project(named_project)
    hint = _hint_for_tools(view.access) if view.access.project not in (None, servers_project) else ""
    max_bytes = budget_within(view, cap)

    def mark(path: str, text: str) -> str:
        # Not the file's version, which only those who were shown all of it may hold.
        return view.store.version_of(f"told\0{path}\0{text}".encode())

    def mark_of_being_there(path: str) -> str:
        return mark(paths.fold(path), "\0there")

    # Gathered before the block is, so that a write between the two is at worst told twice, and is never missed.
    found = await files.gather(view, max_bytes)
    file_marks = {mark(part.path, part.whole): part for part in found.parts.values()}
    project_mark = mark(project.own_folder(view.access), "\0project")
    matches = await mounts.unless_missing(view, lessons.matching(view, topic), lessons.NONE)
    lesson_marks = {LESSON + mark(lesson.path, lesson.body): lesson for lesson in matches.best}
    known = dict.fromkeys(told or ())
    taught = [each for each in known | dict.fromkeys(lesson_marks) if each.startswith(LESSON)]
    now_told = [*file_marks, *map(mark_of_being_there, found.named), project_mark, *taught[-_MOST_LESSONS:]]
    if told is None:
        # Not at the top, since the hook at a prompt needs none of the many modules that this imports.
        from agentshelf.context import block

        whole_block = await block.build(view, max_bytes - byte_length(hint), topic, for_hook=True)
        return replace(whole_block, text=whole_block.text + hint), now_told

    parts: list[Part] = []
    changed = [part for each, part in file_marks.items() if each not in known]
    # The agent has gone into another repository, or the conversation began without this hook.
    if project_mark not in known and (known or changed):
        parts += project.introduction(view.access)
        if hint:
            parts.append(Sentence(hint.strip()))
    if changed:
        parts += [Sentence("These files have changed. This is how they are now."), *changed]
    parts += [Sentence(f"{path} is no longer there.") for path in found.unwritten if mark_of_being_there(path) in known]
    new_lessons = [lesson for each, lesson in lesson_marks.items() if each not in known]
    if new_lessons:
        parts += lessons.parts(lessons.Matches(new_lessons, matches.more))
    if not parts:
        return Block("", frozenset(), (), 0), now_told
    text, shown = budget.compose(_HEADING, parts, max_bytes)
    share = Share("News", byte_length(text), left_out=budget.totals(each.left_out for each in shown.values()))
    return Block(text, frozenset(), (share,), 0), now_told


def _hint_for_tools(access: Access) -> str:
    """A last line for an agent whose server does not know its project."""
    tools = [access.tool(name) for name in ("get_context", "list_tasks") if name in access.tools]
    return f"\nGive this project's name as project when you call {series(tools, last='or')}.\n"
