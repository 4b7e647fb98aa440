"""One agent's tools, for a model that is reached by any route: over MCP, or in a program's own loop."""

from collections.abc import Mapping
from typing import Any

from agentshelf.errors import UsageError
from agentshelf.tools.answers import Answer
from agentshelf.workspace import Workspace


class Tools:
    """The tools of a workspace, as the MCP server offers them. The agent's `tools` and `tool_prefix` apply.

    The modules that describe and run them are imported late: they need pydantic, which is slow to import.
    """

    def __init__(self, workspace: Workspace) -> None:
        if not isinstance(workspace, Workspace):
            raise UsageError(
                "Tools needs a workspace from agentshelf.open_workspace or Shelf.workspace."
                " For one from agentshelf.sync, use agentshelf.sync.Tools."
            )
        self._workspace = workspace

    @property
    def definitions(self) -> list[dict[str, Any]]:
        """Each tool's `name`, `description` and `input_schema`, which is a JSON Schema. The list is yours to change."""
        from agentshelf.tools import catalog

        return [catalog.definition(name, tool) for name, tool in catalog.described(self._workspace).items()]

    @property
    def instructions(self) -> str:
        """A few sentences for the system prompt, on what the workspace is for."""
        from agentshelf.tools import catalog

        return catalog.instructions(self._workspace)

    async def call(self, name: str, arguments: Mapping[str, object] | str | None = None) -> Answer:
        """Run a model's call. A failure does not raise: it is an answer that tells the model what to do.

        Args:
            arguments: A mapping, or the JSON text of one.
        """
        from agentshelf.tools import calls

        return await calls.call(self._workspace, name, arguments)
