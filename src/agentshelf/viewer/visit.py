"""One request that was let in: what it asks for, and the means to answer it."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

from starlette.responses import RedirectResponse, Response

from agentshelf.config.settings import Agent
from agentshelf.errors import ShelfError
from agentshelf.operations.tally import Tally
from agentshelf.records import OUTSIDE
from agentshelf.store import Store
from agentshelf.store.history import Moment
from agentshelf.text.moments import parse_moment
from agentshelf.view import View
from agentshelf.view.access import OWNER
from agentshelf.viewer import html
from agentshelf.viewer.workspaces import Workspaces

COLOURS = 7


def most_form_bytes(store: Store) -> int:
    """A form spells a line end in six bytes. Text half as long again as the limit is still read, to be handed back."""
    return 9 * store.limits.file_bytes + 2**20


@dataclass(frozen=True)
class Visit:
    """`fields` are those of the address or, in a POST, of the form."""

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

    def moment(self, name: str) -> Moment:
        text = self.get(name).strip()
        return parse_moment(text, datetime.now(UTC), self.tally.zone) if text else 0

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
        """The class of an author's colour, which stays the same as others arrive."""
        return "you" if author == OWNER else self._colours.get(author, "other")

    def local(self, time: datetime) -> datetime:
        try:
            return time.astimezone(self.tally.zone)
        except (OverflowError, OSError, ValueError):
            return time

    def page(self, template: str, status: int = 200, /, **values: object) -> Response:
        return html.page(template, status, visit=self, **values)

    def problem(self, status: int, message: str, typed: str | None) -> Response:
        return html.problem(status, message, visit=self, typed=typed)

    def go(self, route: str, /, **fields: object) -> Response:
        return RedirectResponse(self.link(route, **fields), 303)

    @cached_property
    def _colours(self) -> dict[str, str]:
        authors = self.tally.authors
        in_order = sorted(set(authors) - {OWNER, OUTSIDE}, key=authors.__getitem__)
        return {author: f"c{index % COLOURS}" for index, author in enumerate(in_order)}
