"""What keeps a file from being taken back, and the refusal that says so and how to go on."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from agentshelf.access.place import Place
from agentshelf.access.view import View
from agentshelf.errors import ShelfError
from agentshelf.records import Conflict
from agentshelf.storage.history import LATEST, Revision
from agentshelf.text.display import line_ranges, one_line

Kind = Literal["changed", "deleted", "moved", "taken", "twin"]

_MOST_TOLD_TO_A_MODEL = 50


@dataclass(frozen=True, slots=True)
class Obstacle:
    """Later work on the file at `place`.

    Attributes:
        revision: That work, if it is in history and may be seen.
        lines: The lines that it `changed`. A binary file has none.
        other: The path that the file was `moved` to, the one that has `taken` its path, or its `twin`.
        earlier: Where the file was before what is to be taken back, and a change after which it was there.
    """

    kind: Kind
    place: Place
    revision: Revision | None = None
    lines: Sequence[range] = ()
    other: Place | None = None
    earlier: tuple[Place, int] | None = None

    @classmethod
    async def of_taken_path(cls, view: View, wanted: Place, occupant: Place) -> Self:
        if not view.access.may(occupant, "read"):
            return cls("taken", wanted)
        return cls("taken", wanted, await view.past.arrival(occupant), other=occupant)


class LaterWorkError(ShelfError):
    """The owner's undo or restore was refused. Its message is for a terminal, and a page makes its own from these.

    Attributes:
        obstacles: What is in the way, each with the sentence that says so.
        can_skip: Whether there may be other files, which could be taken back without these.
    """

    obstacles: Sequence[tuple[Obstacle, Conflict]] = ()
    can_skip = False


def conflict_of(view: View, obstacle: Obstacle) -> Conflict:
    home = view.access.home_of(obstacle.place)
    revision = obstacle.revision
    change = revision.change if revision and revision.change != LATEST else None
    author = one_line(revision.author) if revision else None
    by = f" by {author}" if author else ""
    by += f" in change {change}" if change else ""
    other = view.access.home_of(obstacle.other).path if obstacle.other else None
    match obstacle.kind:
        case "changed":
            what = f"was changed{by} ({line_ranges(obstacle.lines) if obstacle.lines else 'binary'})"
        case "deleted":
            what = f"was deleted{by}"
        case "moved":
            what = f"was moved on to {other}{by}" if other else f"was moved{by}"
        case "taken" if other == home.path:
            what = f"is now another file, put there{by}" if by else "is now another file"
        case "taken":
            what = f"cannot be made, as {other or 'another file'} is in the way"
            what += f", put there{by}" if by else ""
        case "twin":
            what = f"differs from {other} only in spelling, so they could be mixed up"
    return Conflict(home.path, home.agent, f"{home.path} {what}.", change, author)


def refusal(view: View, what: str, obstacles: Sequence[Obstacle], *, can_skip: bool = False) -> ShelfError:
    """`what` is the work that was refused. No advice in it loses the later work."""
    opening = f"{what} would overwrite later work, so nothing was changed."
    if not view.access.is_owner:
        told = [conflict_of(view, obstacle).message for obstacle in obstacles[:_MOST_TOLD_TO_A_MODEL]]
        if len(obstacles) > len(told):
            told.append(f"{len(obstacles) - len(told):,} more files are in the way.")
        return ShelfError("conflict", " ".join([opening, *dict.fromkeys(told), *_advice_on_tools(view, obstacles)]))
    rows = [opening]
    explained = [(obstacle, conflict_of(view, obstacle)) for obstacle in obstacles]
    for obstacle, conflict in explained:
        rows.append(conflict.message)
        rows += [f"  {command}" for command in _commands(view, obstacle)]
    if can_skip:
        rows.append("To take back all the other files and leave these as they are, add --skip-conflicts.")
    error = LaterWorkError("conflict", "\n".join(rows))
    error.obstacles, error.can_skip = explained, can_skip
    return error


def _advice_on_tools(view: View, obstacles: Sequence[Obstacle]) -> list[str]:
    access, advice = view.access, []
    earlier = next((obstacle.earlier for obstacle in obstacles if obstacle.earlier), None)
    if earlier and "read_file" in access.tools:
        place, change = earlier
        advice.append(
            f"To see the earlier text, call {access.tool('read_file')} with path {place.path} and change {change}."
            " Then put back what is needed, and keep the later work."
        )
    if any(obstacle.kind in ("taken", "twin") for obstacle in obstacles):
        advice.append("Move a file that is in the way to a free path, then try again.")
    if any(obstacle.kind == "moved" for obstacle in obstacles):
        advice.append("A file that was moved on can be moved from where it is now.")
    return advice


def _commands(view: View, obstacle: Obstacle) -> list[str]:
    def command(name: str, place: Place, *rest: str) -> str:
        home = view.access.home_of(place)
        path = f"./{home.path}" if home.path.startswith("-") else home.path
        return shlex.join(["agentshelf", name, path, *rest, *home.options])

    if view.access.home_of(obstacle.place).agent is None:
        return [f"No agent has the tree {obstacle.place.mount.tree}. Mount it in the config to work on this file."]
    commands = []
    if obstacle.earlier:
        place, change = obstacle.earlier
        commands.append(f"See what it held: {command('cat', place, '--change', str(change))}")
    if obstacle.kind == "changed" and obstacle.lines:
        commands.append(f"Mend it by hand: {command('edit', obstacle.place)}")
    if obstacle.other:
        purpose = "Move it yourself" if obstacle.kind == "moved" else "Move that one away, then try again"
        commands.append(f"{purpose}: {command('mv', obstacle.other, 'NEW-PATH')}")
    return commands
