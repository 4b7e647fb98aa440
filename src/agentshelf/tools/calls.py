"""Running a model's call of a tool: read its arguments, call the workspace's method of that name, word the answer."""

import json
import logging
from collections.abc import Mapping
from contextlib import suppress

from agentshelf.errors import ShelfError
from agentshelf.internal import context
from agentshelf.text.display import clip, series
from agentshelf.tools import answers, arguments
from agentshelf.tools.answers import Answer
from agentshelf.tools.catalog import TOOLS, offered
from agentshelf.workspace import Workspace

logger = logging.getLogger(__name__)


async def call(workspace: Workspace, name: str, sent: object) -> Answer:
    """Run a tool. Whatever goes wrong, there is an answer."""
    tools, name = offered(workspace), _valid(name)
    try:
        given = _as_mapping(sent)
        if name == context.BRIEFING_CALL:
            return await _brief(workspace, **arguments.HookBriefing.read(given))
        if name not in tools:
            known = series(list(tools), last="or", most=len(TOOLS))
            raise ShelfError("bad_argument", f"You have no tool called {clip(name)}. Use {known}.")
        method = getattr(workspace, tools[name].name)
        return answers.success(await method(**tools[name].arguments.read(given)))
    except ShelfError as error:
        return answers.failure(error)
    except Exception:
        logger.exception("%s failed", name)
        message = "The server met a fault of its own, which is in its log. Check the file before you try again."
        return answers.failure(ShelfError("storage", message))


def _as_mapping(sent: object) -> Mapping[str, object]:
    """The arguments of a call. Some models' APIs hand them over as JSON text, which need not be valid."""
    if isinstance(sent, str):
        with suppress(ValueError, RecursionError):
            sent = json.loads(sent.strip() or "null")
    if sent is None:
        return {}
    if not isinstance(sent, Mapping):
        raise ShelfError(
            "bad_argument", "The arguments must be one JSON object, with a name for each. Send them again."
        )
    return {_valid(name): value for name, value in sent.items()}


def _valid(name: object) -> str:
    """A name that can be quoted in an answer. JSON can carry half of a surrogate pair, and no encoding can."""
    return str(name).encode(errors="replace").decode()


async def _brief(
    workspace: Workspace, start: bool, topic: str = "", told: str = "", cap: int | None = None, project: str = ""
) -> Answer:
    return answers.for_briefing(await context.brief(workspace, topic, None if start else told.split(), cap, project))
