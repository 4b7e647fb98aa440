"""The resources: the context block, the list of mounts, and any file that may be read."""

import base64
import json
import mimetypes
from urllib.parse import unquote

import mcp_types as types

from agentshelf import context
from agentshelf.errors import ShelfError
from agentshelf.operations.read import whole_file
from agentshelf.text import encoding
from agentshelf.view import View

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


async def read(view: View, uri: str) -> Contents:
    if uri == CONTEXT:
        return types.TextResourceContents(uri=uri, mime_type="text/markdown", text=(await context.build(view)).text)
    if uri == SHARED:
        mounts = [
            {"name": mount.name, "path": mount.prefix[:-1], "mode": mount.mode, "description": mount.description}
            for mount in view.access.visible_mounts()
            if mount.name
        ]
        return types.TextResourceContents(uri=uri, mime_type="application/json", text=json.dumps(mounts))
    if not uri.startswith(FILE_PREFIX):
        raise ShelfError("not_found", f"There is no such resource. Use {CONTEXT}, {SHARED} or {FILE_PREFIX}PATH.")
    file = await whole_file(view, unquote(uri.removeprefix(FILE_PREFIX)))
    if decoded := encoding.decode(file.data):
        media_type = "text/markdown" if file.path.lower().endswith(".md") else "text/plain"
        return types.TextResourceContents(uri=uri, mime_type=media_type, text=decoded.text)
    media_type = encoding.image_type(file.data) or mimetypes.guess_type(file.path)[0] or "application/octet-stream"
    return types.BlobResourceContents(uri=uri, mime_type=media_type, blob=base64.b64encode(file.data).decode())
