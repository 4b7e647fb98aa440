"""The project that a request names in its `_meta`, as a bridge's requests do. It holds for that request alone."""

from typing import Any

import mcp_types as types
from mcp.server import ServerRequestContext
from mcp.shared.exceptions import MCPError

from agentshelf.errors import UsageError
from agentshelf.internal import callers
from agentshelf.workspace import Workspace

PROJECT_KEY = "agentshelf/project"


def in_project_of(request: ServerRequestContext[Any], workspace: Workspace) -> Workspace:
    name = request.meta.get(PROJECT_KEY) if request.meta else None
    if name is None:
        return workspace
    if not isinstance(name, str):
        raise MCPError(types.INVALID_PARAMS, f"{PROJECT_KEY} must be a project's name, as a string.")
    try:
        return callers.in_project(workspace, name)
    except UsageError as error:
        raise MCPError(types.INVALID_PARAMS, error.message) from None
