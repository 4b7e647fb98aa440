"""Filling in the templates. Everything is escaped, and only `markdown` hands them HTML."""

from collections.abc import Mapping
from urllib.parse import urlencode

import jinja2
from starlette.responses import HTMLResponse

from agentshelf.records import author_of
from agentshelf.text.display import clip, counted, one_line, printable

_TITLES = {
    401: "This browser has not been let in",
    403: "That is not allowed",
    404: "Not found",
    409: "Nothing was changed",
    413: "That is too large",
    421: "That is not this viewer's address",
    500: "Something went wrong",
    503: "Not available just now",
}


def address(route: str, fields: Mapping[str, object]) -> str:
    """A route with a query string. Empty fields are left out."""
    query = urlencode({name: value for name, value in fields.items() if value}, safe="/", errors="replace")
    return f"{route}?{query}" if query else route


def page(template: str, status: int, /, **values: object) -> HTMLResponse:
    return HTMLResponse(_templates.get_template(f"{template}.html").render(values).encode(errors="replace"), status)


def problem(status: int, message: str, *, visit: object = None, typed: str | None = None) -> HTMLResponse:
    """The page for an error. `typed` is text from a form, which is handed back."""
    title = _TITLES.get(status, "That cannot be done")
    return page("problem", status, visit=visit, title=title, message=message, typed=typed)


def _rough_size(number: int) -> str:
    if number < 1024:
        return f"{number} B"
    if number < 2**20:
        return f"{number / 2**10:.1f} KiB"
    return f"{number / 2**20:.1f} MiB"


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("agentshelf.viewer"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {
    "author_of": author_of,
    "clip": clip,
    "counted": counted,
    "line": one_line,
    "printable": printable,
    "size": _rough_size,
    "commas": "{:,}".format,
}
