"""What the server offers: its instructions, and its lists of tools, resources and prompts.

A client that cannot get these gives up until it is restarted. So while the server is away, the bridge answers with what
the server last said to this token, which it keeps in a file. Failing that, it answers with agentshelf's defaults.
"""

import hashlib
import logging
from contextlib import suppress
from pathlib import Path

import anyio
import mcp_types as types
from mcp.shared.exceptions import MCPError
from pydantic import BaseModel

from agentshelf import disk
from agentshelf.errors import ShelfError
from agentshelf.server import handlers, resources
from agentshelf.server.bridge.upstream import Result, Target, Upstream
from agentshelf.tools import catalog

PATIENCE_SECONDS = 2.0
"""How long a client is kept waiting for a list, or for the instructions."""

RETRY_SECONDS = 2.0

logger = logging.getLogger(__name__)


class _Remembered(BaseModel):
    """The file's content."""

    instructions: str
    tools: list[types.Tool]


class Offer:
    """Asks the server what it offers, and answers for it when it cannot."""

    def __init__(self, upstream: Upstream, target: Target, folder: Path) -> None:
        self._upstream = upstream
        digest = hashlib.sha256(f"{target.url} {target.token}".encode()).hexdigest()
        self._file = folder / f"{digest[:32]}.json"
        self._known = _read(self._file) or _defaults()
        self._tools_were_guessed = anyio.Event()

    async def instructions(self) -> str:
        found = await self._ask("server/discover", types.DiscoverResult)
        if found:
            self._remember(_Remembered(instructions=found.instructions or "", tools=self._known.tools))
        return self._known.instructions

    async def list_tools(self, request: object, params: object) -> types.ListToolsResult:
        found = await self._ask("tools/list", types.ListToolsResult)
        if found:
            self._remember(_Remembered(instructions=self._known.instructions, tools=found.tools))
        else:
            self._tools_were_guessed.set()
        return types.ListToolsResult(tools=self._known.tools)

    async def list_resources(self, request: object, params: object) -> types.ListResourcesResult:
        found = await self._ask("resources/list", types.ListResourcesResult)
        return found or types.ListResourcesResult(resources=resources.LISTED)

    async def list_templates(self, request: object, params: object) -> types.ListResourceTemplatesResult:
        found = await self._ask("resources/templates/list", types.ListResourceTemplatesResult)
        return found or types.ListResourceTemplatesResult(resource_templates=[resources.FILES])

    async def list_prompts(self, request: object, params: object) -> types.ListPromptsResult:
        found = await self._ask("prompts/list", types.ListPromptsResult)
        return found or types.ListPromptsResult(prompts=[handlers.PROMPT])

    def only_reads(self, name: str) -> bool:
        """Whether a tool is known to change nothing."""
        return any(
            tool.name == name and tool.annotations and tool.annotations.read_only_hint for tool in self._known.tools
        )

    async def wait_for_other_tools(self) -> None:
        """Return once the server is back, if it has other tools than the client was told of while it was away."""
        while True:
            await self._tools_were_guessed.wait()
            guessed = self._known.tools
            tools = await self._tools_once_back()
            self._tools_were_guessed = anyio.Event()
            self._remember(_Remembered(instructions=self._known.instructions, tools=tools))
            if tools != guessed:
                return

    async def _tools_once_back(self) -> list[types.Tool]:
        pause = RETRY_SECONDS
        while True:
            await anyio.sleep(pause)
            with suppress(ShelfError, MCPError):
                return (await self._upstream.ask("tools/list", {}, types.ListToolsResult)).tools
            pause = min(2 * pause, 8 * RETRY_SECONDS)

    async def _ask(self, method: str, result_type: type[Result]) -> Result | None:
        with anyio.move_on_after(PATIENCE_SECONDS), suppress(ShelfError, MCPError):
            return await self._upstream.ask(method, {}, result_type)
        return None

    def _remember(self, known: _Remembered) -> None:
        if known == self._known:
            return
        self._known = known
        try:
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            disk.write_atomically(self._file, known.model_dump_json(by_alias=True).encode(), mode=0o600, sync=False)
        except OSError as error:
            logger.warning("The list of tools cannot be kept in %s (%s).", self._file.parent, disk.explain(error))


def _read(file: Path) -> _Remembered | None:
    try:
        return _Remembered.model_validate_json(file.read_bytes())
    except (OSError, ValueError):
        return None


def _defaults() -> _Remembered:
    tools = [handlers.describe(catalog.definition(tool.name, tool), tool) for tool in catalog.TOOLS]
    return _Remembered(instructions=catalog.instructions_for(), tools=tools)
