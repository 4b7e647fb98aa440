"""MCP requests, turned into calls on the caller's workspace."""

import asyncio
import base64
from functools import partial
from importlib.metadata import version
from typing import Any

import mcp_types as types
from mcp.server import Server, ServerRequestContext
from mcp.shared.exceptions import MCPError

from agentshelf.config.settings import NAME_LENGTH
from agentshelf.errors import ShelfError
from agentshelf.internal import callers
from agentshelf.offload.pacing import paced
from agentshelf.server import log, resources, waits
from agentshelf.server.capabilities import FixedListsServer
from agentshelf.server.project import in_project_of
from agentshelf.server.subscriptions import Subscriptions
from agentshelf.text.display import one_line
from agentshelf.tools import catalog
from agentshelf.tools.toolset import Tools
from agentshelf.workspace import Workspace

Request = ServerRequestContext[Any]

VERSION = version("agentshelf")
PROMPT = types.Prompt(name="context", description="Bring the agent up to speed from its lasting workspace.")


def build_server(workspace: Workspace, *, connected: bool = True, stopping: asyncio.Event | None = None) -> Server[Any]:
    """The server of one agent. It holds no other workspace, so nothing it says can be another agent's.

    Args:
        connected: Whether clients keep a connection open. Without one, `resources/subscribe` is not offered.
        stopping: Once this is set, each open `subscriptions/listen` request, and each call that waits, gets its result.
    """
    stopping = stopping or asyncio.Event()
    handlers = _Handlers(workspace, stopping)
    subscriptions = Subscriptions(workspace, stopping)
    server = FixedListsServer(
        "agentshelf",
        version=VERSION,
        instructions=Tools(workspace).instructions,
        lifespan=subscriptions.connection,
        # The SDK would search a schema, at every call, for arguments that travel in headers. No tool has any.
        get_tool_input_schema=lambda name: None,
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
        on_list_resources=handlers.list_resources,
        on_list_resource_templates=handlers.list_templates,
        on_read_resource=handlers.read_resource,
        on_subscribe_resource=subscriptions.subscribe if connected else None,
        on_unsubscribe_resource=subscriptions.unsubscribe if connected else None,
        on_subscriptions_listen=subscriptions.listen,
        on_list_prompts=handlers.list_prompts,
        on_get_prompt=handlers.get_prompt,
        on_completion=handlers.complete,
    )
    # The SDK's own middleware makes a tracing span for each call, which nothing here exports.
    server.middleware.clear()
    return server


class _Handlers:
    """One method for each MCP request."""

    def __init__(self, workspace: Workspace, stopping: asyncio.Event) -> None:
        self._stopping = stopping
        self._workspace = workspace
        self._agent = callers.agent_of(workspace).name

    async def list_tools(self, request: Request, params: object) -> types.ListToolsResult:
        offered = catalog.offered(self._workspace)
        definitions = Tools(self._workspace).definitions
        return types.ListToolsResult(tools=[describe(each, offered[each["name"]]) for each in definitions])

    async def call_tool(self, request: Request, params: types.CallToolRequestParams) -> types.CallToolResult:
        workspace = in_project_of(request, self._workspace_for_client(request))
        arguments = params.arguments or {}
        with log.Call(self._agent, params.name, arguments.get("path", arguments.get("file_path"))) as call:
            run = partial(Tools(workspace).call, params.name)
            if arguments.get(waits.WAIT):
                answer = await waits.call_until(self._stopping, run, arguments)
            else:
                has_had_turn = request.request is not None and request.request.state.has_had_turn
                answer = await paced(self._agent, partial(run, arguments), has_had_turn=has_had_turn)
            call.outcome = answer.code or "ok"
        content: list[types.ContentBlock] = [types.TextContent(text=answer.text)]
        if answer.image:
            encoded = base64.b64encode(answer.image.data).decode()
            content.append(types.ImageContent(data=encoded, mime_type=answer.image.media_type))
        return types.CallToolResult(content=content, is_error=answer.is_error)

    async def list_resources(self, request: Request, params: object) -> types.ListResourcesResult:
        return types.ListResourcesResult(resources=resources.LISTED)

    async def list_templates(self, request: Request, params: object) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[resources.FILES])

    async def read_resource(
        self, request: Request, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        return types.ReadResourceResult(contents=[await self._read(request, params.uri)])

    async def list_prompts(self, request: Request, params: object) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=[PROMPT])

    async def get_prompt(self, request: Request, params: types.GetPromptRequestParams) -> types.GetPromptResult:
        if params.name != PROMPT.name:
            raise MCPError(types.INVALID_PARAMS, f"The only prompt is {PROMPT.name}.")
        block = await self._read(request, resources.CONTEXT)
        assert isinstance(block, types.TextResourceContents)
        message = types.PromptMessage(role="user", content=types.TextContent(text=block.text))
        return types.GetPromptResult(description=PROMPT.description, messages=[message])

    async def complete(self, request: Request, params: types.CompleteRequestParams) -> types.CompleteResult:
        template = resources.FILES.uri_template
        is_for_files = isinstance(params.ref, types.ResourceTemplateReference) and params.ref.uri == template
        if not is_for_files or params.argument.name != "path":
            return types.CompleteResult(completion=types.Completion(values=[]))
        try:
            return types.CompleteResult(
                completion=await resources.complete_path(self._workspace, params.argument.value)
            )
        except ShelfError as error:
            raise resources.protocol_error(error, template, request.protocol_version) from None

    def _workspace_for_client(self, request: Request) -> Workspace:
        """The workspace, with the client's name in it for the history."""
        name = None
        if request.session.client_params:
            name = request.session.client_params.client_info.name
        elif request.request:
            # On /mcp, where the handshake was another request.
            name = request.request.state.client_name
        if name:
            name = one_line(name[:NAME_LENGTH])
        # Kept, since the next call is nearly always from the same client.
        self._workspace = callers.through_client(self._workspace, name)
        return self._workspace

    async def _read(self, request: Request, uri: str) -> resources.Contents:
        with log.Call(self._agent, request.method, uri) as call:
            try:
                workspace = in_project_of(request, self._workspace)
                contents = await paced(self._agent, partial(resources.read, workspace, uri))
            except ShelfError as error:
                call.outcome = error.code
                raise resources.protocol_error(error, uri, request.protocol_version) from None
            call.outcome = "ok"
            return contents


def describe(definition: dict[str, Any], tool: catalog.Tool) -> types.Tool:
    """A tool as `tools/list` gives it."""
    hints = types.ToolAnnotations(
        read_only_hint=tool.read_only,
        # History can bring everything back, but a tool that replaces or removes text is still not merely additive.
        destructive_hint=not tool.read_only,
        idempotent_hint=tool.idempotent,
        open_world_hint=False,
    )
    described = types.Tool(**definition, annotations=hints)
    if tool.name == "get_context":
        # Claude Code hides other tools until the model searches for them.
        described.meta = {"anthropic/alwaysLoad": True}
    return described
