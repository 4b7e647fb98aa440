"""MCP requests, turned into calls on the caller's view."""

import base64
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp.server import Server, ServerRequestContext
from mcp.shared.exceptions import MCPError

from agentshelf import tools
from agentshelf.config.settings import NAME_LENGTH
from agentshelf.errors import ShelfError
from agentshelf.server import resources
from agentshelf.text.display import one_line
from agentshelf.view import View

Request = ServerRequestContext[Any]

_PROMPT = types.Prompt(name="context", description="Bring the agent up to speed from its lasting workspace.")


def build_server(view: View) -> Server[Any]:
    handlers = _Handlers(lambda request: view)
    schemas = {name: tool.arguments.input_schema() for name, tool in tools.offered(view.access).items()}
    return Server(
        "agentshelf",
        version=version("agentshelf"),
        instructions=tools.instructions(view.access),
        get_tool_input_schema=schemas.get,
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
        on_list_resources=handlers.list_resources,
        on_list_resource_templates=handlers.list_templates,
        on_read_resource=handlers.read_resource,
        on_list_prompts=handlers.list_prompts,
        on_get_prompt=handlers.get_prompt,
    )


class _Handlers:
    def __init__(self, view_of: Callable[[Request], View]) -> None:
        self._view_of = view_of

    async def list_tools(self, request: Request, params: object) -> types.ListToolsResult:
        offered = tools.offered(self._view_of(request).access)
        return types.ListToolsResult(tools=[_describe(name, tool) for name, tool in offered.items()])

    async def call_tool(self, request: Request, params: types.CallToolRequestParams) -> types.CallToolResult:
        view = self._view_of(request)
        if client := request.session.client_params:
            view = replace(view, access=replace(view.access, client=one_line(client.client_info.name[:NAME_LENGTH])))
        answer = await tools.call(view, params.name, params.arguments or {})
        content: list[types.ContentBlock] = [types.TextContent(text=answer.text)]
        if image := answer.image:
            content.append(types.ImageContent(data=base64.b64encode(image.data).decode(), mime_type=image.media_type))
        return types.CallToolResult(content=content, is_error=answer.code is not None)

    async def list_resources(self, request: Request, params: object) -> types.ListResourcesResult:
        return types.ListResourcesResult(resources=resources.LISTED)

    async def list_templates(self, request: Request, params: object) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[resources.FILES])

    async def read_resource(
        self, request: Request, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        return types.ReadResourceResult(contents=[await self._read(request, params.uri)])

    async def list_prompts(self, request: Request, params: object) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=[_PROMPT])

    async def get_prompt(self, request: Request, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        if params.name != _PROMPT.name:
            raise MCPError(types.INVALID_PARAMS, f"The only prompt is {_PROMPT.name}.")
        block = await self._read(request, resources.CONTEXT)
        assert isinstance(block, types.TextResourceContents)
        message = types.PromptMessage(role="user", content=types.TextContent(text=block.text))
        return types.GetPromptResult(description=_PROMPT.description, messages=[message])

    async def _read(self, request: Request, uri: str) -> resources.Contents:
        try:
            return await resources.read(self._view_of(request), uri)
        except ShelfError as error:
            code = types.INTERNAL_ERROR if error.code in ("storage", "busy", "unavailable") else types.INVALID_PARAMS
            raise MCPError(code, error.message, {"uri": uri, "code": error.code}) from None


def _describe(name: str, tool: tools.Tool) -> types.Tool:
    hints = types.ToolAnnotations(
        read_only_hint=tool.read_only,
        # History can bring everything back, but a tool that replaces or removes text is still not merely additive.
        destructive_hint=not tool.read_only,
        idempotent_hint=tool.idempotent,
        open_world_hint=False,
    )
    described = types.Tool(
        name=name, description=tool.description, input_schema=tool.arguments.input_schema(), annotations=hints
    )
    if tool.name == "get_context":
        # Claude Code hides other tools until the model searches for them.
        described.meta = {"anthropic/alwaysLoad": True}
    return described
