"""What a page is given: the fields of its request, the chosen workspace, and ways to answer."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

from starlette.responses import RedirectResponse, Response

from agentshelf.access.view import View
from agentshelf.config.settings import Agent
from agentshelf.errors import ShelfError
from agentshelf.operations.activity import Tally
from agentshelf.records import OUTSIDE, OWNER
from agentshelf.storage.history import ChangeOrTime
from agentshelf.text.moments import parse_moment
from agentshelf.viewer import html
from agentshelf.viewer.workspaces import Workspaces

COLOURS = 7


@dataclass(frozen=True)
class Visit:
    """One request for a page. `fields` are those of the query string or, in a POST, of the form."""

    route: str
    fields: dict[str, str]
    workspaces: Workspaces
    tally: Tally

    def get(self, name: str) -> str:
        return self.fields.get(name, "")

    def number(self, name: str, default: int = 0) -> int:
        text = self.get(name)
        if text and not (text.isascii() and text.isdecimal() and len(text) <= 15):
            raise ShelfError("bad_argument", f"{name} must be a whole number.")
        return int(text or 0) or default

    def moment(self, name: str) -> ChangeOrTime:
        """A field that holds a time or a change's number. 0 if it is empty."""
        text = self.get(name).strip()
        if not text:
            return 0
        return parse_moment(text, datetime.now(UTC), self.tally.zone)

    @property
    def agent_name(self) -> str:
        return self.get("agent") or self.workspaces.first

    @cached_property
    def agent(self) -> Agent:
        return self.workspaces.config.agent(self.agent_name)

    @cached_property
    def view(self) -> View:
        """The chosen agent's workspace, as its owner."""
        return self.workspaces.as_owner(self.agent)

    def link(self, route: str, /, **fields: object) -> str:
        """An address that keeps to the chosen agent."""
        return html.address(route, {"agent": self.get("agent")} | fields)

    def again(self, **fields: object) -> str:
        """This page's address, with some fields changed."""
        return html.address(self.route, {**self.fields, "done": None, **fields})

    def colour(self, author: str) -> str:
        """The CSS class of an author's colour, which stays the same as others arrive."""
        if author == OWNER:
            return "you"
        return self._colours.get(author, "other")

    def local(self, time: datetime) -> datetime:
        """The time in the configured zone, or unchanged if that would be out of range."""
        try:
            return time.astimezone(self.tally.zone)
        except (OverflowError, OSError, ValueError):
            return time

    def page(self, template: str, status: int = 200, /, **values: object) -> Response:
        return html.page(template, status, visit=self, **values)

    def go(self, route: str, /, **fields: object) -> Response:
        """Redirect to another page."""
        return RedirectResponse(self.link(route, **fields), 303)

    @cached_property
    def _colours(self) -> dict[str, str]:
        authors = self.tally.authors
        in_order = sorted(set(authors) - {OWNER, OUTSIDE}, key=authors.__getitem__)
        return {author: f"c{index % COLOURS}" for index, author in enumerate(in_order)}
