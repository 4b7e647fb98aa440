"""What a server tells its clients that it can do."""

from typing import Any

import mcp_types as types
from mcp.server import Server


class FixedListsServer(Server[Any]):
    """Says that its lists of tools, resources and prompts never change. The SDK would claim that they do."""

    tools_may_change = False

    def get_capabilities(self, *arguments: Any, **named: Any) -> types.ServerCapabilities:
        capabilities = super().get_capabilities(*arguments, **named)
        for capability in (capabilities.resources, capabilities.prompts):
            if capability:
                capability.list_changed = False
        if capabilities.tools:
            capabilities.tools.list_changed = self.tools_may_change
        return capabilities
