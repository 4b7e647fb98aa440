"""What a page is given: the fields of its request, the chosen workspace, and ways to answer."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

from starlette.responses import RedirectResponse, Response

from agentshelf.errors import ShelfError
from agentshelf.internal.activity import ChangeCounts
from agentshelf.internal.agents import KnownAgents
from agentshelf.records import OUTSIDE, OWNER
from agentshelf.shelf import Shelf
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

    def number(self, name: str, default: int = 0) -> int:
        """A field that holds a whole number. If it is empty or 0, this is `default`."""
        text = self.get(name)
        if text and not (text.isascii() and text.isdecimal() and len(text) <= _MOST_DIGITS):
            raise ShelfError("bad_argument", f"{name} must be a whole number.")
        return int(text or 0) or default

    def moment(self, name: str) -> int | datetime:
        """A field that holds a time or a change's number. 0 if it is empty."""
        text = self.get(name).strip()
        if not text:
            return 0
        return parse_moment(text, datetime.now(UTC), self.counts.zone)

    @property
    def agent_name(self) -> str:
        """The agent whose workspace is shown."""
        return self.get("agent") or self.agents.default

    @cached_property
    def as_owner(self) -> Workspace:
        """That workspace, as the owner sees and changes it."""
        return self.shelf.as_owner(self.agent_name)

    @cached_property
    def as_agent(self) -> Workspace:
        """That workspace, within the agent's policy."""
        return self.shelf.workspace(self.agent_name)

    def link(self, route: str, /, **fields: object) -> str:
        """An address that keeps to the chosen agent."""
        return html.address(route, {"agent": self.get("agent")} | fields)

    def link_here(self, **fields: object) -> str:
        """This page's address, with some fields changed. It drops `done`, which reports on the form just sent."""
        return html.address(self.route, {**self.fields, "done": None, **fields})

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
