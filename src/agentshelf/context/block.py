"""The context block: what an agent is told at the start of a conversation.

Nothing in it depends on the time of day, and what depends on the topic comes last. So its start stays the same until a
file changes, and prompt caches hold.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from agentshelf import paths
from agentshelf.access.rights import Access
from agentshelf.access.view import View
from agentshelf.context import (
    budget,
    changes,
    command,
    files,
    gptme,
    inventory,
    journal,
    lessons,
    mounts,
    open_tasks,
    project,
    tasks,
)
from agentshelf.context.budget import Amount, Block, Part, Share, Shown, budget_of
from agentshelf.context.inventory import Inventory
from agentshelf.context.journal import Journal
from agentshelf.context.mounts import unless_missing
from agentshelf.context.notes import Notes
from agentshelf.context.parts import FilePart, Heading, Sentence
from agentshelf.text.display import byte_length, clip, series

_NOTES_AFTER_WRITE = 5
_MOST_ON_DISK_AFTER_WRITE = 500
# Parts of the budget: the most that two lists may take, and what is kept free for passages.
_FOR_NOTES = 1 / 4
_FOR_PROJECTS = 1 / 10
_FOR_PASSAGES = 1 / 10


@dataclass(frozen=True, slots=True)
class _Section:
    name: str
    parts: Sequence[Part]
    is_file: bool = False

    def share(self, shown: Mapping[Part, Shown]) -> Share:
        used = sum(byte_length(shown[part].text) for part in self.parts)
        left_out = budget.totals(shown[part].left_out for part in self.parts)
        return Share(self.name, used, self.is_file, left_out)


async def build(view: View, max_bytes: int | None = None, topic: str | None = None, *, for_hook: bool = False) -> Block:
    """The block, with the lessons and passages that match `topic` and the output of the config's command.

    A hook does not ask again with another topic, so no room is kept for one. And it must not wait for a model, so its
    passages are found by words alone.
    """
    output = await command.parts(view.access.agent.context.command)
    view = view.for_one_call()
    names = await inventory.take(view)
    return await _assemble(view, budget_of(view, max_bytes), names, output, topic, for_hook=for_hook)


async def without_command(view: View) -> Block:
    """The block for a watcher, which looks twice a second and must not start a program each time."""
    view = view.for_one_call()
    return await _assemble(view, budget_of(view), await inventory.take(view), [])


def with_gptme_probe(view: View) -> View:
    """The view to write through, and then to give to `notes_after_write`.

    It looks for gptme.toml in a query that the write makes anyway, so `notes_after_write` seldom needs one of its own.
    """
    return view.probing(gptme.NAME)


async def notes_after_write(view: View, path: str) -> tuple[str, ...]:
    """What is wrong with a task or lesson just written, and whether the block still shows a context file whole."""
    key = paths.fold(path)
    settings = gptme.Settings()
    # Every write comes here. So gptme.toml is read only if it may name the context files.
    may_name_files = view.access.agent.context.files is None and not (view.probe and view.probe.is_missing)
    if may_name_files or key == gptme.NAME:
        settings = await gptme.read(view)
    notes: list[str] = []
    if tasks.is_task(key):
        notes += await tasks.notes_on(view, path)
    elif lessons.is_lesson(key, settings.lesson_folders):
        notes += await lessons.notes_on(view, path)
    elif key == gptme.NAME:
        notes += settings.notes
    del notes[_NOTES_AFTER_WRITE:]
    if await files.is_among(view, path, settings) and not await _shows_whole(view, key):
        note = "This file is over its share of the context block, which no longer shows all of it."
        if files.is_rewritable(view, path):
            note += " Make it shorter."
        notes.append(note)
    return tuple(notes)


async def _shows_whole(view: View, key: str) -> bool:
    """Whether the block has all of a context file.

    An inventory is slow, and the lists that are made from one take under half of the budget. So the file is first tried
    in half of the budget, with no inventory. After that, only the first files of a real folder are listed.
    """
    output, max_bytes = command.latest_parts(view.access.agent.context.command), budget_of(view)
    if key in (await _assemble(view, max_bytes // 2, Inventory(), output)).whole:
        return True
    names = await inventory.take(view, most_on_disk=_MOST_ON_DISK_AFTER_WRITE)
    return key in (await _assemble(view, max_bytes, names, output)).whole


async def _assemble(
    view: View,
    max_bytes: int,
    names: Inventory,
    command_output: Sequence[Part],
    topic: str | None = None,
    *,
    for_hook: bool = False,
) -> Block:
    access = view.access
    now = access.agent.now()
    found = await files.gather(view, max_bytes)
    notes = Notes(view, found.parts, found.lesson_folders)
    index = await notes.index(names, int(max_bytes * _FOR_NOTES))
    tops = ["", *project.folders(access)]
    personal, *of_project = [await unless_missing(view, journal.read(view, top, names), Journal(top)) for top in tops]
    task_list, active_tasks = await unless_missing(view, open_tasks.parts(view, now, found.parts), ([], []))
    last_journal_day = journal.last_written(view, [personal, *of_project])
    sections = [
        *(_file_section(part) for key, part in found.parts.items() if key not in found.of_project),
        _Section("Notes on files", _notes_on_files(found)),
        _Section("Journal", _journal(view, personal, now.date(), found, names)),
        _Section("Project", project.introduction(access)),
        *(_file_section(part) for key, part in found.parts.items() if key in found.of_project),
        *(_Section(f"Journal in {each.top}", _journal(view, each, now.date(), found, names)) for each in of_project),
        _Section("Tasks", task_list),
        _Section("Active tasks", active_tasks),
        _Section("Notes", index),
        _Section("Latest changes", await changes.latest(view, last_journal_day)),
        _Section("Command output", command_output),
        _Section("Projects", project.others(access, names, int(max_bytes * _FOR_PROJECTS))),
        _Section("Names and mounts", await mounts.parts(view, found.parts, names)),
        _Section("Lessons", lessons.parts(await unless_missing(view, lessons.matching(view, topic), lessons.NONE))),
    ]

    heading = _heading(access, now.date())
    parts = [part for section in sections for part in section.parts]
    from_globs = {part for key, part in found.parts.items() if key not in found.named}
    overflow = await files.count_unread(view, found)
    # Room is kept whether or not there is a topic, so that passages never change what comes before them.
    keep_room = bool(topic) or not for_hook
    kept = int(max_bytes * _FOR_PASSAGES) if index and keep_room else 0
    text, shown = budget.compose(heading, parts, max_bytes - kept, spare=from_globs, overflow=Amount(overflow, "file"))
    if index and topic and topic.strip():
        passages = await notes.passages(topic, text, by_meaning=not for_hook)
        last_text, last_shown = budget.compose("\n", passages, max_bytes - byte_length(text))
        text += last_text if last_text.strip() else ""
        shown |= last_shown
        sections.append(_Section("Passages", passages))

    introduction = Share("Introduction", byte_length(heading))
    shares = (introduction, *(section.share(shown) for section in sections if section.parts))
    whole = frozenset(key for key, part in found.parts.items() if shown[part].text == part.whole)
    return Block(text, whole, shares, overflow)


def _file_section(part: FilePart) -> _Section:
    return _Section(part.path, [part], is_file=True)


def _notes_on_files(found: files.ContextFiles) -> list[Part]:
    notes: list[Part] = []
    if found.unwritten:
        notes.append(Sentence(f"Not written yet: {series([clip(path, 250) for path in found.unwritten], most=5)}."))
    notes += [Sentence(clip(problem, 400)) for problem in found.problems]
    return notes


def _journal(view: View, each: Journal, today: date, found: files.ContextFiles, names: Inventory) -> list[Part]:
    """One journal's section. Only the one that the agent should write in names today's file."""
    current = project.own_folder(view.access)
    if each.top != current:
        heading = Heading(f"## Journal in {each.top}" if each.top else "## Personal journal")
    elif current:
        heading = each.heading("## Journal of this project", today)
    else:
        heading = each.heading("## Journal", today)
    # A project's journal is named even before it is begun, or the agent would write at the top.
    should_begin = bool(current) and each.top == current and project.may_write_in(view.access, f"{each.folder}/")
    if not (each.days or should_begin):
        return []
    return [heading, *each.parts(found.parts), *each.earlier(names)]


def _heading(access: Access, today: date) -> str:
    if any(mount.folder for mount in access.visible_mounts()):
        about = "These files outlast this conversation."
    else:
        about = "These files outlast this conversation, and are not on the local disk."
    if access.agent.tool_prefix:
        about += f" Their tools' names start with {access.agent.tool_prefix}."
    if "write_file" in access.tools:
        use = "Write down here what you will need next time. Edit or append where you can; to replace a file, pass"
        use += " the version that came with its text."
    else:
        use = "Look here for what you need to know."
    return f"# Your workspace\n\n{about} {use}\n\nToday is {today}.\n\n"
