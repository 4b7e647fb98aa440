"""The resources: the context block, the list of mounts, and any file that may be read."""

import base64
import json
import mimetypes
from urllib.parse import unquote

import mcp_types as types
from mcp.shared.exceptions import MCPError
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS

from agentshelf import paths
from agentshelf.errors import ShelfError
from agentshelf.internal import callers, context, files
from agentshelf.text import encoding
from agentshelf.workspace import Workspace

Contents = types.TextResourceContents | types.BlobResourceContents

CONTEXT = "agentshelf://context"
SHARED = "agentshelf://shared"
FILE_PREFIX = "agentshelf://files/"

LISTED = [
    types.Resource(uri=CONTEXT, name="context", description="The agent's context block.", mime_type="text/markdown"),
    types.Resource(
        uri=SHARED, name="shared", description="What is shared with the agent.", mime_type="application/json"
    ),
]
FILES = types.ResourceTemplate(
    uri_template=FILE_PREFIX + "{+path}", name="file", description="A file in the workspace."
)

_MOST_COMPLETIONS = 100
# The code for a missing resource up to the protocol's revision 2025-11-25. Later ones use INVALID_PARAMS.
_RESOURCE_NOT_FOUND = -32002


async def read(workspace: Workspace, uri: str) -> Contents:
    if uri == CONTEXT:
        return types.TextResourceContents(uri=uri, mime_type="text/markdown", text=await workspace.get_context())
    if uri == SHARED:
        mounts = [
            {"name": mount.name, "path": mount.prefix[:-1], "mode": mount.mode, "description": mount.description}
            for mount in callers.shared_mounts(workspace)
        ]
        return types.TextResourceContents(uri=uri, mime_type="application/json", text=json.dumps(mounts))
    file = await files.look_at(workspace, _path_of(uri))
    decoded = encoding.decode(file.data)
    if decoded:
        media_type = "text/markdown" if file.path.lower().endswith(".md") else "text/plain"
        return types.TextResourceContents(uri=uri, mime_type=media_type, text=decoded.text)
    media_type = encoding.image_type(file.data) or mimetypes.guess_type(file.path)[0] or "application/octet-stream"
    return types.BlobResourceContents(uri=uri, mime_type=media_type, blob=base64.b64encode(file.data).decode())


async def state_of(workspace: Workspace, uri: str) -> object:
    """A value that changes when what this caller would read changes, and at no other time."""
    if uri == CONTEXT:
        return await context.text_without_command(workspace)
    if uri == SHARED:
        return await read(workspace, uri)
    return await files.version_of(workspace, _path_of(uri))


async def complete_path(workspace: Workspace, typed: str) -> types.Completion:
    """The files and folders that continue what was typed, one level at a time as in a shell."""
    folder, _, start = typed.replace("\\", "/").rpartition("/")
    try:
        folder = paths.parse_pattern(folder)
    except ShelfError:
        return types.Completion(values=[])
    wanted = paths.fold(f"{folder}/{start}" if folder else start)
    found = [path for path in await files.names_in(workspace, folder) if paths.fold(path).startswith(wanted)]
    return types.Completion(values=found[:_MOST_COMPLETIONS], total=len(found), has_more=len(found) > _MOST_COMPLETIONS)


def is_temporary(error: ShelfError) -> bool:
    """Whether the same request may work later."""
    return error.code in ("storage", "busy", "unavailable")


def protocol_error(error: ShelfError, uri: str, protocol_version: str) -> MCPError:
    """The JSON-RPC error for a failure with a resource."""
    if is_temporary(error):
        code = types.INTERNAL_ERROR
    elif error.code == "not_found" and protocol_version in HANDSHAKE_PROTOCOL_VERSIONS:
        code = _RESOURCE_NOT_FOUND
    else:
        code = types.INVALID_PARAMS
    return MCPError(code, error.message, {"uri": uri, "code": error.code})


def _path_of(uri: str) -> str:
    if not uri.startswith(FILE_PREFIX):
        raise ShelfError("not_found", f"There is no such resource. Use {CONTEXT}, {SHARED} or {FILE_PREFIX}PATH.")
    try:
        return unquote(uri.removeprefix(FILE_PREFIX), errors="strict")
    except UnicodeDecodeError:
        raise ShelfError("bad_path", "The path is not valid UTF-8. Percent-encode its UTF-8 bytes.") from None
