"""What a page is given: the fields of its request, the chosen workspace, and ways to answer."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property

from starlette.responses import RedirectResponse, Response

from agentshelf.config import projects
from agentshelf.errors import ShelfError
from agentshelf.internal.activity import ChangeCounts, change_counter
from agentshelf.internal.agents import KnownAgents, known_agents, shelf_of
from agentshelf.internal.callers import agent_of, in_project
from agentshelf.internal.clients import KnownClient
from agentshelf.records import OUTSIDE, OWNER
from agentshelf.shelf import Shelf
from agentshelf.text.display import clip, one_line, series
from agentshelf.text.moments import parse_moment
from agentshelf.viewer import html
from agentshelf.workspace import Workspace

COLOURS = 7
"""How many colours the style sheet has, as the classes `c0`, `c1` and so on."""

_MOST_DIGITS = 15


@dataclass(frozen=True)
class Visit:
    """One request for a page. `fields` are those of the query string or, in a POST, of the form."""

    route: str
    fields: dict[str, str]
    shelf: Shelf
    agents: KnownAgents
    counts: ChangeCounts

    def get(self, name: str) -> str:
        """A field's text. It is empty if the field is not there."""
        return self.fields.get(name, "")

    def filled(self, *names: str) -> dict[str, str]:
        """Those of these fields that are not blank, to pass on in a link or a form."""
        return {name: self.get(name) for name in names if self.get(name).strip()}

    def number(self, name: str, default: int = 0) -> int:
        """A field that holds a whole number. If it is empty or 0, this is `default`."""
        text = self.get(name)
        if text and not (text.isascii() and text.isdecimal() and len(text) <= _MOST_DIGITS):
            raise ShelfError("bad_argument", f"{name} must be a whole number.")
        return int(text or 0) or default

    def moment(self, name: str, *, end_of_day: bool = False) -> int | datetime:
        """A field that holds a time or a change's number. 0 if it is empty."""
        text = self.get(name).strip()
        if not text:
            return 0
        return parse_moment(text, datetime.now(UTC), self.counts.zone, end_of_day=end_of_day)

    @property
    def reason(self) -> str | None:
        """Why the person makes this change, if they said."""
        return self.get("reason").strip() or None

    @property
    def agent_name(self) -> str:
        """The agent whose workspace is shown."""
        return self.agents.shown

    @property
    def project(self) -> str | None:
        """The project that is shown: the chosen one, else the one that the viewer was started in."""
        if "project" in self.choices:
            return projects.read_name(self.choices["project"])
        return agent_of(self.as_owner).project

    @cached_property
    def choices(self) -> dict[str, str]:
        """The fields that every link and form passes on, so that it keeps to this agent and project.

        The agent is named even if nobody chose it, as the viewer may start with another next time.
        """
        choices = {}
        if self.get("agent") or not self.agents.is_empty:
            choices["agent"] = self.agent_name
        project = self.get("project").strip()
        if project == projects.valid_name(project) or project.lower() == projects.NONE:
            choices["project"] = project
        return choices

    def check_choices(self) -> None:
        """Refuse an agent that the store does not have, and a name that no project can have."""
        if self.get("agent"):
            self.check_agent(self.get("agent"))
        if self.get("project").strip():
            projects.read_name(self.get("project"))

    def check_agent(self, name: str) -> None:
        if not self.agents.has(name):
            known = series(self.agents.names, last="or", most=10)
            raise ShelfError("not_found", f"There is no agent called {clip(one_line(name))}. Choose {known}.")

    @cached_property
    def as_owner(self) -> Workspace:
        """That workspace, as the owner sees and changes it."""
        return in_project(self.shelf.as_owner(self.agent_name), self.get("project"))

    @cached_property
    def as_agent(self) -> Workspace:
        """That workspace, within the agent's policy."""
        return in_project(self.shelf.workspace(self.agent_name), self.get("project"))

    def link(self, route: str, /, **fields: object) -> str:
        """An address that keeps to the chosen agent and project."""
        return html.address(route, {**self.choices, **fields})

    def link_here(self, **fields: object) -> str:
        """This page's address, with some fields changed. It drops `done`, which reports on the form just sent."""
        return html.address(self.route, {**self.fields, **self.choices, "done": None, **fields})

    def link_switched(self, section: str, **choice: str) -> str:
        """The address of a section for another agent or project. A list keeps its filters, and starts again."""
        if self.route == section and section != "/files":
            return self.link_here(start=None, offset=None, **choice)
        return self.link(section, **choice)

    def page_links(self, size: int, *, has_more: bool) -> dict[str, str | None]:
        """The addresses of the `earlier` and the `later` page of a list, in which the field `start` is the position."""
        start = self.number("start")
        return {
            "earlier": self.link_here(start=max(0, start - size)) if start else None,
            "later": self.link_here(start=start + size) if has_more else None,
        }

    def colour(self, author: str) -> str:
        """The CSS class of an author's colour, which stays the same as others arrive."""
        if author == OWNER:
            return "you"
        return self._colours.get(author, "other")

    def local(self, time: datetime) -> datetime:
        """The time in the configured zone, or unchanged if that would be out of range."""
        try:
            return time.astimezone(self.counts.zone)
        except (OverflowError, OSError, ValueError):
            return time

    def page(self, template: str, status: int = 200, /, **values: object) -> Response:
        """The answer that a template makes of these values."""
        return html.page(template, status, visit=self, **values)

    def redirect(self, route: str, /, **fields: object) -> Response:
        return RedirectResponse(self.link(route, **fields), 303)

    @cached_property
    def _colours(self) -> dict[str, str]:
        agents = [author for author in self.counts.authors if author not in (OWNER, OUTSIDE)]
        return {author: f"c{index % COLOURS}" for index, author in enumerate(agents)}


class VisitMaker:
    """Makes the visits of one run. `agent` is the one that the command line names, if any."""

    def __init__(self, shelf: Shelf, agent: str | None, read_clients: Callable[[], Sequence[KnownClient]]) -> None:
        self._shelf = shelf
        self._named = agent
        self._read_clients = read_clients
        self._counter = change_counter(shelf)
        # Whom to show while none is chosen. It is kept, so that a new agent's first write does not change it.
        self._usual: str | None = None

    async def make(self, route: str, fields: dict[str, str]) -> Visit:
        counts = await self._counter.count()
        clients = await asyncio.to_thread(self._read_clients)
        agents = await known_agents(self._shelf, counts, clients, self._named)
        if not agents.is_empty and self._usual not in agents.names:
            self._usual = agents.shown
        for name in (fields.get("agent"), self._usual):
            if name and agents.has(name):
                agents = replace(agents, shown=name)
                break
        return Visit(route, fields, shelf_of(self._shelf, agents), agents, counts)
